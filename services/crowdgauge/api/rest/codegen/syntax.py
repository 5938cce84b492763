"""Renders JSON Schema types, names and descriptions as Python source."""

import keyword
import textwrap
from functools import partial

from crowdgauge.api.rest.openapi import JsonObject

_SCALAR_TYPES = {"integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_DOCSTRING_WIDTH = 84


def render_identifier(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else name


def render_docstring(*paragraphs: str) -> list[str]:
    """Return the unindented lines of a docstring, or no lines if every paragraph is empty."""
    texts = [" ".join(text.replace("\\", "\\\\").replace('"', "'").split()) for text in paragraphs]
    body = "\n\n".join(textwrap.fill(text, _DOCSTRING_WIDTH) for text in texts if text)
    closing_break = "\n" if "\n" in body else ""
    return f'"""{body}{closing_break}"""'.splitlines() if body else []


def indent_lines(lines: list[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]


def get_referenced_name(reference: str) -> str:
    return reference.rpartition("/")[2]


def render_type(
    schema: JsonObject | bool, model_prefix: str = "", is_parameter: bool = False
) -> str:
    """Render a type hint. A model's enum is open, since a newer server may add values to it."""
    render_nested = partial(render_type, model_prefix=model_prefix, is_parameter=is_parameter)
    match schema:
        case {"$ref": reference}:
            return model_prefix + get_referenced_name(reference)
        case {"anyOf": members}:
            return " | ".join(map(render_nested, members))
        case {"enum": values}:
            return f"Literal{values!r}" + ("" if is_parameter else " | str")
        case {"type": "string", "format": "date-time"}:
            return "datetime | date | str" if is_parameter else "datetime"
        case {"type": "array", "prefixItems": items}:
            return f"tuple[{', '.join(map(render_nested, items))}]"
        case {"type": "array", "items": item}:
            # A single value is accepted too, since a `str` would pass as a sequence of strings.
            item_type = render_nested(item)
            return f"Sequence[{item_type}] | {item_type}" if is_parameter else f"list[{item_type}]"
        case {"type": "object", "additionalProperties": value}:
            return f"dict[str, {render_nested(value)}]"
        case {"type": type_name}:
            return _SCALAR_TYPES.get(type_name, "str")
    return "Any"
