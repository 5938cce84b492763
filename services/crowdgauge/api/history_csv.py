"""The CSV formats of history and reports. An unknown value is an empty cell."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo
from functools import lru_cache

from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.store.history import Point
from crowdgauge.store.series import SERIES_KEY_COLUMNS, Series

MAX_CSV_ROWS = 500_000
CSV_CONTENT_TYPE = "text/csv; charset=utf-8"
HISTORY_COLUMNS = (*SERIES_KEY_COLUMNS, "start", "end", "observed", "mean", "peak", "in", "out")
REPORT_COLUMNS = (
    "name",
    "camera_name",
    *HISTORY_COLUMNS,
    *(
        f"{statistic}_{measure}"
        for measure in ("density", "wait_seconds", "dwell_seconds")
        for statistic in ("mean", "max")
    ),
)
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def check_row_count(row_count: int) -> None:
    if row_count > MAX_CSV_ROWS:
        message = (
            f"the export has {row_count:,} rows, and the limit is {MAX_CSV_ROWS:,}; "
            "request a shorter time range or fewer series"
        )
        raise ApiError(ErrorReason.INVALID, message, "since")


def format_csv(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(columns)
    writer.writerows(rows)
    return output.getvalue()


def create_history_row(series: Series, point: Point, timezone: tzinfo) -> list[object]:
    # Ids need no escaping, because none can start with a formula prefix.
    return [
        *series.key,
        _format_time(point.start, timezone),
        _format_time(point.end, timezone),
        round(point.observed, 4),
        None if point.mean is None else round(point.mean, 3),
        point.peak,
        point.crossings_in,
        point.crossings_out,
    ]


def create_report_row(series: Series, point: Point, timezone: tzinfo) -> list[object]:
    row: list[object] = [_escape_formula(series.name), _escape_formula(series.camera_name)]
    row += create_history_row(series, point, timezone)
    for measure in (point.density, point.wait_seconds, point.dwell_seconds):
        row += (round(measure.mean, 3), round(measure.max, 3)) if measure else (None, None)
    return row


def _escape_formula(text: str) -> str:
    """Stop a spreadsheet from evaluating `text`."""
    return f"'{text}" if text.startswith(_FORMULA_PREFIXES) else text


@lru_cache(maxsize=1024)  # A period's end is the next one's start, and all series share them.
def _format_time(unix_time: int, timezone: tzinfo) -> str:
    return datetime.fromtimestamp(unix_time, timezone).isoformat()
