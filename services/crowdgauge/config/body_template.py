"""A webhook's body template. Each value is encoded for the content type and for its position."""

import json
import re
from collections.abc import Mapping
from html import escape
from typing import Any
from urllib.parse import quote_plus
from xml.parsers import expat

from jinja2 import TemplateError, Undefined, pass_context
from jinja2.runtime import Context

from crowdgauge.config.template_sandbox import TemplateSandbox
from crowdgauge.errors import UserError

MAX_BODY_CHARACTERS = 1_000_000
TEMPLATE_VARIABLES = (
    *("id", "type", "timestamp", "site_id", "camera_id", "space_id", "names", "labels", "data"),
    *("cursor", "summary"),
)

_VALUE_MARKER = "\0"
_VALUES_KEY = "output values"  # Not an identifier, so a template cannot name it.
_INVALID_XML_PATTERN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@pass_context
def _defer_value(context: Context, value: Any) -> str:
    """Output a marker, since only the finished text shows whether it is inside a JSON string."""
    context[_VALUES_KEY].append(None if isinstance(value, Undefined) else value)
    return _VALUE_MARKER


class BodyTemplate:
    """Construction raises `UserError` if `source` is not a valid template."""

    def __init__(self, source: str, content_type: str) -> None:
        if _VALUE_MARKER in source:
            raise UserError("the template contains a NUL character")
        sandbox = TemplateSandbox(finalize=_defer_value)
        self._template = sandbox.compile_template(source, TEMPLATE_VARIABLES)
        self.content_type = content_type

    def render(self, variables: Mapping[str, Any]) -> str:
        """Raise `UserError` if rendering fails, or the body is too long or is malformed."""
        values: list[Any] = []
        chunks, length, is_in_string = [], 0, False
        try:
            for chunk in self._template.generate({**variables, _VALUES_KEY: values}):
                if chunk == _VALUE_MARKER:
                    chunks.append(self._encode_value(values.pop(), is_in_string))
                else:
                    chunks.append(chunk)
                    is_in_string ^= re.sub(r"\\.", "", chunk).count('"') % 2 == 1
                if (length := length + len(chunks[-1])) > MAX_BODY_CHARACTERS:
                    raise UserError(f"the body exceeds {MAX_BODY_CHARACTERS:,} characters")
            body = "".join(chunks)
            body.encode()
        except (TemplateError, TypeError, ValueError, ArithmeticError) as error:
            raise UserError(f"the template failed: {error}") from None
        self._check_syntax(body)
        return body

    def _encode_value(self, value: Any, is_in_string: bool) -> str:
        is_json = self.content_type == "application/json"
        if is_json and not is_in_string:
            return _dump_json(value)
        text = value if isinstance(value, str) else "" if value is None else _dump_json(value)
        if is_json:
            return _dump_json(text)[1:-1]
        if self.content_type.endswith("/xml"):
            return escape(_INVALID_XML_PATTERN.sub("\ufffd", text))
        return text if self.content_type == "text/plain" else quote_plus(text)

    def _check_syntax(self, body: str) -> None:
        try:
            if self.content_type == "application/json":
                json.loads(body)
            elif self.content_type.endswith("/xml"):
                expat.ParserCreate().Parse(body, True)
        except (ValueError, RecursionError, expat.ExpatError) as error:
            raise UserError(f"the body is not valid {self.content_type}: {error}") from None


def _dump_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
