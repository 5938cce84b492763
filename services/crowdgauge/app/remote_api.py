"""Calls the REST API of a running service, for commands that need its cameras or its storage."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import urllib3

from crowdgauge.app.options import RemoteOptions
from crowdgauge.errors import UserError
from crowdgauge.files import convert_write_errors, replace_atomically
from crowdgauge.security.tls import create_client_tls_context, describe_tls_error

# The search for better settings is the slowest call.
_TIMEOUT = urllib3.Timeout(connect=10, read=1000)


class RemoteApi:
    """Every failure is a `UserError`. A `route` is a method and a path under /v1/."""

    def __init__(self, options: RemoteOptions) -> None:
        if not (options.api_key and options.api_key.isascii() and options.api_key.isprintable()):
            raise UserError("set CROWDGAUGE_API_KEY to a key of the running service")
        if not options.url.startswith(("http://", "https://")):
            raise UserError("--url must start with http:// or https://")
        self._base_url = options.url.rstrip("/")
        self._pool = urllib3.PoolManager(
            headers={"authorization": f"Bearer {options.api_key}"},
            ssl_context=create_client_tls_context(options.server_ca),
            retries=False,
            timeout=_TIMEOUT,
        )

    def fetch_json(self, route: str, body: object = None, **query: object) -> Any:
        """Return the parsed response, or None if it has no body."""
        with self._open_response(route, body, query) as response:
            return json.loads(response.read() or "null")

    def download_file(self, route: str, path: Path) -> None:
        """Write the response to `path`, which is unchanged if the download fails."""
        with (
            self._open_response(route, None, {}) as response,
            convert_write_errors(path),
            replace_atomically(path) as temporary_path,
        ):
            temporary_path.touch(mode=0o600)
            with temporary_path.open("wb") as file:
                file.writelines(response.stream())

    @contextmanager
    def _open_response(
        self, route: str, body: object, query: dict[str, object]
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        method, path = route.split(" ", 1)
        parameters = urlencode({name: value for name, value in query.items() if value is not None})
        url = f"{self._base_url}/v1/{path}?{parameters}"
        try:
            with self._pool.request(method, url, json=body, preload_content=False) as response:
                if response.status >= 300:
                    raise UserError(json.loads(response.read())["detail"])
                yield response
        except urllib3.exceptions.SSLError as error:
            raise UserError(describe_tls_error(error.args[0], "--server-ca")) from None
        except urllib3.exceptions.ProtocolError:
            raise UserError("the service at --url ended the response early; see its log") from None
        except urllib3.exceptions.HTTPError:
            raise UserError("cannot reach the service; start it, or correct --url") from None
        except ValueError, KeyError, TypeError:
            raise UserError("the server at --url does not answer like crowdgauge") from None
