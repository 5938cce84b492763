"""Pushed messages: events, and notices that use the same envelope."""

import time
import uuid
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from crowdgauge.delivery.context import DeliveryContext
from crowdgauge.schemas.base import ResponseModel
from crowdgauge.schemas.history import HistorySeries
from crowdgauge.store.events import EventFilter
from crowdgauge.store.history import read_history
from crowdgauge.store.series import list_series

_ID_NAMESPACE = uuid.UUID("7be0c6a2-31f4-4d0e-8a55-5f1c9d3e62a7")

NoticeType = Literal["heartbeat", "history.minute", "events.expired", "webhook.test"]


@dataclass(frozen=True, slots=True)
class Message:
    """A JSON body with an id that is identical in every attempt."""

    id: str
    body: str


class Notice(ResponseModel):
    """A message that is not stored in the event log."""

    id: str
    type: NoticeType
    timestamp: datetime
    site_id: str
    data: Any


def create_heartbeat_message(context: DeliveryContext, event_filter: EventFilter) -> Message:
    timestamp, states = time.time(), context.read_states(event_filter)
    return _create_notice(context.site.site.id, "heartbeat", uuid.uuid4(), timestamp, states)


def create_minute_history_message(
    context: DeliveryContext, event_filter: EventFilter, start_time: int
) -> Message:
    """Create the notice with the history of the minute that begins at Unix time `start_time`."""
    series_list, timezone, end_time = [], context.site.timezone, start_time + 60
    for series in list_series(*context.select_subjects(event_filter)):
        with context.database.read() as connection:
            points = read_history(
                connection, series, "minute", start_time, end_time, timezone, end_time
            )
        series_list.append(HistorySeries.from_points(series, points))
    data = {"series": series_list}
    return _create_notice(context.site.site.id, "history.minute", start_time, start_time, data)


def create_expiry_message(
    context: DeliveryContext, delivered_number: int, expired_number: int
) -> Message:
    """Report that the events in (`delivered_number`, `expired_number`] expired undelivered."""
    unique_key = f"{context.epoch}/{delivered_number}/{expired_number}"
    data = {"events": expired_number - delivered_number}
    return _create_notice(context.site.site.id, "events.expired", unique_key, time.time(), data)


def create_test_message(site_id: str) -> Message:
    return _create_notice(site_id, "webhook.test", uuid.uuid4(), time.time(), {})


def _create_notice(
    site_id: str,
    notice_type: NoticeType,
    unique_key: object,
    timestamp: float,
    data: object,
) -> Message:
    """The id is derived from `unique_key`, so a notice that is created again keeps its id."""
    notice_id = str(uuid.uuid5(_ID_NAMESPACE, f"{site_id}/{notice_type}/{unique_key}"))
    notice = Notice.model_validate(
        {
            "id": notice_id,
            "type": notice_type,
            "timestamp": timestamp,
            "site_id": site_id,
            "data": data,
        }
    )
    return Message(notice_id, notice.model_dump_json())
