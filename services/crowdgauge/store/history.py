"""History in site time. Every commit adds to its minute, hour and day, from which queries sum."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import tzinfo
from functools import cache, partial
from typing import Any

from pydantic_core import to_json
from sqlalchemy import (
    JSON,
    BigInteger,
    ColumnElement,
    Connection,
    Executable,
    FromClause,
    Text,
    and_,
    bindparam,
    case,
    cast,
    column,
    func,
    literal_column,
    select,
    true,
)

from crowdgauge.analytics.periods import (
    STORED_INTERVALS,
    Period,
    is_one_row_each,
    list_whole_periods,
)
from crowdgauge.analytics.rollups import Interval, Rollup, aggregate_rollups
from crowdgauge.store.database import build_upsert, cache_per_dialect
from crowdgauge.store.series import SERIES_KEY_COLUMNS, Series
from crowdgauge.store.tables import rollups

_ZONE_COLUMNS = tuple(
    field.name for field in fields(Rollup) if not rollups.c[field.name].primary_key
)
_COMMON_COLUMNS = tuple(name for name in _ZONE_COLUMNS if not rollups.c[name].nullable)
_MAX_COLUMNS = ("peak", "density_max", "wait_max", "dwell_max")
_ZERO: ColumnElement[int] = literal_column("0")


@dataclass(slots=True)
class Statistic:
    """The mean and the maximum of a measure over a period."""

    mean: float
    max: float


@dataclass(slots=True)
class Point:
    """One period. A value is None if nothing was observed, or if the subject has no such value.

    Attributes:
        observed: The observed ratio of the period, from 0 to 1. For the current period it is
            relative to the elapsed time.
    """

    start: int
    end: int
    observed: float = 0.0
    mean: float | None = None
    peak: int | None = None
    crossings_in: int | None = None
    crossings_out: int | None = None
    density: Statistic | None = None
    wait_seconds: Statistic | None = None
    dwell_seconds: Statistic | None = None


def add_rollups(
    connection: Connection, minutes: Mapping[str, Sequence[Rollup]], timezone: tzinfo
) -> None:
    """Add the increments in `minutes`, by camera id ("" for spaces), to the stored rollups."""
    rows_by_columns: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for camera_id, increments in minutes.items():
        for interval in STORED_INTERVALS:
            for rollup in aggregate_rollups(increments, interval, timezone):
                columns = _get_value_columns(rollup.subject)
                row = {name: getattr(rollup, name) for name in ("subject", "id", "start", *columns)}
                row.update(interval=interval, camera_id=camera_id)
                rows_by_columns.setdefault(columns, []).append(row)
    for columns, rows in rows_by_columns.items():
        connection.execute(_UPSERT_BUILDERS[columns](connection), rows)


def _get_value_columns(subject: str) -> tuple[str, ...]:
    return _ZONE_COLUMNS if subject == "zone" else _COMMON_COLUMNS


def _replace_null(name: str, value: ColumnElement[Any]) -> ColumnElement[Any]:
    """A zone's row has nulls if it was written before its measures were stored."""
    return func.coalesce(value, _ZERO) if rollups.c[name].nullable else value


def _build_rollup_upsert(columns: Sequence[str], connection: Connection) -> Executable:
    statement = build_upsert(connection, rollups)
    merged_values: dict[str, ColumnElement[Any]] = {}
    for name in columns:
        stored, incoming = _replace_null(name, rollups.c[name]), statement.excluded[name]
        merged_values[name] = (
            case((incoming > stored, incoming), else_=stored)
            if name in _MAX_COLUMNS
            else stored + incoming
        )
    return statement.on_conflict_do_update(
        index_elements=list(rollups.primary_key), set_=merged_values
    )


_UPSERT_BUILDERS = {
    columns: cache_per_dialect(partial(_build_rollup_upsert, columns))
    for columns in (_COMMON_COLUMNS, _ZONE_COLUMNS)
}


