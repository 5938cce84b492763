"""Field types that many requests share, and the resolution of their time ranges."""

import re
import time
from datetime import datetime, tzinfo
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.config.fields import Id, create_field_error
from crowdgauge.schemas.base import ProtoOption


def _normalize_timestamp_text(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"20\d\d(\d{4}){0,2}", value):  # pydantic would parse this as a Unix time.
        raise create_field_error("write a date as 2026-03-29, and a time as 2026-03-29T21:30")
    # In a query string, the unescaped + of a UTC offset is decoded as a space.
    return re.sub(r"(:[\d.]+) (\d\d:?\d\d)$", r"\1+\2", value)


def _check_year(timestamp: datetime) -> datetime:
    if not 1970 <= timestamp.year < 2200:
        raise create_field_error(f"the year ({timestamp.year}) must be between 1970 and 2199")
    return timestamp


Timestamp = Annotated[
    Annotated[datetime, BeforeValidator(_normalize_timestamp_text), AfterValidator(_check_year)]
    | None,
    Field(description="RFC 3339. Without an offset, it is in the site's time zone."),
]
IdFilter = Annotated[
    tuple[Id, ...],
    Field(
        max_length=1000,
        fail_fast=True,
        description="Only these ids. If neither `camera_id` nor `space_id` is set, all match.",
    ),
]
Revision = Annotated[
    int | None,
    Field(ge=0, description="The revision that you last read. The write fails if it is stale."),
    ProtoOption.UNSIGNED,
]


def create_example_config(**request_body: Any) -> ConfigDict:
    """Return a model config with the example that the OpenAPI page shows."""
    return ConfigDict(json_schema_extra={"examples": [request_body]})


def to_unix_time(timestamp: datetime | None, timezone: tzinfo) -> float | None:
    """Convert to Unix seconds. A naive `timestamp` is interpreted in `timezone`."""
    if timestamp is None:
        return None
    return (timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=timezone)).timestamp()


def to_unix_range(
    since: datetime | None, until: datetime | None, timezone: tzinfo
) -> tuple[float | None, float | None]:
    """Convert both bounds to Unix seconds, or raise `ApiError` if the range is empty."""
    start_time, end_time = to_unix_time(since, timezone), to_unix_time(until, timezone)
    if start_time is not None and end_time is not None and start_time >= end_time:
        message = f"since ({since}) must be earlier than until ({until})"
        raise ApiError(ErrorReason.INVALID, message, "since")
    return start_time, end_time


def resolve_time_range(
    since: datetime | None,
    until: datetime | None,
    timezone: tzinfo,
    default_duration_seconds: float,
) -> tuple[float, float]:
    """Return the start and end in Unix seconds. The end is clamped to the current time."""
    start_time, end_time = to_unix_range(since, until, timezone)
    end_time = time.time() if end_time is None else min(end_time, time.time())
    if start_time is None:
        start_time = end_time - default_duration_seconds
    return max(0.0, start_time), end_time
