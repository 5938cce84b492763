"""A camera's video source, whose string forms mask its secrets."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import quote, unquote

from pydantic import GetCoreSchemaHandler
from pydantic_core import core_schema

from crowdgauge.config.fields import create_field_error
from crowdgauge.config.masking import MASK, mask_path
from crowdgauge.errors import UserError

MAX_SOURCE_LENGTH = 2048
SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps")
TLS_PORTS = {"rtsps": 322, "https": 443, "rtmps": 443}

_HOST_PATTERN = r"(?P<host>\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::(?P<port>[0-9]{1,5}))?"
_LOCATION_PATTERN = re.compile(rf"{_HOST_PATTERN}(?P<path>[/?].*)?")
_AT_IN_QUERY_PATTERN = re.compile(rf"@{_HOST_PATTERN}/[^@]*\?[^@]*=[^@]*@")
_NO_USERINFO_PATTERN = re.compile(
    r"(?:(?:[0-9]+(?:\.[0-9]+){3}|\[[^]]*\]|localhost)(?::[0-9]+)?|[^:@/?]+(?::8?554)?)[/?]"
)
_MALFORMED_ADDRESS_PATTERN = r"(?i:rtsps?|https?):|(?![A-Za-z]:[/\\])[^/\\:]+:.*@"
_PERCENT_ENCODED_PATTERN = re.compile(r"(?:[\w.~!$&'()*+,;=:-]|%[0-9A-Fa-f]{2})*", re.ASCII)


@dataclass(frozen=True, slots=True)
class Source:
    """A stream's address, a file, a webcam or the demo's lobby. `str` and `repr` are safe to show.

    Attributes:
        path: A file's path, a webcam's number, or what follows a stream's host and port.
        tls_hostname: If `host` is a resolved address, the name that the certificate must match.
    """

    kind: Literal["stream", "file", "webcam", "demo"]
    path: str = field(repr=False)
    scheme: str = ""
    host: str = ""
    port: int | None = None
    user: str = field(default="", repr=False)
    password: str | None = field(default=None, repr=False)
    tls_hostname: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse user input, in which the password may be raw or percent-encoded."""
        text = text.strip()
        if (
            not text
            or len(text) > MAX_SOURCE_LENGTH
            or re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", text)
        ):
            raise UserError(f"a source is one line of 1 to {MAX_SOURCE_LENGTH} characters")
        if text == "demo":
            return cls("demo", text)
        if webcam_match := re.fullmatch(r"webcam(?::([0-9]{1,2}))?", text):
            return cls("webcam", webcam_match[1] or "0")
        scheme, separator, remainder = text.partition("://")
        if not separator and not re.match(_MALFORMED_ADDRESS_PATTERN, text):
            return cls("file", text)
        if not separator or scheme.lower() not in SCHEMES:
            raise UserError(
                "a camera's address starts with rtsp:// or rtsps://; only the site file and the "
                f"command line also take {'://, '.join(SCHEMES[2:])}://"
            )
        userinfo, location = _split_userinfo(remainder)
        match = _LOCATION_PATTERN.fullmatch(location)
        if not match or int(match["port"] or 0) > 65535:
            raise UserError("the address has no valid host; write rtsp://user:password@host/path")
        user, colon, password = userinfo.partition(":")
        return cls(
            kind="stream",
            path=match["path"] or "",
            scheme=scheme.lower(),
            host=match["host"].strip("[]"),
            port=int(match["port"]) if match["port"] else None,
            user=_decode_percent_encoding(user),
            password=_decode_percent_encoding(password) if colon else None,
        )

    def format_unmasked(self) -> str:
        """Return the text to open or store, with its secret. It round-trips through `parse`."""
        userinfo = quote(self.user, safe="")
        if self.password is not None:
            userinfo += ":" + quote(self.password, safe="")
        return self._format_address(userinfo, self.path)

    def __str__(self) -> str:
        if self.kind != "stream":
            return self.format_unmasked()
        # A user name without a password is a token.
        userinfo = MASK if self.user else ""
        if self.password is not None:
            userinfo = f"{quote(self.user, safe='')}:{MASK}"
        return self._format_address(userinfo, mask_path(self.path))

    @property
    def is_masked(self) -> bool:
        """Whether this was parsed from the masked form, and so lacks its secret."""
        return self.kind == "stream" and (MASK in (self.user, self.password) or MASK in self.path)

    def resolve_path(self, directory: Path) -> Self:
        """Return the source with a relative file path resolved against `directory`."""
        if self.kind != "file":
            return self
        # Path.expanduser raises on a name such as ~lobby.mp4.
        return replace(self, path=str(directory / os.path.expanduser(self.path)))  # noqa: PTH111

    def _format_address(self, userinfo: str, path: str) -> str:
        if self.kind in ("file", "demo"):
            return path
        if self.kind == "webcam":
            return "webcam" if path == "0" else f"webcam:{path}"
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = "" if self.port is None else f":{self.port}"
        return f"{self.scheme}://{userinfo}{'@' if userinfo else ''}{host}{port}{path}"

    @classmethod
    def __get_pydantic_core_schema__(
        cls, _type: Any, _handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        def validate_source(value: Any) -> Source:
            if isinstance(value, Source):
                return value
            if not isinstance(value, str):
                raise create_field_error(
                    "a source is a camera's address, a file's path or 'webcam'"
                )
            try:
                return cls.parse(value)
            except UserError as error:
                raise create_field_error(str(error)) from None

        string_schema = core_schema.str_schema(min_length=1, max_length=MAX_SOURCE_LENGTH)
        return core_schema.no_info_plain_validator_function(
            validate_source,
            json_schema_input_schema=string_schema,
            serialization=core_schema.plain_serializer_function_ser_schema(
                str, return_schema=string_schema
            ),
        )


def _split_userinfo(remainder: str) -> tuple[str, str]:
    """Split at the last `@` that is not clearly in the path. A raw password may contain `@`."""
    if _NO_USERINFO_PATTERN.match(remainder):
        return "", remainder
    if match := _AT_IN_QUERY_PATTERN.search(remainder):
        return remainder[: match.start()], remainder[match.start() + 1 :]
    userinfo, _, location = remainder.rpartition("@")
    return userinfo, location


def _decode_percent_encoding(text: str) -> str:
    """Undo percent-encoding, unless the text cannot be the result of it."""
    decoded = unquote(text)
    is_encoded = (
        _PERCENT_ENCODED_PATTERN.fullmatch(text)
        and decoded.isprintable()
        and "\ufffd" not in decoded
    )
    return decoded if is_encoded else text
