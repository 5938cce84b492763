from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crowdgauge.analytics.counter import CameraCounter
from tests.analytics.scenes import (
    DOOR_LINE,
    count_frames,
    count_line_totals,
    create_camera,
    create_detections_at,
    interpolate_path,
    round_trip_state,
)

LEFT, ON_LINE, RIGHT = (0.3, 0.6), (0.5, 0.6), (0.7, 0.6)


@pytest.mark.parametrize(
    ("waypoints", "expected"),
    [
        pytest.param([LEFT, RIGHT], (1, 0), id="in"),
        pytest.param([RIGHT, LEFT], (0, 1), id="out"),
        pytest.param([LEFT, RIGHT, LEFT, RIGHT], (2, 1), id="in, out and in again"),
        pytest.param([LEFT, (0.49, 0.6), LEFT], (0, 0), id="reverses before the line"),
        pytest.param([LEFT, (0.527, 0.6), LEFT], (1, 1), id="reverses just past the line"),
        pytest.param([(0.3, 0.95), (0.7, 0.95)], (0, 0), id="bypasses the start point"),
        pytest.param([(0.3, 0.25), (0.7, 0.25), RIGHT], (0, 0), id="bypasses the end point"),
        pytest.param([LEFT, RIGHT, (0.7, 0.25), (0.3, 0.25), LEFT, RIGHT], (2, 0), id="in twice"),
        pytest.param([(0.497, 0.6), RIGHT], (1, 0), id="confirmed only after crossing"),
    ],
)
def test_path_gives_expected_totals(waypoints, expected):
    assert count_line_totals(interpolate_path(*waypoints)) == expected


@pytest.mark.parametrize("amplitude", [0.004, 0.012, 0.02])
@pytest.mark.parametrize("period_seconds", [1, 2.5])
def test_oscillation_on_line_counts_no_crossing(amplitude, period_seconds):
    oscillation = [
        (0.5 + amplitude * np.sin(index * np.pi / 5 / period_seconds), 0.6) for index in range(600)
    ]
    counter = CameraCounter(create_camera(lines=[DOOR_LINE]))
    before_crossing = count_frames(counter, interpolate_path(LEFT, ON_LINE) + oscillation)[-1]
    after_crossing = count_frames(
        counter, interpolate_path(ON_LINE, RIGHT), start_time=before_crossing.time + 0.1
    )[-1]
    assert (before_crossing.lines["door"].total_in, before_crossing.lines["door"].total_out) == (
        0,
        0,
    )
    assert (after_crossing.lines["door"].total_in, after_crossing.lines["door"].total_out) == (1, 0)


@pytest.mark.parametrize("fps", [2, 5, 10, 25])
@pytest.mark.parametrize("offset", [0.005, 0.02, 0.04, 0.1])
def test_single_outlier_box_counts_no_crossing(offset, fps):
    position, outlier = (0.5 - offset, 0.6), (0.5 + offset, 0.6)
    assert count_line_totals(
        [position, position, position, outlier, position, position, position], fps=fps
    ) == (0, 0)


@settings(max_examples=40)
@given(degrees=st.integers(0, 359), view=st.sampled_from(["angled", "overhead"]))
def test_crossings_are_counted_at_every_line_angle(degrees, view):
    tangent = 0.2 * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    normal = tangent[::-1] * (-1, 1)
    line = {"id": "door", "start": list(0.5 - tangent), "end": list(0.5 + tangent)}
    center = np.array([0.5, 0.5 if view == "angled" else 0.685])
    assert count_line_totals(
        interpolate_path(center - normal, center + normal), line, view=view
    ) == (
        1,
        0,
    )
    assert count_line_totals(
        interpolate_path(center - normal, center + normal, center - normal), line, view=view
    ) == (1, 1)


