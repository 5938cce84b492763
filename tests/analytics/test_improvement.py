import pytest

from crowdgauge.analytics.accuracy import CrossingScore, TallyMark, compare_crossings
from crowdgauge.analytics.counter import CameraCounter
from crowdgauge.analytics.improvement import Change, RecordedFrame, find_improvement
from tests.analytics.scenes import (
    DOOR_LINE,
    FULL_FRAME_POLYGON,
    create_camera,
    create_detections_at,
    interpolate_path,
)

FPS = 5
COMPLETE_WALK = {"waypoints": [(0.3, 0.6), (0.7, 0.6)]}
OCCLUDED_WALK = {"waypoints": [(0.3, 0.6), (0.48, 0.6)]}
"""The person is last detected just before the line."""
FAINT_WALK = COMPLETE_WALK | {"score": 0.45}


def record_walks(walks):
    """Return the frames and the tally of one person after another, each of whom goes in."""
    detections, tally = [], []
    for walk in walks:
        tally.append(TallyMark(len(detections) / FPS + 1.3, "door", "in"))
        positions = interpolate_path(*walk["waypoints"], fps=FPS) + [[]] * 3 * FPS
        detections += [
            create_detections_at(each, score=walk.get("score", 0.9)) for each in positions
        ]
    return [RecordedFrame(index / FPS, each) for index, each in enumerate(detections)], tally


def count_holdout(camera, frames, tally, split_time):
    counter = CameraCounter(camera)
    crossings = [each for time, frame in frames for each in counter.update(frame, time).crossings]
    return compare_crossings(tally, crossings, time_range=(split_time, 1e9)).total


def test_line_is_moved_out_of_occlusion_and_scores_equal_the_live_counter():
    camera = create_camera(lines=[DOOR_LINE])
    frames, tally = record_walks([OCCLUDED_WALK, OCCLUDED_WALK, COMPLETE_WALK] * 4)
    result = find_improvement(camera, frames, tally)
    (change,) = result.changes
    assert (change.field, change.line, change.current) == ("line", "door", ((0.5, 0.9), (0.5, 0.3)))
    assert change.proposed == ((0.46, 0.9), (0.46, 0.3))
    assert result.is_recommended
    assert (result.before, result.after) == (CrossingScore(2, 4, 0), CrossingScore(6, 0, 0))
    for each_camera, score in ((camera, result.before), (result.camera, result.after)):
        assert count_holdout(each_camera, frames, tally, result.split_time) == score


def test_candidate_that_fails_on_holdout_is_not_recommended():
    late_walk = {"waypoints": [(0.47, 0.6), (0.8, 0.6)]}
    frames, tally = record_walks([OCCLUDED_WALK] * 5 + [late_walk] * 5)
    result = find_improvement(create_camera(lines=[DOOR_LINE]), frames, tally)
    assert result.changes and not result.is_recommended
    assert (result.before.error_count, result.after.error_count) == (0, 5)
    assert "keep the current settings" in result.reason


def test_holdout_does_not_influence_selection():
    frames, tally = record_walks([COMPLETE_WALK] * 5 + [OCCLUDED_WALK] * 5)
    result = find_improvement(create_camera(lines=[DOOR_LINE]), frames, tally)
    assert (result.changes, result.is_recommended, result.after.missed) == ((), False, 5)


def test_threshold_is_lowered_for_faint_people():
    frames, tally = record_walks([FAINT_WALK] * 10)
    result = find_improvement(create_camera(lines=[DOOR_LINE], threshold=0.5), frames, tally)
    assert result.changes == (Change("threshold", None, 0.5, 0.38),)
    assert result.is_recommended and "headcounts" in result.reason


@pytest.mark.parametrize("zones", [[], [{"id": "hall", "polygon": FULL_FRAME_POLYGON}]])
def test_view_is_changed_only_without_zones(zones):
    line = DOOR_LINE | {"start": [0.5, 0.45], "end": [0.5, 0.35]}
    frames, tally = record_walks([COMPLETE_WALK] * 10)
    result = find_improvement(create_camera(lines=[line], zones=zones), frames, tally)
    assert result.changes == (() if zones else (Change("view", None, "angled", "overhead"),))


def test_untallied_line_is_neither_scored_nor_moved():
    camera = create_camera(lines=[DOOR_LINE, DOOR_LINE | {"id": "other", "start": [0.8, 0.9]}])
    result = find_improvement(camera, *record_walks([COMPLETE_WALK] * 10))
    assert (result.changes, result.before) == ((), CrossingScore(5, 0, 0))


@pytest.mark.parametrize("walk_count", [0, 9])
def test_short_tally_is_not_searched(walk_count):
    camera = create_camera(lines=[DOOR_LINE])
    result = find_improvement(camera, *record_walks([OCCLUDED_WALK] * walk_count))
    assert (result.camera, result.is_recommended) == (camera, False)
    assert f"needs 10 tallied crossings, and has {walk_count}" in result.reason
