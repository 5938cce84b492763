"""Commits the batches of all workers in one transaction."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import tzinfo

from sqlalchemy import Connection

from crowdgauge.aggregator.batch import Batch, write_batches
from crowdgauge.aggregator.metrics import AggregatorMetrics
from crowdgauge.aggregator.traces import report_commit
from crowdgauge.aggregator.worker import CameraWorker
from crowdgauge.aggregator.worker_pool import WorkerPool
from crowdgauge.store.checkpoints import find_stored_checkpoints
from crowdgauge.store.database import Database, StoreUnavailableError
from crowdgauge.store.lease_balancer import BALANCE_INTERVAL_SECONDS
from crowdgauge.store.summaries import CameraSummary
from crowdgauge.transport.base import StreamOffset

logger = logging.getLogger(__name__)

CHECKPOINT_INTERVAL_SECONDS = 1.0


class Committer:
    """Holds at most one uncommitted batch for each worker, and retries it until it is decided.

    Args:
        on_commit: Called after each commit with the committed offsets, by camera id.
        checkpoint_bytes: See `BatchBuffer.take_batch`.

    Attributes:
        error_message: Why the last commit failed, or None.
    """

    def __init__(
        self,
        database: Database,
        pool: WorkerPool,
        metrics: AggregatorMetrics,
        on_commit: Callable[[Mapping[str, StreamOffset]], None],
        checkpoint_bytes: float,
    ) -> None:
        self.error_message: str | None = None
        self._database = database
        self._pool = pool
        self._metrics = metrics
        self._on_commit = on_commit
        self._checkpoint_bytes = checkpoint_bytes
        self._pending_batches: dict[CameraWorker, Batch] = {}
        self._poll_times: dict[CameraWorker, float] = {}

    def commit(self, timezone: tzinfo) -> None:
        """Commit the batches that are due. A worker whose batch is rejected is removed."""
        self._collect_batches()
        if not self._pending_batches:
            return
        batches, start_time = list(self._pending_batches.values()), time.time()
        try:
            with self._metrics.commit_seconds.time(), self._database.write() as connection:
                accepted_ids = _write_idempotently(connection, batches, timezone)
        except StoreUnavailableError as error:
            # The next call retries the batches. Any that were stored are not written twice.
            if self.error_message is None:
                logger.warning("Cannot commit: %s", error)
            self.error_message = str(error)
            self._metrics.commits_unavailable.inc()
            return
        report_commit(batches, accepted_ids, start_time)
        if self.error_message:
            logger.info("Commits have resumed")
        self.error_message = None
        self._complete_batches(accepted_ids)

    def _collect_batches(self) -> None:
        # In a backlog, `take_batch` waits for each worker's lock. This thread also renews the
        # leases, so it polls only until the deadline, least recently polled worker first.
        deadline = time.monotonic() + BALANCE_INTERVAL_SECONDS
        self._poll_times = {
            worker: self._poll_times.get(worker, 0.0) for worker in self._pool.list_workers()
        }
        for removed_worker in self._pending_batches.keys() - self._poll_times.keys():
            del self._pending_batches[removed_worker]
        for worker in sorted(self._poll_times, key=self._poll_times.__getitem__):
            is_past_deadline = time.monotonic() > deadline and not worker.is_stopped
            if is_past_deadline or worker in self._pending_batches:
                continue
            self._poll_times[worker] = time.monotonic()
            if batch := worker.take_batch(CHECKPOINT_INTERVAL_SECONDS, self._checkpoint_bytes):
                self._pending_batches[worker] = batch
            elif worker.is_stopped:
                self._pool.remove_worker(worker)

    def _complete_batches(self, accepted_ids: set[str]) -> None:
        batches, self._pending_batches = self._pending_batches, {}
        offsets = {}
        for worker, batch in batches.items():
            if worker.camera_id in accepted_ids:
                self._metrics.committed_events.inc(len(batch.events))
                summary = CameraSummary.from_dict(batch.checkpoint.summary)
                offsets[worker.camera_id] = StreamOffset(*summary.offset)
            else:
                logger.warning("Camera %s has a newer checkpoint in the store", worker.camera_id)
                self._metrics.commits_fenced.inc()
                self._pool.remove_worker(worker)
        self._on_commit(offsets)


def _write_idempotently(
    connection: Connection, batches: Sequence[Batch], timezone: tzinfo
) -> set[str]:
    """Return the camera ids of the batches that are stored, by this attempt or an earlier one.

    An attempt whose reply was lost may have been committed. Its worker must keep running,
    because it may hold results whose frames the stream no longer has.
    """
    accepted_ids = write_batches(connection, batches, timezone)
    rejected_checkpoints = [
        batch.checkpoint for batch in batches if batch.checkpoint.name not in accepted_ids
    ]
    if not rejected_checkpoints:
        return accepted_ids
    return accepted_ids | find_stored_checkpoints(connection, rejected_checkpoints)
