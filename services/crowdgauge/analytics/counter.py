"""One camera's analytics: converts each frame's detections and time into counts."""

import math
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, tzinfo
from typing import NamedTuple

import numpy as np

from crowdgauge.analytics.alerts import AlertMonitor, RuleState
from crowdgauge.analytics.dwell import DwellState, DwellTimer
from crowdgauge.analytics.heatmap import HeatmapRecorder
from crowdgauge.analytics.lines import LineCounter, LineCounterState
from crowdgauge.analytics.results import (
    AlertChange,
    Counts,
    Crossing,
    LineReading,
    TrackMotion,
    Tracks,
    ZoneReading,
)
from crowdgauge.analytics.rollups import Rollup, RollupRecorder
from crowdgauge.analytics.zones import ZoneFields, ZoneMap
from crowdgauge.config import AlertRule, Camera
from crowdgauge.serialization import StateStruct
from crowdgauge.tracking import state_vector
from crowdgauge.tracking.fisheye import orient_state_vectors, orient_tracks
from crowdgauge.tracking.track_arrays import BoolArray, FloatArray
from crowdgauge.tracking.tracker import Tracker, TrackerOutput, TrackerState
from crowdgauge.vision.detections import Detections

GAP_SECONDS = 3.0
GAP_FRAMES = 3
"""The time between two frames is unobserved if it exceeds both of these."""
MAX_LINE_STEP_SECONDS = 0.7
"""A longer time between two frames is unobserved for lines: it is 2 fps plus sampling jitter."""
MAX_IDLE_LINE_STEP_SECONDS = 1.5
"""The same limit for an empty or unchanged scene, on which cameras may drop to 1 fps."""


class ZoneMeasurement(NamedTuple):
    """The time-independent results of one tracker output.

    Attributes:
        is_inside: (zones, all tracks).
        is_counted_inside: (zones, counted tracks).
    """

    tracker_output: TrackerOutput
    counted_tracks: Tracks
    is_inside: BoolArray
    is_counted_inside: BoolArray
    zone_fields: list[ZoneFields]


class CameraCounterState(StateStruct):
    """The checkpointed state of a `CameraCounter`. The defaults are the state before any frame.

    Attributes:
        pending_heatmaps: The grids that have not been drained, by the start time of their hour.
        alerts: By rule id.
        frame_time: The time of the latest frame.
        blind_time: The time of the latest `mark_blind`, or None if a frame has followed it.
        delayed_time: The time of the latest `mark_delayed`, or None if the delay has ended.
        aspect_ratio: The frame's width / height that the tracks' coordinates assume.
    """

    tracker: TrackerState | None = None
    lines: LineCounterState | None = None
    dwell: DwellState | None = None
    pending_heatmaps: dict[int, FloatArray] | None = None
    alerts: dict[str, RuleState] | None = None
    frame_time: float | None = None
    blind_time: float | None = None
    delayed_time: float | None = None
    is_moved: bool = False
    aspect_ratio: float = 1.0


