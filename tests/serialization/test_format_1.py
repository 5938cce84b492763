"""Checkpoints that commit 8c64901 wrote resume with the results of an uninterrupted run."""

from dataclasses import asdict, replace

import numpy as np
import pytest

from crowdgauge.aggregator.leader.checkpoint import load_site_state
from crowdgauge.aggregator.leader.occupancy_processor import OccupancyProcessor
from crowdgauge.aggregator.leader.watermarks import Watermark
from crowdgauge.config import load_site
from crowdgauge.detection.metadata import ModelMetadata
from crowdgauge.ingest.reference_views import ReaderState
from crowdgauge.pipeline.camera import CameraPipeline
from crowdgauge.pipeline.checkpoint import load_pipeline_state
from crowdgauge.serialization import CheckpointFormatError, deserialize_state, serialize_state
from crowdgauge.serialization.format_1 import migrate_reader_state
from crowdgauge.store.checkpoints import Checkpoint, Progress
from crowdgauge.store.events import Event
from crowdgauge.vision.frame import Frame
from tests.analytics.crowd import CrowdSpec, simulate_crowd
from tests.serialization.fixtures import CHECKPOINT_DIRECTORY, read_checkpoint

SITE = load_site(CHECKPOINT_DIRECTORY / "site.yaml")
START_TIME = 1_800_000_000.0 - 10
"""10 s before a full hour."""
FPS, CHECKPOINT_FRAME_INDEX, FRAME_COUNT = 10, 250, 350
RELEASED_TRACKER_CONSTANTS = {
    "association.WITH_BODY_POSITION_STD": 0.06,
    "association.HEAD_ONLY_POSITION_STD": 0.035,
    "association.WITH_BODY_LOG_SCALE_STD": 0.15,
    "tracker.MAX_LOST_SECONDS": 2.5,
    "tracker.MAX_LOW_CONFIDENCE_SECONDS": 5.0,
}
"""With these, an uninterrupted run reaches the tracks that the release checkpointed."""


class CrowdDetector:
    """Returns the simulated detections of the frame whose index the pixels hold."""

    metadata = ModelMetadata("crowd", "crowd", "fp32", ["head", "body"], 0.4, 640, fixed_size=False)

    def __init__(self):
        self._frames = simulate_crowd(CrowdSpec(30, 0.4, 1.5, 0.5), FPS, FRAME_COUNT / FPS)

    def infer(self, pixels, input_size, difference):
        return int(pixels[0, 0, 0])

    def postprocess(self, frame_index):
        return self._frames[frame_index].detections


def process_frame(pipeline, index):
    frame = Frame(np.full((1, 1, 3), index), START_TIME + index / FPS, index, (1280, 720))
    return pipeline.process(frame)


def advance_spaces(processor, time):
    progress = Progress(time, {"status": "online", "zones": {}, "seen_time": time})
    return processor.advance_spaces({"hall": progress}, {"hall": Watermark(time, False)}, [], time)


def create_space_events():
    events = []
    for second in range(1, 60):
        data = {"line": "door", "direction": "out" if second % 4 == 0 else "in"}
        events.append(
            Event(second, "", "line.crossed", START_TIME + second, "hall", None, {}, data, 0)
        )
    for second, occupancy in ((2.5, 4), (50.5, 2)):
        data = {"occupancy": occupancy}
        events.append(
            Event(60, "", "space.corrected", START_TIME + second, None, "building", {}, data, 0)
        )
    return events


