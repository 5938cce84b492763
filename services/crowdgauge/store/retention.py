"""Retention: deletes expired rows in small batches."""

from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, delete, func, select, update

from crowdgauge.config import Retention
from crowdgauge.store import receivers
from crowdgauge.store.tables import (
    alerts,
    event_counter,
    events,
    gaps,
    heatmaps,
    removed_series,
    rollups,
)

DAY_SECONDS = 86_400
EVENT_BATCH_SIZE = 5000


def delete_expired_rows(connection: Connection, retention: Retention, now: float) -> bool:
    """Delete the oldest expired rows. Return whether any was deleted, so that more may remain."""

    def get_cutoff_time(days: int) -> int:
        return int(now) - days * DAY_SECONDS

    start, interval = rollups.c.start, rollups.c.interval
    results = [
        _delete_oldest_rows(
            connection, start, get_cutoff_time(retention.minutes_days), 600, interval == "minute"
        ),
        _delete_oldest_rows(
            connection, start, get_cutoff_time(retention.hours_days), 10 * 3600, interval == "hour"
        ),
        _delete_oldest_rows(
            connection,
            start,
            get_cutoff_time(retention.hours_days + 1),
            10 * DAY_SECONDS,
            interval == "day",
        ),
        _delete_oldest_rows(
            connection,
            removed_series.c.removed_at,
            get_cutoff_time(retention.hours_days + 1),
            10 * DAY_SECONDS,
        ),
        _delete_oldest_rows(
            connection, heatmaps.c.start, get_cutoff_time(retention.heatmaps_days), 6 * 3600
        ),
        _delete_oldest_rows(
            connection, gaps.c.end, get_cutoff_time(retention.minutes_days), 6 * 3600
        ),
        _delete_oldest_rows(
            connection, alerts.c.cleared_at, get_cutoff_time(retention.events_days), 6 * 3600
        ),
        # Last, because it locks the counter that every commit needs.
        _delete_expired_events(
            connection,
            get_cutoff_time(retention.events_days),
            get_cutoff_time(receivers.UNDELIVERED_RETENTION_DAYS),
        ),
    ]
    return any(results)


def _delete_oldest_rows(
    connection: Connection,
    time_column: Column[Any],
    cutoff_time: int,
    span_seconds: int,
    *conditions: ColumnElement[bool],
) -> bool:
    oldest_time = connection.scalar(select(func.min(time_column)).where(*conditions))
    if oldest_time is None or oldest_time >= cutoff_time:
        return False
    connection.execute(
        delete(time_column.table).where(
            *conditions, time_column < min(cutoff_time, oldest_time + span_seconds)
        )
    )
    return True


def _delete_expired_events(
    connection: Connection, cutoff_time: int, undelivered_cutoff_time: int
) -> bool:
    """Delete only a prefix of the log, so that a cursor can detect that it has missed events."""
    delivered_number = receivers.read_min_delivered_number(connection)
    query = select(events.c.number, events.c.committed_at).order_by(events.c.number)
    last_expired_number = None
    for number, committed_at in connection.execute(query.limit(EVENT_BATCH_SIZE)).all():
        is_undelivered = delivered_number is not None and number > delivered_number
        if committed_at >= (
            min(cutoff_time, undelivered_cutoff_time) if is_undelivered else cutoff_time
        ):
            break
        last_expired_number = number
    if last_expired_number is None:
        return False
    connection.execute(delete(events).where(events.c.number <= last_expired_number))
    connection.execute(update(event_counter).values(expired_number=last_expired_number))
    return True
