from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from crowdgauge.analytics.heatmap import create_empty_grid
from crowdgauge.analytics.rollups import Rollup
from crowdgauge.errors import UserError
from crowdgauge.store.gaps import Gap, read_gaps, record_gaps
from crowdgauge.store.heatmaps import add_heatmaps, read_heatmap
from crowdgauge.store.history import Point, add_rollups, read_history
from crowdgauge.store.series import Series

HALL_SERIES = Series("camera", "hall", "hall")
LONDON = ZoneInfo("Europe/London")
NOON = int(datetime(2026, 6, 1, 12, tzinfo=UTC).timestamp())
FUTURE_TIME = NOON + 10**8


def test_increments_merge_and_unobserved_minute_is_unknown(db):
    with db.write() as connection:
        for increment in [(10, 10, 1), (20, 80, 6), (15, 0, 0)]:
            add_rollups(connection, {"hall": [Rollup("camera", "hall", NOON, *increment)]}, UTC)
        points = read_history(
            connection, HALL_SERIES, "minute", NOON + 5, NOON + 120, UTC, FUTURE_TIME
        )
    assert points == [Point(NOON, NOON + 60, 0.75, 2.0, 6), Point(NOON + 60, NOON + 120)]


def test_lines_with_same_id_are_separate_per_camera(db):
    with db.write() as connection:
        minutes = {
            camera_id: [Rollup("line", "door", NOON, 60, 0, 0, crossing_count, 1)]
            for camera_id, crossing_count in [("a", 2), ("b", 3)]
        }
        add_rollups(connection, minutes, UTC)
        points = read_history(
            connection, Series("line", "b", "door"), "hour", NOON, NOON + 1, UTC, FUTURE_TIME
        )
    assert points == [Point(NOON, NOON + 3600, 1 / 60, None, None, 3, 1)]


def test_unobserved_period_reports_only_counted_crossings(db):
    line, space = Series("line", "a", "door"), Series("space", "", "room", has_doors=True)
    minutes = {"a": [Rollup("line", "door", NOON)], "": [Rollup("space", "room", NOON, 0, 0, 0, 2)]}
    with db.write() as connection:
        add_rollups(connection, minutes, UTC)
        points = [
            read_history(connection, series, "minute", NOON, NOON + 1, UTC, FUTURE_TIME)[0]
            for series in (line, space)
        ]
    assert points == [Point(NOON, NOON + 60), Point(NOON, NOON + 60, 0, None, None, 2, 0)]


def test_current_period_ratio_uses_elapsed_time(db):
    with db.write() as connection:
        add_rollups(connection, {"hall": [Rollup("camera", "hall", NOON, 30, 30, 1)]}, UTC)
        [point] = read_history(
            connection, HALL_SERIES, "hour", NOON, FUTURE_TIME, UTC, now=NOON + 30
        )
    assert point.observed == 1


@pytest.mark.parametrize(
    ("timezone_name", "day", "hours"),
    [
        ("Europe/London", (10, 25), 25),
        ("Europe/London", (3, 29), 23),
        ("Asia/Kathmandu", (5, 5), 24),
    ],
)
def test_days_and_hours_follow_site_timezone(db, timezone_name, day, hours):
    timezone = ZoneInfo(timezone_name)
    midnight = int(datetime(2026, *day, tzinfo=timezone).timestamp())
    end = midnight + hours * 3600
    minutes = [
        Rollup("camera", "hall", start, 60, 120, 2) for start in range(midnight - 60, end + 60, 60)
    ]
    with db.write() as connection:
        add_rollups(connection, {"hall": minutes}, timezone)
        daily_points = read_history(
            connection, HALL_SERIES, "day", midnight, end, timezone, FUTURE_TIME
        )
        hourly_points = read_history(
            connection, HALL_SERIES, "hour", midnight, end, timezone, FUTURE_TIME
        )
    assert daily_points == [Point(midnight, end, 1.0, 2.0, 2)]
    assert hourly_points == [
        Point(start, start + 3600, 1.0, 2.0, 2) for start in range(midnight, end, 3600)
    ]


def test_timezone_change_keeps_all_crossings(db):
    door_series = Series("line", "hall", "door")
    with db.write() as connection:
        for timezone in (UTC, LONDON):
            add_rollups(
                connection, {"hall": [Rollup("line", "door", NOON, 30, 0, 0, 1, 0)]}, timezone
            )
        [day] = read_history(connection, door_series, "day", NOON, NOON + 1, LONDON, FUTURE_TIME)
    assert day.crossings_in == 2


def test_excessive_range_is_rejected(db):
    with db.read() as connection, pytest.raises(UserError, match="shorter period"):
        read_history(connection, HALL_SERIES, "minute", 0, NOON, UTC, FUTURE_TIME)


def test_gap_with_same_start_is_extended(db):
    with db.write() as connection:
        record_gaps(connection, [Gap("hall", 10, 11, "offline"), Gap("gate", 10, 20, "lost", 9)])
        record_gaps(connection, [Gap("hall", 10, 30, "offline")])
        assert read_gaps(connection, ["hall"], 25, 40) == [Gap("hall", 10, 30, "offline")]
        assert read_gaps(connection, ["hall", "gate"], 30, 40) == []


def test_heatmaps_accumulate_by_camera_and_hour(db):
    grid = create_empty_grid()
    grid[3, 5] = 1.5
    with db.write() as connection:
        add_heatmaps(connection, {("hall", NOON): grid, ("gate", NOON + 3600): grid})
        add_heatmaps(connection, {("hall", NOON): grid, ("hall", NOON + 3600): grid})
        np.testing.assert_array_equal(read_heatmap(connection, "hall", NOON, NOON + 3600), 2 * grid)
        np.testing.assert_array_equal(read_heatmap(connection, "hall", NOON, FUTURE_TIME), 3 * grid)
        assert read_heatmap(connection, "gate", NOON, NOON + 3600) is None
