"""Keeps one delivery worker running for each webhook and for the MQTT broker."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from crowdgauge.concurrency.threads import Job, ThreadGroup, stop_groups
from crowdgauge.config import Source
from crowdgauge.delivery.context import DeliveryContext
from crowdgauge.delivery.messages import Message
from crowdgauge.delivery.settings import DeliverySettings
from crowdgauge.delivery.telemetry import DeliveryTelemetry
from crowdgauge.delivery.worker import IDLE_POLL_SECONDS, DeliveryWorker, Subscription
from crowdgauge.store.database import Database, StoreUnavailableError
from crowdgauge.store.events import EventFilter, read_events
from crowdgauge.store.receivers import MQTT_RECEIVER, add_receiver, get_webhook_receiver_id
from crowdgauge.store.webhooks import StoredWebhook, read_webhooks
from crowdgauge.transport.base import Transport

RECONCILE_INTERVAL_SECONDS = 0.5
STOP_TIMEOUT_SECONDS = 1.0
"""How long a stop waits for attempts in flight. An attempt that takes longer is repeated later."""


@contextmanager
def run_delivery(
    settings: DeliverySettings,
    database: Database,
    transport: Transport[Any],
    telemetry: DeliveryTelemetry | None = None,
) -> Iterator[None]:
    """Deliver messages until the block exits. Only the holder of the site lease may call this."""
    context = DeliveryContext(database, transport)
    dispatcher = _Dispatcher(settings, context, telemetry or DeliveryTelemetry())
    threads = _start_threads(dispatcher.run)
    try:
        yield
    finally:
        stop_groups([threads], 2 * STOP_TIMEOUT_SECONDS)


def _start_threads(*jobs: Job) -> ThreadGroup:
    threads = ThreadGroup()
    for job in jobs:
        threads.start_thread("delivery", job)
    return threads


@dataclass(frozen=True, slots=True)
class _RunningReceiver:
    """The threads of one receiver, and the configuration with which they were started."""

    config: object
    threads: ThreadGroup


class _Dispatcher:
    """Refreshes the shared context, and reconciles the workers with the stored receivers."""

    def __init__(
        self, settings: DeliverySettings, context: DeliveryContext, telemetry: DeliveryTelemetry
    ) -> None:
        self._settings = settings
        self._context = context
        self._telemetry = telemetry
        self._broker = settings.parse_broker_url()
        self._receivers: dict[str, _RunningReceiver] = {}

    def run(self, stop_event: threading.Event) -> None:
        next_reconcile_time = 0.0
        while not stop_event.is_set():
            with suppress(StoreUnavailableError):
                self._context.refresh()
                if time.monotonic() >= next_reconcile_time:
                    self._reconcile_workers()
                    next_reconcile_time = time.monotonic() + RECONCILE_INTERVAL_SECONDS
            stop_event.wait(IDLE_POLL_SECONDS if self._receivers else RECONCILE_INTERVAL_SECONDS)
        self._stop_workers(list(self._receivers))

    def _reconcile_workers(self) -> None:
        """Stop the workers that failed or whose configuration changed, and start missing ones."""
        with self._context.database.read() as connection:
            webhooks = {
                get_webhook_receiver_id(webhook_id): stored_webhook
                for webhook_id, stored_webhook in read_webhooks(connection).items()
            }
        # All MQTT topics, including that of the will, contain the site id.
        configs = {**webhooks, MQTT_RECEIVER: self._context.site.site.id}
        outdated_ids = [
            receiver_id
            for receiver_id, receiver in self._receivers.items()
            if receiver.config != configs.get(receiver_id) or not receiver.threads.is_running
        ]
        self._stop_workers(outdated_ids)
        for receiver_id in webhooks.keys() - self._receivers.keys():
            threads = _start_threads(self._create_webhook_job(webhooks[receiver_id]))
            self._receivers[receiver_id] = _RunningReceiver(configs[receiver_id], threads)
        if self._broker and MQTT_RECEIVER not in self._receivers:
            threads = _start_threads(*self._create_mqtt_jobs(self._broker))
            self._receivers[MQTT_RECEIVER] = _RunningReceiver(configs[MQTT_RECEIVER], threads)

    def _stop_workers(self, receiver_ids: list[str]) -> None:
        groups = [self._receivers.pop(receiver_id).threads for receiver_id in receiver_ids]
        stop_groups(groups, STOP_TIMEOUT_SECONDS)

    def _create_webhook_job(self, stored_webhook: StoredWebhook) -> Job:
        from crowdgauge.delivery.presets import create_webhook_sender

        context, settings, webhook = self._context, self._settings, stored_webhook.webhook
        subscription = Subscription.from_webhook(webhook)

        def run_webhook_worker(stop_event: threading.Event) -> None:
            with closing(
                create_webhook_sender(stored_webhook, context.database.cipher, settings)
            ) as sender:
                self._run_worker(subscription, sender.send_message, stop_event)

        return run_webhook_worker

    def _create_mqtt_jobs(self, broker: Source) -> tuple[Job, Job]:
        from crowdgauge.delivery.mqtt import MqttPublisher

        with self._context.database.write() as connection:
            # A new broker also receives the events committed while the lease was being acquired.
            recent_filter = EventFilter(since=time.time() - 60)
            recent_events = read_events(connection, limit=1, event_filter=recent_filter)
            delivered_number = recent_events[0].number - 1 if recent_events else None
            add_receiver(connection, MQTT_RECEIVER, delivered_number)
        publisher = MqttPublisher(broker, self._settings, self._context)
        subscription = Subscription(MQTT_RECEIVER)
        return publisher.run, partial(self._run_worker, subscription, publisher.send_message)

    def _run_worker(
        self,
        subscription: Subscription,
        send_message: Callable[[Message], None],
        stop_event: threading.Event,
    ) -> None:
        retry_policy = self._settings.retry_policy
        DeliveryWorker(
            self._context, subscription, send_message, retry_policy, stop_event, self._telemetry
        ).run()
