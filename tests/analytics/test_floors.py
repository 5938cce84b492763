"""Fusion of a floor's cameras, on scenes with known positions."""

import numpy as np
import pytest
import shapely

from crowdgauge.analytics.floors.coverage import compute_coverage
from crowdgauge.analytics.floors.fusion import FloorFuser, FloorFuserState
from crowdgauge.analytics.floors.observations import FloorSample
from crowdgauge.serialization import deserialize_state, serialize_state
from crowdgauge.tracking.neighbor_search import find_close_pairs
from tests.analytics import wildtrack
from tests.analytics.hall import Hall, create_floor_camera, observe_positions
from tests.support.shared import get_shared_directory

WEST, EAST = create_floor_camera("west"), create_floor_camera("east", left_m=6)


def fuse_views(fuser, time, *views):
    """`views` holds the positions that each of the fuser's cameras detects."""
    samples = {
        camera.id: [observe_positions(camera, time, positions)]
        for camera, positions in zip(fuser.cameras, views, strict=True)
    }
    return fuser.fuse_samples(time, samples)


def list_positions(people):
    return sorted(people.positions.round(2).tolist())


@pytest.mark.parametrize("origin", [(0, 0), (500_000, 5_700_000)])
def test_people_in_overlap_count_once(origin):
    cameras = [
        create_floor_camera("west", *origin),
        create_floor_camera("east", origin[0] + 6, origin[1]),
    ]
    positions = np.add([[2, 5], [8, 5], [8.4, 5], [14, 5]], origin)
    people = fuse_views(FloorFuser(cameras), 0, positions, positions)
    assert list_positions(people) == positions.tolist()


def test_calibration_offset_does_not_duplicate_people():
    fuser, positions = FloorFuser([WEST, EAST]), np.array([[7, 2], [7, 2.7], [8.5, 7]])
    for time in (0, 0.5, 1, 1.5):
        assert len(fuse_views(fuser, time, positions, positions + np.array([0.7, 0.2])).ids) == 3


def test_people_on_either_side_of_a_seam_stay_apart():
    fuser = FloorFuser([WEST, create_floor_camera("east", left_m=10)])
    assert len(fuse_views(fuser, 0, [9.55, 5], [10.35, 5]).ids) == 2


def test_single_false_detection_is_outvoted_but_a_hidden_person_counts():
    fuser = FloorFuser([create_floor_camera(name) for name in "abcd"])
    views = [[], [], []]
    assert len(fuse_views(fuser, 0, [2, 2], *views).ids) == 0
    counts = [len(fuse_views(fuser, time, [7, 7], *views).ids) for time in (0.5, 1, 1.5, 2)]
    assert counts == [0, 1, 1, 1]


def test_id_survives_handover_between_cameras():
    fuser = FloorFuser([WEST, EAST])
    ids = [
        fuse_views(fuser, step / 2, *[[1 + 0.6 * step, 5]] * 2).ids.tolist() for step in range(24)
    ]
    assert ids == [[1]] * 24


def test_camera_without_recent_sample_is_not_working():
    samples = {
        "west": [observe_positions(WEST, 9.9, [8, 5])],
        "east": [observe_positions(EAST, 7, [14, 5])],
    }
    people = FloorFuser([WEST, EAST]).fuse_samples(10, samples)
    assert (people.working_cameras, list_positions(people)) == (["west"], [[8, 5]])


def test_empty_floor_has_no_people():
    fuser = FloorFuser([WEST, EAST])
    assert len(fuse_views(fuser, 0, [], []).ids) == 0
    assert fuser.fuse_samples(0.5, {}).working_cameras == []


@pytest.mark.parametrize("delay_seconds", [0.3, 0.9])
def test_delay_is_estimated_from_motion(delay_seconds):
    hall = Hall(5, 15)
    cameras = [create_floor_camera(name, -5, -5, size_m=60) for name in ("early", "late")]
    fuser, samples = FloorFuser(cameras), {"early": [], "late": []}
    for time in np.arange(0, 30, 0.25):
        for camera, delay in zip(cameras, (0, delay_seconds), strict=True):
            sample = observe_positions(camera, time, *hall.get_people(time - delay))
            samples[camera.id] = [*samples[camera.id][-8:], sample]
        if time % 0.5 == 0:
            people = fuser.fuse_samples(time, samples)
    delays = fuser.state.delays_seconds
    assert delays["late"] - delays["early"] == pytest.approx(delay_seconds, abs=0.05)
    assert len(people.ids) == 15


