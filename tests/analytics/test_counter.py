from dataclasses import replace

import numpy as np
import pytest

from crowdgauge.analytics.counter import CameraCounter
from crowdgauge.config import load_site
from crowdgauge.serialization import serialize_state
from tests.analytics.crowd import CrowdSpec, simulate_crowd
from tests.analytics.mot import create_mot_detections, read_rows
from tests.analytics.scenes import (
    DOOR_LINE,
    FULL_FRAME_POLYGON,
    TEN_METER_CALIBRATION,
    count_frames,
    create_camera,
    create_detections_at,
    create_grid_positions,
    create_rule,
    interpolate_path,
    round_trip_state,
    serialize_counter,
    to_comparable,
)

QUEUE_ZONE = {"id": "queue", "kind": "queue", "polygon": [[0.2, 0], [0.8, 0], [0.8, 1], [0.2, 1]]}
CAMERA = create_camera(lines=[DOOR_LINE], zones=[QUEUE_ZONE], calibration=TEN_METER_CALIBRATION)
RULES = [create_rule(kind="count", above=29, clear_at=29, hold_seconds=0.5, clear_seconds=0.5)]


def test_pets_ground_truth_boxes_give_expected_crossings_and_area(shared):
    data_directory = shared / "data" / "pets09-s2l1"
    counter = CameraCounter(load_site(data_directory / "site.yaml").cameras[0])
    rows = read_rows(data_directory / "gt.txt")
    frames = [
        create_mot_detections(rows[rows[:, 0] == index + 1], (768, 576), threshold=1)
        for index in range(795)
    ]
    results = count_frames(counter, frames, fps=7)
    totals = [(line.total_in, line.total_out) for line in results[-1].lines.values()]
    assert abs(np.subtract(totals, [(13, 18), (15, 19)])).sum() <= 2
    assert counter.areas_m2["junction"] == pytest.approx(125.5, rel=0.01)
    assert np.mean([result.zones["junction"].count for result in results]) == pytest.approx(
        3.84, abs=0.1
    )


@pytest.mark.parametrize(("person_count", "seconds"), [(30, 25), (150, 4)])
def test_restore_at_every_frame_gives_identical_results(person_count, seconds):
    uninterrupted, state, event_count = CameraCounter(CAMERA, RULES), None, 0
    for frame in simulate_crowd(CrowdSpec(person_count, 0.17, 1.5, 0.5), fps=10, seconds=seconds):
        restored = CameraCounter(CAMERA, RULES, state=state)
        expected = uninterrupted.update(frame.detections, 1.8e9 + frame.time)
        assert to_comparable(
            restored.update(frame.detections, 1.8e9 + frame.time)
        ) == to_comparable(expected)
        assert restored.drain_rollups() == uninterrupted.drain_rollups()
        state = round_trip_state(restored)
        event_count += len(expected.crossings) + len(expected.alerts)
    assert serialize_state(state) == serialize_counter(uninterrupted)
    assert event_count > 10


def test_interleaved_counters_are_independent():
    scenes = [
        simulate_crowd(CrowdSpec(20, 0.2, 2, 0.8), fps=10, seconds=8, seed=seed) for seed in (1, 2)
    ]
    isolated_results = [
        count_frames(CameraCounter(CAMERA), [frame.detections for frame in scene])
        for scene in scenes
    ]
    counters = [CameraCounter(CAMERA), CameraCounter(CAMERA)]
    for index in range(80):
        for counter, scene, expected in zip(counters, scenes, isolated_results, strict=True):
            assert to_comparable(
                counter.update(scene[index].detections, index / 10)
            ) == to_comparable(expected[index])


def test_count_image_is_stateless_and_ignores_low_confidence():
    counter = CameraCounter(CAMERA)
    initial_state = serialize_counter(counter)
    counts = counter.count_image(
        create_detections_at([(0.1, 0.5), (0.5, 0.5), (0.6, 0.5)], score=[1, 1, 0.4])
    )
    assert (counts.count, counts.zones["queue"].count) == (2, 1)
    assert counts.zones["queue"].density == pytest.approx(1 / 60)
    assert counter.count_image(create_detections_at([])).count == 0
    assert serialize_counter(counter) == initial_state


def test_reconfigure_keeps_tracks_totals_and_dwell():
    room_zone = {"id": "room", "polygon": FULL_FRAME_POLYGON}
    second_line = {"id": "second", "start": [0.7, 1], "end": [0.7, 0]}
    frames = interpolate_path((0.3, 0.6), (0.9, 0.6))
    counter = CameraCounter(create_camera(lines=[DOOR_LINE], zones=[room_zone]))
    count_frames(counter, frames[:20])
    counter.reconfigure(
        create_camera(lines=[second_line, DOOR_LINE], zones=[QUEUE_ZONE, room_zone])
    )
    last_counts = count_frames(counter, frames[20:], start_time=2)[-1]
    assert {line_id: line.total_in for line_id, line in last_counts.lines.items()} == {
        "door": 1,
        "second": 1,
    }
    assert last_counts.tracks.ids.tolist() == [1]
    assert last_counts.zones["room"].max_dwell_seconds == pytest.approx(last_counts.time)


def test_moving_line_past_track_counts_no_crossing():
    counter = CameraCounter(create_camera(lines=[DOOR_LINE]))
    count_frames(counter, interpolate_path((0.4, 0.6), (0.6, 0.6)))
    counter.reconfigure(create_camera(lines=[DOOR_LINE | {"start": [0.7, 0.9], "end": [0.7, 0.3]}]))
    door = count_frames(counter, [(0.6, 0.6)] * 30, start_time=1.5)[-1].lines["door"]
    assert (door.total_in, door.total_out) == (1, 0)


def test_restored_counter_drops_expired_tracks_immediately():
    counter = CameraCounter(CAMERA)
    count_frames(counter, [create_grid_positions(9)] * 20)
    counts = CameraCounter(CAMERA, state=round_trip_state(counter)).update(
        create_detections_at([]), 60
    )
    assert (counts.count, counts.zones["queue"].count, counts.crossings) == (0, 0, ())


def test_clock_rollback_keeps_tracks_and_positive_durations():
    counter = CameraCounter(CAMERA)
    count_frames(counter, [(0.4, 0.6)] * 20, start_time=36_000)
    last_counts = count_frames(counter, [(0.4, 0.6)] * 20)[-1]
    assert last_counts.tracks.ids.tolist() == [1]
    assert last_counts.zones["queue"].max_dwell_seconds == pytest.approx(3.9)
    assert all(0 < rollup.observed_seconds < 2 for rollup in counter.drain_rollups())


def test_aspect_ratio_change_keeps_tracks_and_counts_no_crossing():
    square_detections = create_detections_at([(0.45, 0.6), (0.6, 0.6)])
    results = count_frames(
        CameraCounter(CAMERA),
        [square_detections] * 20 + [replace(square_detections, aspect_ratio=16 / 9)] * 40,
    )
    assert {(*result.tracks.ids, len(result.crossings)) for result in results} == {(1, 2, 0)}
