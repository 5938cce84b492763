"""Compares counted crossings and zone counts with a tally, which is taken as the ground truth."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean
from typing import Literal, NamedTuple, Protocol

from crowdgauge.analytics.results import Direction

TOLERANCE_SECONDS = 2.0
CONFIDENCE_LEVEL = 0.95
DIRECTIONS: tuple[Direction, ...] = ("in", "out")
_ROUNDING_SECONDS = 1e-6


class TimedCrossing(Protocol):
    """A `TallyMark` or a `Crossing`."""

    @property
    def time(self) -> float: ...
    @property
    def line(self) -> str: ...
    @property
    def direction(self) -> Direction: ...


class TallyMark(NamedTuple):
    """One crossing of a tally."""

    time: float
    line: str
    direction: Direction


@dataclass(frozen=True, slots=True, order=True)
class Disagreement:
    """A crossing that is only in the tally (`missed`), or only in the counts (`extra`)."""

    time: float
    line: str
    direction: Direction
    kind: Literal["missed", "extra"]


@dataclass(frozen=True, slots=True)
class CrossingScore:
    """The result of matching crossings one by one. Scores can be added."""

    matched: int = 0
    missed: int = 0
    extra: int = 0

    def __add__(self, other: CrossingScore) -> CrossingScore:
        return CrossingScore(
            self.matched + other.matched, self.missed + other.missed, self.extra + other.extra
        )

    @property
    def expected(self) -> int:
        return self.matched + self.missed

    @property
    def counted(self) -> int:
        return self.matched + self.extra

    @property
    def error_count(self) -> int:
        return self.missed + self.extra

    @property
    def accuracy(self) -> float | None:
        """matched / (matched + missed + extra), so that errors never cancel. None for 0 / 0."""
        trial_count = self.matched + self.error_count
        return self.matched / trial_count if trial_count else None

    @property
    def accuracy_interval(self) -> tuple[float, float] | None:
        """The Wilson score interval of `accuracy` at `CONFIDENCE_LEVEL`."""
        if not (trial_count := self.matched + self.error_count):
            return None
        z = NormalDist().inv_cdf((1 + CONFIDENCE_LEVEL) / 2)
        center = self.matched + z**2 / 2
        margin = z * math.sqrt(self.matched * self.error_count / trial_count + z**2 / 4)
        return (
            (center - margin) / (trial_count + z**2) if self.matched else 0.0,
            (center + margin) / (trial_count + z**2) if self.error_count else 1.0,
        )


@dataclass(frozen=True, slots=True)
class CrossingComparison:
    """The scores by line id and direction, and every disagreement in time order."""

    lines: dict[str, dict[Direction, CrossingScore]]
    disagreements: tuple[Disagreement, ...]

    @property
    def total(self) -> CrossingScore:
        scores = (score for line in self.lines.values() for score in line.values())
        return sum(scores, CrossingScore())


@dataclass(frozen=True, slots=True)
class ZoneScore:
    """A zone's count against the tally, in persons per sampled frame.

    Attributes:
        bias: The mean of counted - expected. It is negative for an undercount.
    """

    sample_count: int
    mean_expected: float
    mean_counted: float
    mean_absolute_error: float
    bias: float


def compare_crossings(
    expected: Iterable[TimedCrossing],
    counted: Iterable[TimedCrossing],
    line_ids: Iterable[str] = (),
    time_range: tuple[float, float] = (-math.inf, math.inf),
) -> CrossingComparison:
    """Match crossings of the same line and direction that are within `TOLERANCE_SECONDS`.

    Args:
        line_ids: Lines to report, in this order, even if they have no crossing.
        time_range: Only [start, end) is scored. Crossings are matched first, so a pair that
            straddles a bound is no error: it belongs to the range of its expected time.
    """
    expected_times, counted_times = _group_times(expected), _group_times(counted)
    all_line_ids = [*line_ids, *sorted(line_id for line_id, _ in expected_times | counted_times)]
    lines: dict[str, dict[Direction, CrossingScore]] = {line_id: {} for line_id in all_line_ids}
    disagreements = []
    for line_id, scores in lines.items():
        for direction in DIRECTIONS:
            key = line_id, direction
            matched, missed, extra = (
                [time for time in times if time_range[0] <= time < time_range[1]]
                for times in _partition_times(expected_times[key], counted_times[key])
            )
            scores[direction] = CrossingScore(len(matched), len(missed), len(extra))
            disagreements += [Disagreement(time, *key, "missed") for time in missed]
            disagreements += [Disagreement(time, *key, "extra") for time in extra]
    return CrossingComparison(lines, tuple(sorted(disagreements)))


def score_zone(samples: Sequence[tuple[int, int]]) -> ZoneScore | None:
    """Score one (expected, counted) pair per sampled frame. Return None if there are none."""
    if not samples:
        return None
    errors = [counted - expected for expected, counted in samples]
    return ZoneScore(
        sample_count=len(samples),
        mean_expected=fmean(expected for expected, _ in samples),
        mean_counted=fmean(counted for _, counted in samples),
        mean_absolute_error=fmean(map(abs, errors)),
        bias=fmean(errors),
    )


class _Matching(NamedTuple):
    """A linked list of index pairs, with its cost: (-pair count, sum of squared differences)."""

    cost: tuple[int, float] = (0, 0.0)
    last_pair: tuple[int, int] = (-1, -1)
    previous: _Matching | None = None


def match_times(expected: Sequence[float], counted: Sequence[float]) -> list[tuple[int, int]]:
    """Return the index pairs of a maximum matching between two sorted sequences of times.

    Of all maximum matchings it has the least squared time difference, so the crossings that remain
    unmatched are the likeliest errors. Such a matching preserves order, which allows a banded
    dynamic program in place of a general assignment solver.
    """
    tolerance = TOLERANCE_SECONDS + _ROUNDING_SECONDS
    # best[j] is the best matching of the expected times so far with counted[:j].
    best = [_Matching()]
    for expected_index, time in enumerate(expected):
        start, end = bisect_left(counted, time - tolerance), bisect_right(counted, time + tolerance)
        best += [best[-1]] * (end + 1 - len(best))
        for counted_index, prefix in enumerate(best[start:end], start):
            cost = prefix.cost[0] - 1, prefix.cost[1] + (counted[counted_index] - time) ** 2
            extended = _Matching(cost, (expected_index, counted_index), prefix)
            candidates = best[counted_index + 1], best[counted_index], extended
            best[counted_index + 1] = min(candidates, key=lambda matching: matching.cost)
    pairs, matching = [], best[-1]
    while matching.previous is not None:
        pairs.append(matching.last_pair)
        matching = matching.previous
    return pairs[::-1]


def _group_times(crossings: Iterable[TimedCrossing]) -> dict[tuple[str, Direction], list[float]]:
    times = defaultdict(list)
    for crossing in sorted(crossings, key=lambda crossing: crossing.time):
        times[crossing.line, crossing.direction].append(float(crossing.time))
    return times


def _partition_times(
    expected: Sequence[float], counted: Sequence[float]
) -> tuple[list[float], list[float], list[float]]:
    """Return the expected times that are matched, those that are missed, and the extra times."""
    pairs = dict(match_times(expected, counted))
    matched_counted = set(pairs.values())
    return (
        [expected[index] for index in pairs],
        [time for index, time in enumerate(expected) if index not in pairs],
        [time for index, time in enumerate(counted) if index not in matched_counted],
    )
