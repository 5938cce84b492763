"""The tracker freezes on a stationary scene, and this changes no result."""

import numpy as np
import pytest

from crowdgauge.analytics.counter import CameraCounter
from crowdgauge.serialization import serialize_state
from crowdgauge.tracking.tracker import Tracker
from tests.analytics.scenes import (
    DOOR_LINE,
    FULL_FRAME_POLYGON,
    create_camera,
    create_detections_at,
    interpolate_path,
    round_trip_state,
    serialize_counter,
)

CAMERA = create_camera(
    lines=[DOOR_LINE], zones=[{"id": "all", "polygon": FULL_FRAME_POLYGON, "area_m2": 10}]
)


def create_frames_with_pauses(seed):
    """Return (detections, is_repeat) frames of two people who walk, with pauses of up to 8 s."""
    rng, frames = np.random.default_rng(seed), []
    for position in interpolate_path((0.2, 0.6), (0.8, 0.6), (0.2, 0.6)):
        positions = [position, (1 - position[0], 0.85)][: 1 + (rng.random() < 0.9)]
        detections = create_detections_at(positions, score=rng.uniform(0.45, 1, len(positions)))
        repeat_count = rng.integers(1, 80) if rng.random() < 0.15 else 0
        frames += [(detections, False), *[(detections, True)] * repeat_count]
    return frames


def get_measurements(counts):
    return counts.count, counts.lines, counts.zones["all"].max_dwell_seconds


@pytest.mark.parametrize("seed", range(6))
def test_freezing_changes_no_count_crossing_or_dwell(seed, monkeypatch):
    freeze_calls, freeze_tracks = [], Tracker.freeze_tracks
    monkeypatch.setattr(
        Tracker, "freeze_tracks", lambda tracker: freeze_calls.append(1) or freeze_tracks(tracker)
    )
    freezing_counter, reference_counter = CameraCounter(CAMERA), CameraCounter(CAMERA)
    for index, (detections, is_repeat) in enumerate(create_frames_with_pauses(seed)):
        counts = freezing_counter.update(detections, index / 10, is_repeat)
        assert get_measurements(counts) == get_measurements(
            reference_counter.update(detections, index / 10)
        )
    assert freeze_calls


def test_counter_restored_while_frozen_gives_identical_results():
    uninterrupted, state = CameraCounter(CAMERA), None
    for index, (detections, is_repeat) in enumerate(create_frames_with_pauses(0)):
        restored = CameraCounter(CAMERA, state=state)
        expected, actual = (
            counter.update(detections, index / 10, is_repeat)
            for counter in (uninterrupted, restored)
        )
        assert expected.zones == actual.zones
        state = round_trip_state(restored)
        assert serialize_state(state) == serialize_counter(uninterrupted)
