"""The thread that publishes the states of all of a replica's cameras in batched calls."""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence

from crowdgauge.aggregator.worker import CameraWorker
from crowdgauge.transport.base import (
    EncodedState,
    ReaderReport,
    StreamOffset,
    Transport,
    TransportError,
)
from crowdgauge.vision.frame import Frame

logger = logging.getLogger(__name__)

MIN_INTERVAL_SECONDS = 0.04
REFRESH_INTERVAL_SECONDS = 0.5


class StatePublisher:
    """Publishes each count when it is computed, so that a slow database does not delay it.

    It trims committed frames from the streams as promptly, because the in-process transport holds
    them uncompressed. Every `REFRESH_INTERVAL_SECONDS` it also republishes all states and
    requested frame sizes, and fetches the readers' reports. The public methods are thread-safe.
    """

    def __init__(
        self, transport: Transport[Frame], list_workers: Callable[[], Sequence[CameraWorker]]
    ) -> None:
        self._transport = transport
        self._list_workers = list_workers
        self._wake_event = threading.Event()
        self._reports: dict[str, ReaderReport] = {}
        self._published_frame_counts: dict[CameraWorker, int] = {}
        self._lock = threading.Lock()  # Guards the two queues below.
        self._trim_offsets: dict[str, StreamOffset] = {}
        self._removed_ids: set[str] = set()

    def get_report(self, camera_id: str) -> ReaderReport | None:
        """Return the reader's report as of the last refresh."""
        return self._reports.get(camera_id)

    def notify(self) -> None:
        """Wake the thread, because a worker has processed a frame."""
        self._wake_event.set()

    def schedule_trim(self, committed_offsets: Mapping[str, StreamOffset]) -> None:
        with self._lock:
            self._trim_offsets.update(committed_offsets)
        self._wake_event.set()

    def schedule_removal(self, camera_id: str) -> None:
        with self._lock:
            self._removed_ids.add(camera_id)

    def run(self, stop_event: threading.Event) -> None:
        next_refresh_time, is_unavailable = 0.0, False
        while not stop_event.wait(MIN_INTERVAL_SECONDS):
            self._wake_event.wait(REFRESH_INTERVAL_SECONDS)
            self._wake_event.clear()
            try:
                workers = [worker for worker in self._list_workers() if not worker.is_stopped]
                if time.monotonic() >= next_refresh_time:
                    next_refresh_time = time.monotonic() + REFRESH_INTERVAL_SECONDS
                    self._refresh_all(workers)
                else:
                    self._publish_states(list(filter(self._has_new_frames, workers)))
                self._trim_streams()
                is_unavailable = False
            except TransportError as error:
                if not is_unavailable:
                    logger.warning("Cannot publish counts: %s", error)
                is_unavailable = True

    def _has_new_frames(self, worker: CameraWorker) -> bool:
        return worker.frame_count > self._published_frame_counts.get(worker, 0)

    def _refresh_all(self, workers: Sequence[CameraWorker]) -> None:
        self._published_frame_counts.clear()  # Releases the workers that have been removed.
        self._publish_states(workers)
        self._reports = self._transport.get_reports(worker.camera_id for worker in workers)
        self._transport.put_max_frame_sizes(
            {worker.camera_id: worker.max_frame_size for worker in workers}
        )

    def _publish_states(self, workers: Sequence[CameraWorker]) -> None:
        now, states = time.time(), {}
        for worker in workers:
            # Read before the state, so that a frame processed in between is published next time.
            self._published_frame_counts[worker] = worker.frame_count
            body = worker.get_state(now).encode()
            states[worker.camera_id] = EncodedState(worker.fencing_token, body)
        if states:
            self._transport.put_states(states)

    def _trim_streams(self) -> None:
        with self._lock:
            trim_offsets, self._trim_offsets = self._trim_offsets, {}
            removed_ids, self._removed_ids = self._removed_ids, set()
        if trim_offsets:
            self._transport.trim_frames(trim_offsets)
        for camera_id in removed_ids:
            self._transport.remove_camera(camera_id)
