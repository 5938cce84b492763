"""Starts and stops one worker for each leased camera."""

import logging
import threading
from collections.abc import Callable, Collection, Mapping

from crowdgauge.aggregator.worker import CameraWorker, WorkerContext
from crowdgauge.store.checkpoints import claim_checkpoint
from crowdgauge.store.database import Database, StoreUnavailableError

logger = logging.getLogger(__name__)


class WorkerPool:
    """This replica's workers. Only `list_workers` is thread-safe.

    Args:
        on_camera_removed: Called with the id of a camera that has left the configuration, once
            its worker is removed.
    """

    def __init__(
        self, database: Database, context: WorkerContext, on_camera_removed: Callable[[str], None]
    ) -> None:
        self._database = database
        self._context = context
        self._on_camera_removed = on_camera_removed
        self._workers: dict[str, CameraWorker] = {}

    @property
    def camera_ids(self) -> Collection[str]:
        return self._workers.keys()

    def list_workers(self) -> list[CameraWorker]:
        return list(self._workers.copy().values())

    def sync_workers(self, fencing_tokens: Mapping[str, int]) -> None:
        """Match the workers to the leases in `fencing_tokens`, and replace crashed workers.

        A worker without its lease is only stopped. `Committer` removes it after its final batch.
        """
        for worker in self.list_workers():
            if worker.has_crashed:
                self.remove_worker(worker)
            elif fencing_tokens.get(worker.camera_id) != worker.fencing_token:
                worker.stop()
        if new_ids := sorted(fencing_tokens.keys() - self._workers.keys()):
            self._start_workers({camera_id: fencing_tokens[camera_id] for camera_id in new_ids})

    def stop_workers(self) -> None:
        for worker in self._workers.values():
            worker.stop()

    def remove_worker(self, worker: CameraWorker) -> None:
        """Discard `worker`. If its lease is still held, the next `sync_workers` replaces it."""
        worker.stop()
        del self._workers[worker.camera_id]
        self._context.metrics.remove_camera(worker.camera_id)
        if self._context.get_settings(worker.camera_id) is None:
            self._on_camera_removed(worker.camera_id)

    def _start_workers(self, fencing_tokens: Mapping[str, int]) -> None:
        try:
            with self._database.write() as connection:
                checkpoints = [
                    claim_checkpoint(connection, "owner", camera_id, fencing_token)
                    for camera_id, fencing_token in fencing_tokens.items()
                ]
        except StoreUnavailableError:
            return
        # The workers begin together. If the first ones were already replaying, constructing the
        # rest would take longer than a lease lasts.
        start_event = threading.Event()
        for checkpoint in filter(None, checkpoints):
            try:
                worker = CameraWorker(self._context, checkpoint)
            except Exception:
                logger.exception("Camera %s cannot resume from its checkpoint", checkpoint.name)
            else:
                self._workers[checkpoint.name] = worker
                worker.start(start_event)
        start_event.set()
