"""The request fields that history and reports share, and the series that they select."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from crowdgauge.analytics.periods import INTERVAL_SECONDS, MAX_PERIODS
from crowdgauge.analytics.rollups import Interval, Subject
from crowdgauge.api.context import CallContext
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.fields import IdFilter, Timestamp, resolve_time_range
from crowdgauge.config import Site
from crowdgauge.config.fields import ConfigModel, Id
from crowdgauge.store.configuration import Config
from crowdgauge.store.series import Series, list_series, read_removed_series

_DAY_SECONDS = INTERVAL_SECONDS["day"]
_DEFAULT_DURATION_SECONDS: Mapping[Interval, int] = {
    "minute": 3600,
    "quarter_hour": _DAY_SECONDS,
    "hour": _DAY_SECONDS,
    "day": 30 * _DAY_SECONDS,
    "week": 365 * _DAY_SECONDS,
    "month": 365 * _DAY_SECONDS,
}


class HistoryQuery(ConfigModel):
    """Selects series and a time range."""

    camera_id: IdFilter = ()
    space_id: IdFilter = ()
    subject: Annotated[tuple[Subject, ...], Field(max_length=4, fail_fast=True)] = ()
    """Only series of these kinds. If empty, a camera also selects its zones and lines."""
    id: Annotated[tuple[Id, ...], Field(max_length=1000, fail_fast=True)] = ()
    """Only the series with these ids, such as a zone's id."""
    interval: Interval = "hour"
    since: Timestamp = None
    """Defaults to 1 hour, 1 day, 30 days or 365 days before `until`, depending on `interval`."""
    until: Timestamp = None
    """Defaults to now."""


def resolve_history_range(query: HistoryQuery, site: Site) -> tuple[float, float]:
    """Return the start and end in Unix seconds. The end is clamped to the current time."""
    interval = query.interval
    start_time, end_time = resolve_time_range(
        query.since, query.until, site.timezone, _DEFAULT_DURATION_SECONDS[interval]
    )
    if end_time - start_time >= MAX_PERIODS * INTERVAL_SECONDS[interval]:
        message = f"the time range exceeds {MAX_PERIODS:,} {interval}s; request a shorter one"
        raise ApiError(ErrorReason.INVALID, message, "since")
    return start_time, end_time


def select_series(call: CallContext, config: Config, query: HistoryQuery) -> list[Series]:
    """Return the requested series. A removed one is included only if the query names it."""
    removed_series = _select_removed_series(call, config, query)
    camera_ids = set(query.camera_id) - _get_ids(removed_series, "camera")
    space_ids = set(query.space_id) - _get_ids(removed_series, "space")
    available_series = removed_series
    if camera_ids or space_ids or not (query.camera_id or query.space_id):
        available_series += list_series(*call.select_subjects(config, camera_ids, space_ids))
    if unknown_ids := set(query.id) - {series.id for series in available_series}:
        raise ApiError(ErrorReason.NOT_FOUND, f"there is no series {min(unknown_ids)!r}", "id")
    return [
        series
        for series in available_series
        if (not query.subject or series.subject in query.subject)
        and (not query.id or series.id in query.id)
    ]


def read_accessible_removed_series(call: CallContext, site: Site) -> list[Series]:
    key = call.key
    with call.open_read_transaction() as connection:
        return [
            series
            for series in read_removed_series(connection, site)
            if not key.is_limited
            or (series.camera_id in key.cameras if series.camera_id else series.id in key.spaces)
        ]


def get_series_sort_key(series: Series) -> str:
    return f"{series.camera_id}~{series.subject}~{series.id}"


def _select_removed_series(call: CallContext, config: Config, query: HistoryQuery) -> list[Series]:
    """A removed camera selects its zones and lines. Those of another camera need their `id`."""
    if not (query.camera_id or query.space_id):
        return []
    return [
        series
        for series in read_accessible_removed_series(call, config.site)
        if (not series.camera_id and series.id in query.space_id)
        or (
            series.camera_id in query.camera_id
            and (series.id in query.id or ("camera", series.camera_id) not in config.entries)
        )
    ]


def _get_ids(series_list: list[Series], subject: Subject) -> set[str]:
    return {series.id for series in series_list if series.subject == subject}
