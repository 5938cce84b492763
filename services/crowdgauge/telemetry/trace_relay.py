"""Receives Triton's spans, which it sends only as OTLP/HTTP JSON, for this service's exporter."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanKind, Status, StatusCode
from pydantic_core import from_json

from crowdgauge.telemetry.http_server import QuietHandler, serve_http
from crowdgauge.telemetry.otlp import add_site_id
from crowdgauge.telemetry.propagation import create_span_context

MAX_BODY_BYTES = 8_000_000

_VALUE_TYPES = {"stringValue": str, "intValue": int, "doubleValue": float, "boolValue": bool}
# OTLP numbers the kinds from 1, after 0 for an unspecified one.
_SPAN_KINDS = dict(enumerate(SpanKind, start=1))


def serve_trace_relay(
    host: str, port: int, export_span: Callable[[ReadableSpan], None]
) -> AbstractContextManager[None]:
    class Handler(QuietHandler):
        def do_POST(self) -> None:  # noqa: N802
            try:
                body_size = int(self.headers.get("content-length", ""))
                if not 0 < body_size <= MAX_BODY_BYTES:
                    raise ValueError
                spans = list(_parse_spans(from_json(self.rfile.read(body_size))))
            except ValueError, LookupError, TypeError, AttributeError:
                self.send_error(400, f"expected OTLP JSON of at most {MAX_BODY_BYTES:,} bytes")
                return
            for span in spans:
                export_span(span)
            self.send_body(200, b"{}", "application/json")

    return serve_http(host, port, Handler, "--trace-relay-port")


def _parse_spans(request: Mapping[str, Any]) -> Iterator[ReadableSpan]:
    for resource_spans in request["resourceSpans"]:
        resource = add_site_id(Resource(_parse_attributes(resource_spans["resource"])))
        for scope_spans in resource_spans["scopeSpans"]:
            scope = InstrumentationScope(str(scope_spans.get("scope", {}).get("name", "")))
            for span in scope_spans["spans"]:
                yield _parse_span(span, resource, scope)


def _parse_span(
    span: Mapping[str, Any], resource: Resource, scope: InstrumentationScope
) -> ReadableSpan:
    trace_id, parent_id = _parse_id(span["traceId"], 16), span.get("parentSpanId")
    status = span.get("status") or {}
    return ReadableSpan(
        str(span["name"]),
        create_span_context(trace_id, _parse_id(span["spanId"], 8)),
        create_span_context(trace_id, _parse_id(parent_id, 8)) if parent_id else None,
        resource,
        _parse_attributes(span),
        [
            Event(str(event["name"]), _parse_attributes(event), int(event["timeUnixNano"]))
            for event in span.get("events", ())
        ],
        kind=_SPAN_KINDS.get(span.get("kind", 0), SpanKind.INTERNAL),
        status=Status(StatusCode.ERROR, status.get("message"))
        if status.get("code") == StatusCode.ERROR.value
        else Status(),
        start_time=int(span["startTimeUnixNano"]),
        end_time=int(span["endTimeUnixNano"]),
        instrumentation_scope=scope,
    )


def _parse_id(hex_text: str, size_bytes: int) -> int:
    if len(data := bytes.fromhex(hex_text)) != size_bytes:
        raise ValueError
    return int.from_bytes(data)


def _parse_attributes(message: Mapping[str, Any]) -> dict[str, Any]:
    return {
        str(attribute["key"]): _VALUE_TYPES[type_name](value)
        for attribute in message.get("attributes", ())
        for type_name, value in attribute["value"].items()
        if type_name in _VALUE_TYPES
    }
