"""The metrics, the trace and the log line of each API call."""

import asyncio
import json
import logging
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from crowdgauge.api.auth.rate_limiter import RateLimiter
from crowdgauge.api.errors import ApiError
from crowdgauge.api.operation import Operation
from crowdgauge.telemetry.tracing import DiscardingExporter, Span, Tracer, get_current_span

logger = logging.getLogger(__name__)

TRACE_ID_HEADER = "x-trace-id"
MAX_CLIENT_ERROR_REPORTS_PER_SECOND = 100
"""Client errors need no key, so above this rate they are counted but neither traced nor logged."""

_MAX_PARAMETERS_LENGTH = 1000
_SECRET_NAME_PATTERN = re.compile("password|secret|token|signature|url|source")


class ApiTelemetry:
    """Registers the API's metrics in `registry`. `count_streams` is called at each scrape."""

    def __init__(
        self,
        registry: CollectorRegistry,
        tracer: Tracer,
        count_streams: Callable[[], int],
        slow_call_seconds: float,
    ) -> None:
        # Without a collector, the spans still give a call its trace id and its slowest step.
        self._tracer = tracer if tracer.exporter else Tracer(DiscardingExporter())
        self._slow_call_seconds = slow_call_seconds
        self._report_limiter = RateLimiter(MAX_CLIENT_ERROR_REPORTS_PER_SECOND)
        self._call_counter = Counter(
            "crowdgauge_api_calls",
            "Calls by outcome: ok, cancelled, or the error reason.",
            ["operation", "protocol", "outcome"],
            registry=registry,
        )
        self._duration_histogram = Histogram(
            "crowdgauge_api_call_seconds",
            "Duration of calls, excluding streams.",
            ["operation"],
            buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5),
            registry=registry,
        )
        stream_gauge = Gauge("crowdgauge_api_streams", "Open streams.", registry=registry)
        stream_gauge.set_function(count_streams)

    @contextmanager
    def instrument_call(
        self, operation: Operation, protocol: str, traceparent: str | None
    ) -> Iterator[str]:
        """Measure and trace a call, and yield its trace id. Any exception becomes `ApiError`."""
        start_time, api_error, outcome = time.perf_counter(), None, "ok"
        with self._start_span(operation.name, protocol, traceparent) as span:
            try:
                yield span.trace.hex_id
            except asyncio.CancelledError:
                # A stream normally ends when its client disconnects.
                outcome = "ok" if operation.is_streaming else "cancelled"
                raise
            except Exception as error:  # noqa: BLE001 - from_exception logs unexpected errors.
                api_error = ApiError.from_exception(error)
                outcome = api_error.reason.label
            finally:
                span.attributes["outcome"] = outcome
                self._call_counter.labels(operation.name, protocol, outcome).inc()
                duration_seconds, is_slow = time.perf_counter() - start_time, False
                if not operation.is_streaming:
                    self._duration_histogram.labels(operation.name).observe(duration_seconds)
                    is_slow = duration_seconds >= self._slow_call_seconds
                if is_slow or outcome != "ok":
                    self._report_call(span, duration_seconds, is_slow, api_error)
        if api_error:
            raise api_error from None

    def report_routing_error(self, error: ApiError, traceparent: str | None = None) -> None:
        """Trace and log an HTTP request that reached no operation. It sets `error.trace_id`."""
        with self._start_span("UnknownOperation", "rest", traceparent) as span:
            span.attributes["outcome"] = error.reason.label
            self._report_call(span, 0.0, False, error)

    def _start_span(self, name: str, protocol: str, traceparent: str | None) -> Span:
        parent = self._tracer.extract_parent(traceparent)
        span = self._tracer.start_trace(name, parent, "server", protocol=protocol)
        assert isinstance(span, Span)
        return span

    def _report_call(
        self, span: Span, duration_seconds: float, is_slow: bool, error: ApiError | None
    ) -> None:
        """Log a slow or failed call, and export its trace regardless of sampling."""
        is_server_error = error is not None and error.reason.http_status >= 500
        if error:
            error.trace_id = span.trace.hex_id
            span.error_message = str(error) if is_server_error else None
        if not (is_slow or is_server_error or self._report_limiter.try_acquire("errors")):
            return
        span.trace.is_slow_or_failed = True
        fields: dict[str, object] = {"operation": span.name, **span.attributes}
        fields["seconds"] = round(duration_seconds, 3)
        if is_slow and (slowest_span := span.trace.find_slowest_leaf()):
            fields["slowest_span"] = {
                "name": slowest_span.name,
                "seconds": round(slowest_span.duration_seconds, 3),
                **slowest_span.attributes,
            }
        logger.log(
            logging.ERROR if is_server_error else logging.WARNING if is_slow else logging.INFO,
            "%s took %.3f s (trace %s): %s",
            span.name,
            duration_seconds,
            span.trace.hex_id,
            error or span.attributes["outcome"],
            extra=fields,
        )


def record_caller(key_id: str) -> None:
    """Add the id of the key, or the person's name, to the current call's span."""
    if span := get_current_span():
        span.attributes["key"] = key_id


def record_parameters(operation: Operation, request_fields: Mapping[str, Any]) -> None:
    """Add the request's fields to the current call's span, except those that may hold a secret."""
    model_fields = operation.request_model.model_fields
    parameters = {
        name: value
        for name, value in request_fields.items()
        if name in model_fields
        and name != operation.body_field
        and not _SECRET_NAME_PATTERN.search(name)
    }
    if parameters and (span := get_current_span()):
        text = json.dumps(parameters, ensure_ascii=False, default=str)
        span.attributes["parameters"] = text[:_MAX_PARAMETERS_LENGTH]