class CameraCounter:
    """Tracks, counts and evaluates alerts for one camera. It is deterministic.

    Args:
        camera: The camera's configuration, which may have changed since `state` was saved.
        rules: The site's alert rules. Those of other cameras and of spaces are ignored.
        timezone: The site's time zone.
        state: The state to resume from. The counter takes ownership of it and mutates it.
    """

    def __init__(
        self,
        camera: Camera,
        rules: Iterable[AlertRule] = (),
        timezone: tzinfo = UTC,
        state: CameraCounterState | None = None,
    ) -> None:
        self._rollups = RollupRecorder()
        self._load_state(camera, rules, timezone, state or CameraCounterState())

    def reconfigure(
        self, camera: Camera, rules: Iterable[AlertRule] = (), timezone: tzinfo = UTC
    ) -> None:
        """Apply new settings. Tracks, totals, and zones and alerts with the same id are kept."""
        self._load_state(camera, rules, timezone, self.get_state())

    def _load_state(
        self,
        camera: Camera,
        rules: Iterable[AlertRule],
        timezone: tzinfo,
        state: CameraCounterState,
    ) -> None:
        self._camera = camera
        self._is_overhead = camera.view == "overhead"
        self._zone_map = ZoneMap(camera)
        self._tracker = Tracker(state.tracker)
        self._lines = LineCounter(camera.lines, self._is_overhead, state.lines)
        self._dwell = DwellTimer(camera.zones, state.dwell)
        self._heatmaps = HeatmapRecorder(timezone, state.pending_heatmaps)
        own_rules = [rule for rule in rules if not rule.space and rule.camera in (camera.id, None)]
        self._alerts = AlertMonitor(own_rules, timezone, state.alerts)
        self._frame_time = state.frame_time
        self._blind_time = state.blind_time
        self._delayed_time = state.delayed_time
        self._is_moved = state.is_moved
        self._aspect_ratio = state.aspect_ratio
        self._frozen_measurement: ZoneMeasurement | None = None
        self._empty_counts = self.count_image(Detections.create_empty())

    def get_state(self) -> CameraCounterState:
        """Return all state except the rollups, which must be drained and committed with it.

        The result shares memory with the counter, so serialize it before the next update.
        """
        return CameraCounterState(
            tracker=self._tracker.get_state(),
            lines=self._lines.get_state(),
            dwell=self._dwell.get_state(),
            pending_heatmaps=self._heatmaps.get_state(),
            alerts=self._alerts.get_state(),
            frame_time=self._frame_time,
            blind_time=self._blind_time,
            delayed_time=self._delayed_time,
            is_moved=self._is_moved,
            aspect_ratio=self._aspect_ratio,
        )

    @property
    def line_readings(self) -> dict[str, LineReading]:
        return self._lines.get_readings()

    @property
    def line_totals(self) -> dict[str, dict[str, int]]:
        return self._lines.get_totals()

    @property
    def areas_m2(self) -> dict[str, float | None]:
        return dict(self._zone_map.areas_m2)

    @property
    def calibration_error_m(self) -> float | None:
        return self._zone_map.ground_plane.error_m if self._zone_map.ground_plane else None

    @property
    def open_alerts(self) -> tuple[AlertChange, ...]:
        return self._alerts.open_alerts

    def is_alert_due(self, time: float) -> bool:
        """Return whether a frame at `time` fires an alert, if the condition is still met in it."""
        if self._frame_time is None:
            return False
        return self._alerts.will_fire_within(time - self._frame_time)

    def drain_rollups(self) -> list[Rollup]:
        """Return the per-minute increments of the frames since the previous call."""
        return self._rollups.drain_rollups()

    def drain_heatmaps(self) -> dict[int, FloatArray]:
        """Return the grid increments of the frames since the previous call, by hour start time."""
        return self._heatmaps.drain_grids()

    def update(
        self, detections: Detections, time: float, is_repeat: bool = False, is_moved: bool = False
    ) -> Counts:
        """Count the next frame of a video.

        Args:
            detections: The frame's detections.
            time: The frame's time, in seconds.
            is_repeat: `detections` are identical to the previous frame's.
            is_moved: The zones and lines do not match the view, so only `count` is measured.
        """
        step_seconds, observed_seconds = self._advance_time(time)
        was_moved, self._is_moved = self._is_moved, is_moved
        if is_moved != was_moved:
            self._lines.reset_tracks()
            self._dwell.reset_tracks()
        self._lines.advance_clock(step_seconds)
        crossings: list[Crossing] = []
        zone_membership, lost_track_count = None, 0
        is_empty = self._tracker.skip_empty_frame(detections, step_seconds)
        max_step_seconds = (
            MAX_IDLE_LINE_STEP_SECONDS if is_empty or is_repeat else MAX_LINE_STEP_SECONDS
        )
        is_sparse = bool(self._camera.lines) and step_seconds > max_step_seconds
        if is_empty:
            # The fast path: most cameras see nobody for most of the day.
            tracks = self._empty_counts.tracks
            zones = {} if is_moved else dict(self._empty_counts.zones)
        else:
            is_frozen = is_repeat and self._tracker.is_stationary
            measurement = (
                self._freeze_tracks()
                if is_frozen
                else self._update_tracks(detections, step_seconds)
            )
            if not (is_frozen or is_moved):
                output = measurement.tracker_output
                output = orient_tracks(output) if self._camera.view == "fisheye" else output
                crossings = self._lines.update(output, self._aspect_ratio, time, step_seconds)
                lost_track_count = self._lines.lost_track_count
            tracks, zone_membership = measurement.counted_tracks, measurement.is_counted_inside
            zones = {} if is_moved else self._update_zones(measurement, step_seconds)
        lines = {} if is_moved else self._lines.get_readings()
        alerts = self._alerts.update(
            lambda rule: _get_rule_value(rule, len(tracks), zones, lines, is_moved),
            time,
            observed_seconds,
            is_lower_bound=detections.is_saturated,
            detail="moved" if is_moved else "",
            is_selected=None if self._delayed_time is None else lambda rule: rule.kind != "camera",
        )
        start_time = time - observed_seconds
        self._rollups.record_count("camera", self._camera.id, start_time, time, len(tracks))
        if not is_moved:
            observed_seconds = 0.0 if was_moved else observed_seconds
            self._record_rollups(zones, crossings, time, observed_seconds, is_sparse)
            self._heatmaps.record_positions(tracks.positions, time, observed_seconds)
        return Counts(
            time=time,
            count=len(tracks),
            zones=zones,
            lines=lines,
            tracks=tracks,
            crossings=tuple(crossings),
            alerts=tuple(alerts),
            is_saturated=detections.is_saturated,
            is_sparse=is_sparse,
            zone_changes=self._dwell.drain_changes(),
            zone_membership=zone_membership,
            lost_track_count=lost_track_count,
        )

    def count_image(self, detections: Detections) -> Counts:
        """Count a single image. It neither reads nor changes the counter's state."""
        state_vectors = state_vector.from_detections(detections)[:, detections.is_confident]
        positions = self._get_normalized_anchors(state_vectors, detections.aspect_ratio).clip(0, 1)
        heads, bodies = state_vector.to_boxes(state_vectors, detections.aspect_ratio)
        scores = detections.scores[detections.is_confident].astype(np.float64)
        tracks = Tracks(np.arange(len(scores)) + 1, bodies, heads, positions, scores)
        is_inside = self._zone_map.compute_membership(positions)
        zone_fields = self._zone_map.measure_zones(positions, is_inside)
        zones = {
            zone.id: ZoneReading(**fields)
            for zone, fields in zip(self._camera.zones, zone_fields, strict=True)
        }
        return Counts(0.0, len(tracks), zones, {}, tracks, is_saturated=detections.is_saturated)

    def mark_blind(self, time: float, reason: str) -> tuple[AlertChange, ...]:
        """Record that the camera has no usable frame at `time`. Call it about once a second."""
        blind_seconds = 0.0 if self._blind_time is None else max(0.0, time - self._blind_time)
        self._blind_time, self._delayed_time = time, None
        changes = self._alerts.update(
            lambda rule: 1.0 if rule.kind == "camera" else None, time, blind_seconds, detail=reason
        )
        return tuple(changes)

    def mark_delayed(self, time: float) -> tuple[AlertChange, ...]:
        """Advance the camera alerts to wall-clock `time`, while frames wait to be counted.

        Frames do not advance those alerts until `clear_delayed` or `mark_blind` is called.
        """
        delayed_seconds = 0.0 if self._delayed_time is None else max(0.0, time - self._delayed_time)
        self._delayed_time = time
        changes = self._alerts.update(
            lambda _: 1.0,
            time,
            delayed_seconds,
            detail="delayed",
            is_selected=lambda rule: rule.kind == "camera",
        )
        return tuple(changes)

    def clear_delayed(self) -> None:
        self._delayed_time = None

    def _advance_time(self, time: float) -> tuple[float, float]:
        """Return the seconds since the previous frame, and how many of them were observed."""
        step_seconds = math.inf if self._frame_time is None else time - self._frame_time
        max_step_seconds = max(GAP_SECONDS, GAP_FRAMES / self._camera.fps)
        is_observed = self._blind_time is None and 0 < step_seconds <= max_step_seconds
        self._frame_time, self._blind_time = time, None
        observed_seconds = step_seconds if is_observed else 0.0
        # If the clock was set back, people have still moved for one frame interval.
        return step_seconds if step_seconds > 0 else 1 / self._camera.fps, observed_seconds

    def _get_normalized_anchors(self, state_vectors: FloatArray, aspect_ratio: float) -> FloatArray:
        """Return (n, 2) anchor points, as ratios of the frame's width and height."""
        if self._camera.view == "fisheye":
            state_vectors = orient_state_vectors(state_vectors)
        anchor_points = state_vector.get_anchor_points(state_vectors, self._is_overhead)
        return anchor_points.T / (aspect_ratio, 1.0)

    def _freeze_tracks(self) -> ZoneMeasurement:
        if self._frozen_measurement is None:
            output = self._tracker.freeze_tracks()
            self._frozen_measurement = self._measure_zones(output, None)
        return self._frozen_measurement

    def _update_tracks(self, detections: Detections, step_seconds: float) -> ZoneMeasurement:
        # Track coordinates are in frame heights, so a new aspect ratio would displace live tracks.
        if not len(self._tracker):
            self._aspect_ratio = detections.aspect_ratio
        self._frozen_measurement = None
        detections = replace(detections, aspect_ratio=self._aspect_ratio)
        return self._measure_zones(self._tracker.update(detections, step_seconds), detections)

    def _measure_zones(
        self, output: TrackerOutput, detections: Detections | None
    ) -> ZoneMeasurement:
        counted_indices, aspect_ratio = output.is_counted.nonzero()[0], self._aspect_ratio
        all_positions = self._get_normalized_anchors(output.state_vectors, aspect_ratio).clip(0, 1)
        positions = all_positions[counted_indices]
        heads, bodies = state_vector.to_boxes(
            output.state_vectors[:, counted_indices], aspect_ratio
        )
        velocities = self._get_normalized_anchors(output.velocities, aspect_ratio)[counted_indices]
        velocities[~output.is_confirmed[counted_indices]] = np.nan
        is_inside = self._zone_map.compute_membership(all_positions)
        is_counted_inside = is_inside[:, counted_indices]
        zone_fields = self._zone_map.measure_zones(positions, is_counted_inside, velocities)
        ids, scores = output.ids[counted_indices], output.scores[counted_indices]
        motion = (
            self._measure_motion(output, detections, velocities) if self._camera.floor else None
        )
        tracks = Tracks(ids, bodies, heads, positions, scores, motion)
        return ZoneMeasurement(output, tracks, is_inside, is_counted_inside, zone_fields)

    def _measure_motion(
        self, output: TrackerOutput, detections: Detections | None, velocities: FloatArray
    ) -> TrackMotion:
        """`detections` is None for frozen tracks, all of which were detected when they froze."""
        is_counted = output.is_counted
        state_vectors = output.state_vectors[:, is_counted]
        is_detected = output.is_matched[is_counted] | (detections is None)
        is_body_detected = output.is_body_detected[is_counted]
        if detections is not None:
            is_measured = is_detected & is_body_detected
            indices = output.detection_indices[is_counted][is_measured]
            state_vectors[:, is_measured] = state_vector.from_detections(detections)[:, indices]
        anchor_points = self._get_normalized_anchors(state_vectors, self._aspect_ratio)
        return TrackMotion(anchor_points, velocities, is_detected, is_body_detected)

    def _update_zones(
        self, measurement: ZoneMeasurement, step_seconds: float
    ) -> dict[str, ZoneReading]:
        all_dwell_fields = self._dwell.update(
            measurement.tracker_output, measurement.is_inside, step_seconds
        )
        return {
            zone.id: ZoneReading(**zone_fields | dwell_fields)
            for zone, zone_fields, dwell_fields in zip(
                self._camera.zones, measurement.zone_fields, all_dwell_fields, strict=True
            )
        }

    def _record_rollups(
        self,
        zones: dict[str, ZoneReading],
        crossings: list[Crossing],
        time: float,
        observed_seconds: float,
        is_sparse: bool,
    ) -> None:
        start_time = time - observed_seconds
        for zone_id, zone in zones.items():
            self._rollups.record_count("zone", zone_id, start_time, time, zone.count, zone)
        for zone_id, dwell_seconds in self._dwell.drain_stays():
            self._rollups.record_stay(zone_id, time, dwell_seconds)
        if not is_sparse:
            for line in self._camera.lines:
                self._rollups.record_count("line", line.id, start_time, time, 0)
        for crossing in crossings:
            self._rollups.record_crossing("line", crossing.line, time, crossing.direction == "in")


def _get_rule_value(
    rule: AlertRule,
    count: int,
    zones: dict[str, ZoneReading],
    lines: dict[str, LineReading],
    is_moved: bool,
) -> float | None:
    """Return the value that `rule` compares with its threshold, or None if it is unknown."""
    if rule.kind == "camera":
        return float(is_moved)
    if rule.line:
        if is_moved:
            return None
        line = lines.get(rule.line, LineReading())
        return line.out_per_minute if rule.allowed == "in" else line.in_per_minute
    if not rule.zone:
        return count
    if (zone := zones.get(rule.zone)) is None:
        return None
    values_by_kind = {
        "density": zone.density,
        "peak_density": zone.peak_density,
        "dwell": zone.max_dwell_seconds or 0.0,
        "wait": zone.wait_seconds,
    }
    return values_by_kind.get(rule.kind, zone.count)
