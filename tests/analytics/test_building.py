import pytest

from tests.analytics.building import CRUSH_SECONDS, CRUSH_START_TIME, START_TIME, simulate_day


def assert_single_crush_alert(day):
    fired, cleared = day.alerts
    assert (fired.rule, fired.state, cleared.state) == ("north", "fired", "cleared")
    assert (
        CRUSH_START_TIME
        < fired.time
        < CRUSH_START_TIME + 20
        < CRUSH_START_TIME + CRUSH_SECONDS
        < cleared.time
    )


@pytest.mark.timeout(600)  # It needs up to two minutes of CPU, beside the other workers.
def test_occupancy_is_exact_with_perfect_detections():
    day = simulate_day(visitor_count=2000)
    assert len(day.errors) > 1200
    assert not day.errors.any()
    assert [(adjustment.cause, adjustment.time) for adjustment in day.adjustments] == [
        ("reset", START_TIME + 5 * 3600)
    ]
    assert [hour.observed_seconds for hour in day.hourly_rollups] == [3600] * 25
    assert sum(hour.crossings_in for hour in day.hourly_rollups) == 2000
    assert sum(hour.crossings_out for hour in day.hourly_rollups) == 2000
    assert_single_crush_alert(day)


def test_occupancy_error_is_bounded_with_missed_detections():
    day = simulate_day(visitor_count=400, miss_ratio=0.2)
    assert abs(day.errors).max() <= 4
    assert_single_crush_alert(day)
