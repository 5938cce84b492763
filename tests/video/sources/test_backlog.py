import numpy as np
import pytest

from crowdgauge.video.sources.backlog import BacklogMonitor


def simulate_stream(decoding_load, gop_seconds=2, clock_speed=1.0):
    """Simulate an hour of keyframes. Return each one's read delay and whether it was skipped."""
    backlog, idle_time, rows = BacklogMonitor(), 0.0, []
    for capture_time in range(0, 3600, gop_seconds):
        read_time = max(capture_time, idle_time)
        is_skipped = backlog.should_skip_gop(capture_time * clock_speed, read_time)
        idle_time = read_time + gop_seconds * (0.05 if is_skipped else decoding_load)
        rows.append((read_time - capture_time, is_skipped))
    return np.array(rows).T


@pytest.mark.parametrize("load", [1.1, 2, 4])
def test_overloaded_reader_has_bounded_delay_and_minimal_skipping(load):
    delays_seconds, is_skipped = simulate_stream(load)
    assert delays_seconds.max() < 7 + 2 * load
    assert is_skipped.mean() == pytest.approx(1 - 1 / load, abs=0.03)


@pytest.mark.parametrize(("gop_seconds", "clock_speed"), [(2, 1), (60, 1), (2, 0.9995), (2, 1.5)])
def test_reader_without_backlog_skips_nothing(gop_seconds, clock_speed):
    assert not simulate_stream(0.9, gop_seconds, clock_speed)[1].any()


def test_slow_camera_clock_causes_few_skips():
    assert simulate_stream(0.5, clock_speed=0.4)[1].sum() <= 5


@pytest.mark.parametrize("error_seconds", [36_000, -36_000])
def test_timestamp_outlier_causes_no_skip(error_seconds):
    backlog = BacklogMonitor()
    assert not any(
        backlog.should_skip_gop(time + error_seconds * (time == 10), time)
        for time in range(0, 40, 2)
    )
