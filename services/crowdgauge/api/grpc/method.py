"""Serves any operation as a gRPC method."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager, aclosing
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from google.rpc import error_details_pb2, status_pb2  # type: ignore[import-untyped]
from grpc_status import rpc_status

from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.gateway import Gateway
from crowdgauge.api.grpc.convert import decode_request, encode_response
from crowdgauge.api.operation import Operation
from crowdgauge.api.telemetry import TRACE_ID_HEADER
from crowdgauge.store.keys import ApiKey

type ServicerContext = Any  # grpc.aio.ServicerContext takes no type arguments at run time.


class MethodHandler:
    """Serves `operation` as the method in `descriptor`, and does its own (de)serialization."""

    def __init__(self, gateway: Gateway, operation: Operation, descriptor: Any) -> None:
        self._gateway = gateway
        self._operation = operation
        self._request_class = GetMessageClass(descriptor.input_type)
        self._response_class = GetMessageClass(descriptor.output_type)

    def create_rpc_handler(self) -> Any:
        # On the wire, a unary request is identical to a stream of one message. Served as a stream,
        # it is not read into memory until the call is authorized.
        if self._operation.is_streaming:
            return grpc.stream_stream_rpc_method_handler(self._handle_streaming_call)
        return grpc.stream_unary_rpc_method_handler(self._handle_unary_call)

    async def _handle_unary_call(self, _requests: object, context: ServicerContext) -> bytes:
        gateway, operation = self._gateway, self._operation
        try:
            with self._instrument_call(context) as trace_id:
                context.set_trailing_metadata([(TRACE_ID_HEADER, trace_id)])
                with gateway.body_budget.track_body(operation) as reserve_bytes:
                    key, request_fields = await self._read_request(context, reserve_bytes)
                    response = await gateway.invoke_unary(operation, key, request_fields)
                return encode_response(response, self._response_class).SerializeToString()
        except ApiError as error:
            await _abort_call(context, error)
            raise

    async def _handle_streaming_call(self, _requests: object, context: ServicerContext) -> None:
        gateway, operation = self._gateway, self._operation
        try:
            with self._instrument_call(context) as trace_id:
                with gateway.body_budget.track_body(operation) as reserve_bytes:
                    key, request_fields = await self._read_request(context, reserve_bytes)
                await context.send_initial_metadata([(TRACE_ID_HEADER, trace_id)])
                stream = gateway.invoke_stream(operation, key, request_fields)
                async with aclosing(stream) as messages:
                    async for message in messages:
                        data = encode_response(message, self._response_class).SerializeToString()
                        if not await self._write_message(context, data):
                            return
        except ApiError as error:
            await _abort_call(context, error)

    def _instrument_call(self, context: ServicerContext) -> AbstractContextManager[str]:
        traceparent = _get_metadata(context, "traceparent")
        return self._gateway.telemetry.instrument_call(self._operation, "grpc", traceparent)

    async def _read_request(
        self, context: ServicerContext, reserve_bytes: Callable[[int], None]
    ) -> tuple[ApiKey, dict[str, Any]]:
        gateway, operation = self._gateway, self._operation
        authorization = _get_metadata(context, "authorization")
        key = await gateway.authorizer.authorize_call(operation, authorization)
        async with (
            gateway.limit_read_time(operation),
            gateway.read_limiter.acquire_slot(key.id, operation),
        ):
            data = await context.read()
        if not isinstance(data, bytes):
            raise ApiError(ErrorReason.MALFORMED, "the call has no request message")
        gateway.check_body_size(operation, len(data))
        reserve_bytes(len(data))
        try:
            return key, decode_request(self._request_class.FromString(data))
        except DecodeError:
            message = f"the request is not a valid {self._request_class.__name__} message"
            raise ApiError(ErrorReason.MALFORMED, message) from None

    async def _write_message(self, context: ServicerContext, data: bytes) -> bool:
        """Return False if the client has disconnected."""
        timeout_seconds = self._gateway.settings.client_timeout_seconds
        try:
            async with asyncio.timeout(timeout_seconds):
                await context.write(data)
        except TimeoutError:
            message = f"the client did not read the stream for {timeout_seconds:g} s"
            raise ApiError(ErrorReason.TOO_MANY, message) from None
        except grpc.aio.BaseError:
            return False
        return True


def _get_metadata(context: ServicerContext, name: str) -> str:
    return str(dict(context.invocation_metadata() or ()).get(name, ""))


async def _abort_call(context: ServicerContext, error: ApiError) -> None:
    status = status_pb2.Status(code=error.reason.grpc_code.value[0], message=str(error))
    trace_id = error.trace_id or ""
    error_info = error_details_pb2.ErrorInfo(
        reason=error.reason.label, domain="crowdgauge", metadata={"trace_id": trace_id}
    )
    status.details.add().Pack(error_info)
    if error.field_errors:
        violations = [
            {"field": field_error.field, "description": field_error.message}
            for field_error in error.field_errors
        ]
        status.details.add().Pack(error_details_pb2.BadRequest(field_violations=violations))
    grpc_status = rpc_status.to_status(status)
    metadata = (*grpc_status.trailing_metadata, (TRACE_ID_HEADER, trace_id))
    await context.abort(grpc_status.code, grpc_status.details, metadata)
