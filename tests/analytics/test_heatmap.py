import pytest

from crowdgauge.analytics.counter import CameraCounter
from tests.analytics.scenes import count_frames, create_camera, round_trip_state


def test_person_seconds_accumulate_by_cell_and_hour_and_drain_once():
    counter = CameraCounter(create_camera())
    count_frames(counter, [[(0.26, 0.76), (1.0, 1.0)]] * 101, start_time=3594.05)
    counter = CameraCounter(create_camera(), state=round_trip_state(counter))
    grids = counter.drain_heatmaps()
    assert {hour: grid[27, 16] for hour, grid in grids.items()} == pytest.approx(
        {0: 5.9, 3600: 4.1}
    )
    assert sum(grid.sum() for grid in grids.values()) == pytest.approx(20)
    assert counter.drain_heatmaps() == {}
