"""Wires `run` and `demo`: ingest, aggregator and API in one process, on SQLite."""

import logging
import secrets
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from crowdgauge.api.settings import ServerAddresses
from crowdgauge.app.aggregator import start_aggregator
from crowdgauge.app.data_directory import open_data_directory, resolve_data_directory
from crowdgauge.app.options import AggregatorOptions, ApiOptions, LogOptions
from crowdgauge.app.site_arguments import SiteArguments
from crowdgauge.app.site_status import SiteStatusReader
from crowdgauge.app.site_update import apply_site_arguments
from crowdgauge.app.supervisor import ServiceSupervisor
from crowdgauge.demo.source import render_demo_frames
from crowdgauge.ingest.service import IngestService
from crowdgauge.store import leases
from crowdgauge.store.database import Database
from crowdgauge.store.keys import create_key, read_keys
from crowdgauge.telemetry.logs import configure_logging
from crowdgauge.telemetry.metrics import create_registry
from crowdgauge.telemetry.otel_settings import open_tracer
from crowdgauge.transport.in_process import InProcessTransport
from crowdgauge.vision.frame import Frame

# Uncommitted frames stay in memory uncompressed. This is the size of three at 640x360.
CHECKPOINT_BYTES = 2_000_000


@dataclass(frozen=True, slots=True, repr=False)
class StandaloneService:
    """A started service.

    Attributes:
        new_api_key: The secret of the admin key that this start created, if it created one.
    """

    addresses: ServerAddresses
    data_directory: Path
    new_api_key: str | None
    status_reader: SiteStatusReader


def start_demo(
    supervisor: ServiceSupervisor,
    api_options: ApiOptions,
    aggregator_options: AggregatorOptions,
    log_options: LogOptions,
    log_handler: logging.Handler | None,
) -> StandaloneService:
    """Start the simulated lobby, in a temporary data directory."""
    from crowdgauge.demo.site import create_demo_site

    directory = tempfile.TemporaryDirectory(prefix="crowdgauge-demo-", ignore_cleanup_errors=True)
    return start_standalone_service(
        supervisor,
        SiteArguments(create_demo_site()),
        data_dir=Path(supervisor.enter_context(directory)),
        secret_key=None,
        api_options=api_options,
        aggregator_options=aggregator_options,
        log_options=log_options,
        log_handler=log_handler,
    )


def start_standalone_service(
    supervisor: ServiceSupervisor,
    arguments: SiteArguments,
    data_dir: Path | None,
    secret_key: str | None,
    api_options: ApiOptions,
    aggregator_options: AggregatorOptions,
    log_options: LogOptions,
    log_handler: logging.Handler | None,
) -> StandaloneService:
    """Start every thread under `supervisor`. `log_handler` replaces the default handler."""
    directory = resolve_data_directory(data_dir)
    database = supervisor.enter_context(open_data_directory(directory, secret_key))
    transport, registry = InProcessTransport[Frame](), create_registry()
    tracer = supervisor.enter_context(
        open_tracer("crowdgauge", api_options.host, aggregator_options.trace_relay_port)
    )
    configure_logging(log_options.log_level, log_options.log_format or "text", log_handler)
    # The live view already shows each camera's status.
    logging.getLogger("crowdgauge.aggregator.worker").setLevel(logging.WARNING)

    def prepare_database(_report_started: object) -> None:
        with database.write() as connection:
            # This process holds the directory lock, so any lease belongs to a killed process.
            leases.release_all_leases(connection)
            apply_site_arguments(connection, database.cipher, arguments)

    addresses = start_aggregator(
        supervisor,
        database,
        transport,
        registry,
        tracer,
        api_options,
        aggregator_options,
        prepare_database,
        CHECKPOINT_BYTES,
    )
    ingest = IngestService(
        database,
        transport,
        registry,
        api_options.allow_loopback,
        tracer=tracer,
        demo_source=render_demo_frames,
    )
    supervisor.start_thread("ingest", ingest.run)
    new_api_key = None if api_options.api_key else _create_initial_key(database)
    status_reader = SiteStatusReader(database, transport)
    return StandaloneService(addresses, directory, new_api_key, status_reader)


def _create_initial_key(database: Database) -> str | None:
    """Create an admin key and return its secret, or return None if a valid key exists."""
    with database.write() as connection:
        keys = read_keys(connection, with_revoked=True)
        if any(key.revoked_at is None and not key.has_expired(time.time()) for key in keys):
            return None
        return create_key(connection, f"admin-{secrets.token_hex(2)}" if keys else "admin", "admin")
