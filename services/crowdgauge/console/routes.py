"""Serves the bundled console. The files hold no data, so they need no API key."""

import gzip
import hashlib
from collections.abc import Awaitable, Callable
from functools import cache
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import PlainTextResponse

BUNDLE_DIRECTORY = Path(__file__).with_name("static")

# Media types are explicit because Windows reads them from its registry, where .js is often wrong.
_FILES = {
    "/": ("index.html", "text/html"),
    "/console/main.js": ("main.js", "text/javascript"),
    "/console/main.css": ("main.css", "text/css"),
    "/console/icon.svg": ("icon.svg", "image/svg+xml"),
    "/console/licences.txt": ("licences.txt", "text/plain"),
}
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
)
_HEADERS = {
    "cache-control": "no-cache",
    "content-security-policy": "; ".join(_CONTENT_SECURITY_POLICY),
    "referrer-policy": "no-referrer",
    "vary": "accept-encoding",
    "x-content-type-options": "nosniff",
}


type OriginGetter = Callable[[], Awaitable[str | None]]


async def _get_no_origin() -> None:
    return None


def create_console_router(
    bundle_directory: Path = BUNDLE_DIRECTORY, get_token_origin: OriginGetter | None = None
) -> APIRouter:
    """`get_token_origin` returns the one other origin that the page may call: the provider's."""
    router = APIRouter(include_in_schema=False)
    for path, (name, media_type) in _FILES.items():
        get_origin = get_token_origin if get_token_origin and path == "/" else _get_no_origin
        endpoint = _create_endpoint(bundle_directory / name, media_type, get_origin)
        router.add_api_route(path, endpoint, methods=["GET", "HEAD"])
    return router


def _create_endpoint(
    file: Path, media_type: str, get_origin: OriginGetter
) -> Callable[..., Response]:
    @cache
    def load_file() -> tuple[bytes, bytes, str]:
        content = file.read_bytes()
        return content, gzip.compress(content, 6), f'W/"{hashlib.sha256(content).hexdigest()[:16]}"'

    def serve_file(
        request: Request, origin: Annotated[str | None, Depends(get_origin)]
    ) -> Response:
        try:
            content, compressed, etag = load_file()
        except FileNotFoundError:
            message = (
                "The console is not bundled: install crowdgauge with pip. The API is at /docs."
            )
            return PlainTextResponse(message, 503)
        headers = {**_HEADERS, "etag": etag}
        if origin:
            policy = headers["content-security-policy"]
            headers["content-security-policy"] = policy.replace(
                "connect-src", f"connect-src {origin}"
            )
        if request.headers.get("if-none-match") == etag:
            return Response(status_code=304, headers=headers)
        if "gzip" in request.headers.get("accept-encoding", ""):
            return Response(compressed, 200, {**headers, "content-encoding": "gzip"}, media_type)
        return Response(content, 200, headers, media_type)

    return serve_file
