"""The committed results of a camera that is sparsely sampled, moved, delayed or has no model."""

import threading

import pytest

from crowdgauge.aggregator import worker
from crowdgauge.analytics.counter import CameraCounter
from crowdgauge.errors import UserError
from crowdgauge.store.heatmaps import read_heatmap
from crowdgauge.store.history import read_history
from crowdgauge.store.series import Series
from crowdgauge.vision.detections import Detections
from tests.aggregator import records, walkers
from tests.aggregator.test_camera_processor import (
    BUSY_RULE,
    SITE,
    START_TIME,
    commit_batch,
    load_processor,
)
from tests.support.waiting import wait_until

CAMERA_RULE = {"id": "down", "kind": "camera", "hold_seconds": 1, "clear_seconds": 0}
DOOR_SERIES, ZONE_SERIES = Series("line", "hall", "door"), Series("zone", "hall", "left")
ALERT_TYPES = ["alert.fired", "alert.cleared"]


def process_frames(processor, numbers, is_shed=False, fps=walkers.FPS, **frame_fields):
    for number in numbers:
        message = walkers.make_message(number, START_TIME + (number - 1) / fps, **frame_fields)
        processor.process_frame(message, processor.pipeline.start_detection(message.frame), is_shed)


def read_observed_seconds(db, series):
    with db.read() as connection:
        [hour] = read_history(
            connection, series, "hour", START_TIME, START_TIME + 1, SITE.timezone, 2e9
        )
    return hour.observed * 3600


def read_alerts(database):
    return [
        (event.type, event.data["rule"])
        for event in records.list_events(database, "hall", ALERT_TYPES)
    ]


def test_heavy_shedding_is_unobserved_for_lines_only(db):
    process_frames(processor := load_processor(db, 1), range(1, 302, 10), is_shed=True)
    commit_batch(db, processor.create_batch())
    assert read_observed_seconds(db, DOOR_SERIES) == 0
    assert read_observed_seconds(db, ZONE_SERIES) == pytest.approx(60)
    [gap] = records.list_gaps(db, "hall")
    assert (gap.cause, gap.start, gap.end, gap.lost_frames) == (
        "overload",
        START_TIME,
        START_TIME + 60,
        270,
    )


@pytest.mark.parametrize(("lines", "stride"), [(SITE.cameras[0].lines, 2), ((), 10)])
def test_harmless_shedding_is_not_a_gap(db, lines, stride):
    site = walkers.make_site(cameras=[walkers.make_camera("hall", lines=lines)])
    process_frames(processor := load_processor(db, 1, site), range(1, 302, stride), is_shed=True)
    commit_batch(db, processor.create_batch())
    assert records.list_gaps(db, "hall") == []
    assert read_observed_seconds(db, DOOR_SERIES if lines else ZONE_SERIES) == pytest.approx(60)


def test_slow_source_is_unobserved_for_lines(db):
    process_frames(processor := load_processor(db, 1), range(1, 32), fps=1)
    commit_batch(db, processor.create_batch())
    assert read_observed_seconds(db, DOOR_SERIES) == 0
    assert [(gap.cause, gap.end - gap.start) for gap in records.list_gaps(db, "hall")] == [
        ("sparse", 30)
    ]


def test_empty_scene_at_1_fps_is_observed_for_lines():
    counter = CameraCounter(SITE.cameras[0])
    for second in range(31):
        counter.update(Detections.create_empty(), START_TIME + second)
    [door] = [rollup for rollup in counter.drain_rollups() if rollup.subject == "line"]
    assert door.observed_seconds == 30


def test_moved_camera_commits_only_its_count_and_a_camera_alert(db):
    rules = [
        CAMERA_RULE,
        BUSY_RULE | {"above": 0, "clear_at": 0},
        {"id": "wrong", "kind": "wrong_way", "camera": "hall", "line": "door", "allowed": "in"},
    ]
    site = walkers.make_site("hall", alerts=rules)
    process_frames(processor := load_processor(db, 1, site), [1])
    for fencing_token, first_number in enumerate(range(2, 302, 50), start=2):
        process_frames(processor, range(first_number, first_number + 50), tamper_kind="moved")
        commit_batch(db, processor.create_batch(is_final=True))
        processor = load_processor(db, fencing_token, site)
    assert records.list_events(db, "hall", ["line.crossed"]) == []
    assert read_alerts(db) == [("alert.fired", "down")]
    assert [read_observed_seconds(db, series) for series in (DOOR_SERIES, ZONE_SERIES)] == [0, 0]
    assert read_observed_seconds(db, Series("camera", "hall", "hall")) == pytest.approx(60)
    assert [(gap.cause, gap.end - gap.start) for gap in records.list_gaps(db, "hall")] == [
        ("moved", 60)
    ]
    assert records.read_summary(db, "hall")["zones"] == {}
    with db.read() as connection:
        assert read_heatmap(connection, "hall", START_TIME, START_TIME + 1000) is None

    process_frames(processor, range(302, 402))
    commit_batch(db, processor.create_batch())
    assert read_alerts(db)[1] == ("alert.cleared", "down")
    assert records.list_events(db, "hall", ["line.crossed"])


def test_side_change_while_moved_is_not_counted_after_confirmation(db):
    process_frames(processor := load_processor(db, 1), range(1, 20))
    process_frames(processor, range(20, 80), tamper_kind="moved")
    totals = processor.pipeline.counter.line_totals
    process_frames(processor, range(80, 83))
    assert processor.pipeline.counter.line_totals == totals


@pytest.mark.parametrize("cause", ["unavailable detector", "blocked detector", "backlog"])
def test_delayed_camera_fires_a_camera_alert_until_it_recovers(harness, monkeypatch, cause):
    monkeypatch.setattr(worker, "REPLAY_SECONDS", 3600)
    harness.apply_site(walkers.make_site("hall", alerts=[CAMERA_RULE]))
    harness.enter_context(harness.run_replica(max_lag_seconds=3600))
    harness.send_frames()
    harness.wait_for_commit()
    recovery_event, infer = threading.Event(), harness.detector.infer
    harness.callback(recovery_event.set)
    timeout_seconds = 0.5 if cause == "backlog" else None

    def infer_slowly(*arguments):
        recovery_event.wait(timeout_seconds)
        return infer(*arguments)

    if cause == "unavailable detector":
        harness.detector.error_message = "Triton is loading"
    else:
        monkeypatch.setattr(harness.detector, "infer", infer_slowly)
    harness.send_frames(200)
    [fired_event] = wait_until(lambda: records.list_events(harness.database, "hall", ALERT_TYPES))
    assert (fired_event.type, fired_event.data["detail"]) == ("alert.fired", "delayed")
    harness.detector.error_message = None
    recovery_event.set()
    wait_until(lambda: harness.send_frames() or len(read_alerts(harness.database)) > 1)
    assert read_alerts(harness.database) == [("alert.fired", "down"), ("alert.cleared", "down")]


def test_model_that_fails_to_load_is_retried(harness):
    available_event = threading.Event()

    def load_detector(camera):
        if camera.model and not available_event.is_set():
            raise UserError(f"cannot read {camera.model}")
        return harness.detector

    harness.get_detector = load_detector
    harness.apply_site(walkers.make_site(cameras=[walkers.make_camera("hall", model="late.onnx")]))
    harness.enter_context(harness.run_replica())
    wait_until(lambda: harness.get_state().cause == "cannot read late.onnx")
    available_event.set()
    wait_until(lambda: harness.send_frames() or harness.get_state().count == walkers.PERSON_COUNT)
