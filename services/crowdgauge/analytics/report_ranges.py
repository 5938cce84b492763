"""The time range of a report, and the earlier range that it is compared with."""

from datetime import datetime, tzinfo
from typing import Literal

from crowdgauge.analytics.periods import TimeRange
from crowdgauge.analytics.rollups import Interval, get_period_bounds

NamedPeriod = Literal["today", "yesterday", "this_week", "last_week", "this_month", "last_month"]

_CALENDAR_PERIODS: dict[NamedPeriod, tuple[Interval, bool]] = {
    "today": ("day", False),
    "yesterday": ("day", True),
    "this_week": ("week", False),
    "last_week": ("week", True),
    "this_month": ("month", False),
    "last_month": ("month", True),
}
"""The interval of each name, and whether it is the period before the current one."""


def get_named_range(name: NamedPeriod, timezone: tzinfo, now: float) -> TimeRange:
    interval, is_previous = _CALENDAR_PERIODS[name]
    start, end = get_period_bounds(now, interval, timezone)
    return get_period_bounds(start - 1, interval, timezone) if is_previous else (start, end)


def round_range(since: float, until: float, now: float) -> TimeRange:
    """Return the whole minutes within `since` to `until`, and the current one if `until` is due."""
    start = -int(-since // 60) * 60
    end = int(until // 60) * 60
    if until >= now:
        end = max(end, int(now // 60) * 60 + 60)
    return start, max(start, end)


def get_previous_range(since: int, until: int, timezone: tzinfo, now: float) -> TimeRange:
    """Return the range of the same length that ends at `since`.

    Whole months and days are measured by the calendar. If `until` is in the future, the result is
    cut to the same elapsed part, so that a morning is compared with a morning.
    """
    local_since, local_until, local_now = (
        datetime.fromtimestamp(time // 60 * 60, timezone) for time in (since, until, now)
    )
    if all(get_period_bounds(time, "month", timezone)[0] == time for time in (since, until)):
        months = [12 * time.year + time.month - 1 for time in (local_since, local_until)]
        year, month_index = divmod(2 * months[0] - months[1], 12)
        local_start = datetime(year, month_index + 1, 1, tzinfo=timezone)
    elif local_since.time() == local_until.time() and local_since.date() < local_until.date():
        local_start = local_since - (local_until - local_since)
    else:
        start = since - (until - since)
        return start, min(since, start + max(0, int(now // 60) * 60 + 60 - since))
    start = int(local_start.timestamp())
    if now >= until:
        return start, since
    end = int((local_start + (local_now - local_since)).timestamp()) + 60
    return start, max(start, min(since, end))
