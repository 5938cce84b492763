"""Brings the deployed services' database to the current schema, in a service or in `migrate`."""

import logging
import re
import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from crowdgauge.app.backup import write_rotated_backup
from crowdgauge.store.database import Database, DatabaseCorruptError, StoreUnavailableError
from crowdgauge.store.upgrade import (
    SchemaUpgrade,
    announce_migration,
    is_migration_announced,
    read_schema_state,
)

logger = logging.getLogger(__name__)

RETRY_SECONDS = 1.0

# libpq reports no SQLSTATE for a rejected connection, so the message is matched.
_PERMANENT_ERROR_PATTERN = re.compile(
    "authentication failed|no password|does not exist|permission denied"
)

type Attempt = Callable[[], str | None]
"""Returns None if it succeeded, or else what it is waiting for."""


def retry_until_done(attempt: Attempt, stop_event: threading.Event) -> None:
    """Repeat `attempt`, also while the database is down, and log each new cause of waiting."""
    logged_cause = None
    while not stop_event.is_set():
        try:
            cause = attempt()
        except StoreUnavailableError as error:
            if isinstance(error, DatabaseCorruptError) or _PERMANENT_ERROR_PATTERN.search(
                str(error)
            ):
                raise
            cause = f"the database: {error}"
        if cause is None:
            return
        if cause != logged_cause:
            logged_cause = cause
            logger.warning("Waiting for %s", cause)
        stop_event.wait(RETRY_SECONDS)


def create_schema_attempt(
    database: Database, waits_for_migration: bool, on_announced: Callable[[], None]
) -> Attempt:
    """Return a service's attempt to get the current schema.

    Args:
        waits_for_migration: Leave an outdated schema to `crowdgauge migrate`.
        on_announced: Called once that command waits only for the old aggregators to stop.
    """
    upgrade = SchemaUpgrade(database)

    def attempt() -> str | None:
        if waits_for_migration and read_schema_state(database) == "outdated":
            if is_migration_announced(database):
                on_announced()
            return "`crowdgauge migrate` to migrate the database"
        return _try_migrate(upgrade)

    return attempt


def migrate_database(database_url: str, backup_directory: Path | None, keep_count: int) -> None:
    """Back up an outdated database, wait for its aggregators to stop, then migrate it."""
    with closing(Database(database_url)) as database:
        upgrade = SchemaUpgrade(database)

        def attempt() -> str | None:
            nonlocal backup_directory
            if read_schema_state(database) == "outdated":
                if backup_directory:
                    path = write_rotated_backup(
                        database, backup_directory, "before-migration", keep_count
                    )
                    logger.info("Wrote %s", path)
                    backup_directory = None
                announce_migration(database)
            return _try_migrate(upgrade)

        retry_until_done(attempt, threading.Event())


def _try_migrate(upgrade: SchemaUpgrade) -> str | None:
    if upgrade.try_migrate():
        return None
    names = ", ".join(upgrade.old_replicas) or "none has a current heartbeat"
    return f"the previous release's aggregators to stop, before migrating the database ({names})"
