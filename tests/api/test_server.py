"""Probes, TLS, limits, outages, startup and shutdown."""

import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection

import grpc
import httpx
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from crowdgauge.api import limits
from crowdgauge.api.rest import app
from crowdgauge.errors import UserError
from tests.api.certificates import issue_certificate
from tests.api.clients import ApiCallError, GrpcClient, RestClient
from tests.api.harness import ADMIN_KEY, ApiServer, SeededStore
from tests.support.waiting import wait_until


def count_open_streams(server):
    text = httpx.get(f"{server.url}/metrics", trust_env=False, timeout=60).text
    return float(re.search(r"^crowdgauge_api_streams (.*)", text, re.MULTILINE)[1])


def test_probes_need_no_key_and_reflect_dependencies(server):
    http = server.create_client(RestClient, None).http
    health_stub = health_pb2_grpc.HealthStub(server.create_client(GrpcClient, None).channel)

    def is_serving():
        return health_stub.Check(health_pb2.HealthCheckRequest()).status == 1

    assert (http.get("/readyz").status_code, is_serving()) == (200, True)
    server.dependency_errors["database"] = "connection refused"
    wait_until(lambda: http.get("/readyz").status_code == 503 and not is_serving())
    assert http.get("/readyz").json()["checks"]["database"] == "connection refused"
    assert http.get("/healthz").status_code == 200


def test_calls_are_counted_by_outcome(api, http, protocol):
    api.expect_error("GetCamera", camera_id="nowhere")
    protocol_name = {RestClient: "rest", GrpcClient: "grpc"}[protocol]
    labels = f'operation="GetCamera",outcome="not_found",protocol="{protocol_name}"'
    assert f"crowdgauge_api_calls_total{{{labels}}} 1.0" in http.get("/metrics").text


def test_docs_page_loads_only_local_assets(server):
    http = server.create_client(RestClient, None).http
    page = http.get("/docs").text
    links = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", page)

    assert len(links) == 4
    assert all(link.startswith("/") and http.get(link).status_code == 200 for link in links)
    assert '"validatorUrl": null' in page


def test_openapi_build_does_not_block_other_calls(server, http, monkeypatch):
    build_started, build_released = threading.Event(), threading.Event()
    monkeypatch.setattr(
        app, "build_openapi", lambda: [build_started.set(), build_released.wait(20)]
    )
    with ThreadPoolExecutor() as executor:
        response = executor.submit(server.create_client(RestClient, None).http.get, "/openapi.json")
        wait_until(build_started.is_set)
        assert http.get("/healthz").status_code == 200
        build_released.set()
    assert response.result().json() == [None, True]


@pytest.mark.parametrize(
    "method, path, body, status",
    [
        ("GET", "/v1/nothing", None, 404),
        ("PATCH", "/v1/cameras", None, 405),
        ("GET", "/v1/cameras?limt=1", None, 422),
        ("GET", "/v1/cameras?limit=1&limit=2", None, 422),
        ("GET", "/v1/cameras/%00", None, 422),
        ("POST", "/v1/cameras", b"{", 400),
        ("POST", "/v1/cameras", b'{"fps": NaN}', 400),
        ("POST", "/v1/cameras", b"[" * 100_000, 400),
        ("POST", "/v1/cameras", b"[]", 422),
        ("POST", "/v1/cameras", b" " * 1_000_001, 413),
        ("POST", "/v1/cameras", iter([b" " * 600_000] * 2), 413),
    ],
    ids=range(11),
)
def test_invalid_request_returns_problem_details(http, method, path, body, status):
    response = http.request(method, path, content=body)
    assert (response.status_code, response.json()["status"]) == (status, status)
    assert response.headers["content-type"] == "application/problem+json"


def test_malformed_grpc_message_is_rejected(server):
    call = server.create_client(GrpcClient).channel.unary_unary(
        "/crowdgauge.v1.CameraService/GetCamera"
    )
    with pytest.raises(grpc.RpcError) as error:
        call(b"\xff\xff", metadata=[("authorization", f"Bearer {ADMIN_KEY}")])
    assert error.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_both_ports_require_tls(store, protocol, tmp_path):
    tls_files = issue_certificate(tmp_path, "127.0.0.1")
    with ApiServer(store, tls_cert=tls_files.cert, tls_key=tls_files.key) as server:
        assert server.create_client(protocol, ca_file=tls_files.authority).GetSite()["id"] == "mall"
        server.url = server.url.replace("https", "http")
        with pytest.raises((httpx.TransportError, grpc.RpcError)):
            server.create_client(protocol).GetSite()


