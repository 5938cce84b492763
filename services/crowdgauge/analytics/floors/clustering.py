"""Groups simultaneous observations of several cameras into people.

Agglomerative clustering on a sparse graph. Each round merges every two clusters that are each
other's most likely partner, so the cost is linear in the number of observations. A cluster never
has two observations of one camera, which keeps neighbours in a dense crowd apart.
"""

from typing import NamedTuple

import numpy as np

from crowdgauge.analytics.floors.coverage import CameraMasks
from crowdgauge.tracking.neighbor_search import find_close_pairs, find_pairs_within
from crowdgauge.tracking.track_arrays import BoolArray, FloatArray, IndexArray

GATE_STDS = 3.5
"""The maximum Mahalanobis distance between two clusters that merge."""
MIN_GATE_M = 1.0
"""Clusters this close may always merge, since a calibration's residual can understate its error."""
MAX_GATE_M = 4.0
MIN_UNCERTAIN_STD_M = 0.35
"""The gate of an input with a smaller radial deviation barely exceeds `MIN_GATE_M`."""
SEAM_GATE_M = 0.4
"""The gate between observations of which neither is in the coverage of the other's camera."""
MAX_ROUND_COUNT = 16


class Clusters(NamedTuple):
    """m groups of observations and predictions, in the order of their first members.

    Attributes:
        labels: (n,), the cluster of each input.
        gaussians: (5, m), the products of the members' Gaussians.
        camera_masks: The cameras that observe each cluster.
    """

    labels: IndexArray
    gaussians: FloatArray
    camera_masks: CameraMasks


def cluster_observations(
    gaussians: FloatArray, camera_masks: CameraMasks, visibility_masks: CameraMasks
) -> Clusters:
    """Cluster n inputs.

    Args:
        gaussians: (5, n), as x and y in metres, and the covariance's xx, xy, yy.
        camera_masks: The camera of each observation. It is empty for a track's prediction.
        visibility_masks: The cameras whose coverage contains each input.
    """
    is_prediction = ~camera_masks.any(axis=0)
    pairs = _find_candidate_pairs(gaussians, camera_masks, visibility_masks)
    # float32 halves the memory traffic. Its precision suffices relative to a local origin.
    origin = np.zeros((5, 1))
    origin[:2, 0] = gaussians[:2].sum(axis=1) / max(len(is_prediction), 1)
    gaussians = (gaussians - origin).astype(np.float32)
    # The extra word makes the predictions exclusive, like the observations of one camera.
    masks = np.vstack((camera_masks, is_prediction), dtype=np.uint64)
    labels = _merge_clusters(gaussians, masks, np.arange(len(is_prediction)), *pairs, 0.0)
    # The second pass is for errors beyond the covariances, and for two tracks of one person.
    is_observed_pair = ~(is_prediction[pairs[0]] | is_prediction[pairs[1]])
    first, second = _select_pairs(*pairs, is_observed_pair)
    labels = _merge_clusters(
        gaussians, masks[:-1], labels, labels[first], labels[second], MIN_GATE_M
    )
    is_root = labels == np.arange(len(labels))
    return Clusters(
        (is_root.cumsum() - 1)[labels],
        gaussians.compress(is_root, 1) + origin,
        masks[:-1].compress(is_root, 1),
    )


def _merge_clusters(
    gaussians: FloatArray,
    masks: CameraMasks,
    labels: IndexArray,
    first: IndexArray,
    second: IndexArray,
    min_gate_m: float,
) -> IndexArray:
    """Merge along the pairs `first` and `second`, and return each input's new root index.

    The columns of the roots in `gaussians` and `masks` are updated in place.
    """
    for _ in range(MAX_ROUND_COUNT):
        first, second = _select_pairs(first, second, ~_intersect_masks(masks, first, masks, second))
        costs = _compute_merge_costs(gaussians, first, second, min_gate_m)
        in_gate = (costs < np.inf).nonzero()[0]
        first, second = first[in_gate], second[in_gate]
        if not len(first):
            break
        winners = _select_mutual_best(first, second, costs[in_gate], len(labels))
        ends = first[winners], second[winners]
        kept, absorbed = np.minimum(*ends), np.maximum(*ends)
        merged = _merge_gaussians(gaussians.take(kept, 1), gaussians.take(absorbed, 1))
        for row, merged_row in zip(gaussians, merged, strict=True):
            row[kept] = merged_row
        for word in masks:
            word[kept] |= word[absorbed]
        parents = np.arange(len(labels))
        parents[absorbed] = kept
        labels, first, second = parents[labels], parents[first], parents[second]
    return labels


