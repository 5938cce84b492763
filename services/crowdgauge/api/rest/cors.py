"""Cross-origin access to the REST API. It grants no credentials: a page must send its own key."""

import re

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware

from crowdgauge.errors import UserError

_ORIGIN_PATTERN = re.compile(r"\*|https?://(?:[a-z0-9._-]+|\[[0-9a-f:]+\])(?::[0-9]{1,5})?")
_DEFAULT_PORT_PATTERN = re.compile(r"(http://.*):80|(https://.*):443")


def parse_cors_origins(text: str | None) -> tuple[str, ...]:
    """Return the origins in `text` in the form in which a browser sends them."""
    origins = []
    for entry in (text or "").replace(",", " ").split():
        if not _ORIGIN_PATTERN.fullmatch(origin := entry.lower().removesuffix("/")):
            raise UserError(
                "--cors-origins takes * or origins such as https://app.example, in ASCII and "
                "without a path, credentials or a wildcard host"
            )
        match = _DEFAULT_PORT_PATTERN.fullmatch(origin)
        origins.append(match[1] or match[2] if match else origin)
    return tuple(origins)


def enable_cors(app: FastAPI, origins: tuple[str, ...]) -> None:
    app.add_middleware(
        CORSMiddleware,
        allow_origins=origins,
        allow_methods=["*"],
        allow_headers=["*"],
        expose_headers=["*"],
    )
