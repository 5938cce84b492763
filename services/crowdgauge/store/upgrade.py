"""Migrates a shared database only once no aggregator of the previous release uses it.

Such an aggregator can read neither the new schema nor the checkpoints of a new one. A release
that changes the checkpoint format therefore also adds a schema revision.
"""

import time
from typing import Literal

from sqlalchemy import select

from crowdgauge.store import leases
from crowdgauge.store.database import Database, read_schema_version, update_schema
from crowdgauge.store.leases import LEASE_SECONDS
from crowdgauge.store.migrations import HEAD_REVISION
from crowdgauge.store.tables import replicas

SchemaState = Literal["empty", "outdated", "current"]

_AGGREGATOR_ROLES = ("owner", "site")
_ANNOUNCER = "migrate"


def read_schema_state(database: Database) -> SchemaState:
    """Raise `UserError` if a newer release has migrated the database."""
    if database.path and not database.path.exists():
        return "empty"
    revision = read_schema_version(database)
    return "empty" if revision is None else "current" if revision == HEAD_REVISION else "outdated"


class SchemaUpgrade:
    """Call `try_migrate` about once a second until it returns True.

    Attributes:
        old_replicas: The aggregators that the last call found running.
    """

    def __init__(self, database: Database) -> None:
        self.old_replicas: list[str] = []
        self._database = database
        self._last_live_time: float | None = None

    def try_migrate(self) -> bool:
        """Return True once the schema is current, or False while an old aggregator may run."""
        # After a failure, `_last_live_time` stays None.
        last_live_time, self._last_live_time = self._last_live_time, None
        if read_schema_state(self._database) == "outdated":
            with self._database.read() as connection:
                query = select(replicas.c.holder).where(replicas.c.role.in_(_AGGREGATOR_ROLES))
                has_heartbeats = connection.scalar(query.limit(1)) is not None
                self.old_replicas = leases.list_live_replicas(connection, "owner")
            now = time.monotonic()
            self._last_live_time = now if self.old_replicas else last_live_time or now
            # A clean stop deletes the heartbeat. An expired one may only follow a database outage.
            if has_heartbeats and now - self._last_live_time < LEASE_SECONDS:
                return False
        update_schema(self._database.engine.url)
        return True


def announce_migration(database: Database) -> None:
    """Tell new services, for one lease period, that only old aggregators delay the migration."""
    with database.write() as connection:
        leases.record_heartbeat(connection, "migration", _ANNOUNCER, LEASE_SECONDS)


def is_migration_announced(database: Database) -> bool:
    with database.read() as connection:
        return bool(leases.list_live_replicas(connection, "migration"))
