"""Passes ended spans to the OpenTelemetry SDK, which samples, batches and exports them."""

import ssl
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import requests
from opentelemetry.sdk.resources import SERVICE_NAME, SERVICE_VERSION, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.sampling import Decision, ParentBasedTraceIdRatio
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanKind, Status, StatusCode
from requests.adapters import HTTPAdapter
from urllib3.util import create_urllib3_context

from crowdgauge.errors import UserError
from crowdgauge.telemetry.otel_settings import OtelSettings
from crowdgauge.telemetry.propagation import (
    create_parent_context,
    create_span_context,
    format_traceparent,
    parse_traceparent,
)
from crowdgauge.telemetry.site_id import get_site_id
from crowdgauge.telemetry.tracing import AttributeValue, QueueName, RemoteParent, Span

# An unavailable collector must not delay shutdown.
CLOSE_TIMEOUT_SECONDS = 1.0

# Alerts, and slow or failed calls, each have a queue, so that no other traces can evict them.
_PRIORITY_QUEUE_SIZE = 16_384
_PRIORITY_DELAY_MILLISECONDS = 500

_SITE_ATTRIBUTE = "crowdgauge.site"


class OtlpExporter:
    """Implements `tracing.Exporter` with OTLP over HTTP or gRPC."""

    parse_traceparent = staticmethod(parse_traceparent)
    format_traceparent = staticmethod(format_traceparent)

    def __init__(self, settings: OtelSettings, service_name: str) -> None:
        self._resource = _create_resource(service_name)
        self._scope = InstrumentationScope("crowdgauge", version("crowdgauge"))
        with _translate_settings_errors():
            self._sampler = (
                TracerProvider(shutdown_on_exit=False).sampler
                if settings.sampling_ratio is None
                else ParentBasedTraceIdRatio(settings.sampling_ratio)
            )
            priority_options = (_PRIORITY_QUEUE_SIZE, _PRIORITY_DELAY_MILLISECONDS)
            self._processors: dict[QueueName, BatchSpanProcessor] = {
                "alert": BatchSpanProcessor(_create_span_exporter(settings), *priority_options),
                "call": BatchSpanProcessor(_create_span_exporter(settings), *priority_options),
                "sampled": BatchSpanProcessor(_create_span_exporter(settings)),
            }

    def should_sample(self, trace_id: int, parent: RemoteParent | None) -> bool:
        context = create_parent_context(parent) if parent else None
        decision = self._sampler.should_sample(context, trace_id, "").decision
        return decision is Decision.RECORD_AND_SAMPLE

    def export(self, spans: Sequence[Span], queue_name: QueueName) -> None:
        if self._resource.attributes.get(_SITE_ATTRIBUTE) != get_site_id():
            self._resource = add_site_id(self._resource)
        for span in spans:
            self._processors[queue_name].on_end(self._to_readable_span(span))

    def relay_span(self, span: ReadableSpan) -> None:
        """Export a span that another process has recorded."""
        self._processors["sampled"].on_end(span)

    def close(self) -> None:
        deadline = time.monotonic() + CLOSE_TIMEOUT_SECONDS
        processors = self._processors.values()
        shutdown_threads = [
            threading.Thread(target=processor.shutdown, daemon=True) for processor in processors
        ]
        for thread in shutdown_threads:
            thread.start()
        for thread in shutdown_threads:
            thread.join(max(0.0, deadline - time.monotonic()))

    def _to_readable_span(self, span: Span) -> ReadableSpan:
        return ReadableSpan(
            span.name,
            create_span_context(span.trace.id, span.id),
            create_span_context(span.trace.id, span.parent_id) if span.parent_id else None,
            self._resource,
            {
                f"crowdgauge.{name}": _format_attribute(name, value)
                for name, value in span.attributes.items()
                if value is not None
            },
            kind=SpanKind[span.kind.upper()],
            status=Status(StatusCode.ERROR, span.error_message) if span.error_message else Status(),
            # The start time may come from another host's clock.
            start_time=round(min(span.start_time, span.end_time) * 1e9),
            end_time=round(span.end_time * 1e9),
            instrumentation_scope=self._scope,
        )


def add_site_id(resource: Resource) -> Resource:
    site_id = get_site_id()
    return resource.merge(Resource({_SITE_ATTRIBUTE: site_id})) if site_id else resource


def is_collector_reachable(settings: OtelSettings, timeout_seconds: float) -> bool:
    with _translate_settings_errors():
        exporter = _create_span_exporter(settings, timeout_seconds)
    try:
        return exporter.export([]) is SpanExportResult.SUCCESS
    finally:
        exporter.shutdown()


@contextmanager
def _translate_settings_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # noqa: BLE001 - Each protocol raises its own error types.
        raise UserError(f"an OTEL_* variable is invalid: {error}") from None


def _create_span_exporter(
    settings: OtelSettings, timeout_seconds: float | None = None
) -> SpanExporter:
    if settings.protocol == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc_exporter

        return grpc_exporter.OTLPSpanExporter(timeout=timeout_seconds)
    from opentelemetry.exporter.otlp.proto.http import trace_exporter as http_exporter

    session = requests.Session() if settings.has_ca_file else None
    if session:
        session.mount("https://", _PrivateCaAdapter())
    return http_exporter.OTLPSpanExporter(timeout=timeout_seconds, session=session)


class _PrivateCaAdapter(HTTPAdapter):
    """Verifies without `VERIFY_X509_STRICT`, which rejects a CA made by `openssl req -x509`."""

    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        context = create_urllib3_context()
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.hostname_checks_common_name = True  # Only where there is no subjectAltName.
        super().init_poolmanager(*arguments, ssl_context=context, **options)


def _create_resource(service_name: str) -> Resource:
    resource = Resource.create({SERVICE_VERSION: version("crowdgauge")})
    is_unnamed = str(resource.attributes[SERVICE_NAME]).startswith("unknown_service")
    return resource.merge(Resource({SERVICE_NAME: service_name})) if is_unnamed else resource


def _format_attribute(name: str, value: AttributeValue) -> str | int | float | bool:
    assert value is not None
    if name.endswith("_at"):
        return datetime.fromtimestamp(float(value), UTC).isoformat().replace("+00:00", "Z")
    return value
