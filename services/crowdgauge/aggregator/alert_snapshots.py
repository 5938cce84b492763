"""Blurs and stores the frames in which alerts fire and peak, off the threads that count."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

from crowdgauge.config import Camera
from crowdgauge.detection.detector import Detector
from crowdgauge.errors import UserError
from crowdgauge.pipeline.image import detect_image
from crowdgauge.rendering.blur import blur_frame
from crowdgauge.rendering.jpeg import encode_jpeg
from crowdgauge.store.alert_snapshots import AlertSnapshot, SnapshotMoment, write_snapshot
from crowdgauge.store.alerts import AlertTransition
from crowdgauge.store.media import MediaStorage
from crowdgauge.store.retention import DAY_SECONDS
from crowdgauge.transport.base import Transport, TransportError
from crowdgauge.vision.frame import Frame

logger = logging.getLogger(__name__)

POLL_INTERVAL_SECONDS = 0.2
PEAK_DELAY_SECONDS = 3.0
"""A peak is stored this much later, so that a rising value costs one inference per interval."""
MAX_CAMERAS_PER_ALERT = 8
MAX_PENDING_SNAPSHOTS = 256
MAX_FRAME_OFFSET_SECONDS = 60.0
"""A frame that is further than this from the moment does not show it, and is not stored."""

type SnapshotRequester = Callable[[AlertTransition, Sequence[Camera], Frame | None], None]
"""The signature of `AlertSnapshotWriter.request_snapshots`."""
type _SnapshotKey = tuple[str, SnapshotMoment, str]
"""The alert's id, the moment and the camera's id."""


@dataclass(frozen=True, slots=True)
class _PendingSnapshot:
    """`due_time` is monotonic. `alert_time` is the Unix time of the firing or the peak."""

    camera: Camera
    frame: Frame | None
    alert_time: float
    retention_days: int
    due_time: float


def discard_snapshot_request(*_arguments: object) -> None:
    """The `SnapshotRequester` of a service that stores none."""


class AlertSnapshotWriter:
    """`request_snapshots` is thread-safe and does not block. A failure is logged, not retried."""

    def __init__(
        self,
        media: MediaStorage | None,
        transport: Transport[Frame],
        get_detector: Callable[[Camera], Detector],
    ) -> None:
        self._media = media
        self._transport = transport
        self._get_detector = get_detector
        self._lock = threading.Lock()
        self._pending: dict[_SnapshotKey, _PendingSnapshot] = {}
        self._error_message: str | None = None

    def request_snapshots(
        self, transition: AlertTransition, cameras: Sequence[Camera], frame: Frame | None = None
    ) -> None:
        """Queue the snapshots of an alert that has just fired or peaked, if its rule keeps any.

        Args:
            frame: The frame that caused it. None selects each camera's latest frame.
        """
        change, rule = transition.change, transition.rule
        if not (rule and rule.snapshot_days):
            return
        alert_time = change.fired_at if change.peak_at is None else change.peak_at
        moments: list[SnapshotMoment] = ["fired"] if alert_time == change.fired_at else []
        if change.peak_at is not None:
            moments.append("peak")
        # Without a frame there is no delay, since the latest frame would be further from the peak.
        is_delayed = frame is not None and alert_time != change.fired_at
        due_time = time.monotonic() + (PEAK_DELAY_SECONDS if is_delayed else 0.0)
        with self._lock:
            for camera, moment in product(cameras[:MAX_CAMERAS_PER_ALERT], moments):
                key = (transition.alert_id, moment, camera.id)
                previous = self._pending.get(key)
                if previous or len(self._pending) < MAX_PENDING_SNAPSHOTS:
                    self._pending[key] = _PendingSnapshot(
                        camera,
                        frame,
                        alert_time,
                        rule.snapshot_days,
                        previous.due_time if previous else due_time,
                    )
                else:
                    self._log_error(f"{MAX_PENDING_SNAPSHOTS} others are waiting")

    def run(self, stop_event: threading.Event) -> None:
        while not stop_event.wait(POLL_INTERVAL_SECONDS):
            self.write_due_snapshots(time.monotonic())
        self.write_due_snapshots(math.inf)

    def write_due_snapshots(self, now: float) -> None:
        with self._lock:
            due_keys = [key for key, pending in self._pending.items() if pending.due_time <= now]
            due_snapshots = {key: self._pending.pop(key) for key in due_keys}
        for (alert_id, moment, _), pending in due_snapshots.items():
            try:
                self._write_snapshot(alert_id, moment, pending)
            except (UserError, TransportError) as error:
                self._log_error(str(error))
            else:
                self._error_message = None

    def _write_snapshot(
        self, alert_id: str, moment: SnapshotMoment, pending: _PendingSnapshot
    ) -> None:
        if self._media is None:
            raise UserError("snapshot_days requires --media-dir")
        camera, frame = pending.camera, pending.frame
        if frame is None and (message := self._transport.get_latest_frame(camera.id)):
            frame = message.frame
        if frame is None or abs(frame.time - pending.alert_time) > MAX_FRAME_OFFSET_SECONDS:
            return
        # The camera's threshold and ignored regions would leave some heads undetected.
        detector = self._get_detector(camera.model_copy(update={"threshold": None, "ignore": ()}))
        jpeg = encode_jpeg(blur_frame(frame.pixels, detect_image(detector, frame.pixels).heads))
        expires_at = frame.time + pending.retention_days * DAY_SECONDS
        snapshot = AlertSnapshot(moment, camera.id, frame.time, expires_at, jpeg)
        write_snapshot(self._media, alert_id, snapshot)

    def _log_error(self, message: str) -> None:
        if message != self._error_message:
            logger.warning("An alert's snapshot is not stored: %s", message)
        self._error_message = message
