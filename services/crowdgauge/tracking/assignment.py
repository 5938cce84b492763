"""Maximum-weight bipartite matching on a sparse list of candidate pairs."""

import lap
import numpy as np

from crowdgauge.tracking.track_arrays import FloatArray, IndexArray

MAX_DENSE_PAIRS = 6000
"""Up to this many matrix cells, the dense solver is faster than the sparse one."""


def solve_assignment(
    rows: IndexArray, columns: IndexArray, weights: FloatArray
) -> tuple[IndexArray, IndexArray]:
    """Return the pairs with the highest total weight that use no row or column twice.

    The candidates must be sorted by row, and their `weights` must be positive.
    """
    is_isolated = (np.bincount(rows)[rows] == 1) & (np.bincount(columns)[columns] == 1)
    if is_isolated.all():
        return rows, columns
    has_conflict = ~is_isolated
    row_ids, row_indices = _compact_indices(rows[has_conflict])
    column_ids, column_indices = _compact_indices(columns[has_conflict])
    row_count, column_count = len(row_ids), len(column_ids)
    solver = _solve_dense if row_count * column_count <= MAX_DENSE_PAIRS else _solve_sparse
    assignment = solver(row_indices, column_indices, weights[has_conflict], row_count, column_count)
    return (
        np.concatenate((rows[is_isolated], row_ids[assignment >= 0])),
        np.concatenate((columns[is_isolated], column_ids[assignment[assignment >= 0]])),
    )


def _compact_indices(values: IndexArray) -> tuple[IndexArray, IndexArray]:
    """Return the sorted unique `values`, and the index of each value among them."""
    is_used = np.bincount(values) > 0
    return is_used.nonzero()[0], (is_used.cumsum() - 1)[values]


def _solve_dense(
    rows: IndexArray, columns: IndexArray, weights: FloatArray, row_count: int, column_count: int
) -> IndexArray:
    """Return each row's column, or -1."""
    costs = np.zeros((max(row_count, column_count),) * 2)
    costs[rows, columns] = -weights
    assignment = lap.lapjv(costs, return_cost=False)[0][:row_count]
    return np.where(costs[np.arange(row_count), assignment] < 0, assignment, -1)


def _solve_sparse(
    rows: IndexArray, columns: IndexArray, weights: FloatArray, row_count: int, column_count: int
) -> IndexArray:
    """Return each row's column, or -1.

    `lapmod` requires a perfect matching, so each row and each column gets a dummy node. The two
    dummy nodes of an assigned pair are matched with each other.
    """
    size = row_count + column_count
    row_range, column_range = np.arange(row_count), np.arange(column_count)
    all_rows = np.concatenate((rows, row_range, row_count + column_range, row_count + columns))
    all_columns = np.concatenate(
        (columns, column_count + row_range, column_range, column_count + rows)
    )
    # Integer costs: `lapmod` can iterate for a long time on costs that differ by rounding error.
    costs = np.concatenate((-np.ceil(weights * 64), np.zeros(size + len(rows))))
    sort_order = (all_rows * size + all_columns).argsort()
    row_offsets = np.concatenate(([0], np.bincount(all_rows).cumsum()))
    positive_costs = costs[sort_order] - costs.min() + 1
    assignment = lap.lapmod(
        size, positive_costs, row_offsets, all_columns[sort_order], return_cost=False
    )[0][:row_count]
    return np.where(assignment < column_count, assignment, -1)
