"""Serves any operation over HTTP: as JSON, as a file, or as server-sent events."""

import re
from codecs import BOM_UTF8
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from functools import cache
from typing import Any, get_origin
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from fastapi.sse import EventSourceResponse, format_sse_event
from pydantic import BaseModel
from pydantic_core import from_json
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.gateway import Gateway
from crowdgauge.api.operation import Document, Operation
from crowdgauge.api.telemetry import TRACE_ID_HEADER

PROBLEM_MEDIA_TYPE = "application/problem+json"
_COMMON_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}


async def handle_request(gateway: Gateway, operation: Operation, request: Request) -> Response:
    headers = request.headers
    try:
        if operation.is_streaming:
            chunks = _generate_chunks(gateway, operation, request)
            # The first chunk is awaited here, so that an early error can still set the status.
            return _StreamResponse(operation, await anext(chunks), chunks, request.state.trace_id)
        traceparent = headers.get("traceparent")
        with gateway.telemetry.instrument_call(operation, "rest", traceparent) as trace_id:
            key = await gateway.authorizer.authorize_call(
                operation, headers.get("authorization", "")
            )
            fields = _parse_parameters(operation, request)
            with gateway.body_budget.track_body(operation) as reserve_bytes:
                if operation.body_field:
                    fields[operation.body_field] = await _read_body(
                        gateway, operation, request, reserve_bytes
                    )
                result = await gateway.invoke_unary(operation, key, fields)
                response = _create_success_response(operation, result)
                response.headers[TRACE_ID_HEADER] = trace_id
                return response
    except ApiError as error:
        is_failed_precondition = error.reason is ErrorReason.STALE and "if-match" in headers
        return create_error_response(error, 412 if is_failed_precondition else None)


def create_error_response(error: ApiError, http_status: int | None = None) -> Response:
    problem = error.to_problem(http_status)
    headers = dict(_COMMON_HEADERS)
    if error.trace_id:
        headers[TRACE_ID_HEADER] = error.trace_id
    if error.reason is ErrorReason.UNAUTHENTICATED:
        headers["www-authenticate"] = "Bearer"
    if error.reason in (ErrorReason.TOO_MANY, ErrorReason.UNAVAILABLE):
        headers["retry-after"] = "1"
    return Response(problem.model_dump_json(), problem.status, headers, PROBLEM_MEDIA_TYPE)


def _create_success_response(operation: Operation, result: BaseModel | None) -> Response:
    if result is None:
        return Response(status_code=204, headers=_COMMON_HEADERS)
    if isinstance(result, Document):
        headers = dict(_COMMON_HEADERS)
        if result.file_name:
            headers["content-disposition"] = _format_disposition(result.file_name)
        return Response(result.data, operation.success_status, headers, result.content_type)
    revision = vars(result).get("revision")
    headers = _COMMON_HEADERS if revision is None else {**_COMMON_HEADERS, "etag": f'"{revision}"'}
    return Response(result.model_dump_json(), operation.success_status, headers, "application/json")


def _format_disposition(file_name: str) -> str:
    """curl reads only the ASCII `filename`, so it is sent too (RFC 6266)."""
    ascii_name = re.sub(r"[^\w.-]", "_", file_name, flags=re.ASCII)
    return f"attachment; filename*=UTF-8''{quote(file_name)}; filename=\"{ascii_name}\""


def _parse_parameters(operation: Operation, request: Request) -> dict[str, Any]:
    """Collect request fields from the query string, the path, If-Match and Last-Event-ID."""
    fields = _parse_query(operation, request) | request.path_params
    model_fields = operation.request_model.model_fields
    if "revision" in model_fields and (etag := request.headers.get("if-match", "*")) != "*":
        fields["revision"] = etag.removeprefix("W/").strip('"')
    if operation.is_streaming and "cursor" in model_fields and request.headers.get("last-event-id"):
        fields["cursor"] = request.headers["last-event-id"]
    return fields


def _parse_query(operation: Operation, request: Request) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in request.query_params.multi_items():
        if name in _get_repeatable_field_names(operation):
            fields.setdefault(name, []).append(value)
        elif name in fields:
            raise ApiError(ErrorReason.INVALID, "the parameter must not be repeated", name)
        else:
            fields[name] = value
    return fields


@cache
def _get_repeatable_field_names(operation: Operation) -> set[str]:
    model_fields = operation.request_model.model_fields
    return {name for name, field in model_fields.items() if get_origin(field.annotation) is tuple}


async def _read_body(
    gateway: Gateway, operation: Operation, request: Request, reserve_bytes: Callable[[int], None]
) -> Any:
    """Read the body into memory. Forms are not supported, because their parser spools to disk."""
    gateway.check_body_size(operation, int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async with gateway.limit_read_time(operation):
            async for chunk in request.stream():
                gateway.check_body_size(operation, len(body) + len(chunk))
                reserve_bytes(len(chunk))
                body += chunk
        body_field = operation.request_model.model_fields[str(operation.body_field)]
        if not body and not body_field.is_required():
            return None
        return bytes(body) if body_field.annotation is bytes else _parse_json(bytes(body))
    except ClientDisconnect:
        raise ApiError(ErrorReason.MALFORMED, "the request body is truncated") from None
    finally:
        body.clear()  # An exception's traceback would retain it until a garbage collection.


def _parse_json(body: bytes) -> Any:
    try:
        return from_json(body.removeprefix(BOM_UTF8), allow_inf_nan=False)
    except ValueError as error:
        raise ApiError(ErrorReason.MALFORMED, f"the body is not JSON: {error}") from None


async def _generate_chunks(
    gateway: Gateway, operation: Operation, request: Request
) -> AsyncGenerator[bytes]:
    headers = request.headers
    with gateway.telemetry.instrument_call(
        operation, "rest", headers.get("traceparent")
    ) as trace_id:
        request.state.trace_id = trace_id
        key = await gateway.authorizer.authorize_call(operation, headers.get("authorization", ""))
        fields = _parse_parameters(operation, request)
        async with aclosing(gateway.invoke_stream(operation, key, fields)) as messages:
            async for message in messages:
                if isinstance(message, Document):
                    yield message.data
                else:
                    cursor = vars(message).get("cursor")
                    yield format_sse_event(data_str=message.model_dump_json(), id=cursor)


class _StreamResponse(StreamingResponse):
    """Server-sent events, or a download. It always closes the generator.

    After a failure, events end with an `error` event, and a download with a broken connection.
    """

    def __init__(
        self,
        operation: Operation,
        first_chunk: bytes,
        remaining_chunks: AsyncGenerator[bytes],
        trace_id: str,
    ) -> None:
        self._is_download = operation.is_download
        self._remaining_chunks = remaining_chunks
        headers = {**_COMMON_HEADERS, "x-accel-buffering": "no", TRACE_ID_HEADER: trace_id}
        media_type = operation.media_type or EventSourceResponse.media_type
        super().__init__(self._generate_body(first_chunk), headers=headers, media_type=media_type)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._remaining_chunks):
            await super().__call__(scope, receive, send)

    async def _generate_body(self, first_chunk: bytes) -> AsyncIterator[bytes]:
        yield first_chunk
        try:
            async for chunk in self._remaining_chunks:
                yield chunk
        except ApiError as error:
            if self._is_download:
                raise
            yield format_sse_event(event="error", data_str=error.to_problem().model_dump_json())
