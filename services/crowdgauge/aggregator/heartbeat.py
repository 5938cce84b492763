"""The site heartbeat. Every replica writes it, so that a failover is not a site outage."""

import threading
from contextlib import suppress

from crowdgauge.store.database import Database, StoreUnavailableError
from crowdgauge.store.site_heartbeat import record_site_heartbeat

HEARTBEAT_INTERVAL_SECONDS = 0.5
MAX_STARTUP_GAP_SECONDS = 2.0
"""A replica that starts and finds an older heartbeat is the first one after an outage."""
MAX_RUNNING_GAP_SECONDS = 15.0
"""Longer, since a running replica keeps counting while the database is slow."""


def run_site_heartbeat(database: Database, stop_event: threading.Event) -> None:
    max_gap_seconds, cause = MAX_STARTUP_GAP_SECONDS, "stopped"
    while not stop_event.is_set():
        with suppress(StoreUnavailableError):
            with database.write() as connection:
                record_site_heartbeat(connection, max_gap_seconds, cause)
            max_gap_seconds, cause = MAX_RUNNING_GAP_SECONDS, "stalled"
        stop_event.wait(HEARTBEAT_INTERVAL_SECONDS)
