import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.stats import binomtest

from crowdgauge.analytics.accuracy import (
    CrossingScore,
    Disagreement,
    TallyMark,
    ZoneScore,
    compare_crossings,
    match_times,
    score_zone,
)

sorted_times = st.lists(st.integers(0, 60).map(lambda value: value / 4), max_size=12).map(sorted)


def create_marks(*times, line="door", direction="in"):
    return [TallyMark(time, line, direction) for time in times]


@given(sorted_times, sorted_times)
def test_matching_equals_general_assignment_solver(expected, counted):
    differences = np.subtract.outer(expected, counted)
    weights = np.where(abs(differences) <= 2, 1000 - differences**2, 0)
    pairs = match_times(expected, counted)
    assert len(dict(pairs)) == len({index for _, index in pairs}) == len(pairs)
    assert all(weights[pair] > 0 for pair in pairs)
    optimum = weights[linear_sum_assignment(weights, maximize=True)].sum()
    assert sum(weights[pair] for pair in pairs) == optimum


def test_disagreement_is_the_crossing_without_a_close_partner():
    comparison = compare_crossings(create_marks(10, 11.5, 30), create_marks(40, 10.2, 30.1, 31))
    assert comparison.lines == {"door": {"in": CrossingScore(2, 1, 2), "out": CrossingScore()}}
    assert comparison.disagreements == (
        Disagreement(11.5, "door", "in", "missed"),
        Disagreement(31, "door", "in", "extra"),
        Disagreement(40, "door", "in", "extra"),
    )
    assert (comparison.total.expected, comparison.total.counted) == (3, 4)


def test_tolerance_is_inclusive_despite_rounding():
    assert match_times([2.4], [4.4]) == match_times([4.4], [2.4]) == [(0, 0)]
    assert match_times([2.4], [4.41]) == []


def test_crossing_matches_only_its_line_and_direction():
    counted = create_marks(1, direction="out") + create_marks(1, line="gate")
    comparison = compare_crossings(create_marks(1), counted, ["unused", "gate"])
    assert list(comparison.lines) == ["unused", "gate", "door"]
    assert comparison.total == CrossingScore(0, 1, 2)


def test_pair_across_range_bound_is_scored_once():
    expected, counted = create_marks(9.5, 15), create_marks(3, 10.5)
    assert compare_crossings(expected, counted, time_range=(0, 10)).total == CrossingScore(1, 0, 1)
    assert compare_crossings(expected, counted, time_range=(10, 20)).total == CrossingScore(0, 1, 0)


@pytest.mark.parametrize("counts", [(45, 3, 2), (10, 0, 0), (0, 1, 0)])
def test_accuracy_interval_equals_scipy_wilson_interval(counts):
    score, reference = CrossingScore(*counts), binomtest(counts[0], sum(counts))
    assert score.accuracy == reference.statistic
    assert score.accuracy_interval == pytest.approx(tuple(reference.proportion_ci(method="wilson")))


def test_statistics_without_samples_are_unknown():
    assert CrossingScore().accuracy is CrossingScore().accuracy_interval is score_zone([]) is None


def test_zone_errors_cancel_only_in_bias():
    assert score_zone([(4, 5), (6, 3)]) == ZoneScore(2, 5, 4, mean_absolute_error=2, bias=-1)