def _find_candidate_pairs(
    gaussians: FloatArray, camera_masks: CameraMasks, visibility_masks: CameraMasks
) -> tuple[IndexArray, IndexArray]:
    """Return the index pairs of the inputs that may be one person, each pair once."""
    first, second = _find_neighbors(gaussians)
    unseen_masks = ~visibility_masks
    is_seam = _intersect_masks(unseen_masks, first, camera_masks, second)
    is_seam &= _intersect_masks(unseen_masks, second, camera_masks, first)
    seam_indices = is_seam.nonzero()[0]
    distances = _measure_distances(gaussians, first[seam_indices], second[seam_indices])
    is_seam[seam_indices] = distances > SEAM_GATE_M
    return _select_pairs(first, second, ~is_seam)


def _find_neighbors(gaussians: FloatArray) -> tuple[IndexArray, IndexArray]:
    """Return all pairs within `MIN_GATE_M`, and the farther ones that an uncertain input needs."""
    positions, variances = gaussians[:2], gaussians[2::2]
    ranks = variances.sum(axis=0)
    uncertain_indices = (ranks > MIN_UNCERTAIN_STD_M**2).nonzero()[0]
    # Of two inputs, the less certain one searches with twice its own covariance.
    half_sizes = GATE_STDS * np.sqrt(2 * variances.take(uncertain_indices, 1))
    box_indices, second = find_pairs_within(
        positions.take(uncertain_indices, 1).T, half_sizes.clip(max=MAX_GATE_M).T, positions.T
    )
    first = uncertain_indices[box_indices]
    is_far = _measure_distances(gaussians, first, second) > MIN_GATE_M
    first, second = _select_pairs(first, second, is_far & (ranks[first] >= ranks[second]))
    close_first, close_second = find_close_pairs(positions.T, MIN_GATE_M)
    return np.concatenate((close_first, first)), np.concatenate((close_second, second))


def _measure_distances(gaussians: FloatArray, first: IndexArray, second: IndexArray) -> FloatArray:
    dx, dy = (row[first] - row[second] for row in gaussians[:2])
    distances: FloatArray = np.sqrt(dx * dx + dy * dy)
    return distances


def _intersect_masks(
    first_masks: CameraMasks, first: IndexArray, second_masks: CameraMasks, second: IndexArray
) -> BoolArray:
    """Return, for each pair, whether its two sets share a camera."""
    is_shared = np.zeros(len(first), np.bool_)
    for first_word, second_word in zip(first_masks, second_masks, strict=True):
        is_shared |= (first_word[first] & second_word[second]) != 0
    return is_shared


def _select_pairs(
    first: IndexArray, second: IndexArray, is_selected: BoolArray
) -> tuple[IndexArray, IndexArray]:
    indices = is_selected.nonzero()[0]  # Several times faster than indexing with an irregular mask.
    return first[indices], second[indices]


def _compute_merge_costs(
    gaussians: FloatArray, first: IndexArray, second: IndexArray, min_gate_m: float
) -> FloatArray:
    """Return twice the negative log-likelihood of each pair. Infinity outside the gate."""
    dx, dy = (row[first] - row[second] for row in gaussians[:2])
    xx, xy, yy = (row[first] + row[second] for row in gaussians[2:])
    determinants = xx * yy - xy * xy
    dx_squared, dy_squared = dx * dx, dy * dy
    mahalanobis_squared = (yy * dx_squared - 2 * xy * dx * dy + xx * dy_squared) / determinants
    is_in_gate = (mahalanobis_squared < GATE_STDS**2) | (dx_squared + dy_squared < min_gate_m**2)
    return np.where(is_in_gate, mahalanobis_squared + np.log(determinants), np.inf)


def _select_mutual_best(
    first: IndexArray, second: IndexArray, costs: FloatArray, cluster_count: int
) -> IndexArray:
    """Return the indices of the pairs that have the lowest cost at both of their ends."""
    # Each key is the rounded cost followed by the pair's index, so no two are equal.
    keys = ((costs * 1024).astype(np.int64) << 32) + np.arange(len(costs))
    min_keys = np.full(cluster_count, np.iinfo(np.int64).max)
    np.minimum.at(min_keys, first, keys)
    np.minimum.at(min_keys, second, keys)
    winners: IndexArray = ((min_keys[first] == keys) & (min_keys[second] == keys)).nonzero()[0]
    return winners


def _merge_gaussians(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the products of (5, k) Gaussians, each x, y, xx, xy, yy."""
    x, y, xx, xy, yy = first
    dx, dy = second[:2] - first[:2]
    sum_xx, sum_xy, sum_yy = first[2:] + second[2:]
    determinants = sum_xx * sum_yy - sum_xy * sum_xy
    gain_xx = (xx * sum_yy - xy * sum_xy) / determinants
    gain_xy = (xy * sum_xx - xx * sum_xy) / determinants
    gain_yx = (xy * sum_yy - yy * sum_xy) / determinants
    gain_yy = (yy * sum_xx - xy * sum_xy) / determinants
    return np.stack(
        (
            x + gain_xx * dx + gain_xy * dy,
            y + gain_yx * dx + gain_yy * dy,
            xx - gain_xx * xx - gain_xy * xy,
            xy - gain_xx * xy - gain_xy * yy,
            yy - gain_yx * xy - gain_yy * yy,
        )
    )
