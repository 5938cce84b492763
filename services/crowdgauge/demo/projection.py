"""The lobby's pinhole camera. Room coordinates are in meters: x right, y forward, z up."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

FloatArray = NDArray[np.float64]

FRAME_WIDTH, FRAME_HEIGHT = 640, 360

OVERSAMPLING_FACTOR = 2
"""The canvas is this many times larger than the frame, and is downscaled for antialiasing."""

CAMERA_POSITION_M = np.array([0.0, 0.0, 3.4])

_PITCH_RADIANS = math.radians(22)
_FOCAL_LENGTH_PIXELS = 470
_ROTATION = np.array(
    [
        [1, 0, 0],
        [0, -math.sin(_PITCH_RADIANS), -math.cos(_PITCH_RADIANS)],
        [0, math.cos(_PITCH_RADIANS), -math.sin(_PITCH_RADIANS)],
    ]
)


def project_points(points: ArrayLike) -> FloatArray:
    """Project (..., 3) room coordinates to (..., 2) frame coordinates (x, y) in pixels."""
    camera_points = (np.asarray(points) - CAMERA_POSITION_M) @ _ROTATION.T
    return np.asarray(
        camera_points[..., :2] / camera_points[..., 2:] * _FOCAL_LENGTH_PIXELS
        + (FRAME_WIDTH / 2, FRAME_HEIGHT / 2)
    )


def to_canvas_coordinates(frame_points: FloatArray) -> NDArray[np.int32]:
    return np.rint(frame_points * OVERSAMPLING_FACTOR).astype(np.int32)
