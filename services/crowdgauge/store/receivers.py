"""Delivery state: each receiver's cursor in the event log, and its dead letters."""

import time
from dataclasses import dataclass

from sqlalchemy import Connection, case, delete, func, select, update

from crowdgauge.store.access_tables import dead_letters, receivers
from crowdgauge.store.database import build_now_expression, build_upsert
from crowdgauge.store.events import read_log_head

MQTT_RECEIVER = "mqtt"
UNDELIVERED_RETENTION_DAYS = 7
"""The minimum retention of an event that a receiver has not received."""


@dataclass(frozen=True, slots=True)
class Receiver:
    """A receiver's delivery progress. The field names are those of the API's response.

    Attributes:
        event_number: Every event up to this one is delivered, dead-lettered or filtered out.
        next_minute: The start time of the first minute whose rollups are undelivered.
        fault: Why the last attempt failed, or None.
    """

    id: str
    event_number: int
    next_minute: int
    delivered_at: float | None = None
    fault: str | None = None


@dataclass(frozen=True, slots=True)
class DeadLetter:
    """A message that was rejected repeatedly. `resend` requests another series of attempts."""

    number: int
    receiver_id: str
    message_id: str
    body: str
    cause: str
    parked_at: float
    resend: bool


def get_webhook_receiver_id(webhook_id: str) -> str:
    return f"webhook:{webhook_id}"


def add_receiver(connection: Connection, receiver_id: str, event_number: int | None = None) -> None:
    """Add a receiver after `event_number`, or at the log's end. An existing one is unchanged."""
    if event_number is None:
        event_number = read_log_head(connection).last_number
    connection.execute(
        build_upsert(connection, receivers)
        .values(id=receiver_id, event_number=event_number, next_minute=_get_current_minute())
        .on_conflict_do_nothing()
    )


def skip_past_minutes(connection: Connection, receiver_id: str) -> None:
    """Advance the receiver's `next_minute` to the current minute."""
    statement = update(receivers).where(receivers.c.id == receiver_id)
    connection.execute(statement.values(next_minute=_get_current_minute()))


def remove_receiver(connection: Connection, receiver_id: str) -> None:
    connection.execute(delete(receivers).where(receivers.c.id == receiver_id))
    connection.execute(delete(dead_letters).where(dead_letters.c.receiver_id == receiver_id))


def read_receivers(connection: Connection) -> dict[str, Receiver]:
    return {row.id: Receiver(*row) for row in connection.execute(select(receivers))}


def save_receiver(connection: Connection, receiver: Receiver) -> None:
    """Record progress. A replica that has lost the site lease cannot move a cursor back."""
    cursors = {
        column.name: case((column < value, value), else_=column)
        for column, value in (
            (receivers.c.event_number, receiver.event_number),
            (receivers.c.next_minute, receiver.next_minute),
        )
    }
    connection.execute(
        update(receivers)
        .where(receivers.c.id == receiver.id)
        .values(**cursors, delivered_at=receiver.delivered_at, fault=receiver.fault)
    )


def read_min_delivered_number(connection: Connection) -> int | None:
    """Return the lowest `event_number` of all receivers, or None if there are no receivers."""
    number: int | None = connection.scalar(select(func.min(receivers.c.event_number)))
    return number


def add_dead_letter(
    connection: Connection, receiver_id: str, message_id: str, body: str, cause: str
) -> None:
    failure_values = {
        "cause": cause,
        "parked_at": build_now_expression(connection),
        "resend": False,
    }
    connection.execute(
        build_upsert(connection, dead_letters)
        .values(receiver_id=receiver_id, message_id=message_id, body=body, **failure_values)
        .on_conflict_do_update(index_elements=["receiver_id", "message_id"], set_=failure_values)
    )


def remove_dead_letter(connection: Connection, receiver_id: str, message_id: str) -> None:
    connection.execute(
        delete(dead_letters).where(
            dead_letters.c.receiver_id == receiver_id, dead_letters.c.message_id == message_id
        )
    )


def read_dead_letters(
    connection: Connection, receiver_id: str, after: int, limit: int, *, resends_only: bool = False
) -> list[DeadLetter]:
    query = select(dead_letters).where(
        dead_letters.c.receiver_id == receiver_id, dead_letters.c.number > after
    )
    if resends_only:
        query = query.where(dead_letters.c.resend)
    return [
        DeadLetter(*row)
        for row in connection.execute(query.order_by(dead_letters.c.number).limit(limit))
    ]


def count_dead_letters(connection: Connection) -> dict[str, int]:
    query = select(dead_letters.c.receiver_id, func.count()).group_by(dead_letters.c.receiver_id)
    return {row[0]: row[1] for row in connection.execute(query)}


def request_resend(connection: Connection, receiver_id: str, message_id: str | None) -> int:
    """Requeue one dead letter, or all if `message_id` is None. Return the number requeued."""
    statement = (
        update(dead_letters).where(dead_letters.c.receiver_id == receiver_id).values(resend=True)
    )
    if message_id is not None:
        statement = statement.where(dead_letters.c.message_id == message_id)
    return connection.execute(statement).rowcount


def _get_current_minute() -> int:
    return int(time.time()) // 60 * 60
