"""The event log. Events are numbered consecutively, in commit order.

`schemas/event_payloads.py` defines the `data` of each type.
"""

import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Executable,
    and_,
    bindparam,
    insert,
    or_,
    select,
    update,
)

from crowdgauge.config.event_types import EventType
from crowdgauge.config.label_selector import LabelSelector, matches_labels
from crowdgauge.store.database import build_now_expression, cache_per_dialect
from crowdgauge.store.tables import IS_NOT_CROSSING, event_counter, events

_SITE_EVENT_TYPE: EventType = "site.resumed"


@dataclass(frozen=True, slots=True)
class NewEvent:
    """An uncommitted event of a camera, a space or the site. `data` depends on `type`."""

    type: EventType
    time: float
    data: Mapping[str, Any]
    camera_id: str | None = None
    space_id: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Event:
    """A committed event. `id` never changes; `number` orders it within one epoch."""

    number: int
    id: str
    type: EventType
    time: float
    camera_id: str | None
    space_id: str | None
    labels: dict[str, str]
    data: dict[str, Any]
    committed_at: float


@dataclass(frozen=True, slots=True)
class EventLogHead:
    """The bounds of the event log.

    A cursor is an epoch and a number. It has expired if its epoch differs, since a restore
    reuses numbers, or if its number is below `expired_number`, the last that retention deleted.
    """

    epoch: str
    last_number: int
    expired_number: int


@dataclass(frozen=True, slots=True)
class EventFilter:
    """A field of None matches all events. `camera_ids` and `space_ids` are combined with OR.

    The site's own events have no subject or labels. They pass those filters if `types` names them.
    """

    types: Collection[str] | None = None
    camera_ids: Collection[str] | None = None
    space_ids: Collection[str] | None = None
    since: float | None = None
    until: float | None = None
    labels: LabelSelector = field(default_factory=dict)

    def matches_event(
        self,
        event_type: str,
        camera_id: str | None,
        space_id: str | None,
        labels: Mapping[str, str],
    ) -> bool:
        """Apply every filter but the time range."""
        if self.types is not None and event_type not in self.types:
            return False
        if self.types is not None and event_type == _SITE_EVENT_TYPE:
            return True
        return self.matches_subject(camera_id, space_id) and matches_labels(labels, self.labels)

    def matches_subject(self, camera_id: str | None, space_id: str | None) -> bool:
        if self.camera_ids is None and self.space_ids is None:
            return True
        return camera_id in (self.camera_ids or ()) or space_id in (self.space_ids or ())

    @property
    def includes_crossings(self) -> bool:
        is_spaces_only = self.space_ids is not None and not self.camera_ids
        return not is_spaces_only and (self.types is None or "line.crossed" in self.types)


def append_events(connection: Connection, new_events: Sequence[NewEvent]) -> None:
    """Number and insert events. Call this last: it blocks other writers until the commit."""
    if not new_events:
        return
    last_number, now = connection.execute(
        _build_number_allocation(connection), {"count": len(new_events)}
    ).one()
    rows = [
        {
            "number": number,
            "id": str(uuid.uuid4()),
            "type": event.type,
            "time": event.time,
            "camera_id": event.camera_id,
            "space_id": event.space_id,
            "labels": dict(event.labels),
            "data": dict(event.data),
            "committed_at": now,
        }
        for number, event in enumerate(new_events, start=last_number - len(new_events) + 1)
    ]
    connection.execute(insert(events), rows)


@cache_per_dialect
def _build_number_allocation(connection: Connection) -> Executable:
    return (
        update(event_counter)
        .values(last_number=event_counter.c.last_number + bindparam("count"))
        .returning(event_counter.c.last_number, build_now_expression(connection))
    )


def read_log_head(connection: Connection) -> EventLogHead:
    row = connection.execute(select(event_counter)).one()
    return EventLogHead(row.epoch, row.last_number, row.expired_number)


def read_events(
    connection: Connection,
    after: int = 0,
    limit: int = 1000,
    event_filter: EventFilter | None = None,
    *,
    max_number: int | None = None,
    newest_first: bool = False,
) -> list[Event]:
    """Return the events whose number is above `after` and at most `max_number`.

    Pass the head's `last_number` as `max_number`: fewer than `limit` results then prove that no
    other event up to it matches, so a cursor can advance to it.
    """
    event_filter = event_filter or EventFilter()
    query = select(events).where(events.c.number > after)
    if max_number is not None:
        query = query.where(events.c.number <= max_number)
    if not event_filter.includes_crossings:
        query = query.where(IS_NOT_CROSSING)
    if event_filter.types is not None:
        query = query.where(events.c.type.in_(event_filter.types))
    subjects = (
        (events.c.camera_id, event_filter.camera_ids),
        (events.c.space_id, event_filter.space_ids),
    )
    conditions = build_label_conditions(events.c.labels, event_filter.labels)
    if subject_conditions := [column.in_(ids) for column, ids in subjects if ids is not None]:
        conditions.append(or_(*subject_conditions))
    if conditions and _SITE_EVENT_TYPE in (event_filter.types or ()):
        conditions = [or_(and_(*conditions), events.c.type == _SITE_EVENT_TYPE)]
    query = query.where(*conditions)
    if event_filter.since is not None:
        query = query.where(events.c.time >= event_filter.since)
    if event_filter.until is not None:
        query = query.where(events.c.time < event_filter.until)
    order = events.c.number.desc() if newest_first else events.c.number
    return [Event(*row) for row in connection.execute(query.order_by(order).limit(limit))]


def build_label_conditions(
    column: ColumnElement[Any], selector: LabelSelector
) -> list[ColumnElement[bool]]:
    return [column[key].as_string().in_(values) for key, values in selector.items()]


def start_epoch(connection: Connection) -> None:
    """Expire every cursor."""
    connection.execute(update(event_counter).values(epoch=uuid.uuid4().hex[:8]))
