"""Metrics of push delivery, and the spans that it adds to an alert's trace."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from crowdgauge.delivery.messages import Message
from crowdgauge.telemetry.metrics import LATENCY_BUCKETS
from crowdgauge.telemetry.tracing import NOOP_TRACER, OptionalSpanContext, Tracer

_LABEL_NAMES = ("receiver",)


class DeliveryTelemetry:
    """One instance per process, shared by all workers. Every metric is labelled by receiver."""

    def __init__(
        self, registry: CollectorRegistry | None = None, tracer: Tracer = NOOP_TRACER
    ) -> None:
        self._tracer = tracer
        self._failure_counter = Counter(
            "crowdgauge_delivery_failures", "Failed attempts.", _LABEL_NAMES, registry=registry
        )
        self.dead_letter_counter = Counter(
            "crowdgauge_delivery_parked",
            "Messages parked after reaching the retry limit.",
            _LABEL_NAMES,
            registry=registry,
        )
        self._lag_callbacks: dict[str, Callable[[], float]] = {}
        self._lag_gauge = Gauge(
            "crowdgauge_delivery_lag_seconds",
            "Time since the commit of the event that is being sent.",
            _LABEL_NAMES,
            registry=registry,
        )
        self._duration_histogram = Histogram(
            "crowdgauge_delivery_attempt_seconds",
            "Duration of delivery attempts.",
            _LABEL_NAMES,
            buckets=LATENCY_BUCKETS,
            registry=registry,
        )

    @contextmanager
    def track_receiver(
        self, receiver_id: str, get_lag_seconds: Callable[[], float]
    ) -> Iterator[None]:
        """Export the receiver's lag until the block exits."""
        # Prometheus misses a counter's first increment unless it has scraped a zero before.
        self._failure_counter.labels(receiver_id)
        self.dead_letter_counter.labels(receiver_id)
        self._lag_callbacks[receiver_id] = get_lag_seconds
        self._lag_gauge.labels(receiver_id).set_function(get_lag_seconds)
        try:
            yield
        finally:
            # A worker that was blocked in an attempt may exit after its successor has started.
            if self._lag_callbacks[receiver_id] is get_lag_seconds:
                self._lag_gauge.remove(receiver_id)

    @contextmanager
    def instrument_attempt(
        self, receiver_id: str, message: Message, attempt_number: int
    ) -> Iterator[None]:
        """Time and trace one attempt. It counts as a failure if the block raises."""
        with (
            self._start_attempt_span(receiver_id, message, attempt_number),
            self._duration_histogram.labels(receiver_id).time(),
            self._failure_counter.labels(receiver_id).count_exceptions(),
        ):
            yield

    def _start_attempt_span(
        self, receiver_id: str, message: Message, attempt_number: int
    ) -> OptionalSpanContext:
        if self._tracer.exporter is None or '"trace_id":"' not in message.body:
            return nullcontext()
        # The ids are parsed from the body, because a dead letter stores nothing else.
        event = json.loads(message.body)
        if not event["type"].startswith("alert.") or not event["data"].get("trace_id"):
            return nullcontext()
        data = event["data"]
        alert_id, trace_id = data["alert"], data["trace_id"]
        if attempt_number == 1 and event["type"] == "alert.fired":
            with self._tracer.continue_alert_trace(
                "outbox", alert_id, trace_id, "internal", receiver=receiver_id
            ) as outbox_span:
                if outbox_span:
                    outbox_span.start_time = datetime.fromisoformat(
                        data["committed_at"]
                    ).timestamp()
        return self._tracer.continue_alert_trace(
            "deliver",
            alert_id,
            trace_id,
            "client",
            receiver=receiver_id,
            event=event["type"],
            attempt=attempt_number,
        )
