"""Traces and metrics of the deployed services. The tests share one system, and run in order.

Triton 2.51 ignores about 5% of `traceparent` headers, so tests of its spans retry.
"""

import json
import re
from datetime import datetime
from functools import partial

import cv2
import grpc
import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from crowdgauge.v1 import cameras_pb2, cameras_pb2_grpc
from tests.detection.markers import METADATA, draw_markers
from tests.support.waiting import wait_until
from tests.system.services import API_KEY
from tests.telemetry.queries import list_metric_names
from tests.telemetry.traced_site import TracedSite

COUNT_RULE = {"kind": "count", "camera": "hall", "above": 1}
FRAME_SPAN_NAMES = (
    "count",
    "decode",
    "queue",
    "detect",
    "infer",
    "nms",
    "analytics",
    "batch",
    "commit",
)
ALERT_SPAN_NAMES = ("alert", "outbox", "deliver")
DELAY_SECONDS = 0.8


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with TracedSite(tmp_path_factory.mktemp("traced")) as site:
        yield site


def fetch_alert_trace(site, alert_id, *names):
    """Return the alert from the API, and its trace's spans by name from the collector."""
    alert = site.aggregator.get(f"/v1/alerts/{alert_id}").json()
    return alert, site.collector.wait_for_spans(alert["trace_id"], *ALERT_SPAN_NAMES, *names)


def parse_timestamp(text):
    return datetime.fromisoformat(text).timestamp()


def test_alert_without_hold_time_is_traced_at_zero_sampling(site):
    assert site.collector.spans == []
    alert, spans = fetch_alert_trace(
        site, site.fire_alert(**COUNT_RULE, hold_seconds=0), *FRAME_SPAN_NAMES
    )
    assert {span.trace_id for span in site.collector.spans} == {alert["trace_id"]}
    attributes = spans["alert"].attributes
    assert (attributes["alert_id"], attributes["camera"]) == (alert["id"], "hall")
    assert attributes["model_version"] == alert["model_version"] == METADATA.version
    assert (attributes["met_at"], attributes["received_at"]) == (
        alert["met_at"],
        alert["received_at"],
    )
    assert spans["commit"].start - 0.01 <= parse_timestamp(alert["committed_at"])
    assert (
        parse_timestamp(alert["committed_at"]) <= parse_timestamp(attributes["committed_at"]) + 0.01
    )
    assert spans["deliver"].parent_id == spans["outbox"].parent_id == spans["alert"].id
    _, headers, message = site.receiver.attempts[-1]
    assert headers["traceparent"] == f"00-{alert['trace_id']}-{spans['deliver'].id}-01"
    shared_fields = ("trace_id", "model_version", "met_at", "received_at", "committed_at")
    assert [message["data"][key] for key in shared_fields] == [alert[key] for key in shared_fields]
    [line] = [line for line in site.aggregator.output.splitlines() if alert["id"] in line]
    assert json.loads(line)["trace_id"] == alert["trace_id"]


def test_alert_trace_shows_triton_latency(site):
    site.set_triton_delay(DELAY_SECONDS)

    def get_triton_trace_id():
        alert, spans = fetch_alert_trace(
            site, site.fire_alert(**COUNT_RULE, hold_seconds=0.5), *FRAME_SPAN_NAMES
        )
        assert find_slowest_span(spans) == "infer"
        return "compute" in spans and alert["trace_id"]

    spans = site.collector.wait_for_spans(wait_until(get_triton_trace_id, 120), "InferRequest")
    site.set_triton_delay(0)
    assert spans["compute"].service == "crowdgauge-triton"
    assert spans["InferRequest"].parent_id == spans["infer"].id
    # Triton may end its span after responding, so either span can be the longer.
    assert min(spans["infer"].duration_seconds, spans["compute"].duration_seconds) >= DELAY_SECONDS


def test_alert_trace_shows_receiver_latency_per_attempt(site):
    site.set_receiver_delay(DELAY_SECONDS, failure_count=1)
    alert_id = site.fire_alert(**COUNT_RULE, hold_seconds=0.5)
    site.set_receiver_delay(0)
    _, spans = fetch_alert_trace(site, alert_id, *FRAME_SPAN_NAMES)
    wait_until(lambda: site.collector.find_spans(alert_id=alert_id, attempt=2))
    attempts = site.collector.find_spans(alert_id=alert_id, name="deliver", receiver="webhook:desk")
    assert [span.error for span in attempts] == ["the receiver returned HTTP 503", None]
    assert min(span.duration_seconds for span in attempts) >= DELAY_SECONDS
    assert find_slowest_span(spans) == "deliver"


def find_slowest_span(spans):
    """Return the name of the longest span, ignoring spans that only wait for others."""
    stage_names = ("decode", "infer", "nms", "analytics", "commit", "deliver")
    return max(stage_names, key=lambda name: spans[name].duration_seconds)


