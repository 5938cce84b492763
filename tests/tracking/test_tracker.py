import numpy as np
import pytest

from crowdgauge.analytics.counter import CameraCounter
from crowdgauge.vision.detections import Detections
from tests.analytics.crowd import CrowdSpec, count_true_crossings, simulate_crowd
from tests.analytics.scenes import (
    DOOR_LINE,
    FULL_FRAME_POLYGON,
    count_frames,
    create_camera,
    create_detections_at,
    create_grid_positions,
    interpolate_path,
    serialize_counter,
)

FULL_FRAME_ZONE = {"id": "room", "polygon": FULL_FRAME_POLYGON}


def get_frame_counts(frames, fps=10):
    return [result.count for result in count_frames(CameraCounter(create_camera()), frames, fps)]


def test_first_frame_counts_all_detections():
    assert get_frame_counts([create_grid_positions(9)] * 3) == [9, 9, 9]


def test_single_frame_false_positive_is_not_counted():
    assert get_frame_counts([[], [], (0.5, 0.5), [], []]) == [0] * 5


def test_low_confidence_detections_start_no_track():
    assert set(get_frame_counts([create_detections_at((0.5, 0.5), score=0.45)] * 50)) == {0}


def test_low_confidence_detections_keep_moved_track():
    frames = (
        interpolate_path((0.2, 0.6), (0.5, 0.6))
        + [create_detections_at((0.5, 0.6), score=0.4)] * 600
    )
    assert set(get_frame_counts(frames)) == {1}


def test_static_track_ends_on_low_confidence_detections():
    frames = [(0.5, 0.6)] * 3 + [create_detections_at((0.5, 0.6), score=0.45)] * 30
    assert set(get_frame_counts(frames)[13:]) == {0}


def test_marginal_detection_is_counted_only_if_persistent():
    marginal_detections = create_detections_at([(0.5, 0.6), (0.2, 0.6)], score=[0.52, 0.48])
    assert set(get_frame_counts([[], *[marginal_detections] * 5, [], []])) == {0}
    assert set(get_frame_counts([[], *[marginal_detections] * 50])[12:]) == {1}


@pytest.mark.parametrize(
    ("x", "score", "count"),
    [
        pytest.param(0.52, 0.75, 1, id="low score, contained"),
        pytest.param(0.52, 0.95, 2, id="high score, contained"),
        pytest.param(0.57, 0.75, 2, id="low score, adjacent"),
    ],
)
def test_contained_low_score_detection_is_not_counted(x, score, count):
    detections = create_detections_at([(0.5, 0.6), (x, 0.62)], score=[1.0, score])
    assert set(get_frame_counts([(0.5, 0.6)] * 5 + [detections] * 40)[15:]) == {count}


@pytest.mark.parametrize(
    ("x", "scores", "counted_heights"),
    [
        pytest.param(0.5, [0.95, 1.0], [0.28], id="fully occluded"),
        pytest.param(0.55, [0.95, 1.0], [0.28, 0.22], id="partly occluded"),
        pytest.param(0.5, [0.6, 1.0], [0.22], id="occluded by a false duplicate"),
    ],
)
def test_fully_occluded_detection_is_not_counted(x, scores, counted_heights):
    detections = create_detections_at(
        [(0.5, 0.7), (x, 0.66)], height=np.array([0.28, 0.22]), score=scores
    )
    frames = [create_detections_at((0.2, 0.2), score=0.49), *[detections] * 40]
    bodies = count_frames(CameraCounter(create_camera()), frames)[-1].tracks.bodies
    assert bodies[:, 3] - bodies[:, 1] == pytest.approx(counted_heights)


def test_large_confident_detection_is_counted_immediately():
    assert get_frame_counts([[], create_detections_at((0.5, 0.9), height=0.6, score=0.99)]) == [
        0,
        1,
    ]


@pytest.mark.parametrize(("x", "count"), [(0.8, 1), (0.97, 0)])
def test_lost_track_stays_counted_except_at_frame_border(x, count):
    assert (
        get_frame_counts([*interpolate_path((0.5, 0.6), (x, 0.6)), *[(x, 0.6)] * 20, *[[]] * 5])[-1]
        == count
    )


@pytest.mark.parametrize("fps", [0.1, 0.5])
def test_low_frame_rate_counts_each_frame_independently(fps):
    person_counts = [5, 40, 0, 12, 3]
    assert (
        get_frame_counts([create_grid_positions(count) for count in person_counts], fps)
        == person_counts
    )


def test_stationary_person_keeps_track_for_ten_minutes():
    jitter = np.random.default_rng(0).normal(0, 0.002, (3001, 2))
    results = count_frames(
        CameraCounter(create_camera(zones=[FULL_FRAME_ZONE])), list(0.5 + jitter), fps=5
    )
    assert {tuple(result.tracks.ids) for result in results} == {(1,)}
    assert results[-1].zones["room"].max_dwell_seconds == pytest.approx(600)


