import lap
import numpy as np
import pytest

from crowdgauge.tracking.assignment import solve_assignment


@pytest.mark.parametrize("size", [0, 1, 5, 40, 300])
@pytest.mark.parametrize("seed", range(4))
def test_assignment_has_maximum_total_weight(size, seed):
    rng = np.random.default_rng(seed)
    shape = (size + 1, size + 1)
    weights = rng.integers(1, 9, shape) * (rng.random(shape) < 3 / (size + 4))
    rows, columns = solve_assignment(*weights.nonzero(), weights[weights > 0].astype(float))
    assert len(set(rows)) == len(set(columns)) == len(rows)
    assert weights[rows, columns].all()
    assert weights[rows, columns].sum() == -lap.lapjv(-weights.astype(float))[0]
