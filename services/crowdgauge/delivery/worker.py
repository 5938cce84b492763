"""Delivers the outbox to one receiver: in order, at least once, one message at a time."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

from crowdgauge.config.label_selector import parse_label_selector
from crowdgauge.config.webhook import Webhook
from crowdgauge.delivery import messages
from crowdgauge.delivery.context import DeliveryContext
from crowdgauge.delivery.messages import Message
from crowdgauge.delivery.retry import RetryPolicy, SendError, send_with_retry
from crowdgauge.delivery.telemetry import DeliveryTelemetry
from crowdgauge.schemas.events import Event
from crowdgauge.store import receivers
from crowdgauge.store.database import StoreUnavailableError
from crowdgauge.store.events import EventFilter, read_events, read_log_head
from crowdgauge.store.receivers import UNDELIVERED_RETENTION_DAYS, Receiver

logger = logging.getLogger(__name__)

BATCH_SIZE = 100
IDLE_POLL_SECONDS = 0.1
SAVE_INTERVAL_SECONDS = 1.0
"""How often progress is saved. After a crash, about this much traffic is delivered again."""

# Every crossing would flood a chat channel or an alarm list.
_DEFAULT_PRESET_TYPES = ("alert.fired", "alert.cleared", "site.resumed")


class _StoppedError(Exception):
    """Unwinds the worker after a stop request, or after its receiver was removed."""


@dataclass(frozen=True, slots=True)
class Subscription:
    """Selects the messages that a receiver is sent."""

    receiver_id: str
    event_filter: EventFilter = field(default_factory=EventFilter)
    heartbeat_seconds: int | None = None
    include_minute_rollups: bool = False

    @classmethod
    def from_webhook(cls, webhook: Webhook) -> Self:
        has_subjects = webhook.cameras or webhook.spaces
        event_filter = EventFilter(
            webhook.types or (_DEFAULT_PRESET_TYPES if webhook.preset else None),
            webhook.cameras if has_subjects else None,
            webhook.spaces if has_subjects else None,
            labels=parse_label_selector(webhook.match_labels),
        )
        receiver_id = receivers.get_webhook_receiver_id(webhook.id)
        return cls(receiver_id, event_filter, webhook.heartbeat_seconds, webhook.minute_rollups)


class DeliveryWorker:
    """Runs on its own thread, so that an unavailable receiver does not delay the others.

    Args:
        send_message: Makes one attempt, and raises `SendError` unless the message was accepted.
    """

    def __init__(
        self,
        context: DeliveryContext,
        subscription: Subscription,
        send_message: Callable[[Message], None],
        retry_policy: RetryPolicy,
        stop_event: threading.Event,
        telemetry: DeliveryTelemetry,
    ) -> None:
        self._context = context
        self._subscription = subscription
        self._send_message = send_message
        self._retry_policy = retry_policy
        self._stop_event = stop_event
        self._telemetry = telemetry
        self._receiver_id = subscription.receiver_id
        # An event number of -1 means that the stored progress has not been loaded yet.
        self._progress = self._saved_progress = Receiver(self._receiver_id, -1, 0)
        self._next_save_time = self._next_heartbeat_time = self._next_resend_poll_time = 0.0
        self._pending_commit_time: float | None = None

    def run(self) -> None:
        with (
            self._telemetry.track_receiver(self._receiver_id, self._get_lag_seconds),
            suppress(_StoppedError),
        ):
            while not self._stop_event.is_set():
                try:
                    is_busy = self._send_pending_messages()
                except StoreUnavailableError:
                    self._stop_event.wait(SAVE_INTERVAL_SECONDS)
                else:
                    self._stop_event.wait(0 if is_busy else IDLE_POLL_SECONDS)
        self._save_progress(force=True)

    def _get_lag_seconds(self) -> float:
        return time.time() - commit_time if (commit_time := self._pending_commit_time) else 0.0

    def _send_pending_messages(self) -> bool:
        """Send one batch of each message kind. Return False if nothing was pending."""
        if self._progress.event_number < 0:
            with self._context.database.read() as connection:
                stored_progress = receivers.read_receivers(connection).get(self._receiver_id)
            if stored_progress is None:
                raise _StoppedError
            self._progress = self._saved_progress = stored_progress
        self._send_heartbeat()
        is_busy = self._resend_dead_letters() | self._send_events() | self._send_minute_history()
        self._save_progress()
        return is_busy

    def _send_events(self) -> bool:
        context, event_filter = self._context, self._subscription.event_filter
        delivered_number, last_number = self._progress.event_number, context.last_event_number
        if delivered_number >= last_number:
            return False
        with context.database.read() as connection:
            rows = read_events(
                connection, delivered_number, BATCH_SIZE, event_filter, max_number=last_number
            )
            expired_number = read_log_head(connection).expired_number
        if delivered_number < expired_number:
            expiry_message = messages.create_expiry_message(
                context, delivered_number, expired_number
            )
            self._deliver_message(expiry_message)
            self._update_progress(event_number=expired_number)
            return True
        for row in rows:
            event = Event.from_stored_event(row, context.config, context.epoch)
            self._pending_commit_time = row.committed_at
            self._deliver_message(Message(event.id, event.model_dump_json()))
            self._update_progress(event_number=row.number)
        self._pending_commit_time = None
        if len(rows) < BATCH_SIZE:
            self._update_progress(event_number=last_number)
        return True

    def _send_minute_history(self) -> bool:
        context, subscription = self._context, self._subscription
        oldest_minute = int(time.time() - UNDELIVERED_RETENTION_DAYS * 86_400) // 60 * 60
        start_time = max(self._progress.next_minute, oldest_minute)
        if not subscription.include_minute_rollups or context.history_watermark < start_time + 60:
            return False
        self._deliver_message(
            messages.create_minute_history_message(context, subscription.event_filter, start_time)
        )
        self._update_progress(next_minute=start_time + 60)
        return True

    def _resend_dead_letters(self) -> bool:
        if time.monotonic() < self._next_resend_poll_time:
            return False
        database, receiver_id = self._context.database, self._receiver_id
        with database.read() as connection:
            dead_letters = receivers.read_dead_letters(
                connection, receiver_id, 0, BATCH_SIZE, resends_only=True
            )
        for dead_letter in dead_letters:
            if self._deliver_message(Message(dead_letter.message_id, dead_letter.body)):
                with database.write() as connection:
                    receivers.remove_dead_letter(connection, receiver_id, dead_letter.message_id)
        if not dead_letters:
            self._next_resend_poll_time = time.monotonic() + SAVE_INTERVAL_SECONDS
        return bool(dead_letters)

    def _send_heartbeat(self) -> None:
        """A heartbeat is not retried, because the next one supersedes it."""
        subscription = self._subscription
        if subscription.heartbeat_seconds and time.monotonic() >= self._next_heartbeat_time:
            self._next_heartbeat_time = time.monotonic() + subscription.heartbeat_seconds
            self._attempt_send(
                messages.create_heartbeat_message(self._context, subscription.event_filter)
            )

    def _deliver_message(self, message: Message) -> bool:
        """Return True once `message` is accepted, or False once it is stored as a dead letter."""
        error = send_with_retry(
            partial(self._attempt_send, message), self._retry_policy, self._wait_before_retry
        )
        if error is None:
            return True
        receiver_id = self._receiver_id
        logger.warning("Parked a message for %s: %s", receiver_id, error)
        with self._context.database.write() as connection:
            receivers.add_dead_letter(connection, receiver_id, message.id, message.body, str(error))
        self._telemetry.dead_letter_counter.labels(receiver_id).inc()
        return False

    def _wait_before_retry(self, delay_seconds: float) -> None:
        self._save_progress(force=True)
        self._stop_event.wait(delay_seconds)

    def _attempt_send(self, message: Message, attempt_number: int = 1) -> SendError | None:
        if self._stop_event.is_set():
            raise _StoppedError
        try:
            with self._telemetry.instrument_attempt(self._receiver_id, message, attempt_number):
                self._send_message(message)
        except SendError as error:
            if str(error) != self._progress.fault:
                logger.warning("Cannot deliver to %s: %s", self._receiver_id, error)
            self._update_progress(fault=str(error))
            return error
        self._update_progress(fault=None, delivered_at=time.time())
        return None

    def _update_progress(self, **changes: Any) -> None:
        self._progress = replace(self._progress, **changes)
        self._save_progress()

    def _save_progress(self, *, force: bool = False) -> None:
        is_due = force or time.monotonic() >= self._next_save_time
        if is_due and self._progress != self._saved_progress:
            with suppress(StoreUnavailableError):
                with self._context.database.write() as connection:
                    receivers.save_receiver(connection, self._progress)
                self._saved_progress = self._progress
            self._next_save_time = time.monotonic() + SAVE_INTERVAL_SECONDS
