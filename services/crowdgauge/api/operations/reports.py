"""Reports: history within an exact time range, with totals and the period before."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, tzinfo

from sqlalchemy import Connection

from crowdgauge.analytics.periods import (
    INTERVAL_SECONDS,
    MAX_PERIODS,
    TimeRange,
    list_clipped_periods,
    list_opening_ranges,
)
from crowdgauge.analytics.report_ranges import (
    NamedPeriod,
    get_named_range,
    get_previous_range,
    round_range,
)
from crowdgauge.analytics.rollups import Interval
from crowdgauge.api.context import CallContext
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.fields import to_unix_time
from crowdgauge.api.history_csv import (
    CSV_CONTENT_TYPE,
    REPORT_COLUMNS,
    check_row_count,
    create_report_row,
    format_csv,
)
from crowdgauge.api.history_query import (
    HistoryQuery,
    get_series_sort_key,
    resolve_history_range,
    select_series,
)
from crowdgauge.api.operation import Document, define_operation
from crowdgauge.api.pagination import Cursor, PagedResponse, paginate_by_key
from crowdgauge.config import Site
from crowdgauge.schemas.history import HistoryPoint, SeriesInfo
from crowdgauge.store.history import HistoryReader
from crowdgauge.store.series import Series

MAX_OPENING_HOURS_DAYS = 1500
_MAX_PAGE_SPANS = 500_000
_DAY_SECONDS = INTERVAL_SECONDS["day"]


class ReportQuery(HistoryQuery):
    """A `HistoryQuery` that counts only the whole minutes from `since` to `until`."""

    period: NamedPeriod | None = None
    """A period in site time, in place of `since` and `until`. Weeks start on Monday."""
    opening_hours: bool = False
    """Count only the time within the site's `opening_hours`."""
    compare: bool = False
    """Also report the period before: as much of it as has elapsed of this one."""


class PagedReportQuery(ReportQuery):
    """A `ReportQuery` with a pagination cursor."""

    cursor: Cursor = None


class ReportSeries(SeriesInfo):
    """The report of one camera, zone, line or space."""

    total: HistoryPoint
    """The whole time range as one point. A space's `in` is its visitors."""
    points: list[HistoryPoint]
    """With `opening_hours`, a period in which the site is closed has no point."""
    previous_total: HistoryPoint | None
    """Null without `compare`."""
    previous_points: list[HistoryPoint]


class GetReportResponse(PagedResponse):
    """Complete series, up to 50,000 points in total."""

    interval: Interval
    timezone: str
    since: datetime
    until: datetime
    """In the future if the period has not ended."""
    series: list[ReportSeries]


@dataclass(frozen=True, slots=True)
class _Section:
    """The reported time range, or the one that it is compared with."""

    time_range: TimeRange
    reader: HistoryReader

    def read(
        self, connection: Connection, series: Series
    ) -> tuple[HistoryPoint, list[HistoryPoint]]:
        """Return the total and the points."""
        rollups = self.reader.read_rollups(connection, series)
        total = self.reader.create_total(series, rollups, *self.time_range)
        points = self.reader.create_points(series, rollups)
        return HistoryPoint.from_point(total), list(map(HistoryPoint.from_point, points))


@define_operation("GET /v1/report", "viewer", is_cpu_intensive=True)
def get_report(call: CallContext, query: PagedReportQuery) -> GetReportResponse:
    """Read the history within an exact time range, with names, totals and a comparison."""
    config = call.cache.read_config()
    series_list = select_series(call, config, query)
    sections = _create_sections(query, config.site)
    periods = [period for section in sections for period in section.reader.periods]
    page_size = min(
        MAX_PERIODS // (len(periods) + len(sections)),
        _MAX_PAGE_SPANS // (1 + sum(len(period.spans) for period in periods)),
    )
    page, next_cursor = paginate_by_key(
        series_list, get_series_sort_key, query.cursor, max(1, page_size)
    )
    with call.open_read_transaction() as connection:
        reports = [_read_report(connection, series, *sections) for series in page]
    since, until = sections[0].time_range
    return GetReportResponse.model_validate(
        {
            "interval": query.interval,
            "timezone": config.site.site.timezone,
            "since": since,
            "until": until,
            "series": reports,
            "next_cursor": next_cursor,
        }
    )


