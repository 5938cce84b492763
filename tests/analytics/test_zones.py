import numpy as np
import pytest

from crowdgauge.analytics.counter import CameraCounter
from crowdgauge.analytics.density import get_level_of_service
from tests.analytics.scenes import (
    FULL_FRAME_POLYGON,
    TEN_METER_CALIBRATION,
    count_frames,
    create_camera,
    create_detections_at,
    create_grid_positions,
    interpolate_path,
)

FULL_FRAME_ZONE = {"id": "room", "polygon": FULL_FRAME_POLYGON}
LOWER_HALF_ZONE = {"id": "room", "polygon": [[0, 0.5], [1, 0.5], [1, 1], [0, 1]]}


def measure_zone(positions, zone=FULL_FRAME_ZONE, **camera_fields):
    counter = CameraCounter(create_camera(zones=[zone], **camera_fields))
    return counter.count_image(create_detections_at(positions)).zones["room"]


def test_anchor_point_is_feet_or_overhead_head():
    assert measure_zone((0.5, 0.55), LOWER_HALF_ZONE).count == 1
    assert measure_zone((0.5, 0.55), LOWER_HALF_ZONE, view="overhead").count == 0


def test_feet_below_frame_are_in_zone_at_border():
    assert measure_zone((0.5, 1.1), LOWER_HALF_ZONE).count == 1


def test_density_is_unknown_without_area():
    reading = measure_zone(create_grid_positions(4))
    assert (reading.density, reading.level_of_service, reading.peak_density) == (None,) * 3


def test_configured_area_overrides_calibration():
    assert measure_zone(create_grid_positions(4), FULL_FRAME_ZONE | {"area_m2": 8}).density == 0.5
    assert (
        measure_zone(
            create_grid_positions(4),
            FULL_FRAME_ZONE | {"area_m2": 8},
            calibration=TEN_METER_CALIBRATION,
        ).density
        == 0.5
    )


@pytest.mark.parametrize(
    ("kind", "bounds"),
    [
        ("walkway", [0.31, 0.43, 0.72, 1.08, 2.15]),
        ("queue", [0.83, 1.08, 1.54, 3.59, 5.38]),
        ("stairs", [0.54, 0.72, 1.08, 1.54, 2.69]),
    ],
)
def test_level_of_service_follows_fruin_bounds(kind, bounds):
    assert "".join(get_level_of_service(bound, kind) for bound in bounds) == "ABCDE"
    assert "".join(get_level_of_service(bound + 0.001, kind) for bound in bounds) == "BCDEF"


def test_peak_density_locates_cluster_in_sparse_zone():
    # 25 people on 2.2 m by 2.2 m are 5.2 persons/m².
    cluster_positions = 0.75 + create_grid_positions(25) * 0.22
    reading = measure_zone(
        np.r_[cluster_positions, create_grid_positions(4) * 0.6], calibration=TEN_METER_CALIBRATION
    )
    assert (reading.density, reading.level_of_service) == (pytest.approx(0.29), "A")
    assert reading.peak_density == pytest.approx(5.2, rel=0.3)
    assert reading.peak_at == pytest.approx((0.86, 0.86), abs=0.05)


def test_speed_is_in_meters_per_second():
    counter = CameraCounter(
        create_camera(zones=[FULL_FRAME_ZONE], calibration=TEN_METER_CALIBRATION)
    )
    results = count_frames(counter, interpolate_path((0.1, 0.5), (0.8, 0.9), speed=0.13))
    assert results[0].zones["room"].speed_mps is None
    assert results[40].zones["room"].speed_mps == pytest.approx(1.3, rel=0.05)


def test_dwell_survives_short_exit_and_resets_after_long_exit():
    inside, near_outside, far_outside = (0.5, 0.55), (0.5, 0.48), (0.5, 0.25)
    counter = CameraCounter(create_camera(zones=[LOWER_HALF_ZONE]))
    short_exit_results = count_frames(
        counter, [inside] * 50 + interpolate_path(inside, near_outside, inside) + [inside] * 10
    )
    assert 0 in {result.zones["room"].count for result in short_exit_results}
    assert short_exit_results[-1].zones["room"].max_dwell_seconds == pytest.approx(
        short_exit_results[-1].time
    )
    long_exit_results = count_frames(
        counter,
        interpolate_path(inside, far_outside, inside),
        start_time=short_exit_results[-1].time + 0.1,
    )
    assert long_exit_results[-1].zones["room"].max_dwell_seconds < 1


def test_queue_wait_equals_length_over_service_rate():
    queue_zone = {
        "id": "till",
        "kind": "queue",
        "polygon": [[0.2, 0], [0.8, 0], [0.8, 1], [0.2, 1]],
    }
    frames = [
        np.c_[(np.arange(10) * 0.1 + 0.005 * index) % 1, np.full(10, 0.6)] for index in range(1200)
    ]
    results = count_frames(CameraCounter(create_camera(zones=[queue_zone])), frames, fps=2)
    assert results[10].zones["till"].wait_seconds is None
    assert results[-10].zones["till"].count == 6
    assert results[-10].zones["till"].wait_seconds == pytest.approx(60, rel=0.1)


def test_rollups_record_density_wait_and_completed_stays():
    polygon = [[0.25, 0], [0.75, 0], [0.75, 1], [0.25, 1]]
    zone = {"id": "till", "kind": "queue", "polygon": polygon, "area_m2": 10}
    counter = CameraCounter(create_camera(zones=[zone]))
    # Five people are inside at any time, and each takes 50 s to pass through.
    frames = [
        np.c_[(np.arange(10) * 0.1 + 0.005 * index + 0.002) % 1, np.full(10, 0.6)]
        for index in range(360)
    ]

    count_frames(counter, frames, fps=2)

    *_, minute = (rollup for rollup in counter.drain_rollups() if rollup.subject == "zone")
    assert minute.density_sum / minute.density_weight == pytest.approx(0.5, abs=0.02)
    assert minute.wait_sum / minute.wait_weight == pytest.approx(50, rel=0.15)
    assert minute.dwell_weight == 6
    assert (minute.dwell_sum / 6, minute.dwell_max) == pytest.approx((50, 50), abs=1)


def test_rollups_leave_measures_unknown_for_empty_queue_without_area():
    counter = CameraCounter(create_camera(zones=[FULL_FRAME_ZONE | {"kind": "queue"}]))

    count_frames(counter, [[]] * 20)

    (minute,) = (rollup for rollup in counter.drain_rollups() if rollup.subject == "zone")
    assert minute.observed_seconds > 0
    assert (minute.density_weight, minute.wait_weight, minute.dwell_weight) == (0, 0, 0)
