"""Starts and stops the REST and gRPC servers, which share one thread and its event loop."""

import asyncio
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import uvicorn

from crowdgauge.api.gateway import Gateway
from crowdgauge.api.grpc.server import serve_grpc
from crowdgauge.api.rest.app import create_app
from crowdgauge.api.rest.connection import TimeoutHttpProtocol
from crowdgauge.api.settings import ApiSettings, Backend, ServerAddresses
from crowdgauge.concurrency.threads import ThreadGroup
from crowdgauge.errors import UserError
from crowdgauge.security.tls import create_server_tls_context

SHUTDOWN_GRACE_SECONDS = 1
"""How long calls in flight may continue after shutdown begins."""


@contextmanager
def serve_api(
    settings: ApiSettings, backend: Backend, stop_service: Callable[[], None] = lambda: None
) -> Iterator[ServerAddresses]:
    """Serve both protocols until the block exits. Both ports are listening when it is entered.

    Args:
        stop_service: Called when the servers' thread ends. Its exception is raised on exit.
    """
    tls_context = create_server_tls_context(settings.tls_cert, settings.tls_key)
    # The gRPC port is probed first, because grpcio logs to stderr when it cannot bind.
    _create_listener(settings.host, settings.grpc_port, "--grpc-port").close()
    with (
        _create_listener(settings.host, settings.port, "--port") as listener,
        closing(Gateway(settings, backend)) as gateway,
    ):
        http_server = _create_http_server(gateway, tls_context)
        grpc_port: Future[int] = Future()

        def run_event_loop(_stop_event: threading.Event) -> None:
            try:
                asyncio.run(_run_servers(gateway, http_server, listener, grpc_port))
            finally:
                stop_service()

        port, threads = listener.getsockname()[1], ThreadGroup(log_errors=False)
        threads.start_thread("api", run_event_loop)
        try:
            url = f"{'https' if tls_context else 'http'}://{_format_address(settings.host, port)}"
            yield ServerAddresses(url, port, grpc_port.result())
        finally:
            gateway.is_closing = http_server.should_exit = True
            # A cache read from an unresponsive backend may block longer, and can be abandoned.
            threads.join(time.monotonic() + 3 * SHUTDOWN_GRACE_SECONDS)
        threads.raise_first_error()


async def _run_servers(
    gateway: Gateway, http_server: uvicorn.Server, listener: socket.socket, grpc_port: Future[int]
) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(8, "api-poll"))
    address = _format_address(gateway.settings.host, gateway.settings.grpc_port)
    try:
        async with serve_grpc(gateway, address, SHUTDOWN_GRACE_SECONDS) as port:
            grpc_port.set_result(port)
            await http_server.serve([listener])
    except Exception as error:
        if grpc_port.done():
            raise
        grpc_port.set_exception(error)


def _create_http_server(gateway: Gateway, tls_context: ssl.SSLContext | None) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(gateway),
        http="httptools",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,  # Longer than a typical proxy's, so that the proxy closes first.
        timeout_graceful_shutdown=SHUTDOWN_GRACE_SECONDS,
        ssl_context_factory=(lambda _config, _default: tls_context) if tls_context else None,
    )
    config.load()
    protocol_factory: Any = partial(
        TimeoutHttpProtocol,
        config.http_protocol_class,
        gateway.settings.client_timeout_seconds,
        gateway.telemetry.report_routing_error,
    )
    config.http_protocol_class = protocol_factory
    return uvicorn.Server(config)


def _create_listener(host: str, port: int, flag: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        address = _format_address(host, port)
        raise UserError(f"cannot listen on {address}: {cause}; check {flag}") from None
    # Accepted connections inherit this option. asyncio sets it only on sockets that it creates.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _format_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
