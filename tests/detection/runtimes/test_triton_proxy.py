"""The Triton client behind a proxy that requires basic authentication."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict
from urllib.parse import quote

import grpc
import pytest
from tritonclient.grpc import service_pb2, service_pb2_grpc

from crowdgauge.detection.detector import Detector
from crowdgauge.detection.metadata import METADATA_KEY, OUTPUT_NAME
from crowdgauge.detection.models import load_model
from crowdgauge.detection.runtimes.base import RuntimeUnavailableError
from crowdgauge.detection.runtimes.triton import TritonRuntimeProvider
from tests.detection.markers import draw_markers

PASSWORD = "hunter2 @:/#?%+é"


class FakeProxy(service_pb2_grpc.GRPCInferenceServiceServicer):
    """Implements each method that the client calls, and requires the credentials."""

    is_ready = True

    def authenticate(self, context):
        expected_header = f"Basic {base64.b64encode(f'first.last:{PASSWORD}'.encode()).decode()}"
        if dict(context.invocation_metadata()).get("authorization") != expected_header:
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "invalid credentials")

    def ServerReady(self, request, context):  # noqa: N802
        self.authenticate(context)
        return service_pb2.ServerReadyResponse(ready=self.is_ready)

    def ModelConfig(self, request, context):  # noqa: N802
        self.authenticate(context)
        metadata = {"string_value": json.dumps(asdict(load_model().metadata))}
        return service_pb2.ModelConfigResponse(config={"parameters": {METADATA_KEY: metadata}})

    def ModelInfer(self, request, context):  # noqa: N802
        self.authenticate(context)
        output = {"name": OUTPUT_NAME, "datatype": "FP32", "shape": [1, 10, 1]}
        return service_pb2.ModelInferResponse(outputs=[output], raw_output_contents=[bytes(40)])


@pytest.fixture
def open_provider():
    server = grpc.server(ThreadPoolExecutor(2))
    service_pb2_grpc.add_GRPCInferenceServiceServicer_to_server(FakeProxy(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()

    def open_provider(password):
        url = f"grpc://first.last:{quote(password, safe='')}@127.0.0.1:{port}"
        return closing(TritonRuntimeProvider(url, timeout_seconds=60))

    yield open_provider
    server.stop(None)


def test_every_call_sends_the_credentials(open_provider):
    with open_provider(PASSWORD) as provider:
        assert provider.check_readiness() is None
        assert len(Detector(provider.get_runtime()).detect(draw_markers([]))) == 0


def test_authentication_error_omits_the_password(open_provider, capfd):
    with open_provider("hunter2") as provider:
        with pytest.raises(RuntimeUnavailableError, match="invalid credentials") as error_info:
            Detector(provider.get_runtime()).detect(draw_markers([]))
        error_message = provider.check_readiness()
    assert "invalid credentials" in error_message
    assert "hunter2" not in f"{error_message} {error_info.value} {capfd.readouterr()}"


def test_readiness_reports_loading_until_the_server_is_ready(open_provider, monkeypatch):
    with open_provider(PASSWORD) as provider:
        monkeypatch.setattr(FakeProxy, "is_ready", False)
        assert "still loading" in provider.check_readiness()
        monkeypatch.setattr(FakeProxy, "is_ready", True)
        assert provider.check_readiness() is None
