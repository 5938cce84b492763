"""Wires the aggregator and its API, for both `run` and the deployed service."""

import math
import threading
from collections.abc import Callable
from functools import partial

from prometheus_client import CollectorRegistry

from crowdgauge.aggregator.alert_snapshots import AlertSnapshotWriter
from crowdgauge.aggregator.heartbeat import run_site_heartbeat
from crowdgauge.aggregator.leader.delivery import create_delivery_task
from crowdgauge.aggregator.leader.tasks import LeaderTasks
from crowdgauge.aggregator.service import Aggregator
from crowdgauge.api.rest.cors import parse_cors_origins
from crowdgauge.api.server import serve_api
from crowdgauge.api.settings import ApiSettings, Backend, ServerAddresses
from crowdgauge.app.data_directory import resolve_data_directory
from crowdgauge.app.delivery import create_delivery_settings
from crowdgauge.app.options import AggregatorOptions, ApiOptions
from crowdgauge.app.supervisor import ServiceSupervisor
from crowdgauge.detection.runtimes.base import RuntimeProvider
from crowdgauge.errors import UserError
from crowdgauge.pipeline.camera import create_camera_detector
from crowdgauge.security.oidc import OidcSettings, parse_groups
from crowdgauge.store.database import Database
from crowdgauge.store.media import GIGABYTE, MediaStorage
from crowdgauge.telemetry.tracing import Tracer, get_trace_headers
from crowdgauge.transport.base import Transport, TransportError
from crowdgauge.vision.frame import Frame


def start_aggregator(
    supervisor: ServiceSupervisor,
    database: Database,
    transport: Transport[Frame],
    registry: CollectorRegistry,
    tracer: Tracer,
    api_options: ApiOptions,
    aggregator_options: AggregatorOptions,
    prepare_database: Callable[[Callable[[], None]], None],
    checkpoint_bytes: float = math.inf,
) -> ServerAddresses:
    """Start the API, then call `prepare_database`, then start the aggregator and leader threads.

    In this order a port that is in use leaves the database unchanged, and the probes respond
    while the database is unavailable. `prepare_database` can pass /startupz early, by calling
    its argument.
    """
    delivery_settings = create_delivery_settings(api_options)
    media = _open_media_storage(supervisor, database, aggregator_options)
    runtime_provider = open_runtime_provider(aggregator_options)
    supervisor.callback(runtime_provider.close)
    runtime_provider.get_runtime(aggregator_options.model)
    create_detector = partial(
        create_camera_detector, runtimes=runtime_provider, model=aggregator_options.model
    )
    snapshot_writer = AlertSnapshotWriter(media, transport, create_detector)
    aggregator = Aggregator(
        database,
        transport,
        create_detector,
        registry,
        aggregator_options.max_lag_seconds,
        tracer=tracer,
        checkpoint_bytes=checkpoint_bytes,
        request_snapshots=snapshot_writer.request_snapshots,
        media=media,
    )

    def check_readiness() -> dict[str, str | None]:
        if supervisor.stop_event.is_set():
            return {"service": "it is stopping"}
        return {
            "database": aggregator.get_database_error(),
            "transport": _get_transport_error(transport),
            "detector": runtime_provider.check_readiness(),
        }

    api_settings = ApiSettings(
        host=api_options.host,
        port=api_options.port,
        grpc_port=api_options.grpc_port,
        api_key=api_options.api_key,
        tls_cert=api_options.tls_cert,
        tls_key=api_options.tls_key,
        allow_loopback=api_options.allow_loopback,
        rate_limit=api_options.rate_limit,
        recording_days=aggregator_options.recording_days,
        cors_origins=parse_cors_origins(api_options.cors_origins),
        webhook_ca=api_options.webhook_ca,
        oidc=create_oidc_settings(api_options),
        slow_call_seconds=api_options.slow_call_seconds,
    )
    started, database_ready = threading.Event(), threading.Event()
    backend = Backend(
        database,
        transport,
        runtime_provider,
        check_readiness,
        registry,
        aggregator_options.model,
        tracer,
        started.is_set,
        is_database_ready=database_ready.is_set,
        media=media,
    )
    addresses: ServerAddresses = supervisor.enter_context(
        serve_api(api_settings, backend, supervisor.stop_event.set)
    )
    prepare_database(started.set)
    if supervisor.stop_event.is_set():
        return addresses  # The schema may still be an older release's.
    database_ready.set()
    started.set()
    supervisor.start_thread("alert snapshots", snapshot_writer.run)
    supervisor.start_thread("heartbeat", partial(run_site_heartbeat, database))
    supervisor.start_thread("aggregator", aggregator.run)
    delivery_task = create_delivery_task(delivery_settings, database, transport, registry, tracer)
    leader_tasks = LeaderTasks(
        database,
        delivery_task,
        tracer=tracer,
        get_commit_error=aggregator.get_database_error,
        request_snapshots=snapshot_writer.request_snapshots,
        registry=registry,
    )
    supervisor.start_thread("site", leader_tasks.run)
    return addresses


def create_oidc_settings(options: ApiOptions) -> OidcSettings | None:
    groups_by_role = {
        "admin": parse_groups(options.oidc_admin_groups),
        "operator": parse_groups(options.oidc_operator_groups),
        "viewer": parse_groups(options.oidc_viewer_groups),
    }
    if not options.oidc_issuer:
        if options.oidc_client_id or options.oidc_audience or any(groups_by_role.values()):
            raise UserError("the other --oidc-* options require --oidc-issuer")
        return None
    return OidcSettings(
        options.oidc_issuer,
        options.oidc_client_id,
        options.oidc_audience,
        groups_by_role,
        options.oidc_groups_claim,
        options.oidc_scope,
        options.oidc_ca,
    )


def open_runtime_provider(aggregator_options: AggregatorOptions) -> RuntimeProvider:
    if aggregator_options.triton_url:
        from crowdgauge.detection.runtimes.triton import TritonRuntimeProvider

        return TritonRuntimeProvider(
            aggregator_options.triton_url,
            get_headers=get_trace_headers,
            ca_file=aggregator_options.triton_ca,
        )
    from crowdgauge.detection.runtimes.in_process import InProcessRuntimeProvider

    return InProcessRuntimeProvider()


def _open_media_storage(
    supervisor: ServiceSupervisor, database: Database, options: AggregatorOptions
) -> MediaStorage | None:
    if options.media_dir is None:
        return None
    directory = resolve_data_directory(options.media_dir)
    media = MediaStorage(directory, database.cipher, round(options.media_limit_gb * GIGABYTE))
    supervisor.start_thread("media expiry", media.run_expiry)
    return media


def _get_transport_error(transport: Transport[Frame]) -> str | None:
    try:
        transport.check_connection()
    except TransportError as error:
        return str(error)
    return None
