from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdgauge.analytics.counter import CameraCounter
from crowdgauge.analytics.rollups import Rollup, aggregate_rollups, get_period_bounds
from tests.analytics.scenes import (
    DOOR_LINE,
    count_frames,
    create_camera,
    create_grid_positions,
    interpolate_path,
)

LONDON = ZoneInfo("Europe/London")


def test_minute_rollups_hold_mean_peak_crossings_and_observed_time():
    counter = CameraCounter(create_camera(lines=[DOOR_LINE]))
    count_frames(
        counter, [create_grid_positions(2)] * 16 + [create_grid_positions(6)] * 30, fps=0.5
    )
    rollups = counter.drain_rollups()
    count_frames(counter, interpolate_path((0.3, 0.6), (0.7, 0.6)), start_time=200)
    minutes = aggregate_rollups(rollups + counter.drain_rollups(), "minute", UTC)
    camera_statistics = [
        (rollup.start, rollup.observed_seconds, rollup.mean, rollup.peak)
        for rollup in minutes
        if rollup.subject == "camera"
    ]
    assert camera_statistics == [(0, 60, 4, 6), (60, 30, 6, 6), (180, pytest.approx(2.7), 1, 1)]
    # At 0.5 fps a line is unobserved, so the first two minutes have no line rollup.
    line_rollups = [rollup for rollup in minutes if rollup.subject == "line"]
    assert [(rollup.start, rollup.crossings_in) for rollup in line_rollups] == [(180, 1)]


def test_unobserved_period_has_no_mean():
    assert Rollup("camera", "cam", 0).mean is None


@pytest.mark.parametrize(("month", "day", "hours"), [(3, 28, 23), (6, 1, 24), (10, 31, 25)])
def test_days_and_hours_follow_dst_transition(month, day, hours):
    start, end = get_period_bounds(
        datetime(2027, month, day, 12, tzinfo=LONDON).timestamp(), "day", LONDON
    )
    minutes = [Rollup("zone", "a", time, 60, 120, 3, 1) for time in range(start, end, 60)]
    hourly_rollups = aggregate_rollups(minutes, "hour", LONDON)
    assert [hour.crossings_in for hour in hourly_rollups] == [60] * hours
    assert aggregate_rollups(hourly_rollups, "day", LONDON) == [
        Rollup("zone", "a", start, hours * 3600, hours * 7200, 3, hours * 60)
    ]


def test_hour_bounds_follow_fractional_utc_offset():
    assert get_period_bounds(0, "hour", ZoneInfo("Asia/Kolkata")) == (-1800, 1800)


@given(
    transition=st.sampled_from(
        [
            ("America/Santiago", "2027-04-04T03:00Z"),
            ("America/Santiago", "2027-09-05T04:00Z"),
            ("America/Havana", "2027-11-07T05:00Z"),
            ("Australia/Lord_Howe", "2027-04-03T15:00Z"),
            ("Australia/Lord_Howe", "2027-10-02T15:30Z"),
        ]
    ),
    minutes=st.integers(-150, 150),
    interval=st.sampled_from(["minute", "hour", "day"]),
)
def test_periods_are_contiguous_across_unusual_dst_transitions(transition, minutes, interval):
    timezone, time = ZoneInfo(transition[0]), datetime.fromisoformat(transition[1]).timestamp()
    start, end = get_period_bounds(time + 60 * minutes, interval, timezone)
    assert start <= time + 60 * minutes < end
    assert (
        get_period_bounds(start, interval, timezone)
        == get_period_bounds(end - 1, interval, timezone)
        == (start, end)
    )
    assert get_period_bounds(end, interval, timezone)[0] == end
