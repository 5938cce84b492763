"""Lightweight spans, recorded for every frame and exported by tail sampling.

Whether a frame fires an alert is known only after analytics, so its spans are buffered and
exported only if it was sampled or fired an alert. Recording every frame with the OpenTelemetry
SDK's spans exceeds the tracing budget (`python -m benchmarks.tracing --components`).
Times are Unix seconds.
"""

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from heapq import nlargest
from operator import attrgetter
from random import getrandbits
from typing import Literal, NamedTuple, Protocol, Self

from crowdgauge.errors import UserError

SpanKindName = Literal["internal", "server", "client", "producer", "consumer"]
AttributeValue = str | int | float | bool | None
QueueName = Literal["alert", "call", "sampled"]

MAX_BUFFERED_SPANS = 512
"""Per trace. At this count the shorter half is dropped, so that a stream's memory is bounded."""

_get_duration = attrgetter("duration_seconds")
_NOOP_SPAN = nullcontext()
_current_span: ContextVar[Span | None] = ContextVar("span", default=None)


class RemoteParent(NamedTuple):
    """The context of a parent span in another process."""

    trace_id: int
    span_id: int
    is_sampled: bool


class Exporter(Protocol):
    """The tracer's interface to OpenTelemetry. No method blocks."""

    def parse_traceparent(self, header: str) -> RemoteParent | None: ...

    def format_traceparent(self, parent: RemoteParent) -> str: ...

    def should_sample(self, trace_id: int, parent: RemoteParent | None) -> bool: ...

    def export(self, spans: Sequence[Span], queue_name: QueueName) -> None: ...


class DiscardingExporter:
    """An `Exporter` that samples nothing and sends nothing."""

    def parse_traceparent(self, header: str) -> None:
        return None

    def format_traceparent(self, parent: RemoteParent) -> str:
        return ""

    def should_sample(self, trace_id: int, parent: RemoteParent | None) -> bool:
        return False

    def export(self, spans: Sequence[Span], queue_name: QueueName) -> None:
        pass


