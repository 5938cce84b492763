"""A webhook: its URL, its filters and the format of its requests."""

import base64
import re
from contextlib import suppress
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    SecretStr,
    field_validator,
    model_validator,
)

from crowdgauge.config.event_types import EventType
from crowdgauge.config.fields import CaseInsensitive, ConfigModel, Id, Text, create_field_error
from crowdgauge.config.label_selector import LabelTerms
from crowdgauge.config.masking import MASK
from crowdgauge.config.source import Source
from crowdgauge.errors import UserError

MAX_WEBHOOKS = 50

PresetName = Literal["milestone", "nx_witness", "slack", "teams"]
ContentType = Literal[
    "application/json",
    "application/xml",
    "text/xml",
    "application/x-www-form-urlencoded",
    "text/plain",
]

_HEADER_NAME_PATTERN = re.compile(r"[a-z0-9!#$%&'*+.^_`|~-]{1,64}")
_RESERVED_HEADER_PATTERN = re.compile(
    r"webhook-(id|timestamp|signature)|content-(type|length|encoding)|transfer-encoding"
    r"|host|connection|expect|upgrade|te|trailer"
)


def _parse_url(value: Any) -> Source:
    """`Source.parse` is lenient. A misparsed webhook URL would send events to the wrong host."""
    text = value.format_unmasked() if isinstance(value, Source) else str(value).strip()
    if not text.lower().startswith(("http://", "https://")):
        raise create_field_error("a webhook's address starts with http:// or https://")
    with suppress(UserError, ValueError):
        if (url := Source.parse(text)).host.lower() == urlsplit(text).hostname:
            return url
    raise create_field_error(
        "write https://host/path, with any @ / ? # in a password or query percent-encoded"
    )


def _check_secret(secret: SecretStr) -> SecretStr:
    prefix, _, encoded_key = secret.get_secret_value().partition("_")
    try:
        size_bytes = len(base64.b64decode(encoded_key, validate=True))
    except ValueError:
        size_bytes = 0
    if prefix != "whsec" or not 24 <= size_bytes <= 64:
        raise create_field_error("the secret must be whsec_ plus 24 to 64 random bytes in base64")
    return secret


_HeaderValue = Annotated[str, Field(max_length=8000), PlainSerializer(lambda _: MASK, str)]


class Webhook(ConfigModel):
    """A URL to which events are posted."""

    id: Id
    name: Text = ""
    url: Annotated[Source, BeforeValidator(_parse_url)]
    """Its secrets are masked in responses."""
    secret: Annotated[SecretStr, AfterValidator(_check_secret)] | None = Field(None, exclude=True)
    """The write-only signing secret. If unset, one is generated or the existing one is kept."""
    types: tuple[EventType, ...] = Field(default=(), max_length=32, fail_fast=True)
    """Only events of these types. If empty, all types; with a preset, alerts and site outages."""
    cameras: tuple[Id, ...] = Field(default=(), max_length=5000, fail_fast=True)
    """Only events of these cameras or of `spaces`. If both are empty, all events."""
    spaces: tuple[Id, ...] = Field(default=(), max_length=5000, fail_fast=True)
    match_labels: LabelTerms = ()
    heartbeat_seconds: int | None = Field(default=None, ge=1, le=86_400)
    """Also post the current state at this interval."""
    minute_rollups: bool = False
    """Also post each minute's history."""
    headers: dict[str, _HeaderValue] = Field(
        default_factory=dict, max_length=20, fail_fast=True, repr=False
    )
    """Extra request headers. The values are masked in responses."""
    preset: Annotated[PresetName, CaseInsensitive] | None = None
    """Post in the format of this product."""
    template: Annotated[str, Field(min_length=1, max_length=16_000)] | None = None
    """A template of the body, in a subset of Jinja. It replaces the preset's, if one is set."""
    content_type: ContentType | None = None
    """The type of `template`, which determines how values are escaped. Default: JSON."""

    @field_validator("headers")
    @classmethod
    def _normalize_headers(cls, headers: dict[str, str]) -> dict[str, str]:
        normalized_headers = {}
        for name, value in headers.items():
            if not _HEADER_NAME_PATTERN.fullmatch(name := name.lower()):
                raise create_field_error(
                    "write each header as name: value, with no space in a name"
                )
            if _RESERVED_HEADER_PATTERN.fullmatch(name) or name in normalized_headers:
                raise create_field_error("this header is already set; remove it", name)
            if not ((value := value.strip()) and value.isascii() and value.isprintable()):
                raise create_field_error("a header's value is one line of ASCII text", name)
            normalized_headers[name] = value
        return normalized_headers

    @model_validator(mode="after")
    def _check_format(self) -> Self:
        if self.content_type and (self.preset or not self.template):
            raise create_field_error(
                "it applies only to a template without a preset", "content_type"
            )
        for key in ("heartbeat_seconds", "minute_rollups"):
            if self.preset and getattr(self, key):
                raise create_field_error("a preset posts only events; remove this key", key)
        if "authorization" in self.headers and (self.url.user or self.url.password):
            message = "the url has credentials too; remove one of the two"
            raise create_field_error(message, "headers", "authorization")
        if self.template:
            from crowdgauge.config.body_template import BodyTemplate

            try:
                BodyTemplate(self.template, "text/plain")
            except UserError as error:
                raise create_field_error(str(error), "template") from None
        return self