def test_hall_with_over_64_cameras_is_counted_and_resumes_exactly():
    hall = Hall(70, 1400)
    fuser, resumed = FloorFuser(hall.cameras), FloorFuser(hall.cameras)
    for time in (0, 0.5, 1, 1.5):
        samples = hall.observe_people(time)
        resumed.state = deserialize_state(serialize_state(resumed.state), FloorFuserState)
        people, resumed_people = (
            fuser.fuse_samples(time, samples),
            resumed.fuse_samples(time, samples),
        )
    assert len(people.ids) == pytest.approx(1400, rel=0.01)
    assert np.array_equal(people.positions, resumed_people.positions)
    assert np.array_equal(people.ids, resumed_people.ids)


def test_sample_round_trips():
    for positions in ([], [[0, 0], [3, 4]]):
        sample = observe_positions(WEST, 1, positions)
        decoded = FloorSample.decode(1, sample.encode_observations())
        assert np.array_equal(decoded.observations, sample.observations, equal_nan=True)


def test_coverage_omits_ignored_regions():
    camera = create_floor_camera("a", ignore=[[[0.2, 0.2], [0.4, 0.2], [0.4, 0.4], [0.2, 0.4]]])
    coverage = compute_coverage(camera)
    assert coverage.area == pytest.approx(96)
    assert not coverage.contains(shapely.Point(3, 7))


def test_coverage_ends_before_the_horizon():
    corners = {(0.4, 0.5): (0, 10), (0.6, 0.5): (4, 10), (1, 1): (4, 0), (0, 1): (0, 0)}
    points = [{"image": image, "floor": floor} for image, floor in corners.items()]
    coverage = compute_coverage(create_floor_camera("a", calibration={"points": points}, zones=[]))
    assert coverage.contains(shapely.Point(2, 20))
    assert coverage.bounds[3] < 50


def test_wildtrack_second_half_is_counted_once():
    directory = get_shared_directory() / "data/wildtrack-boxes"
    if not directory.exists():
        pytest.skip(f"{directory} is absent; set CROWDGAUGE_SHARED")
    cameras, frames = wildtrack.create_cameras(directory), wildtrack.SECOND_HALF
    tracks_by_frame = wildtrack.track_views(directory, cameras, frames, seed=0)
    scores = wildtrack.score_fusion(directory, cameras, frames, tracks_by_frame)
    assert scores.count_mae <= 1.0
    assert scores.moda >= 0.9


def test_fisheye_covers_a_disc_and_fuses_with_another_camera():
    """An equidistant lens of 180° hangs 3 m above (5, 5)."""
    angles, radii = np.arange(12) * 2.4, np.linspace(0.08, 0.38, 12)
    directions = np.c_[np.cos(angles), np.sin(angles)]
    image_points = 0.5 + radii[:, None] * directions
    positions = 5 + 3 * np.tan(np.pi * radii)[:, None] * directions * (1, -1)
    points = [
        {"image": image, "floor": floor}
        for image, floor in zip(image_points.tolist(), positions.tolist(), strict=True)
    ]
    fisheye = create_floor_camera("dome", view="fisheye", calibration={"points": points}, zones=[])
    fuser = FloorFuser([fisheye, WEST])
    assert fuser.coverages["dome"].contains(shapely.Point(5, 5).buffer(7))
    assert len(fuse_views(fuser, 0, *[[[2, 3], [8, 8], [5, 1]]] * 2).ids) == 3


@pytest.mark.parametrize("point_count", [0, 1, 300])
def test_close_pairs_match_brute_force(point_count):
    points = np.random.default_rng(0).uniform(0, 12, (point_count, 2))
    expected = np.argwhere(np.triu(np.linalg.norm(points[:, None] - points, axis=2) <= 1, 1))
    pairs = np.sort(np.transpose(find_close_pairs(points, 1)), axis=1)
    assert sorted(pairs.tolist()) == expected.tolist()
