"""Counts a recording as `analyze` does, and compares its crossings with a tally."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from crowdgauge.analytics.accuracy import CrossingComparison, compare_crossings
from crowdgauge.analytics.improvement import ImprovementResult, RecordedFrame, find_improvement
from crowdgauge.analytics.results import Crossing
from crowdgauge.app.analyze.options import AnalyzeOptions
from crowdgauge.app.analyze.records import FrameSink
from crowdgauge.app.analyze.run import SinkFactory, run_analysis
from crowdgauge.app.audit.tally_csv import TallyFile
from crowdgauge.config import Camera
from crowdgauge.config.fields import suggest_choice
from crowdgauge.errors import UserError
from crowdgauge.pipeline.recording import FrameResult
from crowdgauge.video.sources.recording import Recording

_UNIX_EPOCH = "1970-01-01T00:00Z"


@dataclass(frozen=True, slots=True)
class AuditResult:
    """`improvement` is None unless it was requested. `problems` are `analyze`'s and the tally's."""

    camera_id: str
    model: str
    duration_seconds: float
    comparison: CrossingComparison
    improvement: ImprovementResult | None
    problems: list[str]


class _CrossingCollector:
    """Reads the tally, and collects what the comparison needs from each frame."""

    def __init__(self, camera: Camera, tally_path: Path, keeps_detections: bool) -> None:
        self.camera = camera
        self.tally_file = TallyFile(tally_path, camera.lines)
        self.crossings: list[Crossing] = []
        self.frames: list[RecordedFrame] = []
        self.duration_seconds = 0.0
        self._keeps_detections = keeps_detections

    def add_frame(self, result: FrameResult) -> None:
        self.crossings += result.counts.crossings
        self.duration_seconds = result.counts.time
        if self._keeps_detections and result.has_scene:
            self.frames.append(RecordedFrame(result.counts.time, result.detections))


def run_audit(
    options: AnalyzeOptions,
    tally_path: Path,
    open_progress_sinks: SinkFactory,
    *,
    line_ids: Sequence[str] = (),
    improve: bool = False,
) -> AuditResult:
    """Audit the lines in `line_ids`, or all of the camera's if it is empty."""
    collectors: list[_CrossingCollector] = []

    @contextmanager
    def open_sinks(recording: Recording, camera: Camera) -> Iterator[list[FrameSink]]:
        _check_arguments(options, recording, camera, line_ids)
        collectors.append(_CrossingCollector(camera, tally_path, improve))
        with open_progress_sinks(recording, camera) as progress_sinks:
            yield [collectors[0].add_frame, *progress_sinks]

    # With this start, frame times are seconds into the video, and no problem asks for --start.
    summary = run_analysis(replace(options, start=_UNIX_EPOCH), open_sinks).summary_record
    (collector,) = collectors
    camera, problems = collector.camera, summary["problems"]
    line_ids = line_ids or [line.id for line in camera.lines]
    marks = collector.tally_file.parse_marks(collector.duration_seconds)
    comparison = compare_crossings(
        (mark for mark in marks if mark.line in line_ids),
        (crossing for crossing in collector.crossings if crossing.line in line_ids),
        line_ids,
    )
    problems += [
        f"the tally has no row for the line {line_id!r}, so all its crossings are extra: "
        "if it was not tallied, select the others with --line"
        for line_id, scores in comparison.lines.items()
        if not any(score.expected for score in scores.values())
        and any(score.extra for score in scores.values())
    ]
    improvement = find_improvement(camera, collector.frames, marks, line_ids) if improve else None
    return AuditResult(
        camera.id, summary["model"], collector.duration_seconds, comparison, improvement, problems
    )


def _check_arguments(
    options: AnalyzeOptions, recording: Recording, camera: Camera, line_ids: Sequence[str]
) -> None:
    if recording.is_image_sequence:
        raise UserError(f"a tally needs a video, and {options.source_path} has no time axis")
    if not camera.lines:
        raise UserError(f"the camera {camera.id!r} has no line: add one to {options.config_path}")
    camera_line_ids = [line.id for line in camera.lines]
    for line_id in line_ids:
        if line_id not in camera_line_ids:
            suggestion = suggest_choice(line_id, camera_line_ids)
            raise UserError(f"--line: the camera has no line {line_id!r}; {suggestion}")
