"""The aggregator's spans: a frame's processing, its commit, and the alerts that it fired."""

import logging
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from crowdgauge.aggregator.batch import Batch
from crowdgauge.analytics.results import AlertChange
from crowdgauge.pipeline.camera import CameraPipeline
from crowdgauge.store.alerts import AlertOrigin, AlertTransition
from crowdgauge.telemetry.tracing import (
    Span,
    Tracer,
    derive_alert_span_id,
    get_current_span,
)
from crowdgauge.transport.base import FrameMessage
from crowdgauge.vision.frame import Frame

logger = logging.getLogger(__name__)


@contextmanager
def trace_frame(
    tracer: Tracer, pipeline: CameraPipeline, message: FrameMessage[Frame]
) -> Iterator[Span | None]:
    """Continue the reader's trace. An unsampled frame is still exported if it fires an alert."""
    if tracer.exporter is None:
        yield None
        return
    parent = tracer.extract_parent(message.traceparent)
    # Triton records spans only for requests that are sampled in advance.
    is_sampled = parent is not None or pipeline.counter.is_alert_due(message.frame.time)
    with tracer.start_trace(
        "count", parent, "consumer", is_sampled, camera=pipeline.camera.id
    ) as root:
        try:
            yield root
        finally:
            if root and root.trace.is_exported:
                _record_upstream_spans(root, message)


def _record_upstream_spans(root: Span, message: FrameMessage[Frame]) -> None:
    read_time, root.start_time = root.start_time, message.received_time
    root.attributes |= {"frame": message.frame.index, "unchanged": message.frame.is_unchanged}
    root.record_child("queue", root.start_time, read_time)
    if root.parent_id is None:
        root.start_time -= message.decode_seconds
        root.record_child("decode", root.start_time, message.received_time)


class PendingTraces:
    """The exported traces whose results go into the next batch."""

    def __init__(self) -> None:
        self._roots: dict[int, Span] = {}

    def add_current_trace(self) -> None:
        if (span := get_current_span()) and span.trace.is_exported and span.trace.root:
            self._roots[span.trace.id] = span.trace.root

    def create_alert_origin(
        self, change: AlertChange, model_version: str | None, received_time: float | None = None
    ) -> AlertOrigin:
        """If `change` fires an alert, link the current trace to the alert and export it."""
        if change.state != "fired" or (span := get_current_span()) is None:
            return AlertOrigin(None, model_version, received_time)
        span.trace.has_alert = True
        self.add_current_trace()
        return AlertOrigin(span.trace.hex_id, model_version, received_time)

    def drain_traces(self) -> list[Span]:
        roots, self._roots = self._roots, {}
        return list(roots.values())


def report_commit(
    batches: Iterable[Batch], accepted_names: Collection[str], start_time: float
) -> None:
    """End the batches' traces and log their alerts.

    A batch that is not in `accepted_names` may still have been stored by an earlier attempt.
    """
    end_time = time.time()
    for batch in batches:
        error_message = (
            None
            if batch.checkpoint.name in accepted_names
            else "the commit was rejected or got no reply"
        )
        roots = {root.trace.hex_id: root for root in batch.traces}
        for root in roots.values():
            root.record_child("batch", root.end_time or start_time, start_time)
            root.record_child("commit", start_time, end_time, error_message)
        for transition in batch.events:
            if isinstance(transition, AlertTransition) and transition.change.state == "fired":
                _report_alert(
                    transition, roots.get(transition.origin.trace_id or ""), end_time, error_message
                )


def _report_alert(
    transition: AlertTransition, root: Span | None, end_time: float, error_message: str | None
) -> None:
    change, origin = transition.change, transition.origin
    if not error_message:
        subject = transition.camera_id or transition.space_id
        fields = {"alert_id": transition.alert_id, "trace_id": origin.trace_id}
        logger.info("Alert %s fired for %s", change.rule, subject, extra=fields)
    if root is None:
        return
    if transition.space_id:
        root.record_child("doors", change.fired_at, root.start_time)
    root.record_child(
        "alert",
        origin.received_at or change.fired_at,
        end_time,
        error_message,
        derive_alert_span_id(transition.alert_id),
        alert_id=transition.alert_id,
        rule=change.rule,
        camera=transition.camera_id,
        space=transition.space_id,
        model_version=origin.model_version,
        met_at=change.met_at,
        received_at=origin.received_at,
        committed_at=None if error_message else end_time,
    )
