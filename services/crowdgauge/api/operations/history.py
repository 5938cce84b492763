"""Counts and crossings over time, and the gaps in them."""

import time
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

from pydantic import Field

from crowdgauge.analytics.periods import INTERVAL_SECONDS, MAX_PERIODS, list_whole_periods
from crowdgauge.analytics.rollups import Interval
from crowdgauge.api.context import CallContext
from crowdgauge.api.fields import Timestamp, resolve_time_range
from crowdgauge.api.history_csv import (
    CSV_CONTENT_TYPE,
    HISTORY_COLUMNS,
    check_row_count,
    create_history_row,
    format_csv,
)
from crowdgauge.api.history_query import (
    HistoryQuery,
    get_series_sort_key,
    read_accessible_removed_series,
    resolve_history_range,
    select_series,
)
from crowdgauge.api.operation import Document, define_operation
from crowdgauge.api.pagination import (
    DEFAULT_PAGE_SIZE,
    Cursor,
    PagedResponse,
    PageSize,
    paginate,
    paginate_by_key,
)
from crowdgauge.config import Site
from crowdgauge.config.fields import Id
from crowdgauge.schemas.base import ResponseModel
from crowdgauge.schemas.history import HistorySeries, SeriesInfo
from crowdgauge.store import gaps
from crowdgauge.store.history import HistoryReader


class PagedHistoryQuery(HistoryQuery):
    """A `HistoryQuery` with a pagination cursor."""

    cursor: Cursor = None


class GetHistoryResponse(PagedResponse):
    """Complete series, up to 50,000 points in total."""

    interval: Interval
    timezone: str
    """The time zone that defines the bounds of hours and days."""
    series: list[HistorySeries]


class Gap(ResponseModel):
    """The time between two counted frames. An ongoing gap ends at the current time."""

    start: datetime
    end: datetime
    cause: gaps.GapCause
    lost_frames: int
    """The number of frames that are known to have been read in the gap but not counted."""


class ListGapsResponse(PagedResponse):
    """Gaps, in the requested order."""

    gaps: list[Gap]


class ListSeriesResponse(PagedResponse):
    """Series, ordered by camera."""

    series: list[SeriesInfo]


@define_operation("GET /v1/history", "viewer", is_cpu_intensive=True)
def get_history(call: CallContext, query: PagedHistoryQuery) -> GetHistoryResponse:
    """Read counts, crossings and zone measures by interval, from a minute to a month.

    Every started period that overlaps the time range is included in full, with the fraction of it
    that was observed.
    """
    config = call.cache.read_config()
    series_list, reader = select_series(call, config, query), _create_reader(query, config.site)
    page_size = max(1, MAX_PERIODS // max(1, len(reader.periods)))
    page, next_cursor = paginate_by_key(series_list, get_series_sort_key, query.cursor, page_size)
    with call.open_read_transaction() as connection:
        histories = [
            HistorySeries.from_points(series, reader.read_points(connection, series))
            for series in page
        ]
    return GetHistoryResponse(
        interval=query.interval,
        timezone=config.site.site.timezone,
        series=histories,
        next_cursor=next_cursor,
    )


@define_operation("GET /v1/history.csv", "viewer", media_type="text/csv", is_cpu_intensive=True)
def export_history(call: CallContext, query: HistoryQuery) -> Document:
    """Export counts and crossings as CSV, in the site's time zone. An unknown value is empty."""
    config = call.cache.read_config()
    series_list, reader = select_series(call, config, query), _create_reader(query, config.site)
    check_row_count(len(series_list) * len(reader.periods))
    timezone = config.site.timezone

    def iterate_rows() -> Iterator[list[object]]:
        for series in sorted(series_list, key=get_series_sort_key):
            with call.open_read_transaction() as connection:
                points = reader.read_points(connection, series)
            yield from (create_history_row(series, point, timezone) for point in points)

    text = format_csv(HISTORY_COLUMNS, iterate_rows())
    return Document(content_type=CSV_CONTENT_TYPE, data=text.encode())


@define_operation("GET /v1/history/series", "viewer")
def list_series(
    call: CallContext,
    removed: Annotated[
        bool, Field(description="List the removed subjects that still have history instead.")
    ] = False,
    limit: PageSize = DEFAULT_PAGE_SIZE,
    cursor: Cursor = None,
) -> ListSeriesResponse:
    """List the cameras, zones, lines and spaces that have a history, with their names."""
    config = call.cache.read_config()
    series_list = (
        read_accessible_removed_series(call, config.site)
        if removed
        else select_series(call, config, HistoryQuery())
    )
    page, next_cursor = paginate_by_key(series_list, get_series_sort_key, cursor, limit)
    return ListSeriesResponse(
        series=list(map(SeriesInfo.from_series, page)), next_cursor=next_cursor
    )


@define_operation("GET /v1/cameras/{camera_id}/gaps", "viewer")
def list_gaps(
    call: CallContext,
    camera_id: Id,
    since: Timestamp = None,
    until: Timestamp = None,
    limit: PageSize = DEFAULT_PAGE_SIZE,
    cursor: Annotated[Cursor, Field(pattern=r"^[0-9]{1,12}\.[0-9]{1,20}$")] = None,
    newest_first: bool = False,
) -> ListGapsResponse:
    """List the intervals in which a camera was not observed, by default in the last day."""
    config = call.cache.read_config()
    select_series(call, config, HistoryQuery(camera_id=(camera_id,)))  # It may have been removed.
    timezone = config.site.timezone
    start_time, end_time = resolve_time_range(since, until, timezone, INTERVAL_SECONDS["day"])
    if cursor:
        start_time, end_time = (
            (start_time, float(cursor)) if newest_first else (float(cursor), end_time)
        )
    with call.open_read_transaction() as connection:
        rows = gaps.read_gaps(
            connection, [camera_id], start_time, end_time, limit + 1, newest_first
        )
    page, next_cursor = paginate(rows, lambda gap: gap.start if newest_first else gap.end, limit)
    return ListGapsResponse.model_validate({"gaps": page, "next_cursor": next_cursor})


def _create_reader(query: HistoryQuery, site: Site) -> HistoryReader:
    since, until = resolve_history_range(query, site)
    return HistoryReader(
        list_whole_periods(query.interval, since, until, site.timezone, time.time())
    )
