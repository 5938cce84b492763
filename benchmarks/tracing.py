"""Measures the CPU time that tracing adds to ingest and an aggregator. Linux only.

    python -m benchmarks.tracing [--seconds 120]
    python -m benchmarks.tracing --components

By default four sites run concurrently, so that all see the same load. Each counts the demo lobby
at 10 fps through Redis, with in-process inference. Two have tracing disabled: their difference is
the measurement noise.

`--components` measures one frame's spans, with crowdgauge's tracer and with the OpenTelemetry SDK,
the W3C propagator, and the time to import OpenTelemetry.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import psutil
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.sampling import Decision, ParentBasedTraceIdRatio, StaticSampler

from benchmarks.processes import print_table
from crowdgauge.config import dump_site
from crowdgauge.demo.site import create_lobby_site
from crowdgauge.telemetry.otel_settings import OtelSettings
from crowdgauge.telemetry.otlp import OtlpExporter
from crowdgauge.telemetry.propagation import format_traceparent, parse_traceparent
from crowdgauge.telemetry.tracing import RemoteParent, Tracer, start_span
from tests.support.footage import get_lobby_recording
from tests.support.servers import Redis
from tests.support.waiting import wait_until
from tests.system.services import Service
from tests.telemetry.collector import Collector

WARM_UP_SECONDS = 15
VARIANTS = {
    "Off": {"OTEL_SDK_DISABLED": "true"},
    "Default sampling": {},
    "Every frame": {"OTEL_TRACES_SAMPLER": "always_on"},
    "Off, again": {"OTEL_SDK_DISABLED": "true"},
}

CALL_COUNT = 1000
IMPORT_RUN_COUNT = 5
# Decoding and inference evict the CPU caches between frames. Writing this buffer does the same.
EVICTION_BUFFER_BYTES = 8 * 2**20
INFER_ATTRIBUTES = {"model": "model", "model_version": "digest", "side": 640}


class RunningSite:
    def __init__(self, stack, variables):
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        site_path = directory / "site.yaml"
        site_path.write_text(dump_site(create_lobby_site(str(get_lobby_recording()))))
        self.collector = stack.enter_context(Collector())
        settings = {
            "redis_url": stack.enter_context(Redis()).url,
            "database_url": f"sqlite:///{directory / 'site.db'}",
            "config": site_path,
        }
        self.services = [Service(command, **settings) for command in ("aggregator", "ingest")]
        for service in self.services:
            service.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": self.collector.url, **variables}
            stack.callback(service.close)

    def count_frames(self):
        return self.services[0].get_metric("crowdgauge_frames_counted_total")

    def read_counters(self):
        """Return the cumulative (frame count, CPU seconds, span count)."""
        cpu_seconds = sum(
            sum(psutil.Process(service.pid).cpu_times()[:2]) for service in self.services
        )
        return np.array([self.count_frames(), cpu_seconds, len(self.collector.spans)])


def benchmark_services(duration_seconds):
    with ExitStack() as stack:
        sites = [RunningSite(stack, variables) for variables in VARIANTS.values()]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(Service.start, [service for site in sites for service in site.services]))
        wait_until(lambda: all(site.count_frames() for site in sites), 180)
        time.sleep(WARM_UP_SECONDS)
        initial_counters = np.array([site.read_counters() for site in sites])
        time.sleep(duration_seconds)
        deltas = np.array([site.read_counters() for site in sites]) - initial_counters
    costs_ms = [1000 * cpu_seconds / frame_count for frame_count, cpu_seconds, _ in deltas]
    baseline_ms = (costs_ms[0] + costs_ms[-1]) / 2
    print_table(
        ["Tracing", "Frames", "Spans", "CPU ms a frame", "Against the mean of off"],
        [
            [
                name,
                round(delta[0]),
                round(delta[2]),
                f"{cost_ms:.2f}",
                f"{cost_ms / baseline_ms - 1:+.1%}",
            ]
            for name, delta, cost_ms in zip(VARIANTS, deltas, costs_ms, strict=True)
        ],
    )


def record_crowdgauge_spans(tracer):
    """Record the spans of one unsampled frame, in ingest and then in the aggregator."""
    with tracer.start_trace("frame", camera="lobby", frame=1), start_span("publish"):
        pass
    with tracer.start_trace("count", is_sampled=False, camera="lobby"):
        with start_span("detect"):
            with start_span("infer", **INFER_ATTRIBUTES):
                pass
            with start_span("nms"):
                pass
        with start_span("analytics"):
            pass


def record_sdk_spans(start_ingest_span, start_aggregator_span):
    """Record the same spans with the SDK. A lower bound: no processor buffers them."""
    frame_attributes = {"camera": "lobby", "frame": 1}
    with start_ingest_span("frame", attributes=frame_attributes), start_ingest_span("publish"):
        pass
    with start_aggregator_span("count", attributes={"camera": "lobby"}):
        with start_aggregator_span("detect"):
            with start_aggregator_span("infer", attributes=INFER_ATTRIBUTES):
                pass
            with start_aggregator_span("nms"):
                pass
        with start_aggregator_span("analytics"):
            pass


def measure_call_microseconds(function, eviction_buffer_bytes):
    """Return the median process CPU time of one call."""
    eviction_buffer, durations_ns = np.zeros(eviction_buffer_bytes, np.uint8), []
    for _ in range(CALL_COUNT):
        eviction_buffer += 1
        start_ns = time.process_time_ns()
        function()
        durations_ns.append(time.process_time_ns() - start_ns)
    return median(durations_ns) / 1000


def measure_import_milliseconds(module_name):
    """Return the median CPU time of an import, after the modules that `analyze` loads anyway."""
    program = (
        "import time, crowdgauge.app.analyze.run; start = time.process_time(); "
        f"import {module_name}; print(1000 * (time.process_time() - start))"
    )
    command = [sys.executable, "-c", program]
    return median(float(subprocess.check_output(command)) for _ in range(IMPORT_RUN_COUNT))


def benchmark_components():
    # The aggregator must record every frame's spans, since any frame may fire an alert.
    sdk_span_factories = [
        TracerProvider(sampler).get_tracer("benchmark").start_as_current_span
        for sampler in (ParentBasedTraceIdRatio(0), StaticSampler(Decision.RECORD_ONLY))
    ]
    parent = RemoteParent(1, 2, True)
    with closing(OtlpExporter(OtelSettings("http/protobuf", 0), "benchmark")) as exporter:
        functions = {
            "One frame's spans, crowdgauge": partial(record_crowdgauge_spans, Tracer(exporter)),
            "One frame's spans, OpenTelemetry SDK": partial(record_sdk_spans, *sdk_span_factories),
            "Propagator, inject and extract": lambda: parse_traceparent(format_traceparent(parent)),
        }
        rows = [
            [
                name,
                *(
                    round(measure_call_microseconds(function, size))
                    for size in (0, EVICTION_BUFFER_BYTES)
                ),
            ]
            for name, function in functions.items()
        ]
    print_table(["Component", "CPU µs, warm cache", "CPU µs, cold cache"], rows)
    module_names = ("opentelemetry.trace", "opentelemetry.sdk.trace")
    print_table(
        ["Import", "CPU ms"],
        [[name, round(measure_import_milliseconds(name))] for name in module_names],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--components", action="store_true")
    arguments = parser.parse_args()
    if arguments.components:
        benchmark_components()
    else:
        benchmark_services(arguments.seconds)


if __name__ == "__main__":
    main()
