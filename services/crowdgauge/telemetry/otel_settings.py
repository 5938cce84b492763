"""Reads the `OTEL_*` variables that determine whether OpenTelemetry is imported."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from crowdgauge.errors import UserError
from crowdgauge.telemetry.tracing import NOOP_TRACER, Tracer

DEFAULT_SAMPLING_RATIO = 0.01
_PROTOCOLS = ("http/protobuf", "grpc")


@dataclass(frozen=True, slots=True)
class OtelSettings:
    """The SDK reads all other `OTEL_*` variables itself.

    Attributes:
        sampling_ratio: The ratio of traces to sample, or None to use `OTEL_TRACES_SAMPLER`.
        has_ca_file: `OTEL_EXPORTER_OTLP_CERTIFICATE`, or its variant for traces, is set.
    """

    protocol: str
    sampling_ratio: float | None
    has_ca_file: bool = False


def read_otel_settings() -> OtelSettings | None:
    """Return the settings, or None if tracing is disabled."""
    exporter, endpoint = _get_variable("TRACES_EXPORTER").lower(), _get_otlp_variable("ENDPOINT")
    if _get_variable("SDK_DISABLED").lower() == "true" or exporter == "none":
        return None
    if exporter not in ("", "otlp"):
        raise UserError("OTEL_TRACES_EXPORTER must be otlp or none")
    if not (exporter or endpoint):
        return None
    protocol = _get_otlp_variable("PROTOCOL").lower() or _PROTOCOLS[0]
    if protocol not in _PROTOCOLS:
        raise UserError(f"OTEL_EXPORTER_OTLP_PROTOCOL must be {' or '.join(_PROTOCOLS)}")
    if endpoint and protocol != "grpc" and not _is_http_url(endpoint):
        raise UserError("OTEL_EXPORTER_OTLP_ENDPOINT must look like http://collector:4318")
    return OtelSettings(protocol, _read_sampling_ratio(), bool(_get_otlp_variable("CERTIFICATE")))


@contextmanager
def open_tracer(
    service_name: str, relay_host: str = "127.0.0.1", relay_port: int | None = None
) -> Iterator[Tracer]:
    """Yield a tracer that exports until the block ends. `OTEL_SERVICE_NAME` takes precedence.

    Args:
        relay_port: Also export the spans that Triton sends to this port of `relay_host`.
    """
    if (settings := read_otel_settings()) is None:
        yield NOOP_TRACER
        return
    from crowdgauge.telemetry.otlp import OtlpExporter
    from crowdgauge.telemetry.trace_relay import serve_trace_relay

    with closing(OtlpExporter(settings, service_name)) as exporter, ExitStack() as stack:
        if relay_port:
            stack.enter_context(serve_trace_relay(relay_host, relay_port, exporter.relay_span))
        yield Tracer(exporter)


def _read_sampling_ratio() -> float | None:
    if _get_variable("TRACES_SAMPLER").lower() in ("", "parentbased_traceidratio", "traceidratio"):
        try:
            ratio = float(_get_variable("TRACES_SAMPLER_ARG") or DEFAULT_SAMPLING_RATIO)
        except ValueError:
            ratio = -1
        if not 0 <= ratio <= 1:
            # Given an invalid ratio, the SDK would sample every trace.
            raise UserError("OTEL_TRACES_SAMPLER_ARG must be a ratio from 0 to 1, such as 0.01")
        if not _get_variable("TRACES_SAMPLER"):
            return ratio
    return None


def _is_http_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _get_variable(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip()


def _get_otlp_variable(name: str) -> str:
    return _get_variable(f"EXPORTER_OTLP_TRACES_{name}") or _get_variable(f"EXPORTER_OTLP_{name}")
