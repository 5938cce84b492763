"""The periods of a history query, and the stored rollups that add up to each."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

from crowdgauge.analytics.rollups import Interval, get_period_bounds
from crowdgauge.config.alerts import WEEKDAYS, OpeningHours
from crowdgauge.config.fields import parse_minute_of_day
from crowdgauge.errors import UserError

MAX_PERIODS = 50_000
INTERVAL_SECONDS: Mapping[Interval, int] = {
    "minute": 60,
    "quarter_hour": 900,
    "hour": 3600,
    "day": 86_400,
    "week": 7 * 86_400,
    "month": 28 * 86_400,
}
"""The usual length of each interval, and the minimum length of a month."""
STORED_INTERVALS: tuple[Interval, ...] = ("minute", "hour", "day")

type TimeRange = tuple[int, int]


class Span(NamedTuple):
    """The stored rollups of `interval` that start from `since` and before `until`."""

    interval: Interval
    since: int
    until: int


class Period(NamedTuple):
    """One point's bounds, and the spans that it sums.

    Attributes:
        elapsed_seconds: The duration of `spans`, without the part that is in the future.
    """

    start: int
    end: int
    elapsed_seconds: float
    spans: Sequence[Span]


def list_whole_periods(
    interval: Interval, since: float, until: float, timezone: tzinfo, now: float
) -> list[Period]:
    """Return each started period that overlaps `since` to `until`, in full."""
    stored_interval = _list_source_intervals(interval)[-1]
    return [
        Period(start, end, min(end, now) - start, (Span(stored_interval, start, end),))
        for start, end in _iterate_bounds(interval, since, min(until, now), timezone)
    ]


def list_clipped_periods(
    interval: Interval, ranges: Sequence[TimeRange], timezone: tzinfo, now: float
) -> list[Period]:
    """Return the started periods that overlap `ranges`, each reduced to that overlap.

    Args:
        ranges: Sorted and disjoint, with bounds at whole minutes.
    """
    if not ranges:
        return []
    source_intervals = _list_source_intervals(interval)
    since, until = ranges[0][0], ranges[-1][1]
    periods = []
    for start, end in _iterate_bounds(interval, since, min(until, now), timezone):
        spans = []
        index = bisect_right(ranges, start, key=lambda time_range: time_range[1])
        while index < len(ranges) and ranges[index][0] < min(end, now):
            overlap = max(start, ranges[index][0]), min(end, ranges[index][1])
            spans += _split_into_spans(*overlap, source_intervals, timezone)
            index += 1
        if spans:
            elapsed_seconds = sum(max(0.0, min(span.until, now) - span.since) for span in spans)
            periods.append(Period(max(start, since), min(end, until), elapsed_seconds, spans))
    return periods


def is_one_row_each(periods: Sequence[Period]) -> bool:
    """Return whether `periods` are consecutive stored rollups of one interval."""
    if not periods:
        return False
    interval, end = periods[0].spans[0].interval, periods[0].start
    max_seconds = 1.5 * INTERVAL_SECONDS[interval]  # DST lengthens a day.
    for period in periods:
        if [*period.spans] != [(interval, end, period.end)] or period.end - end > max_seconds:
            return False
        end = period.end
    return True


def list_opening_ranges(
    hours: Sequence[OpeningHours], since: int, until: int, timezone: tzinfo, minutes_since: float
) -> list[TimeRange]:
    """Return the parts of `since` to `until` that are within `hours`, sorted and disjoint.

    Args:
        minutes_since: Minute rollups have expired before this time, so earlier opening hours
            are widened to whole hours.
    """
    ranges: list[TimeRange] = []
    for start, end in sorted(_iterate_openings(hours, since, until, timezone)):
        if start < minutes_since:
            start = get_period_bounds(start, "hour", timezone)[0]
        if end - 3600 < minutes_since:
            end = get_period_bounds(end - 1, "hour", timezone)[1]
        start, end = max(start, since), min(end, until)
        if ranges and start <= ranges[-1][1]:
            ranges[-1] = ranges[-1][0], max(end, ranges[-1][1])
        elif start < end:
            ranges.append((start, end))
    return ranges


def _iterate_openings(
    hours: Sequence[OpeningHours], since: int, until: int, timezone: tzinfo
) -> Iterator[TimeRange]:
    midnight = datetime.fromtimestamp(since, timezone).replace(hour=0, minute=0, fold=0)
    midnight -= timedelta(days=1)  # The previous day's hours may end after midnight.
    while midnight.timestamp() < until:
        for opening in hours:
            if WEEKDAYS[midnight.weekday()] in opening.days:
                open_time, close_time = (
                    midnight + timedelta(minutes=parse_minute_of_day(time_of_day))
                    for time_of_day in (opening.open, opening.close)
                )
                if close_time <= open_time:
                    close_time += timedelta(days=1)
                yield int(open_time.timestamp()), int(close_time.timestamp())
        midnight += timedelta(days=1)


def _iterate_bounds(
    interval: Interval, since: float, until: float, timezone: tzinfo
) -> Iterator[TimeRange]:
    if until - since > MAX_PERIODS * INTERVAL_SECONDS[interval]:
        raise UserError(
            f"since to until exceeds {MAX_PERIODS:,} {interval}s; request a shorter period"
        )
    while since < until:
        start, since = get_period_bounds(since, interval, timezone)
        yield start, since


def _list_source_intervals(interval: Interval) -> list[Interval]:
    """Return the stored intervals that fit into `interval`, shortest first."""
    return [
        stored_interval
        for stored_interval in STORED_INTERVALS
        if INTERVAL_SECONDS[stored_interval] <= INTERVAL_SECONDS[interval]
    ]


def _split_into_spans(
    since: int, until: int, intervals: Sequence[Interval], timezone: tzinfo
) -> list[Span]:
    """Cover `since` to `until` with the fewest rollups of `intervals`, which are shortest first."""
    if since >= until:
        return []
    *shorter_intervals, interval = intervals
    if not shorter_intervals:
        return [Span(interval, since, until)]
    first_bound = get_period_bounds(since - 1, interval, timezone)[1]
    last_bound = get_period_bounds(until, interval, timezone)[0]
    if first_bound >= last_bound:
        return _split_into_spans(since, until, shorter_intervals, timezone)
    return [
        *_split_into_spans(since, first_bound, shorter_intervals, timezone),
        Span(interval, first_bound, last_bound),
        *_split_into_spans(last_bound, until, shorter_intervals, timezone),
    ]
