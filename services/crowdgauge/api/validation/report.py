"""The report, which compares what a recording counted live with its tally."""

import time
from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Literal, Self

from sqlalchemy import Connection

from crowdgauge.analytics.accuracy import (
    TOLERANCE_SECONDS,
    CrossingScore,
    compare_crossings,
    score_zone,
)
from crowdgauge.analytics.results import Direction
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.validation.tally import Tally
from crowdgauge.api.validation.timeline import Timeline
from crowdgauge.config import Site
from crowdgauge.config.camera_changes import describe_camera_changes
from crowdgauge.schemas.base import ProtoOption, ResponseModel
from crowdgauge.store.checkpoints import read_progress
from crowdgauge.store.recordings import RecordingRow
from crowdgauge.store.reference_views import is_camera_moved
from crowdgauge.store.summaries import CameraSummary

# A person who crosses this close to either end may be counted outside the recording.
MARGIN_SECONDS = TOLERANCE_SECONDS

_Count = Annotated[int, ProtoOption.ALWAYS_SET]
_Measure = Annotated[float, ProtoOption.ALWAYS_SET]


class CrossingAccuracy(ResponseModel):
    """Counted crossings, matched one by one with the tally's."""

    expected: _Count
    counted: _Count
    missed: _Count
    extra: _Count
    accuracy: float | None
    """matched / (matched + missed + extra). Null if there is no crossing."""
    accuracy_interval: list[float]
    """The lower and upper bound of Wilson's 95% interval. Empty if there is no crossing."""

    @classmethod
    def from_score(cls, score: CrossingScore) -> Self:
        return cls(
            expected=score.expected,
            counted=score.counted,
            missed=score.missed,
            extra=score.extra,
            accuracy=score.accuracy,
            accuracy_interval=list(score.accuracy_interval or ()),
        )


class LineAccuracy(ResponseModel):
    """One direction of one line."""

    line: str
    direction: Direction
    score: CrossingAccuracy


class CrossingDisagreement(ResponseModel):
    """A crossing that is only in the tally (`missed`), or only in the counts (`extra`)."""

    time: _Measure
    line: str
    direction: Direction
    kind: Literal["missed", "extra"]


class SampleCounts(ResponseModel):
    """The people in one sampled frame."""

    time: _Measure
    expected: _Count
    counted: _Count


class ZoneAccuracy(ResponseModel):
    """A zone's count against the tally, in persons per sampled frame."""

    zone: str | None
    """Null for everyone in view."""
    sample_count: int
    mean_expected: _Measure
    mean_counted: _Measure
    mean_absolute_error: _Measure
    bias: _Measure
    """The mean of counted - expected. It is negative for an undercount."""
    samples: list[SampleCounts]


class AccuracyReport(ResponseModel):
    """The accuracy of a camera in one recording. Each `time` is in seconds from the first frame."""

    recording_id: str
    camera_id: str
    model_version: str | None
    first_frame_at: datetime
    tallied_seconds: _Measure
    """Crossings are scored up to this time, except in its first and last 2 s."""
    gap_seconds: _Measure
    """The part of `tallied_seconds` that has no frames."""
    fps: _Measure
    """Analysed frames per second. It is below the camera's rate if the server was overloaded."""
    completed_at: datetime
    completed_by: str
    tally_revision: int
    is_revised: bool
    """The tally was changed after the counts had been revealed."""
    total: CrossingAccuracy
    lines: list[LineAccuracy]
    disagreements: list[CrossingDisagreement]
    zones: list[ZoneAccuracy]
    outdated_reasons: list[str]
    """What has changed since the recording. The report is out of date unless this is empty."""


def build_report(timeline: Timeline, tally: Tally, key_id: str) -> AccuracyReport:
    recording = timeline.recording
    line_ids = tally.get_line_ids(recording)
    end_seconds = tally.get_end_seconds(timeline.duration_seconds)
    if not (line_ids or tally.samples):
        message = "the tally is empty: mark crossings or heads, or list the lines nobody crossed"
        raise ApiError(ErrorReason.WRONG_STATE, message)
    comparison = compare_crossings(
        tally.list_marks(),
        [crossing for crossing in timeline.list_crossings() if crossing.line in line_ids],
        line_ids,
        (MARGIN_SECONDS, end_seconds - MARGIN_SECONDS),
    )
    return AccuracyReport.model_validate(
        {
            "recording_id": recording.id,
            "camera_id": recording.camera_id,
            "model_version": recording.model_version,
            "first_frame_at": timeline.start_ms / 1000,
            "tallied_seconds": end_seconds,
            "gap_seconds": round(timeline.compute_gap_seconds(end_seconds), 3),
            "fps": round((len(timeline.frames) - 1) / (timeline.duration_seconds or 1), 2),
            "completed_at": time.time(),
            "completed_by": key_id,
            "tally_revision": recording.tally_revision,
            "is_revised": recording.report is not None,
            "total": CrossingAccuracy.from_score(comparison.total),
            "lines": [
                LineAccuracy(
                    line=line_id, direction=direction, score=CrossingAccuracy.from_score(score)
                )
                for line_id, scores in comparison.lines.items()
                for direction, score in scores.items()
            ],
            "disagreements": comparison.disagreements,
            "zones": _score_zones(timeline, tally),
            "outdated_reasons": [],
        }
    )


def _score_zones(timeline: Timeline, tally: Tally) -> list[ZoneAccuracy]:
    zone_ids = [zone.id for zone in timeline.recording.recorded_camera.zones]
    samples_by_zone: dict[str | None, list[SampleCounts]] = {key: [] for key in (*zone_ids, None)}
    for sample in sorted(tally.samples, key=lambda sample: sample.time):
        frame = timeline.find_frame(sample.time)
        counts = frame.counts
        counted = counts.zone_counts[zone_ids.index(sample.zone)] if sample.zone else counts.count
        samples_by_zone[sample.zone].append(
            SampleCounts(time=frame.time, expected=len(sample.heads), counted=counted)
        )
    return [
        ZoneAccuracy(zone=zone_id, samples=samples, **asdict(score))
        for zone_id, samples in samples_by_zone.items()
        if (score := score_zone([(sample.expected, sample.counted) for sample in samples]))
    ]


def load_report(
    connection: Connection, site: Site, recording: RecordingRow
) -> AccuracyReport | None:
    """Return the stored report with its current `outdated_reasons`, or None if there is none."""
    if recording.report is None:
        return None
    report = AccuracyReport.model_validate(recording.report)
    reasons = _find_outdated_reasons(connection, site, recording, report)
    return report.model_copy(update={"outdated_reasons": reasons})


def _find_outdated_reasons(
    connection: Connection, site: Site, recording: RecordingRow, report: AccuracyReport
) -> list[str]:
    camera = next((camera for camera in site.cameras if camera.id == recording.camera_id), None)
    if camera is None:
        return ["the camera was removed"]
    line_ids = dict.fromkeys(row.line for row in report.lines)
    zone_ids = [row.zone for row in report.zones if row.zone]
    reasons = describe_camera_changes(recording.recorded_camera, camera, line_ids, zone_ids)
    if recording.is_view_changed or is_camera_moved(connection, camera.id):
        reasons.append("the camera has moved")
    owner = read_progress(connection, "owner", [camera.id]).get(camera.id)
    model_version = CameraSummary.from_dict(owner.summary).model_version if owner else None
    if model_version not in (None, recording.model_version):
        reasons.append(f"the model has changed to {model_version}")
    return reasons
