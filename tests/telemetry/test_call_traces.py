"""Slow and failed API calls are traced and logged while no trace is sampled."""

import json
import logging
import socket
import threading
import time
from contextlib import ExitStack, closing

import grpc
import httpx
import pytest
from prometheus_client import CollectorRegistry
from sqlalchemy import text

from crowdgauge.api import server as api_server
from crowdgauge.api.settings import ApiSettings, Backend
from crowdgauge.store.database import Database, update_schema
from crowdgauge.telemetry import tracing
from crowdgauge.telemetry.otel_settings import open_tracer
from crowdgauge.telemetry.trace_relay import serve_trace_relay
from crowdgauge.v1 import cameras_pb2, cameras_pb2_grpc
from tests.api.harness import ADMIN_KEY, SeededStore
from tests.support.ports import allocate_port
from tests.support.waiting import wait_until

AUTHORIZATION = {"authorization": f"Bearer {ADMIN_KEY}"}
SLOW_SECONDS = 0.3


@pytest.fixture
def tracer(collector, set_otel_variables):
    set_otel_variables(EXPORTER_OTLP_ENDPOINT=collector.url, TRACES_SAMPLER="always_off")
    with open_tracer("test") as tracer:
        yield tracer


@pytest.fixture
def start_api(tmp_path, caplog):
    caplog.set_level(logging.INFO, "crowdgauge.api.telemetry")

    def start_api(tracer=tracing.NOOP_TRACER, url=f"sqlite:///{tmp_path}/site.db", **settings):
        store = stack.enter_context(closing(SeededStore(url)))
        backend = Backend(
            store.database, store.transport, None, dict, CollectorRegistry(), tracer=tracer
        )
        settings = ApiSettings(port=0, grpc_port=0, api_key=ADMIN_KEY, **settings)
        addresses = stack.enter_context(api_server.serve_api(settings, backend))
        client = httpx.Client(base_url=addresses.url, headers=AUTHORIZATION, trust_env=False)
        return stack.enter_context(client), addresses, store

    with ExitStack() as stack:
        yield start_api


def find_log_records(caplog, trace_id):
    return [record for record in caplog.records if trace_id in record.getMessage()]


def test_trace_id_of_slow_reply_leads_to_slow_query(
    start_api, tracer, collector, postgres_server, caplog
):
    client, _, store = start_api(tracer, postgres_server.url, slow_call_seconds=SLOW_SECONDS)
    with store.database.write() as connection:
        connection.execute(text("ALTER TABLE rollups RENAME TO stored_rollups"))
        connection.execute(
            text(
                "CREATE VIEW rollups AS SELECT stored_rollups.* FROM "
                f"pg_sleep({SLOW_SECONDS}) LEFT JOIN stored_rollups ON true "
                f"WHERE (SELECT pg_sleep({SLOW_SECONDS})) IS NOT NULL"
            )
        )

    response = client.get("/v1/history.csv?space_id=hall&interval=day").raise_for_status()

    trace_id = response.headers["x-trace-id"]
    root = collector.wait_for_spans(trace_id, "ExportHistory", "queue", "sql")["ExportHistory"]
    queries = collector.find_spans(trace_id=trace_id, name="sql")
    slowest_query = max(queries, key=lambda span: span.duration_seconds)
    assert len(queries) > 1
    assert "FROM rollups" in slowest_query.attributes["query"]
    assert "hall" not in slowest_query.attributes["query"]
    assert slowest_query.duration_seconds >= SLOW_SECONDS
    assert root.attributes["key"] == "environment"
    assert json.loads(root.attributes["parameters"]) == {"space_id": ["hall"], "interval": "day"}
    (record,) = find_log_records(caplog, trace_id)
    assert (record.levelname, record.key) == ("WARNING", "environment")
    assert "FROM rollups" in record.slowest_span["query"]


