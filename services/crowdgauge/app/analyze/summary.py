"""Aggregates a recording's frame results into the summary record."""

from dataclasses import asdict, dataclass
from typing import Any

from crowdgauge.analytics.counter import MAX_LINE_STEP_SECONDS, CameraCounter
from crowdgauge.analytics.occupancy import SpaceReading
from crowdgauge.analytics.quality import describe_quality
from crowdgauge.analytics.results import AlertChange, Counts
from crowdgauge.app.analyze.records import round_significant
from crowdgauge.app.analyze.spaces import RecordingSpaces
from crowdgauge.app.analyze.time_lapse import TimeLapseDetector
from crowdgauge.config import Camera, Site, Space
from crowdgauge.pipeline.recording import FrameResult
from crowdgauge.video.decoding.decoded_frame import DecodedFrame

ZONE_MAXIMUM_FIELDS = {
    "worst_level_of_service": "level_of_service",
    "peak_density": "peak_density",
    "max_dwell_seconds": "max_dwell_seconds",
    "max_wait_seconds": "wait_seconds",
}
"""Maps a summary key to the `ZoneReading` field whose maximum it holds."""
MAX_LISTED_INTERVALS = 20


@dataclass(slots=True)
class CountStatistics:
    """The mean and the peak of a per-frame count. Both are None without samples."""

    sample_count: int = 0
    total: int = 0
    peak: int | None = None

    def add_sample(self, count: int) -> None:
        self.sample_count += 1
        self.total += count
        self.peak = max(self.peak or 0, count)

    @property
    def mean(self) -> float | None:
        return self.total / self.sample_count if self.sample_count else None

    def build_record(self) -> dict[str, Any]:
        return {"mean_count": round_significant(self.mean), "peak_count": self.peak}


@dataclass(slots=True)
class BlankInterval:
    """Consecutive frames without a scene. In an image sequence, each `file` is its own interval."""

    first_index: int
    last_index: int
    start_seconds: float
    end_seconds: float
    file: str | None

    def __str__(self) -> str:
        return self.file or (
            f"{self.start_seconds:.1f} s to {self.end_seconds:.1f} s "
            f"(frames {self.first_index} to {self.last_index})"
        )


@dataclass(slots=True)
class AlertRecord:
    """One firing of a rule. Field names are JSON keys; times are seconds into the recording."""

    rule: str
    kind: str
    severity: str
    value: float | None
    fired_at: float
    cleared_at: float | None = None


