"""An in-memory buffer of the newest events, shared by all streams, and event cursor parsing."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.schemas.events import Event
from crowdgauge.store.configuration import Config
from crowdgauge.store.events import EventFilter, EventLogHead, read_events, read_log_head

MAX_BUFFERED_EVENTS = 500


@dataclass(frozen=True, slots=True)
class EventBuffer:
    """A contiguous sequence of events that ends at `head`."""

    head: EventLogHead = field(default=EventLogHead("", 0, 0))
    events: Sequence[Event] = ()

    def read_new_events(self, connection: Connection, config: Config) -> EventBuffer:
        """Return a buffer that ends at the log's current head. It is emptied after a gap."""
        head = read_log_head(connection)
        if head == self.head:
            return self
        new_count = head.last_number - self.head.last_number
        if head.epoch != self.head.epoch or not 0 <= new_count <= MAX_BUFFERED_EVENTS:
            return EventBuffer(head)
        rows = read_events(
            connection, self.head.last_number, MAX_BUFFERED_EVENTS, max_number=head.last_number
        )
        new_events = [Event.from_stored_event(row, config, head.epoch) for row in rows]
        old_events = self.events if len(new_events) == new_count else ()
        return EventBuffer(head, [*old_events, *new_events][-MAX_BUFFERED_EVENTS:])

    def get_events_after(
        self, epoch: str, event_number: int, event_filter: EventFilter
    ) -> list[Event] | None:
        """Return the matching events after `event_number`, or None if not all are buffered."""
        new_count = self.head.last_number - event_number
        if epoch != self.head.epoch or new_count > len(self.events):
            return None
        new_events = self.events[-new_count:] if new_count > 0 else ()
        return [
            event
            for event in new_events
            if event_filter.matches_event(event.type, event.camera_id, event.space_id, event.labels)
        ]


def parse_event_cursor(cursor: str, head: EventLogHead) -> int:
    """Return the cursor's event number. Raise `ApiError` unless all later events are stored."""
    epoch, _, digits = cursor.rpartition("-")
    if not (epoch and digits.isascii() and digits.isdigit()):
        message = "invalid format; pass a cursor exactly as the API returned it"
        raise ApiError(ErrorReason.INVALID, message, "cursor")
    event_number = int(digits)
    if epoch != head.epoch or event_number > head.last_number:
        message = "the cursor is from another database or predates a restore; retry without it"
        raise ApiError(ErrorReason.CURSOR_EXPIRED, message, "cursor")
    if event_number < head.expired_number:
        message = "events after the cursor have been deleted by retention; retry without it"
        raise ApiError(ErrorReason.CURSOR_EXPIRED, message, "cursor")
    return event_number