def test_startup_error_names_its_cause(server, store, tmp_path):
    tls_files = issue_certificate(tmp_path, "127.0.0.1")
    for settings, cause in [
        ({"port": server.port}, "--port"),
        ({"grpc_port": int(server.grpc_target.rpartition(":")[2])}, "--grpc-port"),
        ({"tls_cert": tls_files.cert}, "both"),
        ({"tls_cert": tls_files.authority, "tls_key": tls_files.key}, "PEM"),
        ({"tls_cert": tmp_path / "none.pem", "tls_key": tls_files.key}, "none.pem"),
    ]:
        with pytest.raises(UserError, match=cause):
            ApiServer(store, **settings)


def test_shutdown_closes_streams_and_leaks_no_thread(store, protocol):
    initial_threads = {thread for thread in threading.enumerate() if thread.name.startswith("api")}
    with ApiServer(store) as server:
        client = protocol(server, ADMIN_KEY)
        stream = client.WatchEvents()

    with closing(client), pytest.raises((ApiCallError, grpc.RpcError, httpx.TransportError)):
        list(stream)
    wait_until(
        lambda: (
            {thread for thread in threading.enumerate() if thread.name.startswith("api")}
            <= initial_threads
        )
    )


def test_rate_limit_applies_per_key(store, protocol):
    with ApiServer(store, rate_limit=2) as server:
        limited_client = server.create_client(protocol, store.create_key("viewer"))
        with pytest.raises(ApiCallError, match="too_many"):
            for _ in range(1000):
                limited_client.ListStates()
        assert server.create_client(protocol).GetSite()["id"] == "mall"


def test_stream_limit_is_enforced_and_released(server, api, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STREAMS_PER_KEY", 2)
    streams = [api.WatchEvents(), api.WatchStates()]

    assert api.expect_error("WatchEvents").reason == "too_many"
    for stream in streams:
        stream.close()
    wait_until(lambda: count_open_streams(server) == 0)


def test_stalled_reader_is_disconnected_without_blocking_others(store, protocol):
    with ApiServer(store, client_timeout_seconds=1) as server:
        stalled_stream = server.create_client(protocol).WatchEvents()
        labels = {f"label{index}": "x" * 200 for index in range(32)}

        def is_disconnected():
            store.append_crossings(range(200), labels=labels)
            return count_open_streams(server) == 0

        wait_until(is_disconnected, 200)
        new_stream = server.create_client(protocol).WatchEvents()
        store.append_crossings([7])
        assert next(iter(new_stream))["event"]["data"]["track"] == 7
        stalled_stream.close()


@pytest.mark.parametrize(
    "request_bytes",
    [b"", b"GET /healthz HTTP/1.1\r\nHost:", b"GET / HTTP/1.1\r\nX: " + b"a" * 2_000_000],
    ids=len,
)
def test_incomplete_request_is_dropped(store, request_bytes):
    with (
        ApiServer(store, client_timeout_seconds=0.2 if len(request_bytes) < 100 else 600) as server,
        socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection,
        suppress(ConnectionError),
    ):
        connection.sendall(request_bytes)
        assert connection.recv(12) in (b"", b"HTTP/1.1 400")


@pytest.mark.parametrize("url_length, status", [(60_000, 200), (70_000, 400)])
def test_header_limit_applies_to_request_sent_in_one_write(server, url_length, status):
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        connection.request("GET", "/healthz?" + "a" * url_length)
        response = connection.getresponse()
        assert response.status == status
        assert response.headers["content-type"].endswith("json")


def test_oversized_trailers_close_connection(store):
    request_head = (
        "POST /v1/cameras HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n"
        f"Authorization: Bearer {ADMIN_KEY}\r\n\r\n1\r\n{{\r\n0\r\nX: "
    )
    with (
        ApiServer(store, client_timeout_seconds=600) as server,
        socket.create_connection(("127.0.0.1", server.port), timeout=10) as connection,
        suppress(ConnectionError),
    ):
        connection.sendall(request_head.encode() + b"a" * 2_000_000)
        assert connection.recv(12) in (b"", b"HTTP/1.1 400")


def test_upgrade_request_is_served_as_http_1_1(http):
    headers = {"connection": "upgrade", "upgrade": "h2c"}
    assert [http.get("/healthz", headers=headers).status_code for _ in range(2)] == [200, 200]


def test_database_outage_serves_states_and_fails_other_calls(postgres_server, protocol):
    with closing(SeededStore(postgres_server.url)) as store, ApiServer(store) as server:
        viewer = server.create_client(protocol, store.create_key("viewer"))
        viewer.GetCameraState(camera_id="door")
        postgres_server.kill()

        def is_count_served():
            store.publish_state(count=4)
            return viewer.GetCameraState(camera_id="door")["count"] == 4

        wait_until(is_count_served)
        assert viewer.expect_error("ListEvents").reason == "unavailable"

        postgres_server.start()

        def try_list_events():
            with suppress(ApiCallError):
                return viewer.ListEvents()

        wait_until(try_list_events)


def test_trailing_slash_is_ignored(store):
    with ApiServer(store) as server:
        http = server.create_client(RestClient).http
        assert http.get("/v1/cameras/").json() == http.get("/v1/cameras").json()
