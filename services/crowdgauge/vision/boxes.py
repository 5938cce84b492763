"""Areas and overlaps of boxes. Each row of a box array starts with (x1, y1, x2, y2)."""

import numpy as np
from numpy.typing import NDArray


def compute_areas[Float: (np.float32, np.float64)](boxes: NDArray[Float]) -> NDArray[Float]:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def compute_intersection_areas[Float: (np.float32, np.float64)](
    row_boxes: NDArray[Float], column_boxes: NDArray[Float]
) -> NDArray[Float]:
    """Return the intersection area of each pair, (len(row_boxes), len(column_boxes))."""
    x1, y1, x2, y2 = row_boxes.T[:4, :, None]
    widths = np.minimum(x2, column_boxes[:, 2]) - np.maximum(x1, column_boxes[:, 0])
    heights = np.minimum(y2, column_boxes[:, 3]) - np.maximum(y1, column_boxes[:, 1])
    return np.asarray(widths.clip(min=0) * heights.clip(min=0), row_boxes.dtype)


def compute_iou_matrix(
    first: NDArray[np.float32], second: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Return the IoU of every pair, (len(first), len(second))."""
    intersection = compute_intersection_areas(first, second)
    union = compute_areas(first)[:, None] + compute_areas(second) - intersection
    return np.asarray(intersection / union.clip(1e-6), np.float32)
