import json
import logging
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdgauge.errors import UserError
from crowdgauge.telemetry.logs import JsonFormatter
from crowdgauge.telemetry.otel_settings import OtelSettings, open_tracer, read_otel_settings
from crowdgauge.telemetry.otlp import OtlpExporter
from crowdgauge.telemetry.tracing import (
    NOOP_TRACER,
    Tracer,
    get_current_span,
    get_traceparent,
    start_span,
)
from tests.support.ports import allocate_port

TRACE_ID, SPAN_ID = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


@pytest.fixture(scope="module")
def tracer():
    """An enabled tracer, for tests that export no span."""
    with closing(OtlpExporter(OtelSettings("http/protobuf", 0), "test")) as exporter:
        yield Tracer(exporter)


@pytest.mark.parametrize(
    ("header", "is_sampled"),
    [
        (f"00-{TRACE_ID}-{SPAN_ID}-01", True),
        (f" 00-{TRACE_ID}-{SPAN_ID}-02 ", False),
        (f"01-{TRACE_ID}-{SPAN_ID}-03-more", True),
        (f"ff-{TRACE_ID}-{SPAN_ID}-01", None),
        (f"00-{'0' * 32}-{SPAN_ID}-01", None),
        (f"00-{TRACE_ID}-{'0' * 16}-01", None),
        (f"00-{TRACE_ID}-{SPAN_ID}-011", None),
        (None, None),
    ],
)
def test_traceparent_parsing_follows_w3c_spec(tracer, header, is_sampled):
    expected = None if is_sampled is None else (int(TRACE_ID, 16), int(SPAN_ID, 16), is_sampled)
    assert tracer.extract_parent(header) == expected


@given(st.text(max_size=54))
def test_malformed_traceparent_is_ignored(tracer, text):
    assert tracer.extract_parent(text) is None


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_spans_nest_and_are_flushed_on_close(collector, set_otel_variables, protocol):
    url = collector.grpc_url if protocol == "grpc" else collector.url
    set_otel_variables(
        EXPORTER_OTLP_ENDPOINT=url, EXPORTER_OTLP_PROTOCOL=protocol, SERVICE_NAME="custom"
    )
    with open_tracer("default") as tracer:
        with (
            tracer.start_trace("outer", tracer.extract_parent(f"00-{TRACE_ID}-{SPAN_ID}-01")),
            start_span("inner", side=640),
        ):
            header = get_traceparent()
        assert get_current_span() is None
    spans = collector.wait_for_spans(TRACE_ID, "outer", "inner")
    outer_span, inner_span = spans["outer"], spans["inner"]
    assert (outer_span.parent_id, inner_span.parent_id, outer_span.service) == (
        SPAN_ID,
        outer_span.id,
        "custom",
    )
    assert outer_span.start <= inner_span.start <= inner_span.end <= outer_span.end
    assert (header, inner_span.attributes) == (f"00-{TRACE_ID}-{inner_span.id}-01", {"side": 640})


@pytest.mark.parametrize(
    ("variables", "min_count", "max_count"),
    [
        ({}, 130, 270),
        ({"TRACES_SAMPLER_ARG": "0.5"}, 9500, 10_500),
        ({"TRACES_SAMPLER": "traceidratio", "TRACES_SAMPLER_ARG": "0.1"}, 1750, 2250),
        ({"TRACES_SAMPLER": "always_on"}, 20_000, 20_000),
        ({"TRACES_SAMPLER": "always_off"}, 0, 0),
    ],
)
def test_otel_variables_set_sampling_ratio(
    collector, set_otel_variables, variables, min_count, max_count
):
    set_otel_variables(EXPORTER_OTLP_ENDPOINT=collector.url, **variables)
    with open_tracer("test") as tracer:
        assert (
            min_count
            <= sum(tracer.start_trace("x").trace.is_sampled for _ in range(20_000))
            <= max_count
        )


def test_unsampled_trace_is_not_propagated_and_is_exported_only_with_alert(
    collector, set_otel_variables
):
    set_otel_variables(EXPORTER_OTLP_ENDPOINT=collector.url, TRACES_SAMPLER="always_off")
    with open_tracer("test") as tracer:
        for has_alert in (False, True):
            with tracer.start_trace("count") as root:
                with start_span("detect"):
                    assert get_traceparent() is None
                root.trace.has_alert = has_alert
    collector.wait_for_spans(root.trace.hex_id, "count", "detect")
    assert len(collector.spans) == 2


def test_alert_span_survives_queue_overflow(collector, set_otel_variables):
    queue_variables = {"BSP_MAX_QUEUE_SIZE": "4", "BSP_MAX_EXPORT_BATCH_SIZE": "4"}
    set_otel_variables(EXPORTER_OTLP_ENDPOINT=collector.url, **queue_variables)
    with open_tracer("test") as tracer:
        for index in range(1000):
            with tracer.start_trace("count", is_sampled=True) as root:
                root.trace.has_alert = index == 500
            if root.trace.has_alert:
                alert_trace_id = root.trace.hex_id
        collector.wait_for_spans(alert_trace_id, "count")
    assert len(collector.spans) < 1000


def test_only_user_error_messages_are_exported_and_logs_include_span_id(
    collector, set_otel_variables
):
    set_otel_variables(EXPORTER_OTLP_ENDPOINT=collector.url, TRACES_SAMPLER="always_on")
    with open_tracer("test") as tracer, tracer.start_trace("root") as root:
        line = json.loads(JsonFormatter().format(logging.makeLogRecord({"msg": "hello"})))
        for name, error in (
            ("user_error", UserError("unavailable")),
            ("os_error", OSError("rtsp://a:secret@b")),
        ):
            with pytest.raises(type(error)), start_span(name):
                raise error
    spans = collector.wait_for_spans(root.trace.hex_id, "root")
    assert [spans[name].error for name in ("root", "user_error", "os_error")] == [
        None,
        "unavailable",
        "OSError",
    ]
    assert (line["trace_id"], line["span_id"]) == (spans["root"].trace_id, spans["root"].id)


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"EXPORTER_OTLP_ENDPOINT": " "},
        {"EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1", "SDK_DISABLED": "TRUE"},
        {"EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1", "TRACES_EXPORTER": "none"},
    ],
)
def test_tracing_is_disabled_unless_configured(set_otel_variables, variables):
    set_otel_variables(**variables)
    assert read_otel_settings() is None
    with NOOP_TRACER.start_trace("root") as root, start_span("child") as child:
        assert (root, child, get_traceparent()) == (None, None, None)


def test_opentelemetry_is_not_imported_when_disabled(set_otel_variables):
    program = """
import sys
import crowdgauge.aggregator.service, crowdgauge.delivery.service, crowdgauge.ingest.service
from crowdgauge.telemetry.otel_settings import open_tracer
with open_tracer("test"):
    print([name for name in sys.modules if name.startswith("opentelemetry")])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TRACES_SAMPLER_ARG", "10%"),
        ("TRACES_SAMPLER_ARG", "nan"),
        ("TRACES_EXPORTER", "zipkin"),
        ("EXPORTER_OTLP_PROTOCOL", "http/json"),
        ("EXPORTER_OTLP_ENDPOINT", "user:secret@127.0.0.1:4318"),
        ("BSP_MAX_QUEUE_SIZE", "-1"),
    ],
)
def test_invalid_otel_variable_raises_user_error(set_otel_variables, name, value):
    set_otel_variables(
        **{"EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{allocate_port()}", name: value}
    )
    with pytest.raises(UserError, match="OTEL_") as raised, open_tracer("test"):
        pass
    assert "secret" not in str(raised.value)
