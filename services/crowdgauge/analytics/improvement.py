"""Searches for line positions and settings with which recorded detections match a tally better.

The detections are replayed through the tracker and the line counter. Candidates are ranked on the
first half of the tally, and only the best is scored on the second half.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from crowdgauge.analytics.accuracy import (
    CrossingScore,
    TallyMark,
    TimedCrossing,
    compare_crossings,
)
from crowdgauge.analytics.lines import LineCounter
from crowdgauge.config import Camera, Line
from crowdgauge.config.camera import MIN_LINE_LENGTH
from crowdgauge.tracking.fisheye import orient_tracks
from crowdgauge.tracking.tracker import Tracker
from crowdgauge.vision.detections import Detections

LINE_SHIFTS = (0.0, 0.02, -0.02, 0.04, -0.04, 0.07, -0.07, 0.1, -0.1)
"""Along the line's normal, in frame heights."""
LINE_LENGTH_FACTORS = (1.0, 1.15, 0.85, 1.3)
THRESHOLD_FACTORS = (0.75, 1.25, 0.5)
MAX_THRESHOLD = 0.95
CHANGE_PENALTY = 1.5
"""In errors. A change that removes a single error fits noise, so it is not selected."""
MIN_TALLY_SIZE = 10
MIN_REMOVED_ERRORS = 2
MIN_REMOVED_ERROR_RATIO = 0.1
"""A recommended change removes at least this many, and this ratio, of the held-out errors."""

type Endpoints = tuple[tuple[float, float], tuple[float, float]]


class RecordedFrame(NamedTuple):
    """The detections of one analysed frame, including those of low confidence."""

    time: float
    detections: Detections


@dataclass(frozen=True, slots=True)
class Change:
    """One edit of a camera. `line` is the id of the line to move, if `field` is `line`."""

    field: Literal["line", "view", "threshold"]
    line: str | None
    current: Endpoints | str | float | None
    proposed: Endpoints | str | float


@dataclass(frozen=True, slots=True)
class ImprovementResult:
    """The candidate that scored best before `split_time`.

    Attributes:
        camera: The camera with `changes` applied.
        before: The current settings' score on the held-out part, from `split_time` on.
        after: The candidate's score on that part.
        reason: Explains `is_recommended` to the user.
    """

    camera: Camera
    changes: tuple[Change, ...]
    split_time: float
    before: CrossingScore
    after: CrossingScore
    is_recommended: bool
    reason: str


class _Candidate(NamedTuple):
    cost: float
    camera: Camera
    holdout_score: CrossingScore


class _LineScores(NamedTuple):
    line: Line
    tuning: CrossingScore
    holdout: CrossingScore


