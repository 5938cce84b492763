import random
from unittest.mock import Mock

import numpy as np
import pytest

from crowdgauge.aggregator.batch import write_batches
from crowdgauge.aggregator.camera_processor import CameraProcessor, CameraSettings
from crowdgauge.detection.runtimes.base import RuntimeUnavailableError
from crowdgauge.store.checkpoints import claim_checkpoint, read_line_totals
from crowdgauge.store.heatmaps import read_heatmap
from crowdgauge.store.history import read_history
from crowdgauge.store.series import Series
from tests.aggregator import records, walkers

START_TIME = 1_800_000_000
BUSY_RULE = {
    "id": "busy",
    "kind": "count",
    "camera": "hall",
    "zone": "left",
    "above": 5,
    "clear_at": 5,
}
SITE = walkers.make_site("hall", alerts=[BUSY_RULE | {"hold_seconds": 1, "clear_seconds": 1}])


def load_processor(db, fencing_token, site=SITE):
    with db.write() as connection:
        checkpoint = claim_checkpoint(connection, "owner", "hall", fencing_token)
    settings = CameraSettings(site.cameras[0], site.alerts, site.timezone)
    return CameraProcessor(settings, walkers.RecordedDetector(), checkpoint)


def process_frames(processor, frame_count):
    for _ in range(frame_count):
        number = processor.gap_detector.offset.sequence + 1
        message = walkers.make_message(number, START_TIME + number / walkers.FPS)
        processor.process_frame(
            message, processor.pipeline.start_detection(message.frame), is_shed=False
        )


def commit_batch(db, batch):
    with db.write() as connection:
        return bool(write_batches(connection, [batch], SITE.timezone))


@pytest.mark.parametrize("seed", [1, 2])
def test_handovers_and_retries_match_offline_pass(db, seed):
    rng, processor = random.Random(seed), load_processor(db, 1)
    for fencing_token in range(2, 52):
        process_frames(processor, rng.randrange(1, 20))
        assert commit_batch(db, batch := processor.create_batch())
        assert not commit_batch(db, batch)
        stale_processor, processor = processor, load_processor(db, fencing_token)
        process_frames(stale_processor, rng.randrange(1, 20))
        assert not commit_batch(db, stale_processor.create_batch())
    commit_batch(db, processor.create_batch(is_final=True))

    frame_count = processor.gap_detector.offset.sequence
    timeline = records.compute_offline_timeline(
        SITE, "hall", START_TIME + np.arange(1, frame_count + 1) / walkers.FPS
    )
    assert {"in", "out", "fired", "cleared"} == {entry[1] for entry in timeline}
    assert records.read_committed_timeline(db, "hall") == timeline
    totals = records.count_crossings(timeline)
    assert records.read_summary(db, "hall")["lines"] == {"door": totals}
    assert records.list_gaps(db, "hall") == []
    with db.read() as connection:
        period = (START_TIME, START_TIME + 1000)
        door_series = Series("line", "hall", "door")
        [hour] = read_history(connection, door_series, "hour", *period, SITE.timezone, 2e9)
        presence_seconds = read_heatmap(connection, "hall", *period).sum()
    duration_seconds = (frame_count - 1) / walkers.FPS
    assert {"in": hour.crossings_in, "out": hour.crossings_out} == totals
    assert hour.observed * 3600 == pytest.approx(duration_seconds)
    assert presence_seconds == pytest.approx(walkers.PERSON_COUNT * duration_seconds, rel=1e-4)


def test_removed_line_keeps_committed_totals(db):
    process_frames(processor := load_processor(db, 1), 300)
    commit_batch(db, processor.create_batch())
    totals = records.read_summary(db, "hall")["lines"]
    assert any(totals["door"].values())

    site_without_lines = SITE.model_copy(
        update={"cameras": (SITE.cameras[0].model_copy(update={"lines": ()}),)}
    )
    process_frames(processor := load_processor(db, 2, site_without_lines), 1)
    commit_batch(db, processor.create_batch())

    with db.read() as connection:
        assert read_line_totals(connection) == {"hall": totals}


def test_unavailable_detector_leaves_state_unchanged(db, monkeypatch):
    processor, message = load_processor(db, 1), walkers.make_message(1, START_TIME)
    pending = processor.pipeline.start_detection(message.frame)
    monkeypatch.setattr(
        processor.pipeline.detector, "postprocess", Mock(side_effect=RuntimeUnavailableError)
    )
    with pytest.raises(RuntimeUnavailableError):
        processor.process_frame(message, pending, is_shed=False)
    assert (processor.gap_detector.offset.sequence, processor.pending_events) == (0, [])


def test_camera_alert_fires_once_across_handovers_and_clears(db):
    site = walkers.make_site("hall", alerts=[{"id": "down", "kind": "camera", "clear_seconds": 0}])
    process_frames(processor := load_processor(db, 1, site), 1)
    for second in range(2, 20):
        processor.record_outage(
            START_TIME + second, "offline", "the connection timed out", "offline"
        )
        commit_batch(db, processor.create_batch())
        processor = load_processor(db, second, site)
    message = walkers.make_message(2, START_TIME + 20)
    processor.process_frame(
        message, processor.pipeline.start_detection(message.frame), is_shed=False
    )
    commit_batch(db, processor.create_batch())
    event_names = [event.data.get("status", event.type) for event in records.list_events(db)]
    assert event_names == ["online", "offline", "alert.fired", "online", "alert.cleared"]
    [gap] = records.list_gaps(db, "hall")
    assert (gap.start, gap.end) == (START_TIME + 1 / walkers.FPS, START_TIME + 20)
