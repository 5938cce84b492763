import numpy as np
import pytest

from crowdgauge.tracking.neighbor_search import find_pairs_within


@pytest.mark.parametrize("seed", range(12))
def test_find_pairs_within_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    centers = rng.normal(size=(rng.integers(1, 400), 2))
    points = rng.normal(size=(rng.integers(1, 400), 2)) * (1, seed % 3)
    half_sizes = rng.lognormal(-2, 1, centers.shape)
    expected = (abs(centers[:, None] - points) <= half_sizes[:, None]).all(axis=2)
    pairs = sorted(zip(*find_pairs_within(centers, half_sizes, points), strict=True))
    assert pairs == list(zip(*expected.nonzero(), strict=True))
