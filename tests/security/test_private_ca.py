"""Every client that takes a CA file accepts one from plain openssl commands, and still verifies."""

from contextlib import closing

import pytest

from crowdgauge.app.doctor.endpoints import check_broker
from crowdgauge.app.options import ApiOptions
from crowdgauge.detection.runtimes.triton import TritonRuntimeProvider
from crowdgauge.telemetry.otel_settings import read_otel_settings
from crowdgauge.telemetry.otlp import is_collector_reachable
from crowdgauge.transport.base import TransportError
from crowdgauge.transport.redis_streams import RedisTransport
from crowdgauge.video.frame_codec import JpegCodec
from tests.api.certificates import issue_certificate, issue_certificate_with_openssl
from tests.api.harness import ApiServer
from tests.delivery.conftest import api, close_at_teardown, dns_records, start_delivery, store  # noqa: F401
from tests.delivery.receiver import WebhookReceiver
from tests.delivery.test_mqtt import get_receiver_error
from tests.delivery.test_webhook import create_webhook
from tests.support.servers import Mosquitto, Redis
from tests.support.waiting import wait_until
from tests.telemetry.collector import Collector

# ruff: noqa: F811 - The imported fixtures are parameters.


@pytest.fixture(scope="module")
def tls_files(tmp_path_factory):
    return issue_certificate_with_openssl(tmp_path_factory.mktemp("openssl"), "localhost")


@pytest.fixture
def unrelated_ca(tmp_path):
    return issue_certificate(tmp_path, "localhost").authority


@pytest.fixture
def broker_url(tls_files):
    with Mosquitto(
        f"allow_anonymous true\ncertfile {tls_files.cert}\nkeyfile {tls_files.key}"
    ) as broker:
        yield f"mqtts://localhost:{broker.port}"


def test_mqtt_accepts_private_ca(tls_files, broker_url):
    finding = check_broker(ApiOptions(mqtt_url=broker_url, mqtt_ca=tls_files.authority))
    assert finding.detail == "the broker accepted the connection"


def test_mqtt_reports_verification_failure_cause(
    api, store, start_delivery, tls_files, broker_url, unrelated_ca
):
    store.append_crossings([1])
    with start_delivery(mqtt_url=broker_url, mqtt_ca=unrelated_ca):
        wait_until(lambda: "unable to get local issuer" in (get_receiver_error(api) or ""), 15)
    with start_delivery(
        mqtt_url=broker_url.replace("localhost", "127.0.0.1"), mqtt_ca=tls_files.authority
    ):
        wait_until(lambda: "IP address mismatch" in (get_receiver_error(api) or ""), 15)


def test_webhook_accepts_private_ca(api, store, start_delivery, close_at_teardown, tls_files):
    receiver = close_at_teardown(WebhookReceiver(tls_files)).start()
    create_webhook(api, receiver, "desk", url=f"https://localhost:{receiver.port}/hook")
    store.append_crossings([1])
    with start_delivery(webhook_ca=tls_files.authority):
        assert wait_until(receiver.get_track_ids, 15) == [1]


def test_redis_accepts_only_configured_ca(tls_files, unrelated_ca):
    server = Redis("--tls-auth-clients", "no", "--port", 0, "--tls-key-file", tls_files.key)
    server.args += ["--tls-port", server.port, "--tls-cert-file", tls_files.cert]
    url = f"rediss://localhost:{server.port}?ssl_ca_certs="
    with server:
        with closing(RedisTransport(f"{url}{tls_files.authority}", JpegCodec)) as transport:
            assert transport.get_states(["door"]) == {}
        with pytest.raises(TransportError, match="unable to get local issuer"):
            RedisTransport(f"{url}{unrelated_ca}", JpegCodec).check_connection()


def test_otlp_over_http_accepts_only_configured_ca(tls_files, unrelated_ca, monkeypatch):
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    with Collector(tls_files) as collector:
        endpoint = collector.url.replace("http://127.0.0.1", "https://localhost")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", str(tls_files.authority))
        assert is_collector_reachable(read_otel_settings(), 5)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", str(unrelated_ca))
        assert not is_collector_reachable(read_otel_settings(), 1)


def test_triton_client_accepts_private_ca(store, tls_files):
    with ApiServer(store, tls_cert=tls_files.cert, tls_key=tls_files.key) as server:
        url = f"grpcs://{server.grpc_target.replace('127.0.0.1', 'localhost')}"
        with closing(TritonRuntimeProvider(url, ca_file=tls_files.authority)) as runtimes:
            # This gRPC server is not Triton, and this error is only possible after a handshake.
            assert "Method not found" in runtimes.check_readiness()
