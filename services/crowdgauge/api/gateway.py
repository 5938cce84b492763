"""The protocol-independent call path: authorization, limits, validation and dispatch."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from functools import partial
from typing import Any

from pydantic import BaseModel, ValidationError

from crowdgauge.api.auth.authorizer import Authorizer
from crowdgauge.api.context import CallContext
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.limits import (
    UPLOAD_TIMEOUT_FACTOR,
    BodyBudget,
    BoundedExecutor,
    ReadLimiter,
    StreamLimiter,
)
from crowdgauge.api.operation import MEGABYTE, Operation
from crowdgauge.api.settings import ApiSettings, Backend
from crowdgauge.api.state_cache import StateCache
from crowdgauge.api.telemetry import ApiTelemetry, record_parameters
from crowdgauge.store.keys import ApiKey


class Gateway:
    """Runs operations for the REST and gRPC front ends, on the API's event loop.

    Inside `telemetry.instrument_call`, a front end calls `authorizer.authorize_call` before it
    reads the request body, and then `invoke_unary` or `invoke_stream`.

    Attributes:
        is_closing: Set when shutdown begins. It fails readiness and ends the streams.
    """

    def __init__(self, settings: ApiSettings, backend: Backend) -> None:
        self.settings = settings
        self.backend = backend
        self.is_closing = False
        self._cache = StateCache(backend)
        self._stream_limiter = StreamLimiter()
        self._default_executor = BoundedExecutor(thread_count=4, max_pending_calls=256)
        self._cpu_executor = BoundedExecutor(thread_count=2, max_pending_calls=32)
        self.authorizer = Authorizer(settings, self._cache.keys)
        self.body_budget = BodyBudget()
        self.read_limiter = ReadLimiter()
        self.telemetry = ApiTelemetry(
            backend.registry,
            backend.tracer,
            self._stream_limiter.count_streams,
            settings.slow_call_seconds,
        )

    def check_body_size(self, operation: Operation, size_bytes: int) -> None:
        if size_bytes > operation.max_bytes:
            message = f"the request exceeds the limit of {operation.max_bytes // MEGABYTE} MB"
            raise ApiError(ErrorReason.TOO_LARGE, message)

    @asynccontextmanager
    async def limit_read_time(self, operation: Operation) -> AsyncIterator[None]:
        """Apply a deadline to reading the whole body. Incoming data does not extend it."""
        factor = UPLOAD_TIMEOUT_FACTOR if operation.is_upload else 1
        timeout_seconds = factor * self.settings.client_timeout_seconds
        try:
            async with asyncio.timeout(timeout_seconds):
                yield
        except TimeoutError:
            message = f"the request did not arrive within {timeout_seconds:g} s"
            raise ApiError(ErrorReason.MALFORMED, message) from None

    async def invoke_unary(
        self, operation: Operation, key: ApiKey, request_fields: Mapping[str, Any]
    ) -> BaseModel | None:
        record_parameters(operation, request_fields)
        call_handler = partial(self._call_handler, operation, key, request_fields)
        executor = self._cpu_executor if operation.is_cpu_intensive else self._default_executor
        response: BaseModel | None = await (
            executor.run(call_handler) if operation.is_blocking else call_handler()
        )
        if operation.invalidates_cache:
            await self._cache.refresh_keys_and_config()
        return response

    async def invoke_stream(
        self, operation: Operation, key: ApiKey, request_fields: Mapping[str, Any]
    ) -> AsyncGenerator[BaseModel]:
        """Yield the operation's messages until the key is invalid or the server shuts down."""
        record_parameters(operation, request_fields)
        with self._stream_limiter.acquire_slot(key.id):
            async with aclosing(self._call_handler(operation, key, request_fields)) as messages:
                async for message in messages:
                    if self.is_closing:
                        raise ApiError(ErrorReason.UNAVAILABLE, "the server is stopping; reconnect")
                    await self.authorizer.check_validity(key)
                    if message is not None:
                        yield message

    async def get_dependency_errors(self) -> Mapping[str, str | None]:
        """Return each dependency's error message or None. The server is ready if all are None."""
        cache = self._cache.dependency_errors
        try:
            dependency_errors = await cache.get_value()
        except ApiError as error:
            return {"api": str(error)}
        return {**dependency_errors, "api": "stopping" if self.is_closing else cache.error_message}

    def close(self) -> None:
        self._default_executor.close()
        self._cpu_executor.close()

    def _call_handler(
        self, operation: Operation, key: ApiKey, request_fields: Mapping[str, Any]
    ) -> Any:
        if not self.backend.is_database_ready():
            message = "the server is waiting for its database, or for a migration"
            raise ApiError(ErrorReason.UNAVAILABLE, message)
        try:
            request = operation.request_model.model_validate(request_fields)
        except ValidationError as error:
            raise ApiError.from_validation_error(error) from None
        call = CallContext(operation.name, key, request, self.settings, self.backend, self._cache)
        return operation.handler(call, **operation.get_handler_arguments(request))