@pytest.mark.parametrize("fps", [5, 10, 25])
def test_occlusion_at_line_keeps_crossing_and_dwell(fps):
    frames = [
        [] if abs(x - 0.5) < 0.075 else (x, y)
        for x, y in interpolate_path((0.1, 0.6), (0.9, 0.6), fps=fps)
    ]
    results = count_frames(
        CameraCounter(create_camera(lines=[DOOR_LINE], zones=[FULL_FRAME_ZONE])), frames, fps
    )
    assert [
        (crossing.direction, crossing.track) for result in results for crossing in result.crossings
    ] == [("in", 1)]
    assert results[-1].zones["room"].max_dwell_seconds == pytest.approx(results[-1].time)


def test_passing_tracks_keep_their_ids():
    frames = list(
        zip(
            interpolate_path((0.2, 0.6), (0.8, 0.6)),
            interpolate_path((0.8, 0.6), (0.2, 0.6)),
            strict=True,
        )
    )
    tracks = count_frames(CameraCounter(create_camera()), frames)[-1].tracks
    assert tracks.ids.tolist() == [1, 2]
    assert tracks.positions[:, 0] == pytest.approx([0.8, 0.2], abs=0.02)


def test_exiting_track_is_dropped_immediately():
    assert get_frame_counts([*interpolate_path((0.6, 0.6), (0.99, 0.6)), [], []])[-2:] == [0, 0]


@pytest.mark.parametrize(
    ("body", "head"),
    [
        pytest.param([0.2, -0.5, 0.8, 1.2], [0.4, -0.5, 0.6, -0.25], id="head outside the frame"),
        pytest.param(
            [0, 0.1, 1.2, 3.3], [0.3, 0.1, 0.8, 0.6], id="head fills a quarter of the frame"
        ),
    ],
)
def test_close_range_person_is_counted_once(body, head):
    shifts = np.random.default_rng(0).normal(0, 0.02, (60, 1, 4)).astype(np.float32)
    is_true = np.array([True])
    frames = [
        Detections(
            body + shift, head + shift, np.float32([0.8]), is_true, is_true & (index % 7 < 4), 1.0
        )
        for index, shift in enumerate(shifts)
    ]
    results = count_frames(CameraCounter(create_camera(zones=[FULL_FRAME_ZONE])), frames)
    assert {(*result.tracks.ids, result.zones["room"].count) for result in results} == {(1, 1)}


def test_two_thousand_people_are_counted_and_saturation_is_reported():
    frames = [
        create_detections_at(
            create_grid_positions(2000) + 0.001 * index, height=0.04, is_saturated=index > 3
        )
        for index in range(5)
    ]
    results = count_frames(CameraCounter(create_camera(zones=[FULL_FRAME_ZONE])), frames)
    assert {(result.count, result.zones["room"].count) for result in results} == {(2000, 2000)}
    assert results[-1].tracks.ids.max() == 2000
    assert [result.is_saturated for result in results] == [False] * 4 + [True]


def test_state_size_is_bounded_over_many_short_tracks():
    counter = CameraCounter(create_camera(zones=[FULL_FRAME_ZONE], lines=[DOOR_LINE]))
    detections = create_detections_at(create_grid_positions(500), height=0.05)
    state_sizes = []
    for cycle in range(200):
        results = count_frames(
            counter, [detections, detections, [], []], fps=0.6, start_time=cycle * 7
        )
        counter.drain_heatmaps()
        state_sizes.append(len(serialize_counter(counter)))
    assert results[0].tracks.ids.max() == 100_000
    assert max(state_sizes) < 1000


@pytest.mark.parametrize(
    ("crowd_spec", "seconds"),
    [
        pytest.param(
            CrowdSpec(6, 0.25, 2.8, 0.95, occluded_ratio=0.05), 60, id="few people, bodies detected"
        ),
        pytest.param(CrowdSpec(32, 0.17, 1.5, 0.5), 30, id="intermittent bodies"),
        pytest.param(CrowdSpec(200, 0.11, 1.0, 0.1), 15, id="a crowd of small heads"),
    ],
)
def test_tracking_reduces_count_error_and_finds_crossings(crowd_spec, seconds):
    frames = simulate_crowd(crowd_spec, fps=10, seconds=seconds, seed=100)
    lines = [{"id": str(x), "start": [x, 1], "end": [x, 0]} for x in (0.3, 0.5, 0.7)]
    counter = CameraCounter(create_camera(lines=lines))
    true_counts = np.array([frame.is_in_view.sum() for frame in frames])
    tracked_counts = np.array(
        [counter.update(frame.detections, frame.time).count for frame in frames]
    )
    image_counts = np.array([counter.count_image(frame.detections).count for frame in frames])
    assert abs(tracked_counts - true_counts).mean() < abs(image_counts - true_counts).mean()

    true_crossings = np.array(
        [count_true_crossings(frames, float(x)) for x in counter.line_readings]
    )
    counted_crossings = np.array(
        [(line.total_in, line.total_out) for line in counter.line_readings.values()]
    )
    assert abs(counted_crossings - true_crossings).sum() <= 0.1 * true_crossings.sum()
