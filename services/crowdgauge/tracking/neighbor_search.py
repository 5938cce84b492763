"""Range queries over thousands of points in less than quadratic time."""

import numpy as np

from crowdgauge.tracking.track_arrays import FloatArray, IndexArray

MAX_BRUTE_FORCE_PAIRS = 6000
"""Up to this many pairs, testing all of them is faster than sorting the points."""
MAX_STRIPS = 512


def find_pairs_within(
    centers: FloatArray, half_sizes: FloatArray, points: FloatArray
) -> tuple[IndexArray, IndexArray]:
    """Return the (box index, point index) of every point inside a box, sorted by box index.

    Args:
        centers: (n, 2), the center of each box.
        half_sizes: (n, 2), the half width and half height of each box. They must be positive.
        points: (m, 2).
    """
    x, y = points.T
    if len(centers) * len(points) <= MAX_BRUTE_FORCE_PAIRS:
        is_inside = abs(centers[:, :1] - x) <= half_sizes[:, :1]
        is_inside &= abs(centers[:, 1:] - y) <= half_sizes[:, 1:]
        box_indices, point_indices = is_inside.nonzero()
        return box_indices, point_indices

    # Sorted by horizontal strip and then by x, the points of a box are contiguous in each strip.
    origin = np.array([x.min(), y.min()])
    extent = np.array([x.max(), y.max()]) - origin
    min_corners = (centers - half_sizes - origin).clip(0, extent)
    max_corners = (centers + half_sizes - origin).clip(0, extent)
    strip_height, stride = max(half_sizes[:, 1].mean(), extent[1] / MAX_STRIPS), extent[0] + 1
    sort_keys = np.floor((y - origin[1]) / strip_height) * stride + (x - origin[0])
    sort_order = sort_keys.argsort(kind="stable")
    sort_keys = sort_keys[sort_order]
    y_ranges = np.stack((min_corners[:, 1], max_corners[:, 1]))
    first_strips, last_strips = (y_ranges / strip_height).astype(np.intp)
    range_boxes, range_strips = _expand_ranges(first_strips, last_strips + 1)
    range_indices, sorted_indices = _expand_ranges(
        sort_keys.searchsorted(range_strips * stride + min_corners[:, 0][range_boxes], "left"),
        sort_keys.searchsorted(range_strips * stride + max_corners[:, 0][range_boxes], "right"),
    )
    box_indices, point_indices = range_boxes[range_indices], sort_order[sorted_indices]
    is_inside = abs(y[point_indices] - centers[:, 1][box_indices]) <= half_sizes[:, 1][box_indices]
    is_inside &= abs(x[point_indices] - centers[:, 0][box_indices]) <= half_sizes[:, 0][box_indices]
    return box_indices[is_inside], point_indices[is_inside]


def find_close_pairs(points: FloatArray, radius: float) -> tuple[IndexArray, IndexArray]:
    """Return the indices of every two of the (n, 2) `points` within `radius`, each pair once."""
    if len(points) < 2:
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    x, y = points[:, 0] - points[:, 0].min(), points[:, 1] - points[:, 1].min()
    stride = x.max() + 2 * radius
    sort_keys = np.floor(y / radius) * stride + x
    sort_order = sort_keys.argsort()
    sort_keys, x, y = sort_keys[sort_order], x[sort_order], y[sort_order]
    # Each point looks ahead in its own strip, and to both sides in the next one.
    ranges = (
        (np.arange(1, len(x) + 1), sort_keys + radius),
        (sort_keys.searchsorted(sort_keys + (stride - radius)), sort_keys + (stride + radius)),
    )
    first_parts, second_parts = [], []
    for starts, max_keys in ranges:
        first, second = _expand_ranges(starts, sort_keys.searchsorted(max_keys, "right"))
        squared_distances = (x[first] - x[second]) ** 2 + (y[first] - y[second]) ** 2
        close_indices = (squared_distances <= radius**2).nonzero()[0]
        first_parts.append(sort_order[first[close_indices]])
        second_parts.append(sort_order[second[close_indices]])
    return np.concatenate(first_parts), np.concatenate(second_parts)


def _expand_ranges(starts: IndexArray, ends: IndexArray) -> tuple[IndexArray, IndexArray]:
    """Concatenate every `range(start, end)`. Return each value's range index, and the values."""
    lengths = ends - starts
    range_indices = np.arange(len(starts)).repeat(lengths)
    return range_indices, np.arange(len(range_indices)) + (ends - lengths.cumsum())[range_indices]
