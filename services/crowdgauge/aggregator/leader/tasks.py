"""Leader election: renews the site lease, and runs the leader's tasks while it is held."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from prometheus_client import CollectorRegistry

from crowdgauge.aggregator.alert_snapshots import SnapshotRequester, discard_snapshot_request
from crowdgauge.aggregator.leader.delivery import DeliveryTask
from crowdgauge.aggregator.leader.metrics import SiteMetrics
from crowdgauge.aggregator.leader.occupancy import OccupancyTask
from crowdgauge.aggregator.leader.retention import RetentionTask
from crowdgauge.serialization import CheckpointFormatError
from crowdgauge.store.config_cache import ConfigCache
from crowdgauge.store.database import Database, StoreUnavailableError
from crowdgauge.store.lease_balancer import BALANCE_INTERVAL_SECONDS, LeaseBalancer
from crowdgauge.store.leases import LEASE_SECONDS
from crowdgauge.store.spaces import SITE_LEASE_NAME
from crowdgauge.telemetry.tracing import NOOP_TRACER, Tracer

logger = logging.getLogger(__name__)


class LeaderTasks:
    """Runs on every replica, and is active on the one that holds the site lease.

    Args:
        start_delivery: Its context is entered for as long as the lease is held.
        get_commit_error: Returns why this replica cannot commit its cameras' counts, or None.
    """

    def __init__(
        self,
        database: Database,
        start_delivery: DeliveryTask,
        lease_seconds: float = LEASE_SECONDS,
        tracer: Tracer = NOOP_TRACER,
        get_commit_error: Callable[[], str | None] = lambda: None,
        registry: CollectorRegistry | None = None,
        request_snapshots: SnapshotRequester = discard_snapshot_request,
    ) -> None:
        self._get_commit_error = get_commit_error
        self._balancer = LeaseBalancer(database, "site", lease_seconds)
        self._start_delivery = start_delivery
        self._occupancy = OccupancyTask(database, tracer, request_snapshots)
        self._retention = RetentionTask(database)
        self._config_cache = ConfigCache(database)
        self._checkpoint_error: str | None = None
        self._metrics = SiteMetrics(database)
        if registry:
            registry.register(self._metrics)

    def run(self, stop_event: threading.Event) -> None:
        while not stop_event.is_set():
            if fencing_token := self._renew_lease():
                logger.debug("This replica holds the site lease")
                with self._start_delivery():
                    self._run_term(fencing_token, stop_event)
                self._metrics.clear()
            stop_event.wait(BALANCE_INTERVAL_SECONDS)
        self._balancer.release_leases()

    def run_once(self, fencing_token: int, now: float) -> None:
        """Update occupancy to Unix time `now`, then apply retention unless that was fenced off."""
        is_writable = not (self._balancer.error_message or self._get_commit_error())
        if config := self._occupancy.update(fencing_token, now, is_writable):
            self._checkpoint_error = None
            self._metrics.update_if_due(config.site)
            self._retention.run_if_due(config, now)

    def _renew_lease(self) -> int | None:
        """Acquire or renew the site lease. Return its fencing token, or None if it is not held."""
        return self._balancer.balance_leases([SITE_LEASE_NAME]).get(SITE_LEASE_NAME)

    def _run_term(self, fencing_token: int, stop_event: threading.Event) -> None:
        self._occupancy.reset()
        while self._renew_lease() == fencing_token:
            with suppress(StoreUnavailableError):
                try:
                    self.run_once(fencing_token, time.time())
                except CheckpointFormatError as error:
                    self._report_checkpoint_error(str(error))
            if stop_event.wait(BALANCE_INTERVAL_SECONDS):
                return

    def _report_checkpoint_error(self, message: str) -> None:
        """Delivery continues. Retention waits, so that no unfolded crossing is deleted."""
        if message != self._checkpoint_error:
            self._checkpoint_error = message
            logger.error("The spaces are offline, and retention is paused: %s", message)
        self._metrics.update_if_due(self._config_cache.refresh().site)