def test_failed_calls_are_traced_without_secrets(start_api, tracer, collector, caplog):
    client, addresses, _ = start_api(tracer, slow_call_seconds=60)
    success_id = client.get("/v1/site").headers["x-trace-id"]
    responses = {
        "CreateCamera": client.post("/v1/cameras", json={"source": "rtsp://a:hunter2@192.0.2.1"}),
        "GetSite": client.get("/v1/site?password=hunter2"),
        "WatchEvents": client.get("/v1/events/stream", headers={"authorization": "Bearer hunter2"}),
        "UnknownOperation": client.get("/hunter2"),
    }
    trace_ids = {name: response.json()["trace_id"] for name, response in responses.items()}
    assert [response.headers["x-trace-id"] for response in responses.values()] == [
        *trace_ids.values()
    ]
    with grpc.insecure_channel(
        f"127.0.0.1:{addresses.grpc_port}", [("grpc.enable_http_proxy", 0)]
    ) as channel:
        stub, metadata = cameras_pb2_grpc.CameraServiceStub(channel), [*AUTHORIZATION.items()]
        _, call = stub.ListCameras.with_call(cameras_pb2.ListCamerasRequest(), metadata=metadata)
        assert len(dict(call.trailing_metadata())["x-trace-id"]) == 32
        with pytest.raises(grpc.RpcError) as raised:
            stub.GetCamera(cameras_pb2.GetCameraRequest(camera_id="none"), metadata=metadata)
        trace_ids["GetCamera"] = dict(raised.value.trailing_metadata())["x-trace-id"]

    for name, trace_id in trace_ids.items():
        collector.wait_for_spans(trace_id, name)
        assert len(find_log_records(caplog, trace_id)) == 1
    assert collector.find_spans(trace_id=success_id) == find_log_records(caplog, success_id) == []
    assert "hunter2" not in f"{collector.spans}{[vars(record) for record in caplog.records]}"


def test_every_reply_has_trace_id_without_collector(start_api, caplog):
    client, addresses, _ = start_api(slow_call_seconds=0)
    (record,) = find_log_records(caplog, client.get("/v1/site").headers["x-trace-id"])
    assert record.slowest_span["name"] in ("sql", "queue", "connect")
    with client.stream("GET", "/v1/events/stream") as stream:
        assert len(stream.headers["x-trace-id"]) == 32
    with socket.create_connection(("127.0.0.1", addresses.port), 30) as connection:
        connection.sendall(b"not http\r\n\r\n")
        assert b"x-trace-id: " in connection.makefile("rb").read()


def test_sqlite_span_includes_fetching_and_survives_many_short_queries(tracer, collector, tmp_path):
    update_schema(url := f"sqlite:///{tmp_path}/site.db")
    slow_query = "SELECT wait(column1) FROM (VALUES (0), (0), (0), (0.3))"
    with (
        closing(Database(url)) as database,
        tracer.start_trace("Export", kind="server", is_sampled=True) as root,
        database.read() as connection,
    ):
        connection.connection.create_function("wait", 1, time.sleep)
        connection.execute(text(slow_query)).all()
        for _ in range(2 * tracing.MAX_BUFFERED_SPANS):
            connection.execute(text("SELECT 1")).all()

    root_span = collector.wait_for_spans(root.trace.hex_id, "Export")["Export"]
    assert collector.find_spans(query=slow_query)[0].duration_seconds >= 0.3
    assert len(collector.spans) <= tracing.MAX_BUFFERED_SPANS + 1
    assert root_span.attributes["dropped_spans"] >= tracing.MAX_BUFFERED_SPANS


@pytest.mark.parametrize("body", [b"", b"[]", b"{", b'{"resourceSpans": [{"resource": 1}]}'])
def test_relay_rejects_malformed_body(body):
    port, spans = allocate_port(), []
    with serve_trace_relay("127.0.0.1", port, spans.append):
        response = httpx.post(f"http://127.0.0.1:{port}/v1/traces", content=body, trust_env=False)
    assert (response.status_code, spans) == (400, [])


def test_failure_of_api_thread_stops_service(tmp_path, monkeypatch):
    async def raise_error(*_):
        raise RuntimeError("the event loop failed")

    monkeypatch.setattr(api_server.uvicorn.Server, "serve", raise_error)
    stop_event = threading.Event()
    with closing(SeededStore(f"sqlite:///{tmp_path}/site.db")) as store:
        backend = Backend(store.database, store.transport, None, dict, CollectorRegistry())
        with (
            pytest.raises(RuntimeError, match="the event loop failed"),
            api_server.serve_api(ApiSettings(port=0, grpc_port=0), backend, stop_event.set),
        ):
            wait_until(stop_event.is_set)
