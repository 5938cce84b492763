"""Wires the deployed `ingest` and `aggregator` services to Redis and a shared database."""

import logging
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

from crowdgauge.app.data_directory import KEY_FILE, resolve_data_directory
from crowdgauge.app.migration import create_schema_attempt, retry_until_done
from crowdgauge.app.options import (
    AggregatorOptions,
    ApiOptions,
    IngestOptions,
    LogOptions,
    StorageOptions,
)
from crowdgauge.app.supervisor import ServiceSupervisor
from crowdgauge.config import Site, load_site
from crowdgauge.errors import UserError
from crowdgauge.store.config_cache import ConfigCache
from crowdgauge.store.configuration import apply_site_file
from crowdgauge.store.database import (
    Database,
)
from crowdgauge.store.secret_cipher import SecretCipher
from crowdgauge.store.webhooks import replace_webhooks
from crowdgauge.telemetry.logs import configure_logging
from crowdgauge.telemetry.metrics import create_registry
from crowdgauge.telemetry.otel_settings import open_tracer
from crowdgauge.telemetry.probes import serve_probes
from crowdgauge.telemetry.site_id import get_site_id, set_site_id
from crowdgauge.transport.base import Transport
from crowdgauge.transport.redis_streams import RedisTransport
from crowdgauge.video.frame_codec import JpegCodec
from crowdgauge.vision.frame import Frame

logger = logging.getLogger(__name__)


def start_ingest_service(
    supervisor: ServiceSupervisor,
    ingest_options: IngestOptions,
    storage_options: StorageOptions,
    log_options: LogOptions,
) -> None:
    from crowdgauge.demo.source import render_demo_frames
    from crowdgauge.ingest.service import IngestService

    database, transport = _connect_storage(supervisor, storage_options, log_options)
    registry, tracer = create_registry(), supervisor.enter_context(open_tracer("crowdgauge-ingest"))
    ingest = IngestService(
        database,
        transport,
        registry,
        ingest_options.allow_loopback,
        hardware_decoding=ingest_options.hardware_decoding,
        demo_source=render_demo_frames,
        tracer=tracer,
    )
    host, metrics_port = ingest_options.host, ingest_options.metrics_port
    if metrics_port is not None:
        supervisor.enter_context(serve_probes(host, metrics_port, registry, ingest.check_readiness))
    _prepare_database(database, None, storage_options, supervisor.stop_event)
    if supervisor.stop_event.is_set():
        return
    supervisor.start_thread("ingest", ingest.run)
    logger.info("Ingest is running")


def start_aggregator_service(
    supervisor: ServiceSupervisor,
    config_path: Path | None,
    storage_options: StorageOptions,
    api_options: ApiOptions,
    aggregator_options: AggregatorOptions,
    log_options: LogOptions,
) -> None:
    from crowdgauge.app.aggregator import start_aggregator

    site = load_site(config_path) if config_path else None
    if site and "id" in site.site.model_fields_set:
        set_site_id(site.site.id)
    database, transport = _connect_storage(supervisor, storage_options, log_options)
    prepare_database = partial(
        _prepare_database, database, site, storage_options, supervisor.stop_event
    )
    registry = create_registry()
    tracer = supervisor.enter_context(
        open_tracer("crowdgauge-aggregator", api_options.host, aggregator_options.trace_relay_port)
    )
    addresses = start_aggregator(
        supervisor,
        database,
        transport,
        registry,
        tracer,
        api_options,
        aggregator_options,
        prepare_database,
    )
    logger.info("Serving REST at %s and gRPC on port %d", addresses.url, addresses.grpc_port)


def _connect_storage(
    supervisor: ServiceSupervisor, storage_options: StorageOptions, log_options: LogOptions
) -> tuple[Database, Transport[Frame]]:
    if not (storage_options.redis_url and storage_options.database_url):
        raise UserError(
            "set CROWDGAUGE_REDIS_URL and CROWDGAUGE_DATABASE_URL; "
            "or use `crowdgauge run`, which needs no servers"
        )
    set_site_id(get_site_id() or storage_options.site_id)
    key_file = resolve_data_directory() / KEY_FILE
    database = Database(
        storage_options.database_url, SecretCipher(storage_options.secret_key, key_file)
    )
    supervisor.callback(database.close)
    transport = RedisTransport(
        storage_options.redis_url, JpegCodec, storage_options.allow_redis_persistence
    )
    supervisor.callback(transport.close)
    transport.reject_unsupported_server()
    configure_logging(log_options.log_level, log_options.log_format or "json")
    if not storage_options.secret_key:
        logger.warning(
            "CROWDGAUGE_SECRET_KEY is unset, so passwords are encrypted with the key in %s; "
            "services that do not share that file cannot use them",
            key_file,
        )
    return database, transport


def _prepare_database(
    database: Database,
    site: Site | None,
    storage_options: StorageOptions,
    stop_event: threading.Event,
    report_started: Callable[[], None] = lambda: None,
) -> None:
    """Wait for the current schema and apply `site`, retrying while the database is down.

    Args:
        report_started: Called early if a migration waits for the old aggregators, since a rolling
            update stops one of them only after a new one has started.
    """
    attempt_schema = create_schema_attempt(
        database, storage_options.wait_for_migration, report_started
    )

    def attempt() -> str | None:
        if (cause := attempt_schema()) is None and site is not None:
            with database.write() as connection:
                apply_site_file(connection, database.cipher, site)
                replace_webhooks(connection, database.cipher, site.webhooks, "file")
        return cause

    retry_until_done(attempt, stop_event)
    ConfigCache(database).refresh()  # The next log line has the stored site id.
