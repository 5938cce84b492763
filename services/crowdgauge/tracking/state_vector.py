"""A person's head and body boxes as one state vector: the head center, and offsets from it.

In a crowd only the head is measured accurately. With the body stored as offsets, the feet move
with the head while the offsets are averaged over time. State vectors are (8, n) arrays in frame
heights, so horizontal and vertical distances have the same unit.
"""

import numpy as np

from crowdgauge.tracking.track_arrays import FloatArray
from crowdgauge.vision.detections import Detections

HEAD_X, HEAD_Y, HEAD_WIDTH, HEAD_HEIGHT, FEET_DX, FEET_DY, BODY_WIDTH, TOP_DY = range(8)
HEAD_CENTER = slice(HEAD_X, HEAD_Y + 1)
FEET_OFFSET = slice(FEET_DX, FEET_DY + 1)

MIN_SCALE_HEAD_HEIGHTS = 5.0
"""A seated or overhead person has a short body box, but moves as far as any other person."""
MIN_SCALE = 0.004

# The columns are the head's x1, y1, x2, y2, then the body's.
_BOXES_TO_STATE = np.array(
    [
        [0.5, 0, 0.5, 0, 0, 0, 0, 0],
        [0, 0.5, 0, 0.5, 0, 0, 0, 0],
        [-1, 0, 1, 0, 0, 0, 0, 0],
        [0, -1, 0, 1, 0, 0, 0, 0],
        [-0.5, 0, -0.5, 0, 0.5, 0, 0.5, 0],
        [0, -0.5, 0, -0.5, 0, 0, 0, 1],
        [0, 0, 0, 0, -1, 0, 1, 0],
        [0, -0.5, 0, -0.5, 0, 1, 0, 0],
    ]
)
_STATE_TO_BOXES = np.linalg.inv(_BOXES_TO_STATE)


def from_detections(detections: Detections) -> FloatArray:
    boxes = np.concatenate((detections.heads, detections.bodies), axis=1, dtype=np.float64)
    boxes[:, ::2] *= detections.aspect_ratio
    state_vectors: FloatArray = _BOXES_TO_STATE @ boxes.T
    return state_vectors


def to_boxes(state_vectors: FloatArray, aspect_ratio: float) -> tuple[FloatArray, FloatArray]:
    """Return the head boxes and the body boxes, each (n, 4) as normalized x1, y1, x2, y2."""
    boxes = (_STATE_TO_BOXES @ state_vectors).T
    boxes[:, ::2] /= aspect_ratio
    return boxes[:, :4], boxes[:, 4:]


def get_scales(state_vectors: FloatArray) -> FloatArray:
    """Return (n,) approximate body heights, which are the unit of every tolerance."""
    heights = np.maximum(
        state_vectors[FEET_DY] - state_vectors[TOP_DY],
        MIN_SCALE_HEAD_HEIGHTS * state_vectors[HEAD_HEIGHT],
    )
    scales: FloatArray = np.maximum(heights, MIN_SCALE)
    return scales


def get_anchor_points(state_vectors: FloatArray, is_overhead: bool) -> FloatArray:
    """Return (2, n) positions: the feet, or the head center if `is_overhead`.

    The function is linear, so it also maps state velocities to anchor point velocities.
    """
    head_centers = state_vectors[HEAD_CENTER]
    return head_centers.copy() if is_overhead else head_centers + state_vectors[FEET_OFFSET]
