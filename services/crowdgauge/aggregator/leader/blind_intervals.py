"""The intervals in which a space's cameras observed nothing, and the fold steps between them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from crowdgauge.aggregator.leader.watermarks import Watermark
from crowdgauge.analytics.counter import GAP_SECONDS, MAX_LINE_STEP_SECONDS
from crowdgauge.store.checkpoints import Progress
from crowdgauge.store.gaps import Gap, GapCause
from crowdgauge.store.summaries import CameraSummary


class BlindInterval(NamedTuple):
    """A camera did not observe the time after `start`, up to and including `end`."""

    camera_id: str
    start: float
    end: float
    cause: GapCause | None = None


class FoldStep(NamedTuple):
    """The period up to `end` that one call of `SpaceCounter.advance` covers."""

    end: float
    blind_cameras: set[str]
    is_sparse: bool = False


def find_blind_intervals(
    camera_progress: Mapping[str, Progress],
    watermarks: Mapping[str, Watermark],
    gaps: Iterable[Gap],
) -> dict[str, list[BlindInterval]]:
    """Return, by camera id, the committed gaps and the open-ended interval of a blind camera."""
    intervals: dict[str, list[BlindInterval]] = {camera_id: [] for camera_id in watermarks}
    for gap in gaps:
        cause, gap_seconds = gap.cause, gap.end - gap.start
        # A few dropped frames or a change of reader affect only lines, or nothing at all.
        if cause in ("lost", "offline") and gap_seconds <= GAP_SECONDS:
            if gap_seconds <= MAX_LINE_STEP_SECONDS:
                continue
            cause = "sparse"
        intervals[gap.camera_id].append(BlindInterval(gap.camera_id, gap.start, gap.end, cause))
    for camera_id, watermark in watermarks.items():
        progress = camera_progress.get(camera_id)
        summary = CameraSummary.from_dict(progress.summary if progress else {})
        if watermark.is_stalled or summary.status != "online":
            start = summary.last_observed_time or -math.inf
            intervals[camera_id].append(BlindInterval(camera_id, start, math.inf))
    return intervals


def _find_blind_cameras(intervals: Iterable[BlindInterval], time: float) -> set[str]:
    return {interval.camera_id for interval in intervals if interval.start < time <= interval.end}


def split_door_steps(
    intervals: Sequence[BlindInterval], since: float, until: float
) -> list[FoldStep]:
    """Split `since` to `until` at the start and end of each interval."""
    # A door with too few frames still counts most crossings, so the occupancy stays known.
    sparse_intervals = [
        interval for interval in intervals if interval.cause in ("overload", "sparse")
    ]
    blind_intervals = [
        interval for interval in intervals if interval.cause not in ("overload", "sparse")
    ]
    boundaries = {time for interval in intervals for time in (interval.start, interval.end)}
    ends = [*sorted(time for time in boundaries if since < time < until), until]
    return [
        FoldStep(
            end,
            _find_blind_cameras(blind_intervals, end),
            bool(_find_blind_cameras(sparse_intervals, end)),
        )
        for end in ends
    ]


def split_zone_steps(
    intervals: Sequence[BlindInterval], since: float, until: float
) -> list[FoldStep]:
    """One sample covers `since` to `until`, so a camera with any gap in it is blind throughout."""
    intervals = [interval for interval in intervals if interval.cause != "sparse"]
    blind_at_end = _find_blind_cameras(intervals, until)
    blind_in_step = {
        interval.camera_id
        for interval in intervals
        if interval.start < until and interval.end > since
    }
    return [FoldStep(until, blind_at_end | blind_in_step), FoldStep(until, blind_at_end)]
