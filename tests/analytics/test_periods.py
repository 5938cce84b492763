"""The periods, opening hours and comparison ranges of reports."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdgauge.analytics.alerts import is_within_opening_hours
from crowdgauge.analytics.periods import (
    INTERVAL_SECONDS,
    list_clipped_periods,
    list_opening_ranges,
)
from crowdgauge.analytics.report_ranges import get_named_range, get_previous_range, round_range
from crowdgauge.analytics.rollups import get_period_bounds
from crowdgauge.config.alerts import OpeningHours

LONDON = ZoneInfo("Europe/London")
TIMEZONES = ["Europe/London", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"]


def parse_times(*texts):
    return tuple(
        int(datetime.fromisoformat(f"2026-{text}").replace(tzinfo=LONDON).timestamp())
        for text in texts
    )


@given(
    st.sampled_from(TIMEZONES).map(ZoneInfo),
    st.sampled_from(list(INTERVAL_SECONDS)),
    st.sampled_from(parse_times("03-28", "04-03", "09-05", "10-02", "10-24")),
    st.integers(0, 3000),
    st.integers(1, 3000),
)
def test_spans_tile_the_range_with_whole_rollups(timezone, interval, day, offset, minute_count):
    since = day + 60 * offset
    until = since + 60 * minute_count

    periods = list_clipped_periods(interval, [(since, until)], timezone, until)

    spans = [span for period in periods for span in period.spans]
    assert [span.since for span in spans] + [until] == [since] + [span.until for span in spans]
    assert sum(period.elapsed_seconds for period in periods) == until - since
    for span in spans:
        assert get_period_bounds(span.since, span.interval, timezone)[0] == span.since
        assert get_period_bounds(span.until - 1, span.interval, timezone)[1] == span.until


def test_opening_ranges_match_alert_hours():
    hours = [
        OpeningHours(days=["mon", "sun"], open="09:30", close="17:00"),
        OpeningHours(days=["mon"], open="16:00", close="18:15"),
        OpeningHours(days=["fri", "sat"], open="22:00", close="03:00"),
    ]
    since, until = parse_times("03-28", "03-31")

    ranges = list_opening_ranges(hours, since, until, LONDON, minutes_since=0)

    assert [time for start, end in ranges for time in range(start, end, 60)] == [
        time
        for time in range(since, until, 60)
        if is_within_opening_hours(hours, datetime.fromtimestamp(time, LONDON))
    ]


def test_opening_ranges_widen_to_hours_where_minutes_have_expired():
    hours = [OpeningHours(open="09:30", close="17:15")]
    since, minutes_since, until = parse_times("06-01", "06-02", "06-03")

    assert list_opening_ranges(hours, since, until, LONDON, minutes_since) == [
        parse_times("06-01T09:00", "06-01T18:00"),
        parse_times("06-02T09:30", "06-02T17:15"),
    ]


@pytest.mark.parametrize(
    ("name", "expected", "expected_previous"),
    [
        ("today", ("03-30", "03-31"), ("03-29", "03-29T10:01")),
        ("yesterday", ("03-29", "03-30"), ("03-28", "03-29")),
        ("this_week", ("03-30", "04-06"), ("03-23", "03-23T10:01")),
        ("last_week", ("03-23", "03-30"), ("03-16", "03-23")),
        ("this_month", ("03-01", "04-01"), ("02-01", "03-01")),
        ("last_month", ("02-01", "03-01"), ("01-01", "02-01")),
    ],
)
def test_named_and_previous_ranges_follow_the_calendar(name, expected, expected_previous):
    (now,) = parse_times("03-30T10:00:20")  # The Monday after the clocks went forward.

    time_range = get_named_range(name, LONDON, now)

    assert time_range == parse_times(*expected)
    assert get_previous_range(*time_range, LONDON, now) == parse_times(*expected_previous)


def test_last_hour_is_compared_with_the_hour_before():
    (now,) = parse_times("06-01T10:00:20")

    time_range = round_range(now - 3600, now, now)

    assert time_range == parse_times("06-01T09:01", "06-01T10:01")
    assert get_previous_range(*time_range, LONDON, now) == parse_times("06-01T08:01", "06-01T09:01")
