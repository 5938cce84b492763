"""Derives the status and state that are published for a camera."""

from typing import NamedTuple

from crowdgauge.aggregator.camera_processor import CameraProcessor
from crowdgauge.aggregator.frame_reader import READ_TIMEOUT_SECONDS
from crowdgauge.analytics.results import Counts
from crowdgauge.transport.base import ReaderReport
from crowdgauge.transport.state import STATE_TTL_SECONDS, CameraState, Status


class _Snapshot(NamedTuple):
    """The processor's latest result.

    Attributes:
        received_time: Unix time at which the last processed frame was decoded, or 0.
    """

    status: Status
    cause: str | None
    counts: Counts | None
    last_observed_time: float | None
    received_time: float
    quality_reasons: dict[str, str]


class StatusTracker:
    """Written only by the worker's thread, and read by any thread without a lock.

    In a backlog, each worker holds its processor's lock almost continuously, so a publisher that
    needed those locks would wait for every worker in turn.

    Attributes:
        has_result: A frame or an outage has been recorded since the worker started.
    """

    def __init__(self, processor: CameraProcessor) -> None:
        self.has_result = False
        self._processor = processor
        self._snapshot = self._create_snapshot(0.0)
        self._delay_cause: str | None = None

    @property
    def frame_timeout_seconds(self) -> float:
        """The time without a frame after which the camera is no longer `online`."""
        return max(STATE_TTL_SECONDS, self._processor.settings.max_interval_seconds)

    def record_result(self, received_time: float | None = None) -> bool:
        """Copy the processor's result, and return whether its status has changed.

        Args:
            received_time: Of the frame that was just processed. None after an outage.
        """
        previous = self._snapshot
        if received_time is None:
            received_time = previous.received_time
        self._snapshot = self._create_snapshot(received_time)
        self._delay_cause, self.has_result = None, True
        return self._snapshot.status != previous.status

    def record_delay(self, cause: str) -> None:
        """Report `delayed` with `cause` until the next `record_result`."""
        self._delay_cause = cause

    def get_state(self, now: float) -> CameraState:
        """Return the state to publish at Unix time `now`."""
        status, cause, counts, last_observed_time, received_time, reasons = self._snapshot
        if delay_cause := self._delay_cause:
            return CameraState(now, "delayed", delay_cause, last_observed_time)
        if not self.has_result:
            return CameraState(now, "connecting", "waiting for the first frame", last_observed_time)
        if counts is None:
            return CameraState(now, status, cause, last_observed_time)
        # The margin gives an idle worker time to record an outage instead.
        if now - received_time > self.frame_timeout_seconds + 2 * READ_TIMEOUT_SECONDS:
            cause = "frames are waiting to be counted"
            return CameraState(now, "delayed", cause, last_observed_time)
        zones, lines = (counts.zones, counts.lines) if status == "online" else ({}, {})
        return CameraState(
            now,
            status,
            cause,
            counts.time,
            counts.count,
            counts.is_saturated,
            zones,
            lines,
            reasons,
        )

    def diagnose_outage(
        self, report: ReaderReport | None, now: float, idle_seconds: float
    ) -> tuple[Status, str] | None:
        """Return the status and cause of a camera whose stream is empty, or None if it is normal.

        Args:
            report: The reader's latest. It is ignored after `STATE_TTL_SECONDS`.
            idle_seconds: The time since the last frame was processed.
        """
        snapshot = self._snapshot
        is_timed_out = idle_seconds > self.frame_timeout_seconds
        if snapshot.status == "paused":
            return "connecting", "waiting for the first frame"
        if report is None or now - report.time >= STATE_TTL_SECONDS:
            return ("offline", "no ingest service is reading this camera") if is_timed_out else None
        if report.status in ("offline", "unauthorized") and report.time > snapshot.received_time:
            return report.status, report.cause or report.status
        if not is_timed_out:
            return None
        is_first_attempt = report.status == snapshot.status == "connecting"
        return "connecting" if is_first_attempt else "offline", report.cause or "no frames arrive"

    def _create_snapshot(self, received_time: float) -> _Snapshot:
        processor = self._processor
        last_observed_time = processor.gap_detector.last_observed_time
        return _Snapshot(
            processor.status,
            processor.cause,
            processor.counts,
            last_observed_time,
            received_time,
            processor.pipeline.quality_reasons,
        )
