"""/healthz, /readyz and /metrics for a service that has no API."""

import json
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from crowdgauge.telemetry.http_server import QuietHandler, serve_http

ReadinessCheck = Callable[[], Mapping[str, str | None]]
"""Returns each dependency's error message by name, or None for a healthy one."""


def build_readiness_response(
    error_messages: Mapping[str, str | None],
) -> tuple[dict[str, object], int]:
    """Return the JSON body and HTTP status of /readyz."""
    checks = {name: message or "ok" for name, message in error_messages.items()}
    if any(error_messages.values()):
        return {"status": "unavailable", "checks": checks}, 503
    return {"status": "ok", "checks": checks}, 200


def serve_probes(
    host: str, port: int, registry: CollectorRegistry, check_readiness: ReadinessCheck
) -> AbstractContextManager[None]:
    class Handler(QuietHandler):
        def do_GET(self) -> None:  # noqa: N802
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self.send_body(200, generate_latest(registry), CONTENT_TYPE_LATEST)
            elif path in ("/healthz", "/readyz"):
                body, status = build_readiness_response(
                    check_readiness() if path == "/readyz" else {}
                )
                self.send_body(status, json.dumps(body).encode(), "application/json")
            else:
                self.send_error(404)

    return serve_http(host, port, Handler, "--metrics-port")