def find_improvement(
    camera: Camera,
    frames: Sequence[RecordedFrame],
    tally: Sequence[TimedCrossing],
    line_ids: Collection[str] | None = None,
) -> ImprovementResult:
    """Return the best candidate for `camera`, whose settings produced `frames`.

    Args:
        line_ids: The lines that were tallied. A line without a tallied crossing is never scored
            or moved, since its best position would be one that nobody crosses.
    """
    tallied_ids = {mark.line for mark in tally if line_ids is None or mark.line in line_ids}
    lines = [line for line in camera.lines if line.id in tallied_ids]
    times = sorted(mark.time for mark in tally if any(mark.line == line.id for line in lines))
    split_time = times[len(times) // 2] if times else 0.0
    is_searchable = len(times) >= MIN_TALLY_SIZE
    aspect_ratio = frames[-1].detections.aspect_ratio if frames else 1.0
    variants = [
        [line, *(_generate_line_variants(line, aspect_ratio) if is_searchable else ())]
        for line in lines
    ]
    # `view` moves everyone's position, which the tally verifies only for its own lines.
    can_change_view = not (camera.zones or camera.calibration) and len(lines) == len(camera.lines)
    can_change_view &= camera.view != "fisheye"  # That view also changes the detections.
    views = dict.fromkeys([camera.view, *(("angled", "overhead") if can_change_view else ())])
    thresholds = _list_thresholds(camera, frames) if is_searchable else []

    candidates, before = [], None
    for threshold in (None, *thresholds):
        # Each view is another line counter, which costs more than the tracker.
        replayed_views = views if threshold is None else (camera.view,)
        crossings_by_view = _replay_frames(frames, threshold, replayed_views, variants)
        for view, crossings in crossings_by_view.items():
            scores = [
                list(_score_variants(line_variants, crossings, tally, split_time))
                for line_variants in variants
            ]
            before = before or sum((line[0].holdout for line in scores), CrossingScore())
            settings = {"view": view, "threshold": threshold or camera.threshold}
            candidates.append(_select_lines(camera, camera.model_copy(update=settings), scores))
    assert before is not None
    best = min(candidates, key=lambda each: each.cost) if is_searchable else candidates[0]
    changes, after = _list_changes(camera, best.camera), best.holdout_score
    min_removed = max(MIN_REMOVED_ERRORS, MIN_REMOVED_ERROR_RATIO * before.error_count)
    is_recommended = before.error_count - after.error_count >= min_removed
    if not is_searchable:
        reason = f"The search needs {MIN_TALLY_SIZE} tallied crossings, and has {len(times)}."
    else:
        reason = _explain_result(changes, before, after, is_recommended)
    return ImprovementResult(
        best.camera, changes, split_time, before, after, is_recommended, reason
    )


def _generate_line_variants(line: Line, aspect_ratio: float) -> Iterator[Line]:
    """Yield shifted and resized copies of `line`, the smallest change first."""
    endpoints, frame_size = np.array((line.start, line.end)), np.array((aspect_ratio, 1.0))
    vector = (endpoints[1] - endpoints[0]) * frame_size
    normal = vector[::-1] * (-1, 1) / np.hypot(*vector) / frame_size
    center = endpoints.mean(axis=0)
    # An endpoint stays on the frame's border, or people could pass between the two.
    is_on_border = (endpoints == 0) | (endpoints == 1)
    seen_endpoints = {(line.start, line.end)}
    for shift, factor in product(LINE_SHIFTS, LINE_LENGTH_FACTORS):
        moved = (center + (endpoints - center) * factor + normal * shift).clip(0, 1).round(4)
        start, end = map(tuple, np.where(is_on_border, endpoints, moved).tolist())
        if (start, end) not in seen_endpoints and math.dist(start, end) >= MIN_LINE_LENGTH:
            seen_endpoints.add((start, end))
            yield line.model_copy(update={"start": start, "end": end})


def _list_thresholds(camera: Camera, frames: Sequence[RecordedFrame]) -> list[float]:
    """Return the thresholds to try. The model's is estimated by the lowest confident score."""
    current = camera.threshold or min(
        (float(each.scores.min(where=each.is_confident, initial=1)) for _, each in frames),
        default=1.0,
    )
    thresholds = (round(current * factor, 2) for factor in THRESHOLD_FACTORS)
    return [threshold for threshold in thresholds if 0 < threshold <= MAX_THRESHOLD]


def _replay_frames(
    frames: Sequence[RecordedFrame],
    threshold: float | None,
    views: Collection[str],
    variants: Sequence[Sequence[Line]],
) -> dict[str, dict[tuple[str, int], list[TallyMark]]]:
    """Return the crossings by view, then by line id and variant index.

    The tracker runs once for all of them. A `threshold` of None keeps the recorded one.
    """
    keys = [(line.id, index) for lines in variants for index, line in enumerate(lines)]
    all_lines = [
        line.model_copy(update={"id": str(index)})
        for index, line in enumerate(line for lines in variants for line in lines)
    ]
    counters = {view: LineCounter(all_lines, view == "overhead") for view in views}
    crossings: dict[str, dict[tuple[str, int], list[TallyMark]]]
    crossings = {view: defaultdict(list) for view in views}
    tracker, previous_time = Tracker(), -math.inf
    for time, detections in frames:
        step_seconds, previous_time = time - previous_time, time
        if threshold is not None:
            detections = replace(detections, is_confident=detections.scores >= threshold)
        if step_seconds <= 0 or tracker.skip_empty_frame(detections, step_seconds):
            continue
        tracks = tracker.update(detections, step_seconds)
        for view, counter in counters.items():
            view_tracks = orient_tracks(tracks) if view == "fisheye" else tracks
            for crossing in counter.update(
                view_tracks, detections.aspect_ratio, time, step_seconds
            ):
                key = keys[int(crossing.line)]
                crossings[view][key].append(TallyMark(time, key[0], crossing.direction))
    return crossings


def _score_variants(
    variants: Sequence[Line],
    crossings: dict[tuple[str, int], list[TallyMark]],
    tally: Sequence[TimedCrossing],
    split_time: float,
) -> Iterator[_LineScores]:
    expected = [mark for mark in tally if mark.line == variants[0].id]
    for index, line in enumerate(variants):
        tuning, holdout = (
            compare_crossings(expected, crossings[line.id, index], time_range=time_range).total
            for time_range in ((-math.inf, split_time), (split_time, math.inf))
        )
        yield _LineScores(line, tuning, holdout)


def _select_lines(
    current: Camera, candidate: Camera, scores: Sequence[Sequence[_LineScores]]
) -> _Candidate:
    """Give `candidate` the best variant of each line. The first variant is the current line."""
    selected = [
        min(line, key=lambda each: each.tuning.error_count + CHANGE_PENALTY * (each is not line[0]))
        for line in scores
    ]
    lines = {line.id: line for line in (*current.lines, *(each.line for each in selected))}
    candidate = candidate.model_copy(update={"lines": tuple(lines.values())})
    error_count = sum(each.tuning.error_count for each in selected)
    return _Candidate(
        error_count + CHANGE_PENALTY * len(_list_changes(current, candidate)),
        candidate,
        sum((each.holdout for each in selected), CrossingScore()),
    )


def _list_changes(current: Camera, proposed: Camera) -> tuple[Change, ...]:
    changes = [
        Change("line", old.id, (old.start, old.end), (new.start, new.end))
        for old, new in zip(current.lines, proposed.lines, strict=True)
    ]
    changes.append(Change("view", None, current.view, proposed.view))
    if proposed.threshold is not None:
        changes.append(Change("threshold", None, current.threshold, proposed.threshold))
    return tuple(change for change in changes if change.current != change.proposed)


def _explain_result(
    changes: Sequence[Change], before: CrossingScore, after: CrossingScore, is_recommended: bool
) -> str:
    if not changes:
        return "No other line position or setting was clearly better on the tally's first half."
    effect = (
        f"On the tally's second half, the best candidate of the first half has {after.error_count} "
        f"errors in {after.expected} crossings, and the current settings have {before.error_count}"
    )
    if not is_recommended:
        return f"{effect}: keep the current settings."
    if any(change.field == "threshold" for change in changes):
        return f"{effect}. The threshold also affects headcounts, so check them again."
    return f"{effect}."
