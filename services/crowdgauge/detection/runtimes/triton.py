"""Runs models on a Triton server, over gRPC."""

import base64
import json
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

import grpc
import numpy as np
from numpy.typing import NDArray
from tritonclient.grpc import service_pb2, service_pb2_grpc

from crowdgauge.detection.metadata import METADATA_KEY, ModelMetadata
from crowdgauge.detection.models import DEFAULT_MODEL
from crowdgauge.detection.runtimes.base import RuntimeUnavailableError
from crowdgauge.detection.runtimes.triton_codec import INFER_METHOD, decode_response, encode_request
from crowdgauge.errors import UserError
from crowdgauge.telemetry.tracing import start_call_span

DEFAULT_PORT = 8001
METADATA_TTL_SECONDS = 30.0
CHANNEL_OPTIONS = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    # gRPC's default backoff grows to two minutes, during which nothing would be counted.
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),
    # Closes a half-open connection, such as one to a failed node.
    ("grpc.keepalive_time_ms", 300_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.enable_http_proxy", 0),
]


class TritonRuntimeProvider:
    """A `RuntimeProvider` for one Triton server. Its single channel connects on first use.

    Args:
        url: `host:port`, `grpc://host:port`, or `grpcs://user:password@host:port` for TLS.
            The user and password are optional, and are meant for a proxy in front of Triton.
        get_headers: Called in the requesting thread for each request's headers (`traceparent`).
        timeout_seconds: Applies to the wait for a request slot, and again to the response.
        max_in_flight: The maximum number of concurrent inference requests.
        ca_file: The certificates to trust for `grpcs`, instead of the public ones.
    """

    def __init__(
        self,
        url: str,
        *,
        get_headers: Callable[[], Mapping[str, str]] = dict,
        timeout_seconds: float = 5.0,
        max_in_flight: int = 16,
        ca_file: Path | None = None,
    ) -> None:
        url_parts, self.address = _parse_url(url)
        if ca_file and not ca_file.is_file():
            raise UserError(f"Triton's certificate file {ca_file} does not exist")
        if url_parts.scheme == "grpcs":
            credentials = grpc.ssl_channel_credentials(ca_file.read_bytes() if ca_file else None)
            self._channel = grpc.secure_channel(self.address, credentials, CHANNEL_OPTIONS)
        else:
            self._channel = grpc.insecure_channel(self.address, CHANNEL_OPTIONS)
        self._stub = service_pb2_grpc.GRPCInferenceServiceStub(self._channel)
        self._infer_method: Callable[..., bytes] = self._channel.unary_unary(INFER_METHOD)
        self._auth_headers = _build_auth_headers(url_parts)
        self._get_headers = get_headers
        self._timeout_seconds = timeout_seconds
        self._request_slots = threading.BoundedSemaphore(max_in_flight)
        self._runtimes: dict[str, TritonRuntime] = {}

    def get_runtime(self, model: str | None = None) -> TritonRuntime:
        """Return a model's runtime. A file path selects the model served under the file's stem."""
        name = Path(model or DEFAULT_MODEL).name.removesuffix(".onnx")
        return self._runtimes.setdefault(name, TritonRuntime(self, name))

    def check_readiness(self) -> str | None:
        try:
            response = self._call_method(self._stub.ServerReady, service_pb2.ServerReadyRequest())
        except RuntimeUnavailableError as error:
            return str(error)
        return None if response.ready else f"Triton at {self.address} is still loading its models"

    def close(self) -> None:
        self._channel.close()

    def read_metadata(self, model_name: str) -> ModelMetadata:
        request = service_pb2.ModelConfigRequest(name=model_name)
        parameters = self._call_method(self._stub.ModelConfig, request).config.parameters
        if METADATA_KEY not in parameters:
            raise RuntimeUnavailableError(
                f"Triton's model {model_name} was not written by `crowdgauge export`"
            )
        return ModelMetadata(**json.loads(parameters[METADATA_KEY].string_value))

    def infer(self, model_name: str, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        if not self._request_slots.acquire(timeout=self._timeout_seconds):
            raise RuntimeUnavailableError(f"Triton at {self.address} is overloaded")
        try:
            request = encode_request(model_name, images, self._timeout_seconds)
            response = self._call_method(self._infer_method, request, **self._get_headers())
            return decode_response(response)
        finally:
            self._request_slots.release()

    def _call_method(self, method: Callable[..., Any], request: object, /, **headers: str) -> Any:
        metadata = tuple((self._auth_headers | headers).items())
        try:
            with start_call_span("triton", "client"):
                return method(request, metadata=metadata, timeout=self._timeout_seconds)
        except grpc.RpcError as error:
            cause = " ".join(str(error.details()).split())
            raise RuntimeUnavailableError(f"Triton at {self.address}: {cause}") from None


class TritonRuntime:
    """One model on the server. The server also provides its metadata, so no file is needed."""

    def __init__(self, provider: TritonRuntimeProvider, model_name: str) -> None:
        self._provider = provider
        self._model_name = model_name
        self._metadata: ModelMetadata | None = None
        self._metadata_expiry_time = 0.0

    @property
    def metadata(self) -> ModelMetadata:
        if self._metadata is None or time.monotonic() >= self._metadata_expiry_time:
            self._metadata = self._provider.read_metadata(self._model_name)
            self._metadata_expiry_time = time.monotonic() + METADATA_TTL_SECONDS
        return self._metadata

    def infer(self, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        try:
            return self._provider.infer(self._model_name, images)
        except RuntimeUnavailableError:
            self._metadata_expiry_time = 0.0  # The server may restart with different weights.
            raise


def _parse_url(url: str) -> tuple[SplitResult, str]:
    """Return the URL's components, and its `host:port`. The error omits `url` and its password."""
    error = UserError("Triton's URL must be host:port, grpc://host:port or grpcs://host:port")
    try:
        url_parts = urlsplit(url if "://" in url else f"grpc://{url}")
        port = url_parts.port or DEFAULT_PORT
    except ValueError:
        raise error from None
    # An unescaped / ? or # in a password ends the authority, so the user name would be the host.
    suffix = url_parts.path.strip("/") or url_parts.query or url_parts.fragment
    if url_parts.scheme not in ("grpc", "grpcs") or not url_parts.hostname or suffix:
        raise error
    host = f"[{url_parts.hostname}]" if ":" in url_parts.hostname else url_parts.hostname
    return url_parts, f"{host}:{port}"


def _build_auth_headers(url_parts: SplitResult) -> dict[str, str]:
    if url_parts.username is None:
        return {}
    credentials = f"{unquote(url_parts.username)}:{unquote(url_parts.password or '')}"
    return {"authorization": f"Basic {base64.b64encode(credentials.encode()).decode()}"}
