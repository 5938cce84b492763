"""A REST and a gRPC client with the same interface and the same response format.

The gRPC client uses protobuf's JSON mapping, so it is independent of the server's converter.
"""

import base64
import json
import ssl
from email.policy import HTTP
from urllib.parse import quote

import grpc
import httpx
from google.protobuf import json_format
from google.protobuf.message_factory import GetMessageClass
from google.rpc import error_details_pb2
from grpc_status import rpc_status

from crowdgauge.api.errors import ErrorReason
from crowdgauge.api.grpc.server import load_service_descriptors
from crowdgauge.api.operations import OPERATIONS

OPERATIONS_BY_NAME = {operation.name: operation for operation in OPERATIONS}
METHODS_BY_NAME = {
    method.name: method for service in load_service_descriptors() for method in service.methods
}
REASONS_BY_LABEL = {reason.label: reason for reason in ErrorReason}
TIMEOUT_SECONDS = 60


class ApiCallError(Exception):
    def __init__(self, reason, detail, fields):
        super().__init__(f"{reason}: {detail}")
        self.reason, self.detail, self.fields = reason, detail, fields


class Client:
    """Call as `client.GetCamera(camera_id="door")`. A streaming call reads the first message."""

    def __getattr__(self, name):
        return lambda **fields: self.call(OPERATIONS_BY_NAME[name], fields)

    def expect_error(self, name, /, **fields):
        try:
            response = self.call(OPERATIONS_BY_NAME[name], fields)
        except ApiCallError as error:
            return error
        raise AssertionError(f"{name} succeeded with {response}")


class MessageStream:
    def __init__(self, messages, close):
        self._messages, self.close = messages, close
        self.first_message = next(messages)

    def __iter__(self):
        return self._messages


class RestClient(Client):
    def __init__(self, server, key, ca_file=None):
        self.http = httpx.Client(
            base_url=server.url,
            headers={"authorization": f"Bearer {key}"} if key else {},
            timeout=TIMEOUT_SECONDS,
            trust_env=False,
            verify=ssl.create_default_context(cafile=ca_file) if ca_file else False,
        )

    def close(self):
        self.http.close()

    def call(self, operation, fields):
        path = operation.path
        for name in [name for name in fields if f"{{{name}}}" in path]:
            path = path.replace(f"{{{name}}}", quote(fields.pop(name), safe=""))
        body = fields.pop(operation.body_field, None)
        body_option = {"content" if isinstance(body, bytes) else "json": body}
        query = {name: value for name, value in fields.items() if value is not None}
        request = self.http.build_request(operation.method, path, params=query, **body_option)
        response = self.http.send(request, stream=True)
        if response.is_success and operation.is_streaming and not operation.is_download:
            return MessageStream(self._iter_messages(response), response.close)
        response.read()
        if not response.is_success:
            assert response.headers["content-type"] == "application/problem+json"
            assert response.status_code == response.json()["status"]
            raise self._parse_error(response.json())
        if response.status_code == 204:
            return None
        assert response.status_code == operation.success_status
        if response.headers["content-type"] == "application/json":
            return response.json()
        disposition = response.headers.get("content-disposition")
        return {
            "content_type": response.headers["content-type"],
            "data": response.content,
            "file_name": disposition
            and HTTP.header_factory("content-disposition", disposition).params["filename"],
        }

    def _iter_messages(self, response):
        is_error = False
        for line in response.iter_lines():
            is_error |= line == "event: error"
            if line.startswith("data: "):
                data = json.loads(line.removeprefix("data: "))
                if is_error:
                    raise self._parse_error(data)
                yield data

    def _parse_error(self, problem):
        assert problem["status"] == REASONS_BY_LABEL[problem["reason"]].http_status
        fields = [error["field"] for error in problem["errors"]]
        return ApiCallError(problem["reason"], problem["detail"], fields)