@pytest.mark.parametrize("fps", [5, 10, 25])
@pytest.mark.parametrize(
    ("start", "end", "inner_point", "border_point"),
    [
        pytest.param([0, 0.985], [1, 0.985], (0.5, 0.6), (0.5, 1.1), id="bottom"),
        pytest.param(
            [0.015, 0.1], [0.015, 1], (0.3, 0.6), (0.03, 0.6), id="left, track lost before the line"
        ),
        pytest.param([0.985, 1], [0.985, 0.1], (0.7, 0.6), (0.98, 0.6), id="right"),
    ],
)
def test_line_near_frame_border_counts_crossings(start, end, inner_point, border_point, fps):
    line = {"id": "door", "start": start, "end": end}
    assert count_line_totals(interpolate_path(inner_point, border_point, fps=fps), line, fps) == (
        1,
        0,
    )
    assert count_line_totals(
        [[]] * 3 + interpolate_path(border_point, inner_point, fps=fps), line, fps
    ) == (0, 1)


def test_line_to_border_counts_feet_below_frame():
    assert count_line_totals(
        interpolate_path((0.3, 1.05), (0.7, 1.05)), DOOR_LINE | {"start": [0.5, 1]}
    ) == (1, 0)


@pytest.mark.parametrize("fps", [25, 10, 5, 2, "uneven"])
def test_crossings_are_independent_of_frame_rate(fps):
    step_seconds = np.random.default_rng(1).uniform(0.03, 0.35, 900)
    times = step_seconds.cumsum() if fps == "uneven" else np.arange(0, 60, 1 / fps)
    counter = CameraCounter(create_camera(lines=[DOOR_LINE]))
    directions = []
    for time in times[times < 60]:
        distances = (time - 2.5 * np.arange(18)) * (0.12 + 0.01 * (np.arange(18) % 4))
        is_leftward = np.arange(18) % 3 == 0
        positions = np.c_[
            np.where(is_leftward, 1 - distances, distances), 0.4 + 0.1 * (np.arange(18) % 5)
        ]
        counts = counter.update(
            create_detections_at(positions[(distances > 0) & (distances < 1)]), time
        )
        directions += [crossing.direction for crossing in counts.crossings]
    assert directions == ["out", "in", "in"] * 6


def test_intermittent_body_detection_counts_no_crossing():
    detected = create_detections_at((0.5, 0.59))
    elongated = replace(detected, bodies=detected.bodies + np.float32([0, 0, 0, 0.04]))
    estimated = replace(elongated, is_body_detected=np.array([False]))
    line = {"id": "door", "start": [0, 0.6], "end": [1, 0.6]}
    assert count_line_totals(([detected] * 10 + [estimated] * 40) * 6, line) == (0, 0)


def test_per_minute_rate_expires_and_totals_persist():
    counter = CameraCounter(create_camera(lines=[DOOR_LINE]))
    assert count_frames(counter, interpolate_path(LEFT, RIGHT))[-1].lines["door"].in_per_minute == 1
    expired_reading = count_frames(counter, [[]] * 62, fps=1, start_time=3)[-1].lines["door"]
    assert (expired_reading.total_in, expired_reading.in_per_minute) == (1, 0)


def test_removed_and_restored_line_keeps_totals():
    counter = CameraCounter(create_camera(lines=[DOOR_LINE]))
    count_frames(counter, interpolate_path(LEFT, RIGHT))
    counter = CameraCounter(create_camera(), state=round_trip_state(counter))
    assert counter.line_readings == {}
    counter.reconfigure(create_camera(lines=[DOOR_LINE]))
    assert counter.line_readings["door"].total_in == 1


def test_crossing_position_is_on_the_line_where_the_person_passed():
    frames = [
        replace(create_detections_at(position), aspect_ratio=2.0)
        for position in interpolate_path((0.3, 0.7), (0.7, 0.7))
    ]
    results = count_frames(CameraCounter(create_camera(lines=[DOOR_LINE])), frames)
    (crossing,) = (crossing for counts in results for crossing in counts.crossings)
    assert crossing.position == pytest.approx((0.5, 0.7), abs=0.002)
