"""The gRPC server: the operations, health checking and reflection."""

import asyncio
import pkgutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from crowdgauge import v1
from crowdgauge.api.gateway import Gateway
from crowdgauge.api.grpc.method import MethodHandler
from crowdgauge.api.operation import MEGABYTE
from crowdgauge.api.operations import OPERATIONS
from crowdgauge.api.settings import ApiSettings
from crowdgauge.errors import UserError

HEALTH_INTERVAL_SECONDS = 1.0


def load_service_descriptors() -> list[Any]:
    """Import the stubs in crowdgauge.v1, and return the descriptors of their services."""
    files = [
        import_module(f"{v1.__name__}.{module.name}").DESCRIPTOR
        for module in pkgutil.iter_modules(v1.__path__)
        if module.name.endswith("_pb2")
    ]
    return [service for file in files for service in file.services_by_name.values()]


@asynccontextmanager
async def serve_grpc(gateway: Gateway, address: str, grace_seconds: float) -> AsyncIterator[int]:
    """Listen on `address` (`host:port`), and yield the bound port."""
    max_request_bytes = max(operation.max_bytes for operation in OPERATIONS)
    options = [
        # With SO_REUSEPORT, a second server on this port would silently take half of the calls.
        ("grpc.so_reuseport", 0),
        ("grpc.max_receive_message_length", max_request_bytes + MEGABYTE),
        # BDP probing would enlarge every stream's window, and so buffer unread requests.
        ("grpc.http2.bdp_probe", 0),
        # Keepalive pings detect streams whose client is no longer reachable.
        ("grpc.keepalive_time_ms", 30_000),
        ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
        ("grpc.keepalive_permit_without_calls", 1),
    ]
    server = grpc.aio.server(options=options)
    operations = {operation.name: operation for operation in OPERATIONS}
    services = load_service_descriptors()
    for service in services:
        handlers = {
            method.name: MethodHandler(
                gateway, operations[method.name], method
            ).create_rpc_handler()
            for method in service.methods
        }
        server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(service.full_name, handlers)]
        )
    service_names = [service.full_name for service in services]
    health_servicer = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(health_servicer, server)
    reflection.enable_server_reflection(
        [*service_names, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    port = _bind_port(server, address, gateway.settings)
    await _update_health(gateway, health_servicer, service_names)
    await server.start()
    health_task = asyncio.create_task(_run_health_loop(gateway, health_servicer, service_names))
    try:
        yield port
    finally:
        health_task.cancel()
        await health_servicer.enter_graceful_shutdown()
        await server.stop(grace_seconds)


def _bind_port(server: grpc.aio.Server, address: str, settings: ApiSettings) -> int:
    try:
        if settings.tls_cert and settings.tls_key:
            key_pair = (settings.tls_key.read_bytes(), settings.tls_cert.read_bytes())
            return server.add_secure_port(address, grpc.ssl_server_credentials([key_pair]))
        return server.add_insecure_port(address)
    except RuntimeError:
        raise UserError(f"cannot listen on {address}; choose another --grpc-port") from None


async def _run_health_loop(gateway: Gateway, servicer: Any, service_names: list[str]) -> None:
    while True:
        await asyncio.sleep(HEALTH_INTERVAL_SECONDS)
        await _update_health(gateway, servicer, service_names)


async def _update_health(gateway: Gateway, servicer: Any, service_names: list[str]) -> None:
    statuses = health_pb2.HealthCheckResponse
    is_ready = not any((await gateway.get_dependency_errors()).values())
    for service_name in ("", *service_names):
        await servicer.set(service_name, statuses.SERVING if is_ready else statuses.NOT_SERVING)