class HistoryReader:
    """Reads the same `periods` for any number of series."""

    def __init__(self, periods: Sequence[Period]) -> None:
        self.periods = periods
        self._starts = [period.start for period in periods]
        spans = [(period.start, *span) for period in periods for span in period.spans]
        # Where each period is one row, a range scan is faster than a join with the spans.
        self._is_one_row_each = is_one_row_each(periods)
        self._parameters: dict[str, object] = (
            {"interval": spans[0][1], "since": spans[0][2], "until": spans[-1][3]}
            if self._is_one_row_each
            else {"spans": to_json(spans).decode()}
        )

    def read_points(self, connection: Connection, series: Series) -> list[Point]:
        """Return a point for each period, observed or not."""
        return self.create_points(series, self.read_rollups(connection, series))

    def read_rollups(self, connection: Connection, series: Series) -> dict[int, Rollup]:
        """Return the sum of each period that has rows, by its start."""
        if not self.periods:
            return {}
        subject, subject_id, columns = series.subject, series.id, _get_value_columns(series.subject)
        query = (
            _build_range_query(columns)
            if self._is_one_row_each
            else _build_span_query(columns, connection.dialect.name)
        )
        rows = connection.execute(query, series._asdict() | self._parameters).all()
        rollups_by_start = {row[0]: Rollup(subject, subject_id, *row) for row in rows}
        # Rows written under another time zone are merged into the period in which they start.
        for unaligned_start in rollups_by_start.keys() - self._starts:
            start = self._starts[bisect_right(self._starts, unaligned_start) - 1]
            rollups_by_start.setdefault(start, Rollup(subject, subject_id, start)).merge(
                rollups_by_start.pop(unaligned_start)
            )
        return rollups_by_start

    def create_points(self, series: Series, rollups_by_start: Mapping[int, Rollup]) -> list[Point]:
        return [
            _create_point(series, period, rollups_by_start.get(period.start))
            for period in self.periods
        ]

    def create_total(
        self, series: Series, rollups_by_start: Mapping[int, Rollup], start: int, end: int
    ) -> Point:
        """Return one point from `start` to `end` that sums all periods."""
        total = Rollup(series.subject, series.id, start)
        for rollup in rollups_by_start.values():
            total.merge(rollup)
        elapsed_seconds = sum(period.elapsed_seconds for period in self.periods)
        period = Period(start, end, elapsed_seconds, ())
        return _create_point(series, period, total if rollups_by_start else None)


def read_history(
    connection: Connection,
    series: Series,
    interval: Interval,
    since: float,
    until: float,
    timezone: tzinfo,
    now: float,
) -> list[Point]:
    """Return a point for each started period that overlaps `since` to `until`, observed or not."""
    periods = list_whole_periods(interval, since, until, timezone, now)
    return HistoryReader(periods).read_points(connection, series)


_IS_IN_SERIES = and_(*(rollups.c[name] == bindparam(name) for name in SERIES_KEY_COLUMNS))


@cache
def _build_range_query(columns: tuple[str, ...]) -> Executable:
    values = (_replace_null(name, rollups.c[name]) for name in columns)
    return select(rollups.c.start, *values).where(
        _IS_IN_SERIES,
        rollups.c.interval == bindparam("interval"),
        rollups.c.start >= bindparam("since"),
        rollups.c.start < bindparam("until"),
    )


@cache
def _build_span_query(columns: tuple[str, ...], dialect_name: str) -> Executable:
    """Sum by period in SQL. `spans` is a JSON list of [period start, interval, since, until]."""
    spans_json = bindparam("spans", type_=Text)
    elements = (
        func.json_each(spans_json)
        if dialect_name == "sqlite"
        else func.json_array_elements(cast(spans_json, JSON))
    ).table_valued(column("value", JSON))
    span = elements.c.value
    spans = (
        select(
            cast(span[0].as_string(), BigInteger).label("period_start"),
            span[1].as_string().label("interval"),
            cast(span[2].as_string(), BigInteger).label("since"),
            cast(span[3].as_string(), BigInteger).label("until"),
        )
        .cte("spans")
        .prefix_with("MATERIALIZED")
    )
    is_in_span = and_(
        _IS_IN_SERIES,
        rollups.c.interval == spans.c.interval,
        rollups.c.start >= spans.c.since,
        rollups.c.start < spans.c.until,
    )
    rows: FromClause = rollups
    if dialect_name == "postgresql":
        # OFFSET 0 forces one index scan a span. The planner would compare every row and span.
        rows = select(*rollups.c[columns]).where(is_in_span).offset(_ZERO).lateral()
        is_in_span = true()
    values = (
        _replace_null(name, (func.max if name in _MAX_COLUMNS else func.sum)(rows.c[name]))
        for name in columns
    )
    return (
        select(spans.c.period_start, *values)
        .select_from(spans.join(rows, is_in_span))
        .group_by(spans.c.period_start)
    )


def _create_point(series: Series, period: Period, rollup: Rollup | None) -> Point:
    if rollup is None:
        return Point(period.start, period.end)
    observed_ratio = min(1.0, rollup.observed_seconds / period.elapsed_seconds)
    point = Point(period.start, period.end, observed_ratio)
    has_crossings = series.subject == "line" or series.has_doors
    if (has_crossings and observed_ratio) or rollup.crossings_in or rollup.crossings_out:
        point.crossings_in, point.crossings_out = rollup.crossings_in, rollup.crossings_out
    # A crossing creates a space's row even in a period in which its occupancy was never known.
    if series.subject in ("camera", "zone") or (series.subject == "space" and observed_ratio):
        point.mean, point.peak = rollup.mean, rollup.peak
    if weight := rollup.density_weight:
        point.density = Statistic(rollup.density_sum / weight, rollup.density_max)
    if weight := rollup.wait_weight:
        point.wait_seconds = Statistic(rollup.wait_sum / weight, rollup.wait_max)
    if weight := rollup.dwell_weight:
        point.dwell_seconds = Statistic(rollup.dwell_sum / weight, rollup.dwell_max)
    return point
