"""The aggregator's main loop: it renews the camera leases and commits the workers' results."""

import math
import threading
import time
from collections.abc import Callable

from prometheus_client import CollectorRegistry

from crowdgauge.aggregator.alert_frames import AlertFrameExporter
from crowdgauge.aggregator.alert_snapshots import SnapshotRequester, discard_snapshot_request
from crowdgauge.aggregator.committer import Committer
from crowdgauge.aggregator.leases import CameraLeases
from crowdgauge.aggregator.metrics import AggregatorMetrics
from crowdgauge.aggregator.publisher import StatePublisher
from crowdgauge.aggregator.recorder import Recorder
from crowdgauge.aggregator.worker import WorkerContext
from crowdgauge.aggregator.worker_pool import WorkerPool
from crowdgauge.concurrency.threads import ThreadGroup, stop_groups
from crowdgauge.config import Camera
from crowdgauge.detection.detector import Detector
from crowdgauge.store.database import Database
from crowdgauge.store.lease_balancer import BALANCE_INTERVAL_SECONDS
from crowdgauge.store.leases import LEASE_SECONDS
from crowdgauge.store.media import MediaStorage
from crowdgauge.telemetry.tracing import NOOP_TRACER, Tracer
from crowdgauge.transport.base import Transport
from crowdgauge.transport.state import CameraState
from crowdgauge.vision.frame import Frame

COMMIT_INTERVAL_SECONDS = 0.2
MAX_LAG_SECONDS = 2.0
RECORDER_STOP_SECONDS = 1.0


class Aggregator:
    """One replica. All SQL runs on the thread that calls `run`, so leases and commits never race.

    Args:
        max_lag_seconds: Frames are shed above this lag, unless the lag is decreasing.
        checkpoint_bytes: A camera is committed early once it has processed this many bytes of
            changed frames, which its stream retains until the commit.
        media: Without it, this replica records nothing.
    """

    def __init__(
        self,
        database: Database,
        transport: Transport[Frame],
        get_detector: Callable[[Camera], Detector],
        registry: CollectorRegistry,
        max_lag_seconds: float = MAX_LAG_SECONDS,
        lease_seconds: float = LEASE_SECONDS,
        tracer: Tracer = NOOP_TRACER,
        checkpoint_bytes: float = math.inf,
        request_snapshots: SnapshotRequester = discard_snapshot_request,
        media: MediaStorage | None = None,
    ) -> None:
        self.recorder = Recorder(database, media) if media else None
        metrics = AggregatorMetrics(registry, self._get_states)
        self._leases = CameraLeases(database, metrics, lease_seconds)
        self._publisher = StatePublisher(transport, lambda: self._pool.list_workers())
        context = WorkerContext(
            transport=transport,
            metrics=metrics,
            tracer=tracer,
            max_lag_seconds=max_lag_seconds,
            get_detector=get_detector,
            get_settings=self._leases.get_settings,
            get_report=self._publisher.get_report,
            notify_publisher=self._publisher.notify,
            request_snapshots=request_snapshots,
            recorder=self.recorder,
        )
        self._pool: WorkerPool = WorkerPool(database, context, self._publisher.schedule_removal)
        self._committer = Committer(
            database, self._pool, metrics, self._publisher.schedule_trim, checkpoint_bytes
        )
        self._alert_frames = tracer.exporter and AlertFrameExporter(database, tracer.exporter)

    def get_database_error(self) -> str | None:
        """Return why counts cannot be committed now, or None. Does not block."""
        return self._committer.error_message or self._leases.error_message

    def run(self, stop_event: threading.Event) -> None:
        """Count until `stop_event` is set, then commit and release the leases."""
        threads = ThreadGroup(log_errors=False)
        threads.start_thread("publisher", self._publisher.run)
        # It stops after the workers, and its failure does not stop the counting.
        recorder_threads = ThreadGroup()
        if self.recorder:
            recorder_threads.start_thread("recorder", self.recorder.run)
        next_renewal_time = 0.0
        try:
            while not stop_event.is_set():
                start_time = time.monotonic()
                threads.raise_first_error()
                if start_time >= next_renewal_time:
                    next_renewal_time = start_time + BALANCE_INTERVAL_SECONDS
                    fencing_tokens = self._leases.renew_leases(busy_ids=self._pool.camera_ids)
                    self._pool.sync_workers(fencing_tokens)
                    self._export_alert_frames()
                self._committer.commit(self._leases.site.timezone)
                stop_event.wait(start_time + COMMIT_INTERVAL_SECONDS - time.monotonic())
        finally:
            threads.stop()
        self._pool.stop_workers()
        # The first commit may only retry an earlier batch. The second then takes the final one.
        for _ in range(2):
            self._committer.commit(self._leases.site.timezone)
        self._leases.release_leases()
        stop_groups([recorder_threads], RECORDER_STOP_SECONDS)

    def _export_alert_frames(self) -> None:
        if self._alert_frames and not self._leases.error_message:
            workers = self._pool.list_workers()
            histories = {worker.camera_id: worker.frame_history for worker in workers}
            self._alert_frames.export_new_alerts(self._leases.site, histories)

    def _get_states(self) -> dict[str, CameraState]:
        now = time.time()
        return {worker.camera_id: worker.get_state(now) for worker in self._pool.list_workers()}
