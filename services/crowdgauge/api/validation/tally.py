"""A tally: what a person saw in a recording."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from crowdgauge.analytics.accuracy import TOLERANCE_SECONDS, TallyMark
from crowdgauge.analytics.results import Direction
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.config.fields import ConfigModel, Id, Point, suggest_choice
from crowdgauge.store.recordings import RecordingRow

MAX_CROSSINGS = 10_000

VideoTime = Annotated[float, Field(ge=0, le=86_400, description="Seconds from the first frame.")]


class TallyCrossing(ConfigModel):
    """One person who crosses a line."""

    time: VideoTime
    line: Id
    direction: Direction


class HeadSample(ConfigModel):
    """The people in one frame."""

    time: VideoTime
    zone: Id | None = None
    """The zone in which they stand. Default: everyone in view."""
    heads: tuple[Point, ...] = Field(default=(), max_length=2000, fail_fast=True)
    """The center of each head, in fractions of the frame."""


class Tally(ConfigModel):
    """The true crossings and head counts of a recording."""

    crossings: tuple[TallyCrossing, ...] = Field(
        default=(), max_length=MAX_CROSSINGS, fail_fast=True
    )
    lines: tuple[Id, ...] = Field(default=(), max_length=64, fail_fast=True)
    """The lines that were tallied, if nobody crossed them. Those in `crossings` are implied."""
    until_seconds: float | None = Field(default=None, ge=0, le=86_400)
    """Crossings were tallied only up to this time. Default: to the end."""
    samples: tuple[HeadSample, ...] = Field(default=(), max_length=1000, fail_fast=True)

    def get_line_ids(self, recording: RecordingRow) -> list[str]:
        """Return the tallied lines, in the camera's order."""
        line_ids = {*self.lines, *(crossing.line for crossing in self.crossings)}
        return [line.id for line in recording.recorded_camera.lines if line.id in line_ids]

    def get_end_seconds(self, duration_seconds: float) -> float:
        """Return the end of the part whose crossings were tallied."""
        if self.until_seconds is None:
            return duration_seconds
        last_time = max((crossing.time for crossing in self.crossings), default=0)
        return min(duration_seconds, max(self.until_seconds, last_time))

    def list_marks(self) -> list[TallyMark]:
        return sorted(TallyMark(mark.time, mark.line, mark.direction) for mark in self.crossings)


def load_tally(recording: RecordingRow) -> Tally:
    return Tally.model_validate(recording.tally or {})


def check_tally(tally: Tally, recording: RecordingRow, duration_seconds: float) -> None:
    """Raise `ApiError` for a line, zone or time that is not in the recording."""

    def check_id(kind: str, shape_id: str, shape_ids: Iterable[str], *path: str | int) -> None:
        if shape_id not in shape_ids:
            hint = suggest_choice(shape_id, shape_ids)
            message = f"the recording has no {kind} {shape_id!r}; {hint}"
            raise ApiError(ErrorReason.INVALID, message, "tally", *path)

    def check_time(time: float, *path: str | int) -> None:
        if time > duration_seconds + TOLERANCE_SECONDS:
            message = f"{time:g} s is after the recording's end at {duration_seconds:g} s"
            raise ApiError(ErrorReason.INVALID, message, "tally", *path, "time")

    camera = recording.recorded_camera
    line_ids, zone_ids = [line.id for line in camera.lines], [zone.id for zone in camera.zones]
    for index, line_id in enumerate(tally.lines):
        check_id("line", line_id, line_ids, "lines", index)
    for index, crossing in enumerate(tally.crossings):
        check_id("line", crossing.line, line_ids, "crossings", index, "line")
        check_time(crossing.time, "crossings", index)
    seen_samples = set()
    for index, sample in enumerate(tally.samples):
        if sample.zone is not None:
            check_id("zone", sample.zone, zone_ids, "samples", index, "zone")
        check_time(sample.time, "samples", index)
        if (sample.zone, sample.time) in seen_samples:
            message = "an earlier sample has the same zone and time"
            raise ApiError(ErrorReason.INVALID, message, "tally", "samples", index)
        seen_samples.add((sample.zone, sample.time))
