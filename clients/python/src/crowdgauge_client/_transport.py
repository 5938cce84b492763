"""The I/O of the synchronous and the asynchronous client. The two classes mirror each other."""

import asyncio
import itertools
import logging
import math
import ssl
import time
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import aclosing, closing, suppress
from typing import Any, Self

import httpx2
from pydantic import BaseModel

from crowdgauge_client._call import (
    Call,
    Failure,
    check_event_stream,
    create_error,
    get_retry_delay,
    parse_response,
)

logger = logging.getLogger("crowdgauge_client")


class _BaseClient[HttpClientT: (httpx2.Client, httpx2.AsyncClient)]:
    _http_class: type[HttpClientT]

    def __init__(
        self,
        url: str,
        key: str | Callable[[], str],
        *,
        timeout_seconds: float = 60.0,
        max_retries: int = 5,
        verify: ssl.SSLContext | bool = True,
        **http_options: Any,
    ) -> None:
        """Create a client. It connects on the first call.

        Args:
            url: The REST base URL, such as `http://127.0.0.1:8080`.
            key: An API key, or a function that returns a current token before each request.
            max_retries: Per call. A stream that has delivered a message reconnects without limit.
            verify: For a private CA, `ssl.create_default_context(cafile=...)`.
            http_options: Further arguments of the httpx2 client, such as `proxy` or `headers`.
        """
        if not url.lower().startswith(("http://", "https://")):
            raise ValueError("url must start with http:// or https://")
        self._get_key = key if callable(key) else lambda: key
        self._max_retries = max_retries
        self._http: HttpClientT = self._http_class(
            base_url=url, timeout=timeout_seconds, verify=verify, **http_options
        )

    def _plan_retry(self, call: Call, failure: Failure, index: int, limit: float | None) -> float:
        """Return the delay in seconds before retry number `index`, or raise the call's error."""
        error = create_error(failure)
        if index >= (self._max_retries if limit is None else limit) or not call.can_retry(failure):
            raise error
        logger.warning("Retrying %s %s: %s", call.method, call.path, error)
        return get_retry_delay(index, failure)


class SyncTransport(_BaseClient[httpx2.Client]):
    _http_class = httpx2.Client

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception_info: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def _send(
        self, call: Call, is_stream: bool = False, retry_limit: float | None = None
    ) -> httpx2.Response:
        failure: Failure
        for retry_index in itertools.count():
            request = call.build_request(self._http, self._get_key(), is_stream)
            try:
                failure = response = self._http.send(request, stream=is_stream)
                if response.is_success:
                    break
                response.read()
            except httpx2.TransportError as error:
                failure = error
            time.sleep(self._plan_retry(call, failure, retry_index, retry_limit))
        return response

    def _stream[ModelT: BaseModel](self, call: Call, model: type[ModelT]) -> Generator[ModelT]:
        """After an `error` event it also reconnects: a permanent error then fails the request."""
        retry_limit = None
        while True:
            with closing(self._send(call, True, retry_limit)) as response:
                check_event_stream(response)
                with suppress(httpx2.TransportError):
                    for event in httpx2.EventSource(response, max_event_size=None):
                        if event.event == "message":
                            message = parse_response(model, event.data)
                            call, retry_limit = call.resume_after(message), math.inf
                            yield message
            time.sleep(get_retry_delay(0))


class AsyncTransport(_BaseClient[httpx2.AsyncClient]):
    _http_class = httpx2.AsyncClient

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception_info: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _send(
        self, call: Call, is_stream: bool = False, retry_limit: float | None = None
    ) -> httpx2.Response:
        failure: Failure
        for retry_index in itertools.count():
            request = call.build_request(self._http, self._get_key(), is_stream)
            try:
                failure = response = await self._http.send(request, stream=is_stream)
                if response.is_success:
                    break
                await response.aread()
            except httpx2.TransportError as error:
                failure = error
            await asyncio.sleep(self._plan_retry(call, failure, retry_index, retry_limit))
        return response

    async def _stream[ModelT: BaseModel](
        self, call: Call, model: type[ModelT]
    ) -> AsyncGenerator[ModelT]:
        retry_limit = None
        while True:
            async with aclosing(await self._send(call, True, retry_limit)) as response:
                check_event_stream(response)
                with suppress(httpx2.TransportError):
                    async for event in httpx2.EventSource(response, max_event_size=None):
                        if event.event == "message":
                            message = parse_response(model, event.data)
                            call, retry_limit = call.resume_after(message), math.inf
                            yield message
            await asyncio.sleep(get_retry_delay(0))
