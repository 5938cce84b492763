"""An OTLP collector on loopback. It accepts protobuf over HTTP or gRPC, and Triton's JSON."""

import json
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from tests.support.waiting import wait_until


@dataclass(frozen=True)
class Span:
    """Ids are hexadecimal, times are Unix seconds, and attribute keys omit `crowdgauge.`."""

    service: str
    name: str
    trace_id: str
    id: str
    parent_id: str
    start: float
    end: float
    attributes: dict
    error: str | None
    site: str | None

    @property
    def duration_seconds(self):
        return self.end - self.start


class Collector(ExitStack):
    """`url` is for HTTP, and `grpc_url` for gRPC. With `certificate`, the HTTP port uses TLS."""

    def __init__(self, certificate=None):
        super().__init__()
        self._certificate = certificate

    def __enter__(self):
        self.spans = []
        http_server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        http_server.collector = self
        if self._certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            context.load_cert_chain(self._certificate.cert, self._certificate.key)
            http_server.socket = context.wrap_socket(http_server.socket, server_side=True)
        threading.Thread(target=http_server.serve_forever, args=[0.02], daemon=True).start()
        self.callback(http_server.server_close)
        self.callback(http_server.shutdown)
        grpc_server = grpc.server(ThreadPoolExecutor(2))
        trace_service_pb2_grpc.add_TraceServiceServicer_to_server(self, grpc_server)
        self.url = f"http://127.0.0.1:{http_server.server_port}"
        self.grpc_url = f"http://127.0.0.1:{grpc_server.add_insecure_port('127.0.0.1:0')}"
        grpc_server.start()
        self.callback(grpc_server.stop, None)
        return self

    def find_spans(self, **expected):
        """Return the spans whose fields or attributes have the `expected` values."""
        return [
            span
            for span in self.spans
            if expected.items() <= (vars(span) | span.attributes).items()
        ]

    def wait_for_spans(self, trace_id, *names):
        """Wait until the trace has every span in `names`. Return its first span of each name."""

        def get_complete_trace():
            spans = {span.name: span for span in reversed(self.find_spans(trace_id=trace_id))}
            return spans if spans.keys() >= set(names) else None

        return wait_until(get_complete_trace, description=f"the spans {names}")

    def Export(self, request, _context=None):  # noqa: N802
        for resource in request.resource_spans:
            for scope in resource.scope_spans:
                for span in scope.spans:
                    ids = (span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex())
                    self.add_span(MessageToDict(resource.resource), MessageToDict(span), ids)
        return trace_service_pb2.ExportTraceServiceResponse()

    def add_json_spans(self, body):
        for resource in json.loads(body)["resourceSpans"]:
            for scope in resource["scopeSpans"]:
                for span in scope["spans"]:
                    ids = [span.get(key, "") for key in ("traceId", "spanId", "parentSpanId")]
                    self.add_span(resource["resource"], span, ids)

    def add_span(self, resource, span, ids):
        times = [int(span[f"{boundary}TimeUnixNano"]) / 1e9 for boundary in ("start", "end")]
        service, error = (
            _parse_attributes(resource)["service.name"],
            span.get("status", {}).get("message"),
        )
        site = _parse_attributes(resource).get("site")
        self.spans.append(
            Span(service, span["name"], *ids, *times, _parse_attributes(span), error, site)
        )


def _parse_attributes(message):
    return {
        attribute["key"].removeprefix("crowdgauge."): int(value) if kind == "intValue" else value
        for attribute in message.get("attributes", ())
        for kind, value in attribute["value"].items()
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, collector = (
            self.rfile.read(int(self.headers["content-length"])),
            self.server.collector,
        )
        if "json" in self.headers["content-type"]:
            collector.add_json_spans(body)
        else:
            collector.Export(trace_service_pb2.ExportTraceServiceRequest.FromString(body))
        self.send_response(200 if self.path == "/v1/traces" else 404)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