@define_operation("GET /v1/report.csv", "viewer", media_type="text/csv", is_cpu_intensive=True)
def export_report(call: CallContext, query: ReportQuery) -> Document:
    """Export a report's points as CSV for a spreadsheet, with names and in the site's time zone."""
    config = call.cache.read_config()
    series_list = sorted(select_series(call, config, query), key=get_series_sort_key)
    sections, timezone = _create_sections(query, config.site), config.site.timezone
    check_row_count(len(series_list) * sum(len(section.reader.periods) for section in sections))

    def iterate_rows() -> Iterator[list[object]]:
        for series in series_list:
            for section in reversed(sections):
                with call.open_read_transaction() as connection:
                    points = section.reader.read_points(connection, series)
                yield from (create_report_row(series, point, timezone) for point in points)

    site_info = config.site.site
    name = series_list[0].name if len(series_list) == 1 else site_info.name or site_info.id
    return Document(
        content_type=CSV_CONTENT_TYPE,
        # Excel reads a file as UTF-8 only if it has a byte order mark.
        data=format_csv(REPORT_COLUMNS, iterate_rows()).encode("utf-8-sig"),
        file_name=_create_file_name(name, sections[0].time_range, query.interval, timezone),
    )


def _create_sections(query: ReportQuery, site: Site) -> list[_Section]:
    """Return the section of the requested range and, with `compare`, of the one before."""
    now = time.time()
    time_ranges = [_resolve_range(query, site, now)]
    if query.compare:
        start, end = get_previous_range(*time_ranges[0], site.timezone, now)
        time_ranges.append((max(0, start), max(0, end)))
    sections = []
    for since, until in time_ranges:
        counted_ranges = (
            _list_site_opening_ranges(site, since, until, now)
            if query.opening_hours
            else [(since, until)]
        )
        periods = list_clipped_periods(query.interval, counted_ranges, site.timezone, now)
        sections.append(_Section((since, until), HistoryReader(periods)))
    return sections


def _resolve_range(query: ReportQuery, site: Site, now: float) -> TimeRange:
    if query.period:
        if query.since or query.until:
            message = f"period ({query.period}) cannot be combined with since or until"
            raise ApiError(ErrorReason.INVALID, message, "period")
        return get_named_range(query.period, site.timezone, now)
    since, _ = resolve_history_range(query, site)
    until = to_unix_time(query.until, site.timezone)
    return round_range(since, now if until is None else until, now)


def _list_site_opening_ranges(site: Site, since: int, until: int, now: float) -> list[TimeRange]:
    if not site.site.opening_hours:
        message = "the site has no opening hours; set site.opening_hours"
        raise ApiError(ErrorReason.INVALID, message, "opening_hours")
    if until - since > MAX_OPENING_HOURS_DAYS * _DAY_SECONDS:
        message = f"with opening_hours, the time range is at most {MAX_OPENING_HOURS_DAYS:,} days"
        raise ApiError(ErrorReason.INVALID, message, "since")
    minutes_since = now - site.retention.minutes_days * _DAY_SECONDS
    return list_opening_ranges(site.site.opening_hours, since, until, site.timezone, minutes_since)


def _read_report(
    connection: Connection, series: Series, section: _Section, previous: _Section | None = None
) -> ReportSeries:
    total, points = section.read(connection, series)
    previous_total, previous_points = previous.read(connection, series) if previous else (None, [])
    return ReportSeries(
        **vars(SeriesInfo.from_series(series)),
        total=total,
        points=points,
        previous_total=previous_total,
        previous_points=previous_points,
    )


def _create_file_name(
    name: str, time_range: TimeRange, interval: Interval, timezone: tzinfo
) -> str:
    """Return a name such as `Main-hall_2026-03-23_2026-03-29_by-day.csv`."""
    since, until = time_range
    dates = {datetime.fromtimestamp(time, timezone).date() for time in (since, until - 1)}
    stem = re.sub(r'[\s\x00-\x1f\x7f<>:"/\\|?*.%]+', "-", name[:60]).strip("-") or "report"
    return "_".join([stem, *map(str, sorted(dates)), f"by-{interval.replace('_', '-')}.csv"])
