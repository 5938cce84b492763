"""The search for better lines and settings in a recording.

It is CPU-bound Python, which would hold the GIL against the threads that count. So it runs in a
child process, `improvement_process`.
"""

import pickle
import subprocess
import sys
import threading

from crowdgauge.analytics.improvement import ImprovementResult, RecordedFrame
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.validation.report import CrossingAccuracy
from crowdgauge.api.validation.tally import Tally
from crowdgauge.api.validation.timeline import Timeline
from crowdgauge.config import Camera, Line
from crowdgauge.schemas.base import ResponseModel
from crowdgauge.store.media import MediaStorage
from crowdgauge.store.recording_segments import read_segment_people

SEARCH_TIMEOUT_SECONDS = 900
_search_lock = threading.Lock()


class Improvement(ResponseModel):
    """The best settings on the first part of a recording, and their accuracy on the rest."""

    recommended: bool
    reason: str
    """Why the settings are recommended, or why not."""
    split_time: float
    """The settings were chosen before this time, and `before` and `after` are scored after it."""
    before: CrossingAccuracy
    after: CrossingAccuracy
    lines: list[Line]
    """The lines that would move, in their new positions."""
    view: str | None
    """The camera's new `view`. Like `threshold`, it is null if it would not change."""
    threshold: float | None

    def apply_to(self, camera: Camera) -> Camera:
        positions = {line.id: {"start": line.start, "end": line.end} for line in self.lines}
        lines = [line.model_copy(update=positions.get(line.id)) for line in camera.lines]
        settings = self.model_dump(include={"view", "threshold"}, exclude_none=True)
        return Camera.model_validate(vars(camera) | settings | {"lines": lines})


def search_improvement(media: MediaStorage, timeline: Timeline, tally: Tally) -> Improvement:
    """Run one search at a time on this replica, or raise `ApiError`."""
    recording = timeline.recording
    if not (line_ids := tally.get_line_ids(recording)):
        raise ApiError(ErrorReason.WRONG_STATE, "the tally has no line to improve")
    if not _search_lock.acquire(blocking=False):
        raise ApiError(ErrorReason.TOO_MANY, "another search is running; retry later")
    try:
        frames = _read_frames(media, timeline, tally.get_end_seconds(timeline.duration_seconds))
        result = _run_search_process(
            recording.recorded_camera, frames, tally.list_marks(), line_ids
        )
    finally:
        _search_lock.release()
    moved_line_ids = {change.line for change in result.changes}
    changed_fields = {change.field for change in result.changes}
    return Improvement(
        recommended=result.is_recommended,
        reason=result.reason,
        split_time=result.split_time,
        before=CrossingAccuracy.from_score(result.before),
        after=CrossingAccuracy.from_score(result.after),
        lines=[line for line in result.camera.lines if line.id in moved_line_ids],
        view=result.camera.view if "view" in changed_fields else None,
        threshold=result.camera.threshold if "threshold" in changed_fields else None,
    )


def _read_frames(
    media: MediaStorage, timeline: Timeline, end_seconds: float
) -> list[RecordedFrame]:
    recorded_frames = []
    for frames in timeline.group_by_segment():
        detections = read_segment_people(media, timeline.recording, frames[0].segment).detections
        recorded_frames += [
            RecordedFrame(frame.time, detections[frame.position])
            for frame in frames
            if frame.time <= end_seconds
        ]
    return recorded_frames


def _run_search_process(*arguments: object) -> ImprovementResult:
    command = [sys.executable, "-P", "-m", f"{__package__}.improvement_process"]
    try:
        process = subprocess.run(
            command,
            input=pickle.dumps(arguments),
            stdout=subprocess.PIPE,
            timeout=SEARCH_TIMEOUT_SECONDS,
            check=True,
        )
    except subprocess.TimeoutExpired:
        message = f"the search did not finish within {SEARCH_TIMEOUT_SECONDS} s"
        raise ApiError(ErrorReason.UNAVAILABLE, message) from None
    result: ImprovementResult | Exception = pickle.loads(process.stdout)
    if isinstance(result, Exception):
        raise result
    return result