@dataclass(slots=True)
class Trace:
    """This process's part of a trace.

    Attributes:
        is_sampled: The trace is exported, and its context propagates to outgoing requests.
        has_alert: The trace is exported regardless of sampling, through the alert queue.
        is_slow_or_failed: The same for an API call, through the call queue.
        root: The local root span, until it ends.
        ended_spans: Buffered until the root span ends.
    """

    id: int
    exporter: Exporter
    is_sampled: bool
    has_alert: bool = False
    is_slow_or_failed: bool = False
    root: Span | None = None
    ended_spans: list[Span] = field(default_factory=list)

    @property
    def is_exported(self) -> bool:
        return self.is_sampled or self.has_alert or self.is_slow_or_failed

    @property
    def hex_id(self) -> str:
        return f"{self.id:032x}"

    def export_spans(self, spans: Sequence[Span]) -> None:
        queue_name: QueueName = "call" if self.is_slow_or_failed else "sampled"
        self.exporter.export(spans, "alert" if self.has_alert else queue_name)

    def find_slowest_leaf(self) -> Span | None:
        """Return the longest ended span that has no children."""
        spans = self.ended_spans.copy()
        parent_ids = {span.parent_id for span in spans}
        leaves = (span for span in spans if span.id not in parent_ids)
        return max(leaves, key=_get_duration, default=None)

    def drop_shortest_spans(self) -> None:
        spans = self.ended_spans.copy()  # Another thread may append.
        self.ended_spans = nlargest(MAX_BUFFERED_SPANS // 2, spans, key=_get_duration)
        if self.root:
            previous_count = int(self.root.attributes.get("dropped_spans") or 0)
            dropped_count = len(spans) - MAX_BUFFERED_SPANS // 2
            self.root.attributes["dropped_spans"] = previous_count + dropped_count


@dataclass(slots=True, eq=False)
class Span:
    """A context manager that is the current span until it exits.

    Attributes:
        error_message: One line that contains no secret.
    """

    trace: Trace
    name: str
    parent_id: int | None
    kind: SpanKindName
    start_time: float
    attributes: dict[str, AttributeValue]
    id: int = field(default_factory=lambda: getrandbits(64) or 1)
    end_time: float = 0.0
    error_message: str | None = None
    _previous_span: Span | None = None

    @property
    def duration_seconds(self) -> float:
        return self.end_time - self.start_time

    def __enter__(self) -> Self:
        self._previous_span = _current_span.get()
        _current_span.set(self)
        return self

    def __exit__(
        self, _exception_type: object, exception: BaseException | None, _traceback: object
    ) -> None:
        # Not `reset(token)`: a stream may end in a different context than it started in.
        _current_span.set(self._previous_span)
        if isinstance(exception, Exception) and not self.error_message:
            # Other exceptions' messages may contain a URL with a password.
            self.error_message = (
                str(exception) if isinstance(exception, UserError) else type(exception).__name__
            )
        self.end_time, trace = time.time(), self.trace
        if len(trace.ended_spans) >= MAX_BUFFERED_SPANS:
            trace.drop_shortest_spans()
        trace.ended_spans.append(self)
        if trace.root is self:
            # This also breaks the reference cycles, which avoids garbage collection.
            spans, trace.ended_spans, trace.root = trace.ended_spans, [], None
            if trace.is_exported:
                trace.export_spans(spans)

    def record_child(
        self,
        name: str,
        start_time: float,
        end_time: float,
        error_message: str | None = None,
        span_id: int | None = None,
        **attributes: AttributeValue,
    ) -> None:
        """Export a completed child span. Thread-safe, and valid after this span has ended."""
        if (trace := self.trace).is_exported:
            child = Span(
                trace,
                name,
                self.id,
                "internal",
                start_time,
                attributes,
                end_time=end_time,
                error_message=error_message,
            )
            child.id = span_id or child.id
            trace.export_spans([child])


OptionalSpanContext = AbstractContextManager[Span | None]


@dataclass(frozen=True, slots=True)
class Tracer:
    """Starts traces. Without an exporter, `start_trace` and `start_span` are no-ops."""

    exporter: Exporter | None = None

    def extract_parent(self, traceparent: str | None) -> RemoteParent | None:
        """Parse a W3C header. None if it is absent or malformed, or if tracing is disabled."""
        if self.exporter is None or not traceparent:
            return None
        return self.exporter.parse_traceparent(traceparent)

    def start_trace(
        self,
        name: str,
        parent: RemoteParent | None = None,
        kind: SpanKindName = "internal",
        is_sampled: bool | None = None,
        **attributes: AttributeValue,
    ) -> OptionalSpanContext:
        """Return a trace's local root span. With `is_sampled` None, the sampler decides."""
        if self.exporter is None:
            return _NOOP_SPAN
        trace_id, parent_id = parent[:2] if parent else (getrandbits(128) or 1, None)
        if is_sampled is None:
            is_sampled = self.exporter.should_sample(trace_id, parent)
        trace = Trace(trace_id, self.exporter, is_sampled)
        trace.root = Span(trace, name, parent_id, kind, time.time(), attributes)
        return trace.root

    def continue_alert_trace(
        self,
        name: str,
        alert_id: str,
        trace_id: str,
        kind: SpanKindName,
        **attributes: AttributeValue,
    ) -> OptionalSpanContext:
        """Return a child of a committed alert's span, which another replica may have created."""
        parent = RemoteParent(int(trace_id, 16), derive_alert_span_id(alert_id), True)
        root = self.start_trace(name, parent, kind, True, alert_id=alert_id, **attributes)
        if isinstance(root, Span):
            root.trace.has_alert = True
        return root


NOOP_TRACER = Tracer()


def start_span(
    name: str, kind: SpanKindName = "internal", **attributes: AttributeValue
) -> OptionalSpanContext:
    """Return a child of the current span, or a no-op context if there is none."""
    if (parent := _current_span.get()) is None:
        return _NOOP_SPAN
    return Span(parent.trace, name, parent.id, kind, time.time(), attributes)


def is_in_call() -> bool:
    """Return True if the current span belongs to an API call that has not ended."""
    span = _current_span.get()
    return span is not None and (root := span.trace.root) is not None and root.kind == "server"


def start_call_span(
    name: str, kind: SpanKindName = "internal", **attributes: AttributeValue
) -> OptionalSpanContext:
    """Like `start_span`, but only in an API call, so that shared code adds no span to a frame."""
    return start_span(name, kind, **attributes) if is_in_call() else _NOOP_SPAN


def get_current_span() -> Span | None:
    return _current_span.get()


def get_traceparent() -> str | None:
    """Return the current span's W3C header if sampled. Triton traces any request that has one."""
    if (span := _current_span.get()) is None or not span.trace.is_sampled:
        return None
    return span.trace.exporter.format_traceparent(RemoteParent(span.trace.id, span.id, True))


def get_trace_headers() -> dict[str, str]:
    return {"traceparent": header} if (header := get_traceparent()) else {}


def derive_alert_span_id(alert_id: str) -> int:
    """Derive an alert's span id from `alert_id`, so that the span id need not be stored."""
    return int(alert_id.replace("-", "")[:16], 16)