@pytest.mark.parametrize(
    ("space_id", "attribute", "member_id"),
    [("room", "zones", "left"), ("building", "lines", "door")],
)
def test_space_alert_trace_reaches_its_frames(site, space_id, attribute, member_id):
    alert_id = site.fire_alert(kind="count", space=space_id, above=0, hold_seconds=0)
    frame_span_names = ("count", "decode", "queue", "detect", "analytics")
    alert, spans = fetch_alert_trace(site, alert_id, "spaces", "doors", "commit", *frame_span_names)
    assert (alert["model_version"], alert["received_at"]) == (METADATA.version, None)
    assert spans["alert"].attributes["space"] == space_id
    for frame in site.collector.find_spans(trace_id=alert["trace_id"], name="count"):
        assert frame.parent_id == spans["alert"].id
        assert (frame.attributes["camera"], frame.attributes[attribute]) == ("hall", member_id)
        assert parse_timestamp(frame.attributes["frame_at"]) <= parse_timestamp(alert["fired_at"])


def test_api_calls_continue_caller_trace(site):
    def build_headers(digit, flags="01"):
        parent = f"00-{digit * 32}-{'a' * 16}-{flags}"
        return {"authorization": f"Bearer {API_KEY}", "traceparent": parent}

    with httpx.Client(base_url=site.aggregator.url, timeout=60, trust_env=False) as client:
        client.get("/v1/cameras", headers=build_headers("1", "00")).raise_for_status()
        assert client.get("/v1/cameras/none", headers=build_headers("2")).status_code == 404
        image = cv2.imencode(".png", draw_markers([(0.5, 0.5)]))[1].tobytes()
        upload_image = partial(client.post, "/v1/count", content=image, headers=build_headers("3"))
        find_compute_spans = partial(site.collector.find_spans, trace_id="3" * 32, name="compute")
        wait_until(lambda: upload_image().raise_for_status() and find_compute_spans())
        client.get("/v1/cameras/hall/snapshot", headers=build_headers("6")).raise_for_status()
        with client.stream("GET", "/v1/state/stream", headers=build_headers("4")) as stream:
            stream.raise_for_status()
    with grpc.insecure_channel(
        site.aggregator.grpc_target, [("grpc.enable_http_proxy", 0)]
    ) as channel:
        stub = cameras_pb2_grpc.CameraServiceStub(channel)
        stub.ListCameras(
            cameras_pb2.ListCamerasRequest(), metadata=tuple(build_headers("5").items())
        )

    not_found_span = site.collector.wait_for_spans("2" * 32, "GetCamera")["GetCamera"]
    assert (not_found_span.parent_id, not_found_span.error) == ("a" * 16, None)
    assert not_found_span.attributes == {
        "protocol": "rest",
        "outcome": "not_found",
        "key": "environment",
        "parameters": '{"camera_id": "none"}',
    }
    site.collector.wait_for_spans("6" * 32, "GetSnapshot", "sql", "redis", "triton")
    site.collector.wait_for_spans("3" * 32, "queue", "infer", "triton", "compute", "nms")
    wait_until(lambda: site.collector.find_spans(trace_id="4" * 32, parent_id="a" * 16))
    list_span = site.collector.wait_for_spans("5" * 32, "ListCameras")["ListCameras"]
    assert (list_span.parent_id, list_span.attributes["protocol"]) == ("a" * 16, "grpc")
    assert site.collector.find_spans(trace_id="1" * 32) == []


def test_frame_trace_spans_ingest_triton_and_aggregator(site):
    site.sample_all_frames()

    def find_trace_ids(name):
        return {span.trace_id for span in site.collector.find_spans(name=name)}

    trace_id, *_ = wait_until(lambda: find_trace_ids("frame") & find_trace_ids("compute"))
    spans = site.collector.wait_for_spans(
        trace_id, "publish", "InferRequest", "markers", *FRAME_SPAN_NAMES
    )
    services = [spans[name].service for name in ("decode", "publish", "compute", "nms", "commit")]
    assert [name.removeprefix("crowdgauge-") for name in services] == [
        *("ingest", "ingest", "triton", "aggregator", "aggregator")
    ]
    assert {span.site for span in spans.values()} == {"harbour"}
    ids = {span.id for span in spans.values()}
    assert [span.name for span in spans.values() if span.parent_id not in ids] == ["frame"]
    expected_order = ("decode", "publish", "detect", "infer", "nms", "analytics", "commit")
    assert sorted(expected_order, key=lambda name: spans[name].start) == list(expected_order)


def test_dashboard_and_rule_metrics_are_exported(site):
    urls = [f"{site.aggregator.url}/metrics", f"{site.ingest.url}/metrics", site.triton.metrics_url]
    pages = [httpx.get(url, timeout=60, trust_env=False).text for url in urls]
    scraped_names = set(re.findall(r"^\w+", "\n".join(pages), re.MULTILINE))
    assert len(list_metric_names()) > 20
    assert list_metric_names() - scraped_names == set()


def test_site_id_is_on_every_metric_and_log_line(site):
    for service in (site.aggregator, site.ingest):
        families = text_string_to_metric_families(service.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        assert {sample.labels.get("site") for sample in samples} == {"harbour"}
        assert {json.loads(line)["site"] for line in service.output.splitlines()} == {"harbour"}


def test_camera_outage_is_traced_and_collector_outage_does_not_delay_shutdown(site):
    site.ingest.stop()
    alert_id = site.fire_alert(kind="camera", camera="hall", hold_seconds=0)
    _, spans = fetch_alert_trace(site, alert_id, "blind", "commit")
    assert spans["blind"].attributes["cause"]
    site.collector.close()
    site.fire_alert(kind="camera", camera="hall", hold_seconds=0)
    assert site.aggregator.stop() == 0
    assert "Stopping without waiting" not in site.aggregator.output
