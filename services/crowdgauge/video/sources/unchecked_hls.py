"""Fetches an HLS stream's playlists and segments for a camera whose `certificate` is `unchecked`.

FFmpeg applies `tls_verify=0` only to the first playlist. It verifies every later request against
a built-in CA path, and has no option to change that.
"""

from http.client import HTTPException
from io import BytesIO
from typing import cast
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlsplit

import av

from crowdgauge.config import Source
from crowdgauge.config.camera import UNCHECKED_CERTIFICATE
from crowdgauge.errors import UserError
from crowdgauge.video.sources.camera_errors import READ_TIMEOUT_SECONDS, translate_error
from crowdgauge.video.sources.certificates import create_unchecked_tls_context

# These features require FFmpeg's own HTTP client.
HLS_CONTAINER_OPTIONS = {"http_persistent": "0", "http_multiple": "0"}

_MAX_RESOURCE_BYTES = 64 * 2**20  # A 10 s segment at 50 Mbit/s. The remainder is discarded.
_INVALID_MESSAGE = "the HLS stream is encrypted, or has an invalid segment URL or HTTP response"

_HTTP_ERROR_TYPES: dict[int, type[av.FFmpegError | OSError]] = {
    400: av.HTTPBadRequestError,
    401: av.HTTPUnauthorizedError,
    403: av.HTTPForbiddenError,
    404: av.HTTPNotFoundError,
}


def is_unchecked_hls(source: Source, certificate: str | None) -> bool:
    is_playlist = source.path.partition("?")[0].lower().endswith((".m3u8", ".m3u"))
    return is_playlist and source.scheme == "https" and certificate == UNCHECKED_CERTIFICATE


class UncheckedHlsClient:
    """Provides `av.open`'s `io_open` callback for one connection.

    Attributes:
        first_error: The error of the first failed request. FFmpeg reports only invalid data.
    """

    def __init__(self) -> None:
        self.first_error: UserError | None = None

    def open_resource(self, url: str, _flags: int, options: dict[str, str]) -> BytesIO:
        """Return the response body, or an empty file on failure, which FFmpeg skips.

        It never raises, because PyAV would print a traceback for each failed segment.
        """
        try:
            return BytesIO(_fetch_resource(url, options))
        except HTTPError as error:
            error.close()
            error_type = _HTTP_ERROR_TYPES.get(error.code, OSError)
            user_error = translate_error(error_type(error.code, f"HTTP status {error.code}"))
        except OSError as error:
            reason = error.reason if isinstance(error, URLError) else error
            user_error = (
                translate_error(reason)
                if isinstance(reason, OSError)
                else UserError(_INVALID_MESSAGE)
            )
        except HTTPException, ValueError:  # Their messages may contain the URL.
            user_error = UserError(_INVALID_MESSAGE)
        self.first_error = self.first_error or user_error
        return BytesIO()


def _fetch_resource(url: str, options: dict[str, str]) -> bytes:
    parts = urlsplit(url)
    url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    passwords = request.HTTPPasswordMgrWithDefaultRealm()
    if parts.username is not None:
        passwords.add_password(None, url, unquote(parts.username), unquote(parts.password or ""))
    headers = {}
    if "end_offset" in options:
        headers["Range"] = f"bytes={options['offset']}-{int(options['end_offset']) - 1}"
    http_request = request.Request(url, headers=headers)
    with _build_opener(passwords).open(http_request, timeout=READ_TIMEOUT_SECONDS) as response:
        return cast(bytes, response.read(_MAX_RESOURCE_BYTES))


def _build_opener(passwords: request.HTTPPasswordMgr) -> request.OpenerDirector:
    # Not `build_opener`, which would also open file and ftp URLs.
    opener = request.OpenerDirector()
    for handler in (
        request.HTTPHandler(),
        request.HTTPSHandler(context=create_unchecked_tls_context()),
        request.UnknownHandler(),
        request.HTTPDigestAuthHandler(passwords),
        request.HTTPBasicAuthHandler(passwords),
        request.HTTPRedirectHandler(),
        request.HTTPDefaultErrorHandler(),
        request.HTTPErrorProcessor(),
    ):
        opener.add_handler(handler)
    return opener
