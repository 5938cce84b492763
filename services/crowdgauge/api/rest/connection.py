"""Read and write timeouts and a header size limit for HTTP connections."""

import asyncio
from collections.abc import Callable
from typing import Any, Literal, cast

import httptools

from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.rest.endpoint import create_error_response

MAX_HEADER_BYTES = 64_000

type TimerName = Literal["read", "write"]


class TimeoutHttpProtocol(asyncio.Protocol):
    """Closes a connection that stalls in a request or response, or exceeds `MAX_HEADER_BYTES`.

    uvicorn only limits the idle time between requests. This class wraps uvicorn's protocol through
    the asyncio interface, and finds request boundaries with a second parser, which calls `on_*`.
    """

    def __init__(
        self,
        create_protocol: Callable[..., Any],
        timeout_seconds: float,
        report_error: Callable[[ApiError], None],
        **protocol_options: Any,
    ) -> None:
        self._protocol = create_protocol(**protocol_options)
        self._timeout_seconds = timeout_seconds
        self._report_error = report_error
        self._parser = httptools.HttpRequestParser(cast(Any, self))
        self._parser.set_dangerous_leniencies(lenient_data_after_close=True)
        self._timers: dict[TimerName, asyncio.TimerHandle] = {}
        self._is_reading_body = False
        self._header_bytes = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._protocol.connection_made(transport)
        self._start_timer("read")

    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel_timer("read")
        self._cancel_timer("write")
        self._protocol.connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        # All headers must arrive within one timeout. Each chunk of a body restarts the timer.
        if self._is_reading_body or "read" not in self._timers:
            self._start_timer("read")
        if self._feed_parser(data):
            self._protocol.data_received(data)
        else:
            self._reject_request()

    def pause_writing(self) -> None:
        self._start_timer("write")
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._cancel_timer("write")
        self._protocol.resume_writing()

    def on_headers_complete(self) -> None:
        self._is_reading_body, self._header_bytes = True, 0

    def on_body(self, _body: bytes) -> None:
        self._header_bytes = 0  # Trailers and chunk extensions count as headers.

    def on_message_complete(self) -> None:
        self._is_reading_body, self._header_bytes = False, 0
        self._cancel_timer("read")

    def _feed_parser(self, data: bytes) -> bool:
        """Return False if `data` is not valid HTTP, or takes the headers past the size limit."""
        remaining_data = memoryview(data)
        while remaining_data:
            # Slices end at the limit, so that `on_*` cannot reset a count that has exceeded it.
            chunk = remaining_data[: MAX_HEADER_BYTES - self._header_bytes]
            if not chunk:
                return False
            self._header_bytes += len(chunk)
            try:
                self._parser.feed_data(chunk)
                remaining_data = remaining_data[len(chunk) :]
            except httptools.HttpParserUpgrade as upgrade:
                remaining_data = remaining_data[upgrade.args[0] :]  # Upgrades are never accepted.
            except httptools.HttpParserError:
                return False
        return True

    def _reject_request(self) -> None:
        message = (
            f"the request is not HTTP/1.1, or its URL and headers exceed {MAX_HEADER_BYTES:,} bytes"
        )
        error = ApiError(ErrorReason.MALFORMED, message)
        self._report_error(error)
        response = create_error_response(error)
        header_lines = [
            b"HTTP/1.1 400 Bad Request",
            b"connection: close",
            *map(b": ".join, response.raw_headers),
        ]
        self._transport.write(b"\r\n".join([*header_lines, b"", response.body]))
        self._transport.close()

    def _start_timer(self, name: TimerName) -> None:
        self._cancel_timer(name)
        loop = asyncio.get_running_loop()
        self._timers[name] = loop.call_later(self._timeout_seconds, self._transport.abort)

    def _cancel_timer(self, name: TimerName) -> None:
        if timer := self._timers.pop(name, None):
            timer.cancel()
