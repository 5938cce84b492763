"""Detection of overlapping zones from their counts alone."""

import numpy as np
import pytest

from crowdgauge.analytics.overlap_detector import OverlapDetector


def simulate_counts(zones, seconds, seed, arrival_rates=0.5):
    """Return (seconds, zones) counts of people who walk along a corridor from 0 to 1."""
    rng = np.random.default_rng(seed)
    start_times = np.arange(seconds).repeat(rng.poisson(arrival_rates, seconds))
    start_times = start_times + rng.random(len(start_times))
    progress = (np.arange(seconds)[:, None] - start_times) / rng.uniform(12, 25, len(start_times))
    positions = np.where(rng.random(len(start_times)) < 0.5, progress, 1 - progress)
    return np.transpose([((low <= positions) & (positions < high)).sum(1) for low, high in zones])


def list_flags(counts):
    """Return, for each second, whether the two cameras are reported."""
    detector, flags = OverlapDetector(["a", "b"]), []
    for time, row in enumerate(counts.tolist()):
        detector.add_counts(time, dict(zip("ab", row, strict=True)))
        flags.append(detector.list_overlapping_pairs() == [("a", "b")])
    return flags


@pytest.mark.parametrize("seed", range(3))
def test_identical_zones_are_reported_within_two_minutes(seed):
    assert list_flags(simulate_counts([(0, 1), (0, 1)], 120, seed))[-1]


@pytest.mark.parametrize("seed", range(3))
def test_partly_overlapping_zones_are_reported(seed):
    assert list_flags(simulate_counts([(0, 0.8), (0.2, 1)], 900, seed))[-1]


def test_adjacent_zones_are_not_reported():
    assert not any(list_flags(simulate_counts([(0, 0.5), (0.5, 1)], 3600, seed=0)))


def test_rooms_that_fill_and_empty_together_are_not_reported():
    arrival_rates = 1 + np.sin(np.arange(1800) / 30)
    counts = [simulate_counts([(0, 1)], 1800, seed, arrival_rates) for seed in (0, 1)]
    assert not any(list_flags(np.hstack(counts)))


def test_report_ends_after_the_overlap_is_removed():
    overlapping = simulate_counts([(0, 1), (0, 1)], 200, seed=0)
    flags = list_flags(np.r_[overlapping, simulate_counts([(0, 0.5), (0.5, 1)], 1200, seed=1)])
    assert (flags[199], flags[-1]) == (True, False)