class GrpcClient(Client):
    def __init__(self, server, key, ca_file=None):
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        if ca_file:
            credentials = grpc.ssl_channel_credentials(ca_file.read_bytes())
            self.channel = grpc.secure_channel(server.grpc_target, credentials, options)
        else:
            self.channel = grpc.insecure_channel(server.grpc_target, options)
        self._metadata = [("authorization", f"Bearer {key}")] if key else []

    def close(self):
        self.channel.close()

    def call(self, operation, fields):
        method = METHODS_BY_NAME[operation.name]
        request = GetMessageClass(method.input_type)()
        json_format.ParseDict(_to_json_mapping(fields, method.input_type), request)
        create_stub = (
            self.channel.unary_stream if operation.is_streaming else self.channel.unary_unary
        )
        stub = create_stub(
            f"/{method.containing_service.full_name}/{method.name}",
            type(request).SerializeToString,
            GetMessageClass(method.output_type).FromString,
        )
        try:
            response = stub(request, metadata=self._metadata, timeout=4 * TIMEOUT_SECONDS)
        except grpc.RpcError as error:
            raise self._parse_error(error) from None
        if operation.is_download:
            chunks = [message["document"] for message in self._iter_messages(response)]
            return chunks[0] | {"data": b"".join(chunk["data"] for chunk in chunks)}
        if operation.is_streaming:
            return MessageStream(self._iter_messages(response), response.cancel)
        plain_data = _to_plain_data(response)
        if (
            operation.response_model
            and operation.response_model.__name__ != method.output_type.name
        ):
            (plain_data,) = plain_data.values()
        return plain_data or None

    def _iter_messages(self, response):
        try:
            yield from map(_to_plain_data, response)
        except grpc.RpcError as error:
            raise self._parse_error(error) from None

    def _parse_error(self, error):
        if (status := rpc_status.from_call(error)) is None:
            return error
        error_info, bad_request = error_details_pb2.ErrorInfo(), error_details_pb2.BadRequest()
        for detail in status.details:
            detail.Unpack(error_info) or detail.Unpack(bad_request)
        assert error.code() == REASONS_BY_LABEL[error_info.reason].grpc_code
        return ApiCallError(
            error_info.reason,
            error.details(),
            [violation.field for violation in bad_request.field_violations],
        )


def _to_json_mapping(value, descriptor):
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if value is None or descriptor is None or descriptor.GetOptions().map_entry:
        return value
    if descriptor.name == "Point":
        return dict(zip("xy", value, strict=True))
    if descriptor.name == "Polygon":
        value = {"points": value}
    if not isinstance(value, dict) or descriptor.name == "Struct":
        return value
    json_fields = {}
    for name, item in value.items():
        field = descriptor.fields_by_name[name]
        if field.is_repeated and not isinstance(item, dict):
            items = item if isinstance(item, list) else [item]
            json_fields[name] = [_to_json_mapping(element, field.message_type) for element in items]
        else:
            json_fields[name] = _to_json_mapping(item, field.message_type)
    return json_fields


def _to_plain_data(value):
    """Convert a message to the structure of the REST response."""
    if not hasattr(value, "DESCRIPTOR"):
        return value
    if value.DESCRIPTOR.name == "Timestamp":
        return value.ToDatetime().isoformat() + "Z"
    if value.DESCRIPTOR.name == "Struct":
        return json_format.MessageToDict(value)
    plain_data = {}
    for field in value.DESCRIPTOR.fields:
        item = getattr(value, field.name)
        if field.has_presence and not value.HasField(field.name):
            plain_data[field.name] = None
        elif not field.is_repeated:
            plain_data[field.name] = _to_plain_data(item)
        elif hasattr(item, "items"):
            plain_data[field.name] = {key: _to_plain_data(element) for key, element in item.items()}
        else:
            plain_data[field.name] = [_to_plain_data(element) for element in item]
    if value.DESCRIPTOR.name == "Point":
        return [plain_data["x"], plain_data["y"]]
    return plain_data["points"] if value.DESCRIPTOR.name == "Polygon" else plain_data
