"""The status of push delivery, and its parked messages (dead letters)."""

import json
from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import Connection

from crowdgauge.api.context import CallContext
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.operation import define_operation
from crowdgauge.api.pagination import (
    DEFAULT_PAGE_SIZE,
    Cursor,
    NumericCursor,
    PagedResponse,
    PageSize,
    paginate,
    paginate_by_key,
)
from crowdgauge.config.fields import Text
from crowdgauge.schemas.base import ResponseModel
from crowdgauge.store import receivers
from crowdgauge.store.events import read_log_head

ReceiverId = Annotated[Text, Field(description="`mqtt`, or `webhook:` followed by a webhook id.")]


class Receiver(ResponseModel):
    """A webhook or the MQTT broker."""

    id: ReceiverId
    waiting_events: int
    """The number of events that the receiver lags behind the log, before its filters."""
    parked_messages: int
    delivered_at: datetime | None
    fault: str | None
    """The error message of the last attempt, if it failed."""


class ListReceiversResponse(PagedResponse):
    """Receivers, sorted by id."""

    receivers: list[Receiver]


class ParkedMessage(ResponseModel):
    """A dead letter: a message that its receiver rejected until the retry limit was reached."""

    message_id: str
    body: dict[str, Any]
    cause: str
    parked_at: datetime
    resend: bool
    """The message is queued for redelivery."""


class ListParkedMessagesResponse(PagedResponse):
    """Parked messages, oldest first."""

    messages: list[ParkedMessage]


class ResendParkedMessagesResponse(ResponseModel):
    """The number of messages that were queued for redelivery."""

    queued: int


@define_operation("GET /v1/receivers", "admin", requires_site_scope=True)
def list_receivers(
    call: CallContext, limit: PageSize = DEFAULT_PAGE_SIZE, cursor: Cursor = None
) -> ListReceiversResponse:
    """List the delivery status of each webhook and of the MQTT broker."""
    with call.open_read_transaction() as connection:
        stored_receivers = receivers.read_receivers(connection).values()
        dead_letter_counts = receivers.count_dead_letters(connection)
        last_number = read_log_head(connection).last_number
    page, next_cursor = paginate_by_key(
        stored_receivers, lambda receiver: receiver.id, cursor, limit
    )
    items = [
        asdict(receiver)
        | {
            "waiting_events": last_number - receiver.event_number,
            "parked_messages": dead_letter_counts.get(receiver.id, 0),
        }
        for receiver in page
    ]
    return ListReceiversResponse.model_validate({"receivers": items, "next_cursor": next_cursor})


@define_operation("GET /v1/receivers/{receiver_id}/parked", "admin", requires_site_scope=True)
def list_parked_messages(
    call: CallContext,
    receiver_id: ReceiverId,
    limit: PageSize = DEFAULT_PAGE_SIZE,
    cursor: NumericCursor = None,
) -> ListParkedMessagesResponse:
    """List the messages that a receiver rejected until the retry limit was reached."""
    with call.open_read_transaction() as connection:
        _check_receiver_exists(connection, receiver_id)
        rows = receivers.read_dead_letters(connection, receiver_id, int(cursor or 0), limit + 1)
    page, next_cursor = paginate(rows, lambda row: row.number, limit)
    items = [asdict(row) | {"body": json.loads(row.body)} for row in page]
    return ListParkedMessagesResponse.model_validate(
        {"messages": items, "next_cursor": next_cursor}
    )


@define_operation(
    "POST /v1/receivers/{receiver_id}/parked/resend",
    "admin",
    requires_site_scope=True,
    success_status=202,
)
def resend_parked_messages(
    call: CallContext,
    receiver_id: ReceiverId,
    message_id: Annotated[Text | None, Field(description="Only this one. If unset, all.")] = None,
) -> ResendParkedMessagesResponse:
    """Queue parked messages for redelivery, with their original ids."""
    with call.open_audited_transaction() as connection:
        _check_receiver_exists(connection, receiver_id)
        queued_count = receivers.request_resend(connection, receiver_id, message_id)
        if message_id is not None and not queued_count:
            message = f"there is no parked message {message_id!r}"
            raise ApiError(ErrorReason.NOT_FOUND, message, "message_id")
    return ResendParkedMessagesResponse(queued=queued_count)


def _check_receiver_exists(connection: Connection, receiver_id: str) -> None:
    if receiver_id not in receivers.read_receivers(connection):
        message = f"there is no receiver {receiver_id!r}; use mqtt, or webhook: and a webhook id"
        raise ApiError(ErrorReason.NOT_FOUND, message, "receiver_id")
