"""The Triton client during failures of a real server, and the exported configurations."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import grpc
import httpx
import pytest
import trustme
from tritonclient.grpc import service_pb2, service_pb2_grpc

from crowdgauge.detection.detector import Detector
from crowdgauge.detection.export.triton_repository import write_repository
from crowdgauge.detection.models import load_model
from crowdgauge.detection.runtimes.base import RuntimeUnavailableError
from crowdgauge.detection.runtimes.triton import TritonRuntimeProvider
from crowdgauge.errors import UserError
from tests.detection.markers import draw_markers, write_marker_model
from tests.support.triton import Triton
from tests.support.waiting import wait_until

IMAGE = draw_markers([(0.3, 0.5), (0.7, 0.5)])


def write_marker_repository(directory, backend="openvino", **metadata):
    model = load_model(write_marker_model(directory / "markers.onnx", **metadata))
    write_repository(directory / "repository", [model], backend)
    return directory / "repository"


def try_count_heads(provider):
    with suppress(RuntimeUnavailableError):
        return Detector(provider.get_runtime("markers")).detect(IMAGE).is_confident.sum()


def test_client_recovers_from_late_start_pause_and_restart(tmp_path):
    server = Triton(write_marker_repository(tmp_path))
    with closing(server), closing(TritonRuntimeProvider(server.url, timeout_seconds=2)) as provider:
        assert server.url in provider.check_readiness()
        assert try_count_heads(provider) is None
        server.start()
        assert wait_until(lambda: try_count_heads(provider)) == 2

        server.pause()
        with pytest.raises(RuntimeUnavailableError, match="Deadline Exceeded"):
            Detector(provider.get_runtime("markers")).detect(IMAGE)
        server.resume()
        assert wait_until(lambda: try_count_heads(provider)) == 2

        server.kill()
        assert try_count_heads(provider) is None
        write_marker_repository(tmp_path, version="newer")
        server.start()
        assert wait_until(lambda: try_count_heads(provider)) == 2
        assert provider.get_runtime("markers").metadata.version == "newer"
        assert provider.check_readiness() is None


def test_concurrent_requests_are_batched(tmp_path, start_triton):
    server = start_triton(write_marker_repository(tmp_path))

    def read_metric(name):
        return int(re.search(rf"^{name}{{.*}} (\d+)", httpx.get(server.metrics_url).text, re.M)[1])

    def has_batched_requests():
        assert set(executor.map(try_count_heads, [provider] * 32)) == {2}
        return read_metric("nv_inference_exec_count") < read_metric("nv_inference_count")

    with (
        closing(TritonRuntimeProvider(server.url, timeout_seconds=120)) as provider,
        ThreadPoolExecutor(16) as executor,
    ):
        wait_until(has_batched_requests)


class BlockingServicer(service_pb2_grpc.GRPCInferenceServiceServicer):
    """Records each request's peer and headers, and blocks it until `unblock_event` is set."""

    def __init__(self):
        self.requests = []
        self.unblock_event = threading.Event()

    def ModelInfer(self, request, context):  # noqa: N802
        self.requests.append((context.peer(), dict(context.invocation_metadata())))
        self.unblock_event.wait(60)
        output = {"name": "candidates", "datatype": "FP32", "shape": [1, 10, 1]}
        return service_pb2.ModelInferResponse(outputs=[output], raw_output_contents=[bytes(40)])


def test_requests_respect_max_in_flight_and_share_connection_and_headers():
    servicer, server = BlockingServicer(), grpc.server(ThreadPoolExecutor(16))
    service_pb2_grpc.add_GRPCInferenceServiceServicer_to_server(servicer, server)
    url = f"grpc://cam:p%40ss@127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    provider = TritonRuntimeProvider(
        url, get_headers=lambda: {"traceparent": "00-a-b-01"}, timeout_seconds=60, max_in_flight=3
    )
    with closing(provider), ThreadPoolExecutor(10) as executor:
        futures = [executor.submit(provider.get_runtime().infer, IMAGE[None]) for _ in range(10)]
        wait_until(lambda: len(servicer.requests) >= 3)
        with suppress(TimeoutError):
            wait_until(lambda: len(servicer.requests) > 3, timeout_seconds=1)
        in_flight_count = len(servicer.requests)
        servicer.unblock_event.set()
        assert [future.result().shape for future in futures] == [(1, 10, 1)] * 10
    server.stop(None)
    assert in_flight_count == 3
    assert len({peer for peer, _ in servicer.requests}) == 1
    headers = servicer.requests[0][1]
    assert (headers["traceparent"], headers["authorization"]) == ("00-a-b-01", "Basic Y2FtOnBAc3M=")


@pytest.mark.parametrize(
    "url",
    [
        "",
        "http://triton:8000",
        "grpcs://me:hunter2@triton:port",
        "a/b",
        *(f"me:123{delimiter}hunter2@triton" for delimiter in "/?#"),
    ],
)
def test_malformed_url_error_omits_the_password(url):
    with pytest.raises(UserError, match="host:port") as error_info:
        TritonRuntimeProvider(url)
    assert "hunter2" not in str(error_info.value)


@pytest.mark.parametrize("backend", ["tensorrt", "onnxruntime"])
def test_config_is_valid_for_uninstalled_backend(tmp_path, backend):
    repository_path = write_marker_repository(tmp_path, backend)
    (repository_path / "markers/1/model.plan").write_bytes(b"placeholder")
    with closing(Triton(repository_path, "--disable-auto-complete-config")) as server:
        with pytest.raises(ChildProcessError):
            server.start()
        assert f"unable to find backend library for backend '{backend}'" in server.output


def test_export_removes_a_stale_engine(tmp_path):
    engine_path = write_marker_repository(tmp_path, "tensorrt") / "markers/1/model.plan"
    engine_path.write_bytes(b"engine")
    write_marker_repository(tmp_path, "tensorrt")
    assert not engine_path.exists()


def test_tls_trusts_only_the_given_ca(tmp_path):
    authority, key_path, certificate_path = (
        trustme.CA(),
        tmp_path / "key.pem",
        tmp_path / "server.pem",
    )
    certificate = authority.issue_cert("127.0.0.1")
    certificate.private_key_pem.write_to_path(key_path)
    certificate.cert_chain_pems[0].write_to_path(certificate_path)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    flags = [
        "--grpc-use-ssl=true",
        f"--grpc-server-cert={certificate_path}",
        f"--grpc-server-key={key_path}",
    ]
    server = Triton(write_marker_repository(tmp_path), *flags)
    private_ca_provider = TritonRuntimeProvider(
        f"grpcs://{server.url}", ca_file=tmp_path / "ca.pem"
    )
    server.is_ready = lambda: private_ca_provider.check_readiness() is None
    with (
        server,
        closing(private_ca_provider),
        closing(TritonRuntimeProvider(f"grpcs://{server.url}")) as public_ca_provider,
    ):
        assert wait_until(lambda: try_count_heads(private_ca_provider)) == 2
        assert re.search("(?i)handshake|certificate", public_ca_provider.check_readiness())
