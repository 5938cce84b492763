"""The frames of a finished recording, each once and in order."""

import random
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple, Self

from sqlalchemy import Connection

from crowdgauge.analytics.accuracy import TallyMark
from crowdgauge.analytics.counter import GAP_FRAMES, MAX_IDLE_LINE_STEP_SECONDS
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.validation.access import require_video
from crowdgauge.store.recording_segments import FrameCounts, Segment, read_segments
from crowdgauge.store.recordings import RecordingRow

SAMPLE_COUNT = 10


class TimelineFrame(NamedTuple):
    """`time` is in seconds from the first frame. `position` is the index in `segment`."""

    time: float
    segment: Segment
    position: int

    @property
    def counts(self) -> FrameCounts:
        return self.segment.frames[self.position]


class Timeline:
    """Raises `ApiError` if the recording has no frames.

    Attributes:
        start_ms: The Unix time of the first frame.
    """

    def __init__(self, recording: RecordingRow, segments: Sequence[Segment]) -> None:
        self.recording = recording
        self.frames: list[TimelineFrame] = []
        self.start_ms = segments[0].frames[0].time_ms if segments else 0
        last_ms = -1
        for segment in segments:
            for position, counts in enumerate(segment.frames):
                # The owner learns of a stop a moment later, so may have stored frames after it.
                if last_ms < counts.time_ms < recording.ends_at * 1000:
                    last_ms = counts.time_ms
                    time = (last_ms - self.start_ms) / 1000
                    self.frames.append(TimelineFrame(time, segment, position))
        if not self.frames:
            cause = (
                recording.stop_cause
                or "the camera was not counting, or its owner has no --media-dir"
            )
            message = f"the recording has no frames: {cause}"
            raise ApiError(ErrorReason.WRONG_STATE, message, "recording_id")

    @classmethod
    def read(cls, connection: Connection, recording: RecordingRow) -> Self:
        require_video(recording)
        return cls(recording, read_segments(connection, recording.id))

    @property
    def duration_seconds(self) -> float:
        return self.frames[-1].time

    def find_frame(self, time: float) -> TimelineFrame:
        """Return the frame that is nearest to `time`."""
        index = bisect_left(self.frames, time, key=lambda frame: frame.time)
        neighbors = self.frames[max(0, index - 1) : index + 1]
        return min(neighbors, key=lambda frame: abs(frame.time - time))

    def group_by_segment(self) -> Iterator[list[TimelineFrame]]:
        for _, frames in groupby(self.frames, key=lambda frame: id(frame.segment)):
            yield list(frames)

    def list_crossings(self) -> list[TallyMark]:
        return [
            TallyMark(frame.time, line_id, direction)
            for frame in self.frames
            for line_id, direction in frame.counts.crossings
        ]

    def compute_gap_seconds(self, until_seconds: float) -> float:
        """Return the time before `until_seconds` for which frames are missing."""
        fps = self.recording.recorded_camera.fps
        max_step_seconds = max(MAX_IDLE_LINE_STEP_SECONDS, GAP_FRAMES / fps)
        return sum(
            min(frame.time, until_seconds) - previous.time
            for previous, frame in pairwise(self.frames)
            if frame.time - previous.time > max_step_seconds and previous.time < until_seconds
        )

    def draw_sample_times(self, zone_id: str | None) -> list[float]:
        """Draw one frame from each of `SAMPLE_COUNT` equal parts. Every call draws the same."""
        rng = random.Random(f"{self.recording.id} {zone_id}")
        positions = ((part + rng.random()) / SAMPLE_COUNT for part in range(SAMPLE_COUNT))
        return sorted(
            {self.frames[int(position * len(self.frames))].time for position in positions}
        )