class RecordingSummary:
    """Consumes every frame result in order, and counts the spaces that need no other camera.

    Attributes:
        open_alerts: The elements of `alerts` that have not cleared, by rule id.
    """

    def __init__(self, site: Site, camera: Camera, start_time: float) -> None:
        self._camera = camera
        self._start_time = start_time
        self._count_statistics = CountStatistics()
        self._zone_statistics = {zone.id: CountStatistics() for zone in camera.zones}
        self._zone_maxima: dict[str, dict[str, Any]] = {zone.id: {} for zone in camera.zones}
        self._frame_count = self._sparse_frame_count = self._saturated_frame_count = 0
        self._blank_intervals: list[BlankInterval] = []
        self._had_scene = True
        self._quality_reasons: dict[str, str] = {}
        self._time_lapse_detector = TimeLapseDetector()
        self._spaces = RecordingSpaces(site, camera)
        self._space_statistics = {space.id: CountStatistics() for space in self._spaces.spaces}
        self._space_readings: dict[str, SpaceReading] = {}
        self.alerts: list[AlertRecord] = []
        self.open_alerts: dict[str, AlertRecord] = {}

    def add_frame(self, result: FrameResult) -> None:
        counts = result.counts
        if result.has_scene:
            self._count_statistics.add_sample(counts.count)
            self._sparse_frame_count += (
                counts.is_sparse and self._had_scene and self._frame_count > 0
            )
        else:
            self._add_blank_frame(result.decoded_frame)
        self._time_lapse_detector.add_frame(result)
        self._quality_reasons |= result.quality_reasons
        self._frame_count += 1
        self._had_scene = result.has_scene
        self._saturated_frame_count += counts.is_saturated
        for zone_id, reading in counts.zones.items():
            self._zone_statistics[zone_id].add_sample(reading.count)
            maxima = self._zone_maxima[zone_id]
            for key, field in ZONE_MAXIMUM_FIELDS.items():
                if (value := getattr(reading, field)) is not None:
                    maxima[key] = max(value, maxima.get(key, value))
        for change in (*counts.alerts, *self._advance_spaces(counts, result.has_scene)):
            self._apply_alert_change(change)

    def build_record(self, counter: CameraCounter) -> dict[str, Any]:
        """Return the summary's JSON object."""
        return {
            "type": "summary",
            "frames": self._frame_count,
            "lines": {
                line_id: {"in": reading.total_in, "out": reading.total_out}
                for line_id, reading in counter.line_readings.items()
            },
            "zones": {
                zone_id: self._build_zone_record(zone_id, area_m2)
                for zone_id, area_m2 in counter.areas_m2.items()
            },
            **self._count_statistics.build_record(),
            "saturated_frames": self._saturated_frame_count,
            "quality": describe_quality(self._quality_reasons),
            "calibration_error_m": round_significant(counter.calibration_error_m),
            "spaces": {space.id: self._build_space_record(space) for space in self._spaces.spaces},
            "alerts": [asdict(alert) for alert in self.alerts],
        }

    def list_problems(self) -> list[str]:
        """Describe intervals without a scene, a wrong frame rate, and detector saturation."""
        problems = [
            f"the count is unknown for {interval}: no scene, only a blank image or a no-signal card"
            for interval in self._blank_intervals[:MAX_LISTED_INTERVALS]
        ]
        if (unlisted_count := len(self._blank_intervals) - MAX_LISTED_INTERVALS) > 0:
            problems.append(
                f"the count is unknown for {unlisted_count} more intervals with no scene"
            )
        if self._sparse_frame_count:
            problems.append(
                f"crossings may be missing: {self._sparse_frame_count} frames came over "
                f"{MAX_LINE_STEP_SECONDS} s after the previous one, and lines need 2 fps or more"
            )
        if self._saturated_frame_count:
            problems.append(
                f"{self._saturated_frame_count} frames held more people than can be counted"
            )
        return problems + self._time_lapse_detector.list_problems()

    def _add_blank_frame(self, frame: DecodedFrame) -> None:
        index, time = frame.index, frame.time
        if self._had_scene or frame.file:
            self._blank_intervals.append(BlankInterval(index, index, time, time, frame.file))
        else:
            interval = self._blank_intervals[-1]
            interval.last_index, interval.end_seconds = index, time

    def _advance_spaces(self, counts: Counts, has_scene: bool) -> list[AlertChange]:
        changes: list[AlertChange] = []
        self._space_readings = self._spaces.advance_spaces(counts, has_scene)
        for space_id, reading in self._space_readings.items():
            if reading.occupancy is not None:
                self._space_statistics[space_id].add_sample(reading.occupancy)
            changes += reading.alerts
        return changes

    def _build_zone_record(self, zone_id: str, area_m2: float | None) -> dict[str, Any]:
        statistics, maxima = self._zone_statistics[zone_id], self._zone_maxima[zone_id]
        mean_count = statistics.mean
        mean_density = mean_count / area_m2 if area_m2 and mean_count is not None else None
        return {
            "area_m2": round_significant(area_m2),
            **statistics.build_record(),
            "mean_density": round_significant(mean_density),
            **{key: round_significant(maxima.get(key)) for key in ZONE_MAXIMUM_FIELDS},
        }

    def _build_space_record(self, space: Space) -> dict[str, Any]:
        reading = self._space_readings.get(space.id)
        return {
            "occupancy": reading and reading.occupancy,
            "peak_occupancy": reading and self._space_statistics[space.id].peak,
            "unmatched_exits": reading and reading.unmatched_exits,
            "capacity": space.capacity,
            "blind_cameras": self._spaces.list_other_cameras(space),
        }

    def _apply_alert_change(self, change: AlertChange) -> None:
        offset_seconds = round(change.time - self._start_time, 3)
        if change.state == "fired":
            value = round_significant(change.value)
            alert = AlertRecord(change.rule, change.kind, change.severity, value, offset_seconds)
            self.alerts.append(alert)
            self.open_alerts[change.rule] = alert
        else:
            self.open_alerts.pop(change.rule).cleared_at = offset_seconds
