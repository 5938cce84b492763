"""The event log, paginated and as a stream."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from crowdgauge.api.context import CallContext
from crowdgauge.api.event_buffer import parse_event_cursor
from crowdgauge.api.fields import IdFilter, Timestamp, to_unix_time
from crowdgauge.api.operation import define_operation
from crowdgauge.api.pagination import DEFAULT_PAGE_SIZE, PageSize
from crowdgauge.config.event_types import EventType
from crowdgauge.config.fields import Text
from crowdgauge.config.label_selector import LabelTerms, parse_label_selector
from crowdgauge.schemas.base import ResponseModel
from crowdgauge.schemas.events import Event, format_event_cursor
from crowdgauge.store.configuration import Config
from crowdgauge.store.events import EventFilter, read_events, read_log_head

POLL_INTERVAL_SECONDS = 0.2
HEARTBEAT_INTERVAL_SECONDS = 15.0
_BACKLOG_PAGE_SIZE = 200

TypeFilter = Annotated[
    tuple[EventType, ...], Field(max_length=32, fail_fast=True, description="Only these types.")
]
EventCursor = Annotated[Text | None, Field(description="Resume from this cursor.")]


class ListEventsResponse(ResponseModel):
    """Events in commit order, or in reverse with `newest_first`."""

    events: list[Event]
    next_cursor: str
    """The cursor of the next page. In commit order, it also returns future events."""
    more: bool
    """Another page is already available."""


class WatchEventsResponse(ResponseModel):
    """An event, or only the stream's cursor: at the start, and after 15 idle seconds."""

    event: Event | None
    cursor: str
    """Resuming from the last processed cursor misses no event."""


@define_operation("GET /v1/events", "viewer")
def list_events(
    call: CallContext,
    type: TypeFilter = (),
    camera_id: IdFilter = (),
    space_id: IdFilter = (),
    label: LabelTerms = (),
    since: Timestamp = None,
    until: Timestamp = None,
    newest_first: bool = False,
    limit: PageSize = DEFAULT_PAGE_SIZE,
    cursor: EventCursor = None,
) -> ListEventsResponse:
    """List events, starting at the oldest retained one."""
    config = call.cache.read_config()
    timezone = config.site.timezone
    event_filter = replace(
        _build_filter(call, config, type, camera_id, space_id, label),
        since=to_unix_time(since, timezone),
        until=to_unix_time(until, timezone),
    )
    return _read_page(call, config, event_filter, cursor, limit, newest_first)


@define_operation("GET /v1/events/stream", "viewer")
async def watch_events(
    call: CallContext,
    type: TypeFilter = (),
    camera_id: IdFilter = (),
    space_id: IdFilter = (),
    label: LabelTerms = (),
    cursor: EventCursor = None,
) -> AsyncIterator[WatchEventsResponse | None]:
    """Stream events, from a cursor or from now."""
    head = (await call.cache.events.refresh()).head
    epoch = head.epoch
    event_number = parse_event_cursor(cursor, head) if cursor else head.last_number
    config = await call.cache.config.refresh()
    event_filter = _build_filter(call, config, type, camera_id, space_id, label)
    yield WatchEventsResponse(event=None, cursor=format_event_cursor(epoch, event_number))
    last_send_time = time.monotonic()
    while True:
        if (latest_config := await call.cache.config.get_value()).revision != config.revision:
            config = latest_config
            event_filter = _build_filter(call, config, type, camera_id, space_id, label)
        event_buffer, has_more = await call.cache.events.get_value(), False
        if (events := event_buffer.get_events_after(epoch, event_number, event_filter)) is not None:
            event_number = max(event_number, event_buffer.head.last_number)
        else:
            page_cursor = format_event_cursor(epoch, event_number)
            async with call.cache.backlog_semaphore:
                page = await asyncio.to_thread(
                    _read_page, call, config, event_filter, page_cursor, _BACKLOG_PAGE_SIZE
                )
            events, has_more = page.events, page.more
            event_number = int(page.next_cursor.rpartition("-")[2])
        for event in events:
            yield WatchEventsResponse(event=event, cursor=event.cursor)
            last_send_time = time.monotonic()
        if time.monotonic() - last_send_time > HEARTBEAT_INTERVAL_SECONDS:
            yield WatchEventsResponse(event=None, cursor=format_event_cursor(epoch, event_number))
            last_send_time = time.monotonic()
        yield None
        await asyncio.sleep(0 if has_more else POLL_INTERVAL_SECONDS)


def _build_filter(
    call: CallContext,
    config: Config,
    types: TypeFilter,
    camera_ids: IdFilter,
    space_ids: IdFilter,
    label_terms: LabelTerms,
) -> EventFilter:
    subject_ids = call.select_subject_ids(config, camera_ids, space_ids)
    return EventFilter(types or None, *subject_ids, labels=parse_label_selector(label_terms))


def _read_page(
    call: CallContext,
    config: Config,
    event_filter: EventFilter,
    cursor: str | None,
    limit: int,
    newest_first: bool = False,
) -> ListEventsResponse:
    with call.open_read_transaction() as connection:
        head = read_log_head(connection)
        # The page is read from the event numbers in (lower_bound, upper_bound].
        lower_bound, upper_bound = head.expired_number, head.last_number
        if cursor and newest_first:
            upper_bound = parse_event_cursor(cursor, head) - 1
        elif cursor:
            lower_bound = parse_event_cursor(cursor, head)
        rows = read_events(
            connection,
            lower_bound,
            limit + 1,
            event_filter,
            max_number=upper_bound,
            newest_first=newest_first,
        )
        if cursor:
            # In PostgreSQL, retention may have deleted events between the two queries.
            parse_event_cursor(cursor, read_log_head(connection))
    has_more, end_number = len(rows) > limit, lower_bound if newest_first else upper_bound
    next_number = rows[limit - 1].number if has_more else end_number
    return ListEventsResponse(
        events=[Event.from_stored_event(row, config, head.epoch) for row in rows[:limit]],
        next_cursor=format_event_cursor(head.epoch, next_number),
        more=has_more,
    )
