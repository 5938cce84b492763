"""Box association for labels: head-to-body pairing, IoU and duplicate suppression."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from crowdgauge.detection.postprocess import BODY_NMS_IOU
from crowdgauge.vision.boxes import compute_iou_matrix

Boxes = NDArray[np.float32]
"""Rows that start with (x1, y1, x2, y2). A fifth column is a score."""


def pair_heads_with_bodies(
    bodies: Boxes, heads: Boxes, is_size_known: NDArray[np.bool_], is_overhead: bool
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the body and head indices of the matched pairs. Both inputs are (n, 5)."""
    body, head = bodies[:, None], heads[None]
    width, height = body[..., 2] - body[..., 0], body[..., 3] - body[..., 1]
    head_height = head[..., 3] - head[..., 1]
    x_offset = (head[..., 0] + head[..., 2] - body[..., 0] - body[..., 2]) / width.clip(1)
    y_offset = (head[..., 1] + head_height / 2 - body[..., 1]) / height.clip(1)
    height_ratio = head_height / height.clip(1)
    is_compatible = (
        (abs(x_offset) < 1)
        & (y_offset > 0)
        & ((height_ratio > 0.07) & (height_ratio < 1.2) | ~is_size_known)
    )
    cost = 2 - body[..., 4] - head[..., 4] + abs(x_offset)
    if is_overhead:
        is_compatible &= y_offset < 1
    else:
        is_compatible &= y_offset < np.where(is_size_known, height_ratio / 2 + 0.15, 0.3)
        cost += 6 * abs(y_offset - np.where(is_size_known, height_ratio / 2, 0.09))
    body_indices, head_indices = linear_sum_assignment(np.where(is_compatible, cost, 6))
    return body_indices[is_compatible[body_indices, head_indices]], head_indices[
        is_compatible[body_indices, head_indices]
    ]


def suppress_duplicates(bodies: Boxes) -> Boxes:
    """Drop each row of `bodies`, (n, 5), that overlaps a higher-scoring row."""
    bodies = bodies[np.argsort(-bodies[:, 4], kind="stable")]
    return bodies[~np.triu(compute_iou_matrix(bodies, bodies) > BODY_NMS_IOU, 1).any(0)]
