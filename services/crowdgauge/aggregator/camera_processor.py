"""The per-camera state machine, which turns frames into checkpointed batches."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cached_property
from typing import Any, cast

from crowdgauge.aggregator.batch import Batch
from crowdgauge.aggregator.gap_detector import GapDetector
from crowdgauge.aggregator.traces import PendingTraces
from crowdgauge.analytics.counter import GAP_FRAMES, GAP_SECONDS
from crowdgauge.analytics.floors.observations import FloorProjector, FloorSample, is_sample_due
from crowdgauge.analytics.results import AlertChange, Counts
from crowdgauge.analytics.zone_overlaps import ZoneCounts
from crowdgauge.config import AlertRule, Camera
from crowdgauge.config.event_types import EventType
from crowdgauge.detection.detector import Detector
from crowdgauge.pipeline.camera import CameraPipeline, PendingDetections
from crowdgauge.store.alerts import AlertTransition
from crowdgauge.store.checkpoints import Checkpoint
from crowdgauge.store.events import NewEvent
from crowdgauge.store.gaps import GapCause
from crowdgauge.store.summaries import CameraSummary
from crowdgauge.transport.base import FrameMessage, StreamOffset
from crowdgauge.transport.state import Status
from crowdgauge.vision.frame import Frame

HEATMAP_FLUSH_SECONDS = 10
MAX_PENDING_FLOOR_SAMPLES = 40
"""Floors are fused only near the present, so a backlog keeps only its latest samples."""
TAMPER_MESSAGES = {
    "covered": "the image shows no scene: the lens is covered, or the channel has no signal",
    "frozen": "the image is frozen",
    "moved": "the camera has moved, so its zones and lines wait until the view is confirmed",
}


@dataclass(frozen=True)
class CameraSettings:
    """The part of the site's configuration on which one camera's counts depend."""

    camera: Camera
    rules: tuple[AlertRule, ...]
    timezone: tzinfo

    @cached_property
    def keeps_snapshots(self) -> bool:
        return any(rule.snapshot_days for rule in self.rules)

    @property
    def max_interval_seconds(self) -> float:
        """The longest interval between two frames that is not recorded as a gap."""
        return max(GAP_SECONDS, GAP_FRAMES / self.camera.fps)


class CameraProcessor:
    """Accumulates the results of frames into the next batch. Not thread-safe.

    It does no I/O and reads no clock, so a new owner that replays the frames after a checkpoint
    produces the same batches.

    Attributes:
        counts: The last frame's result, or None while the camera is blind.
        pending_events: The events and alert transitions since the last batch.
        has_changes: The state differs from the last batch's checkpoint.
    """

    def __init__(self, settings: CameraSettings, detector: Detector, checkpoint: Checkpoint):
        camera, summary = settings.camera, CameraSummary.from_dict(checkpoint.summary)
        self.settings = settings
        self.pipeline = CameraPipeline(
            camera, detector, settings.rules, settings.timezone, checkpoint.state
        )
        self.gap_detector = GapDetector(
            camera.id,
            StreamOffset(*summary.offset),
            summary.last_observed_time,
            summary.gap,
        )
        self.status = cast(Status, summary.status)
        self.cause = summary.cause
        self.counts: Counts | None = None
        self.pending_events: list[NewEvent | AlertTransition] = []
        self.has_changes = False
        self._checkpoint = checkpoint
        self._model_version = summary.model_version
        self._traces = PendingTraces()
        self._time = checkpoint.time or 0.0
        self._heatmap_flush_time = self._time
        self._floor_projector = FloorProjector(camera) if camera.floor else None
        self._floor_samples: deque[FloorSample] = deque(maxlen=MAX_PENDING_FLOOR_SAMPLES)
        # Reopens the alerts that were cleared while the camera was not in the configuration.
        self._batched_alerts = self.pipeline.counter.open_alerts
        self._add_alerts(self._batched_alerts)

    def reconfigure(self, settings: CameraSettings, detector: Detector) -> None:
        self.pipeline.reconfigure(settings.camera, detector, settings.rules, settings.timezone)
        self.settings = settings
        self._floor_projector = FloorProjector(settings.camera) if settings.camera.floor else None

    def process_frame(
        self, message: FrameMessage[Frame], pending: PendingDetections | None, is_shed: bool
    ) -> int:
        """Process the next frame, and return the number of frames missing before it.

        Args:
            pending: The frame's detections, or None if the frame is covered or frozen.
            is_shed: The missing frames were skipped by load shedding.
        """
        frame = message.frame
        # These calls raise if the detector is unavailable, so they precede every state change.
        if pending is not None:
            self._model_version = self.pipeline.detector.model_version
        counts = None if pending is None else self.pipeline.count_detections(pending)
        self._traces.add_current_trace()
        projector = None if frame.tamper_kind else self._floor_projector
        if counts and projector and is_sample_due(self._time, frame.time):
            self._floor_samples.append(projector.create_sample(frame.time, counts.tracks))
        self._set_status(
            frame.time, frame.tamper_kind or "online", TAMPER_MESSAGES.get(frame.tamper_kind or "")
        )
        missing_count = self.gap_detector.record_frame(
            message.offset,
            frame.time,
            self.settings.max_interval_seconds,
            is_shed,
            frame.tamper_kind,
            is_sparse=counts is not None and counts.is_sparse,
        )
        if counts is None:
            self._mark_blind(frame.time, message.received_time)
            return missing_count
        self.counts = counts
        for crossing in counts.crossings:
            data = crossing.to_dict() | {"captured_at": frame.capture_time}
            self._add_event("line.crossed", crossing.time, data)
        for change in counts.zone_changes:
            self._add_event(change.event_type, frame.time, change.to_event_data())
        self._add_alerts(counts.alerts, message.received_time)
        return missing_count

    def record_outage(self, time: float, status: Status, cause: str, gap_cause: GapCause) -> None:
        """Record that no frame up to Unix time `time` will be counted."""
        self._set_status(time, status, cause)
        self.gap_detector.record_outage(time, gap_cause)
        self._mark_blind(time)

    def mark_delayed(self, time: float) -> None:
        """Record that frames are waiting to be counted at wall-clock `time`."""
        if changes := self.pipeline.counter.mark_delayed(time):
            self._add_alerts(changes)
            self.has_changes = True

    def list_alerts_at(self, time: float) -> list[AlertTransition]:
        """Return the open alerts that fired or peaked in the frame of `time`."""
        return [
            self._create_transition(alert)
            for alert in self.pipeline.counter.open_alerts
            if time in (alert.fired_at, alert.peak_at)
        ]

    def create_batch(self, is_final: bool = False) -> Batch:
        """Return the results since the last batch, with the next checkpoint version.

        Args:
            is_final: Flush the heatmaps even if `HEATMAP_FLUSH_SECONDS` has not passed.
        """
        counter = self.pipeline.counter
        heatmaps = {}
        if is_final or abs(self._time - self._heatmap_flush_time) >= HEATMAP_FLUSH_SECONDS:
            heatmaps, self._heatmap_flush_time = counter.drain_heatmaps(), self._time
        rollups = counter.drain_rollups()
        self._checkpoint = replace(
            self._checkpoint,
            version=self._checkpoint.version + 1,
            time=self._time,
            summary=self._build_summary().to_dict(),
            state=self.pipeline.create_checkpoint(),
        )
        events, self.pending_events, self.has_changes = self.pending_events, [], False
        gaps, traces = self.gap_detector.drain_gaps(), self._traces.drain_traces()
        floor_samples = list(self._floor_samples)
        self._floor_samples.clear()
        peaks = [
            self._create_transition(alert)
            for alert in counter.open_alerts
            if alert not in self._batched_alerts
        ]
        self._batched_alerts = counter.open_alerts
        return Batch(
            self._checkpoint, events, rollups, gaps, heatmaps, traces, peaks, floor_samples
        )

    def _build_summary(self) -> CameraSummary:
        zones = ZoneCounts.from_counts(self.counts) if self.counts else ZoneCounts({})
        return CameraSummary(
            line_totals=self.pipeline.counter.line_totals,
            zone_counts=dict(zones.counts),
            zone_overlaps=list(zones.overlaps),
            status=self.status,
            cause=self.cause,
            quality_reasons=self.pipeline.quality_reasons,
            model_version=self._model_version,
            offset=list(self.gap_detector.offset),
            last_observed_time=self.gap_detector.last_observed_time,
            gap=self.gap_detector.gap,
        )

    def _set_status(self, time: float, status: Status, cause: str | None) -> None:
        if status != self.status:
            self._add_event("camera.status", time, {"status": status, "cause": cause})
        self.status, self.cause = status, cause
        self._time, self.has_changes = time, True

    def _mark_blind(self, time: float, received_time: float | None = None) -> None:
        self.counts = None
        self._add_alerts(self.pipeline.counter.mark_blind(time, self.status), received_time)

    def _add_event(self, event_type: EventType, time: float, data: dict[str, Any]) -> None:
        camera = self.settings.camera
        labels = _merge_labels(camera, data.get("zone"), data.get("line"))
        self.pending_events.append(NewEvent(event_type, time, data, camera.id, None, labels))

    def _add_alerts(
        self, changes: Iterable[AlertChange], received_time: float | None = None
    ) -> None:
        for change in changes:
            origin = self._traces.create_alert_origin(change, self._model_version, received_time)
            self.pending_events.append(replace(self._create_transition(change), origin=origin))

    def _create_transition(self, change: AlertChange) -> AlertTransition:
        camera = self.settings.camera
        transition = AlertTransition(change, self.settings.rules, camera.id)
        rule = transition.rule
        labels = _merge_labels(camera, rule.zone, rule.line) if rule else camera.labels
        return replace(transition, labels=labels)


def _merge_labels(camera: Camera, zone_id: str | None, line_id: str | None) -> dict[str, str]:
    """Return the camera's labels, overridden by those of the zone or line."""
    shapes, shape_id = (camera.zones, zone_id) if zone_id else (camera.lines, line_id)
    return camera.labels | next((shape.labels for shape in shapes if shape.id == shape_id), {})
