"""W3C `traceparent` headers, through OpenTelemetry's propagator.

Only `otlp` imports this module, so that OpenTelemetry is not loaded while tracing is disabled.
"""

from opentelemetry.context import Context
from opentelemetry.trace import (
    NonRecordingSpan,
    SpanContext,
    TraceFlags,
    get_current_span,
    set_span_in_context,
)
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from crowdgauge.telemetry.tracing import RemoteParent

_PROPAGATOR = TraceContextTextMapPropagator()


def parse_traceparent(header: str) -> RemoteParent | None:
    """Return None for a malformed header, as the W3C specification requires."""
    context = get_current_span(_PROPAGATOR.extract({"traceparent": header})).get_span_context()
    if not context.is_valid:
        return None
    return RemoteParent(context.trace_id, context.span_id, context.trace_flags.sampled)


def format_traceparent(parent: RemoteParent) -> str:
    headers: dict[str, str] = {}
    _PROPAGATOR.inject(headers, create_parent_context(parent))
    return headers["traceparent"]


def create_parent_context(parent: RemoteParent) -> Context:
    return set_span_in_context(NonRecordingSpan(create_span_context(*parent)), Context())


def create_span_context(trace_id: int, span_id: int, is_sampled: bool = True) -> SpanContext:
    return SpanContext(trace_id, span_id, False, TraceFlags(is_sampled))
