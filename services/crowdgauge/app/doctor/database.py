"""Read-only checks of the database, and of the replicas and receivers that it records."""

import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, cast

from sqlalchemy import Connection, select

from crowdgauge.app.data_directory import (
    DATABASE_FILE,
    KEY_FILE,
    build_sqlite_url,
    resolve_data_directory,
    select_database_url,
)
from crowdgauge.app.doctor.finding import Finding, report_failure, report_success, report_warning
from crowdgauge.app.options import StorageOptions
from crowdgauge.errors import UserError
from crowdgauge.store import receivers
from crowdgauge.store.checkpoints import read_progress
from crowdgauge.store.configuration import ConfigEntry, load_config
from crowdgauge.store.database import (
    Database,
    DatabaseCorruptError,
    build_now_expression,
    check_integrity,
    read_schema_version,
)
from crowdgauge.store.events import read_log_head
from crowdgauge.store.leases import LeaseRole, list_live_replicas
from crowdgauge.store.migrations import HEAD_REVISION, read_stored_revision
from crowdgauge.store.secret_cipher import SecretCipher
from crowdgauge.store.source_bindings import SourceBinding, read_bindings
from crowdgauge.store.summaries import CameraSummary
from crowdgauge.transport.state import STATE_TTL_SECONDS, Status

MAX_SKEW_SECONDS = 1.0
MIN_FREE_BYTES = 500_000_000


class ReportedStatus(NamedTuple):
    """A camera's status, its cause and its quality, as a running service reports them."""

    status: Status
    cause: str | None
    quality_reasons: Mapping[str, str]


@dataclass(slots=True)
class StoredState:
    """What the database holds about the cameras. Each mapping is keyed by camera id.

    Attributes:
        is_known: False if the database could not be read.
    """

    is_known: bool = True
    cameras: dict[str, ConfigEntry] = field(default_factory=dict)
    bindings: dict[str, SourceBinding] = field(default_factory=dict)
    statuses: dict[str, ReportedStatus] = field(default_factory=dict)


def check_database(
    data_dir: Path | None, storage_options: StorageOptions
) -> tuple[list[Finding], StoredState]:
    url = select_database_url(data_dir, storage_options.database_url)
    directory = resolve_data_directory(data_dir)
    if not url and not data_dir and storage_options.redis_url:
        remedy = "set CROWDGAUGE_DATABASE_URL, which `ingest` and `aggregator` need"
        finding = report_failure("database", "a Redis URL is set, but no database URL", remedy)
        return [finding], StoredState(is_known=False)
    findings, stored_state = [] if url else [_check_data_directory(directory)], StoredState()
    if not (url or os.path.isfile(directory / DATABASE_FILE)):  # noqa: PTH113 - Path.is_file may raise.
        return findings, stored_state
    cipher = SecretCipher(storage_options.secret_key, directory / KEY_FILE)
    try:
        with closing(Database(url or build_sqlite_url(directory), cipher)) as database:
            if database.path:
                read_schema_version(database)
                check_integrity(database, with_indexes=True)
            with database.read() as connection:
                findings += _check_contents(connection, cipher, stored_state, is_deployed=bool(url))
    except DatabaseCorruptError as error:
        remedy = "restore a backup: see docs/reliability.md"
        return [*findings, report_failure("database", error, remedy)], StoredState(is_known=False)
    except UserError as error:
        remedy = (
            "check that the server is up, and the host, user and password in "
            "CROWDGAUGE_DATABASE_URL"
            if url
            else f"check the permissions of {directory}, and the version of crowdgauge"
        )
        return [*findings, report_failure("database", error, remedy)], StoredState(is_known=False)
    if url and not storage_options.secret_key:
        remedy = "give every service the same long random CROWDGAUGE_SECRET_KEY"
        findings.append(
            report_warning("secret key", "unset, so machines cannot share passwords", remedy)
        )
    return findings, stored_state


def _check_data_directory(directory: Path) -> Finding:
    existing_path = Path(next(filter(os.path.exists, (directory, *directory.parents))))
    if not (existing_path.is_dir() and os.access(existing_path, os.W_OK | os.X_OK)):
        return report_failure(
            "data folder", f"cannot write in {existing_path}", "choose another --data-dir"
        )
    free_bytes = shutil.disk_usage(existing_path).free
    detail = f"{directory}, with {free_bytes / 1e9:.1f} GB free"
    if free_bytes < MIN_FREE_BYTES:
        return report_warning(
            "data folder", detail, "free some space, or shorten the site's retention"
        )
    return report_success("data folder", detail)


def _check_contents(
    connection: Connection, cipher: SecretCipher, stored_state: StoredState, is_deployed: bool
) -> Iterator[Finding]:
    revision = read_stored_revision(connection)
    if revision is None:
        yield report_success("database", "connected; it is empty until a service starts")
        return
    if revision != HEAD_REVISION:
        stored_state.is_known = False
        remedy = "start a service to migrate an older schema; a newer one needs a newer crowdgauge"
        yield report_warning(
            "database", f"its schema is {revision}, and this release's is {HEAD_REVISION}", remedy
        )
        return
    yield report_success(
        "database", f"connected; it holds {read_log_head(connection).last_number} events"
    )
    entries = load_config(connection, cipher).entries
    stored_state.cameras = {
        name: entry for (kind, name), entry in entries.items() if kind == "camera"
    }
    stored_state.bindings = read_bindings(connection, cipher)
    summaries = {
        name: CameraSummary.from_dict(progress.summary)
        for name, progress in read_progress(connection, "owner").items()
        if time.time() - (progress.time or 0) < STATE_TTL_SECONDS
    }
    stored_state.statuses = {
        name: ReportedStatus(cast(Status, summary.status), summary.cause, summary.quality_reasons)
        for name, summary in summaries.items()
    }
    if is_deployed:
        yield _check_clock(connection)
        yield _check_replicas(connection, "reader", "ingest")
        yield _check_replicas(connection, "owner", "aggregator")
    yield from _check_receivers(connection)


def _check_clock(connection: Connection) -> Finding:
    request_time = time.time()
    database_time = connection.execute(select(build_now_expression(connection))).scalar_one()
    skew_seconds = max(request_time - database_time, database_time - time.time(), 0)
    if skew_seconds > MAX_SKEW_SECONDS:
        remedy = "run NTP on every machine, or frames will appear late and be shed"
        return report_warning(
            "clock", f"it differs from the database's by {skew_seconds:.1f} s", remedy
        )
    return report_success("clock", "it matches the database's")


def _check_replicas(connection: Connection, role: LeaseRole, command: str) -> Finding:
    if replica_count := len(list_live_replicas(connection, role)):
        return report_success(command, f"{replica_count} running")
    remedy = f"start `crowdgauge {command}`; if it has been started, read its log"
    return report_warning(command, "none is running", remedy)


def _check_receivers(connection: Connection) -> Iterator[Finding]:
    """Report the stored delivery state. No message is sent to a receiver."""
    dead_letter_counts = receivers.count_dead_letters(connection)
    for name, receiver in sorted(receivers.read_receivers(connection).items()):
        check_name = f"receiver {name}"
        if receiver.fault:
            yield report_failure(
                check_name, receiver.fault, "fix the receiver or its address; its events are queued"
            )
        elif dead_letter_counts.get(name):
            remedy = "fix the receiver, then resend them as docs/push.md shows"
            yield report_warning(
                check_name,
                f"messages that it rejected (dead letters): {dead_letter_counts[name]}",
                remedy,
            )
        else:
            detail = (
                "its last message was delivered" if receiver.delivered_at else "nothing sent yet"
            )
            yield report_success(check_name, detail)
