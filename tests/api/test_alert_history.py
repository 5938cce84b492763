"""Searching past alerts, notes, playback links and snapshots."""

import base64
import io
import math
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from crowdgauge.aggregator.alert_snapshots import AlertSnapshotWriter
from crowdgauge.detection.runtimes.in_process import InProcessRuntimeProvider
from crowdgauge.pipeline.camera import create_camera_detector
from crowdgauge.vision.frame import Frame
from tests.api.alert_records import record_alert
from tests.api.clients import RestClient
from tests.api.harness import ApiServer, SeededStore

SITE_YAML = """
site: {timezone: Asia/Tokyo}
cameras:
  - id: door
    name: Café door
    source: door.mp4
    playback_url: "https://recorder.example/play?from={start:unix}&to={end:unix}"
    lines: [{id: sill, start: [0.5, 1], end: [0.5, 0]}]
  - {id: yard, source: yard.mp4}
spaces: [{id: hall, doors: [{camera: door, line: sill}], capacity: 50}]
alerts:
  - {id: busy, kind: count, camera: door, above: 10, severity: critical, snapshot_days: 2}
  - {id: empty, name: Nobody on duty, kind: count, camera: yard, below: 1}
  - {id: full, kind: capacity, space: hall, severity: info, snapshot_days: 2}
"""
MIDNIGHT = 1_799_938_800  # 2027-01-15 in Tokyo


@pytest.fixture
def store(tmp_path):
    with closing(SeededStore(f"sqlite:///{tmp_path / 'site.db'}", SITE_YAML)) as store:
        yield store


def test_filters_and_search_select_alerts(api, store):
    record_alert(store, "busy", MIDNIGHT - 1, 11, peak=19, duration_seconds=40)
    empty = record_alert(store, "empty", MIDNIGHT, 0)
    record_alert(store, "full", MIDNIGHT + 60, 1.1, peak=1.2, duration_seconds=5)
    api.AcknowledgeAlert(alert_id=empty.alert_id, acknowledgement={"note": "Zoë is at lunch"})

    def list_rule_ids(**filters):
        return [alert["rule_id"] for alert in api.ListAlerts(**filters)["alerts"]]

    assert list_rule_ids(since="2027-01-14T15:00:00Z") == ["full", "empty"]
    assert list_rule_ids(until="2027-01-14T15:00:00Z") == ["busy"]
    assert list_rule_ids(severity=["critical", "info"]) == ["full", "busy"]
    assert list_rule_ids(rule_id=["empty", "deleted"]) == ["empty"]
    assert list_rule_ids(acknowledged=False, open=False, severity=["critical"]) == ["busy"]
    assert list_rule_ids(search="CAFE", limit=1) == ["busy"]
    assert list_rule_ids(search="duty zoe") == ["empty"]
    assert list_rule_ids(search="%") == []
    assert api.expect_error("ListAlerts", severity=["severe"]).fields == ["severity[0]"]

    full, _, busy = api.ListAlerts()["alerts"]
    assert (busy["threshold"], busy["peak"], busy["duration_seconds"]) == (10, 19, 40)
    url = f"https://recorder.example/play?from={MIDNIGHT + 25}&to={MIDNIGHT + 95}"
    assert full["camera_ids"] == ["door"]
    assert full["playback_links"] == [{"camera_id": "door", "url": url}]


def test_note_is_stored_or_rejected_but_never_dropped(api, server, store, protocol):
    alert_field = {"alert_id": record_alert(store, "busy", MIDNIGHT, 11).alert_id}
    other_api = server.create_client(protocol, store.create_key("operator"))
    first = api.AcknowledgeAlert(**alert_field)
    note_field = {"acknowledgement": {"note": "Opened gate 2\nQueue moving"}}

    assert (
        other_api.expect_error("AcknowledgeAlert", **alert_field, **note_field).reason == "exists"
    )
    noted = api.AcknowledgeAlert(**alert_field, **note_field)

    assert noted == first | note_field["acknowledgement"] | {
        "playback_links": noted["playback_links"]
    }
    assert other_api.AcknowledgeAlert(**alert_field)["note"] == noted["note"]
    for note, reason in (("Another", "exists"), ("x" * 1001, "invalid"), ("\0", "invalid")):
        error = api.expect_error("AcknowledgeAlert", **alert_field, acknowledgement={"note": note})
        assert (error.reason, error.fields) == (reason, ["acknowledgement.note"])
    assert [event["data"]["note"] for event in api.ListEvents()["events"]] == ["", noted["note"]]


def test_snapshot_rule_requires_media_storage(store):
    rule = {"id": "new", "kind": "camera", "snapshot_days": 1}
    with ApiServer(store) as server:
        error = server.create_client(RestClient).expect_error("CreateAlertRule", rule=rule)
    assert "--media-dir" in error.detail


def test_snapshots_are_blurred_scoped_and_expire(store, model):
    media = store.media
    runtimes, now = InProcessRuntimeProvider(), time.time()
    writer = AlertSnapshotWriter(
        media, store.transport, lambda camera: create_camera_detector(camera, runtimes, model)
    )
    cameras = store.read_config().site.cameras[:1]
    stripes = np.zeros((360, 640, 3), np.uint8)
    stripes[:, ::2] = 200

    fired = record_alert(store, "busy", now, 11)
    for offset_seconds in range(3):
        transition = replace(fired, change=replace(fired.change, peak_at=now + offset_seconds))
        frame = Frame(stripes // (offset_seconds + 1), now + offset_seconds, 0, (640, 360))
        writer.request_snapshots(transition, cameras, frame)
    store.publish_frame(stripes)
    space_alert = record_alert(store, "full", now, 1.1)
    writer.request_snapshots(space_alert, cameras)
    unrecorded_alerts = [
        record_alert(store, "empty", now, 0),
        record_alert(store, "full", now - 600, 2),
    ]
    for transition in unrecorded_alerts:
        writer.request_snapshots(transition, cameras)
    writer.write_due_snapshots(math.inf)

    with ApiServer(store, media=media) as server:
        api = server.create_client(RestClient)

        def list_snapshots(transition, client=api):
            return client.ListAlertSnapshots(alert_id=transition.alert_id)["snapshots"]

        images = {
            item["moment"]: np.asarray(
                Image.open(io.BytesIO(base64.b64decode(item["jpeg_base64"])))
            )
            for item in list_snapshots(fired)
        }
        assert images["fired"].mean() == pytest.approx(100, abs=2)
        assert images["peak"].mean() == pytest.approx(33, abs=2)
        assert images["fired"].std() < 2
        assert len(list_snapshots(space_alert)) == 2
        assert list(map(list_snapshots, unrecorded_alerts)) == [[], []]
        tenant = api.CreateKey(key={"id": "tenant", "spaces": ["hall"]})["secret"]
        tenant_api = server.create_client(RestClient, tenant)
        assert list_snapshots(space_alert, tenant_api) == []
        assert tenant_api.GetAlert(alert_id=space_alert.alert_id)["playback_links"] == []
        media.delete_expired_objects(now + 2 * 86_400 - 10)
        assert len(list_snapshots(fired)) == 2
        media.delete_expired_objects(now + 2 * 86_400 + 10)
        assert list_snapshots(fired) == []