def test_migrated_camera_matches_uninterrupted_run(monkeypatch):
    for name, value in RELEASED_TRACKER_CONSTANTS.items():
        monkeypatch.setattr(f"crowdgauge.tracking.{name}", value)
    detector = CrowdDetector()
    uninterrupted = CameraPipeline(SITE.cameras[0], detector, SITE.alerts)
    for index in range(CHECKPOINT_FRAME_INDEX):
        process_frame(uninterrupted, index)
    checkpoint = read_checkpoint("camera", 1)
    resumed = CameraPipeline(SITE.cameras[0], detector, SITE.alerts, checkpoint=checkpoint)
    assert [alert.rule for alert in resumed.counter.open_alerts] == ["open"]

    # The stored floats come from one CPU, and NumPy's `exp` may round differently on another.
    crossings, alerts = [], []
    for index in range(CHECKPOINT_FRAME_INDEX, FRAME_COUNT):
        expected, actual = process_frame(uninterrupted, index), process_frame(resumed, index)
        assert actual.count == expected.count > 20
        assert actual.tracks.ids.tolist() == expected.tracks.ids.tolist()
        assert actual.tracks.bodies == pytest.approx(expected.tracks.bodies, abs=1e-6)
        assert asdict(actual.zones["queue"]) == pytest.approx(asdict(expected.zones["queue"]))
        assert actual.lines == expected.lines
        assert (actual.crossings, actual.alerts) == (expected.crossings, expected.alerts)
        assert resumed.input_sizes == uninterrupted.input_sizes
        crossings += actual.crossings
        alerts += actual.alerts
    assert len(crossings) > 10
    assert [(alert.rule, alert.state) for alert in alerts] == [("pending", "fired")]
    assert actual.zones["queue"].wait_seconds > 0
    assert resumed.input_sizes.reduced < resumed.input_sizes.full

    grids, expected_grids = resumed.counter.drain_heatmaps(), uninterrupted.counter.drain_heatmaps()
    assert list(grids) == list(expected_grids) == [1_800_000_000 - 3600, 1_800_000_000]
    for hour_start, grid in grids.items():
        assert grid == pytest.approx(expected_grids[hour_start])


def remove_alert_peaks(checkpoint):
    """Format 1 has no threshold or peak, so they stay unknown for an alert that was open."""
    state = load_site_state(checkpoint.state)
    for rule_state in state.spaces["building"].counter.alerts.values():
        if alert := rule_state.open_alert:
            rule_state.open_alert = replace(alert, threshold=None, peak=None, peak_at=None)
    return replace(checkpoint, state=serialize_state(state))


def test_migrated_site_matches_uninterrupted_run():
    uninterrupted = OccupancyProcessor(Checkpoint("site", "site", 1, 0, None, {}, None), SITE)
    advance_spaces(uninterrupted, START_TIME)
    uninterrupted.add_events(create_space_events())
    checkpoint = advance_spaces(uninterrupted, START_TIME + 30).checkpoint
    resumed = OccupancyProcessor(replace(checkpoint, state=read_checkpoint("site", 1)), SITE)

    for seconds, occupancy in ((45, 25), (70, 7)):
        expected = advance_spaces(uninterrupted, START_TIME + seconds)
        actual = advance_spaces(resumed, START_TIME + seconds)
        assert actual.checkpoint == remove_alert_peaks(expected.checkpoint)
        assert actual.rollups == expected.rollups
        assert actual.checkpoint.summary["spaces"]["building"]["occupancy"] == occupancy


@pytest.mark.parametrize(
    ("role", "load_state"), [("camera", load_pipeline_state), ("site", load_site_state)]
)
class TestMigration:
    def test_output_equals_format_2_fixture(self, role, load_state):
        migrated = serialize_state(load_state(read_checkpoint(role, 1)))
        assert migrated == serialize_state(load_state(read_checkpoint(role, 2)))

    def test_truncated_data_is_rejected(self, role, load_state):
        data = read_checkpoint(role, 1)
        for length in (1, 100, len(data) // 2, len(data) - 1):
            with pytest.raises(CheckpointFormatError, match="corrupt"):
                load_state(data[:length])


def test_reader_migration_keeps_reference_view():
    reference_view = (bytes(range(256)) * 15)[: 80 * 45]
    state = deserialize_state(reference_view, ReaderState, migrate_reader_state)
    assert state.reference_view == reference_view
    assert serialize_state(state) == read_checkpoint("reader", 2)
