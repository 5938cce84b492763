"""One camera's people in floor coordinates, each with the uncertainty of its position."""

import math
from typing import NamedTuple, Self

import numpy as np

from crowdgauge.analytics.results import Tracks
from crowdgauge.config import Camera
from crowdgauge.tracking.track_arrays import FloatArray

POSITION, COVARIANCE, VELOCITY, BORDER_POSITION = slice(0, 2), slice(2, 5), slice(5, 7), slice(7, 9)
IS_DETECTED = 9
"""The rows of an observation array, in metres and seconds. A covariance is xx, xy, yy.

`BORDER_POSITION` is NaN unless the anchor point is on or beyond the frame's border. It is then the
nearest position in view, which the camera's own zones use.
"""
FIELD_COUNT = 10

SAMPLE_INTERVAL_SECONDS = 0.25

ANCHOR_STD = np.array([0.04, 0.03])
"""The standard deviation of a detected anchor point, in widths and heights of its body box."""
ESTIMATED_ANCHOR_FACTOR = 4.0
"""The factor on `ANCHOR_STD` for feet that are estimated from a head or cut off by the frame."""
PREDICTED_ANCHOR_FACTOR = 6.0
"""The factor on `ANCHOR_STD` for a track that has no detection in the frame."""
MIN_CALIBRATION_STD_M = 0.1
UNKNOWN_CALIBRATION_STD_M = 0.25
"""Assumed for a calibration of four points, which has no residual."""
MAX_STD_M = 4.0
"""Keeps a covariance near the horizon well conditioned."""
MAX_SPEED_MPS = 3.0
BORDER_MARGIN = 0.003
"""Keeps an anchor point on the frame's border strictly inside a zone that ends there."""
MAX_BORDER_EXCESS = 0.5
"""How far beyond the frame an estimated anchor point is trusted, in frame sizes."""
_DERIVATIVE_STEP = 1e-4


class FloorSample(NamedTuple):
    """The people that one camera counts at `time`. `observations` is (`FIELD_COUNT`, n)."""

    time: float
    observations: FloatArray

    def encode_observations(self) -> bytes:
        return self.observations.astype("<f8").tobytes()

    @classmethod
    def decode(cls, time: float, data: bytes) -> Self:
        return cls(time, np.frombuffer(data, "<f8").reshape(FIELD_COUNT, -1))


def is_sample_due(previous_frame_time: float, frame_time: float) -> bool:
    """Select the first frame of each interval, so that a replay selects the same frames."""
    return previous_frame_time // SAMPLE_INTERVAL_SECONDS != frame_time // SAMPLE_INTERVAL_SECONDS


class FloorProjector:
    """Maps the tracks of a calibrated camera to its floor."""

    def __init__(self, camera: Camera) -> None:
        ground_plane = camera.fit_ground_plane()
        assert ground_plane and camera.calibration, "a camera on a floor is calibrated"
        self.ground_plane = ground_plane
        self._is_overhead = camera.view == "overhead"
        self._calibration_std_m = UNKNOWN_CALIBRATION_STD_M
        if ground_plane.error_m is not None:
            # The fit absorbs the errors of four points, so the residual understates the rest.
            point_count = len(camera.calibration.points)
            std_m = ground_plane.error_m * math.sqrt(point_count / (point_count - 4) / 2)
            self._calibration_std_m = math.hypot(std_m, MIN_CALIBRATION_STD_M)

    def project_with_jacobians(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return (n, 2) floor positions of (n, 2) image `points`, and (n, 2, 2) d floor/d image."""
        steps = _DERIVATIVE_STEP * np.array([[[0, 0]], [[1, 0]], [[0, 1]]])
        projected = self.ground_plane.project_points((points + steps).reshape(-1, 2))
        projected = projected.reshape(3, -1, 2)
        return projected[0], (projected[1:] - projected[0]).transpose(1, 2, 0) / _DERIVATIVE_STEP

    def create_sample(self, time: float, tracks: Tracks) -> FloorSample:
        """Project `tracks`. Those near or above the horizon are omitted."""
        if not len(tracks):
            return FloorSample(time, np.zeros((FIELD_COUNT, 0)))
        motion = tracks.motion
        assert motion is not None, "the tracks are of a video"
        points = motion.anchor_points.clip(-MAX_BORDER_EXCESS, 1 + MAX_BORDER_EXCESS)
        positions, jacobians = self.project_with_jacobians(points)
        points_in_view = points.clip(BORDER_MARGIN, 1 - BORDER_MARGIN)
        is_on_border = (points_in_view != points).any(axis=1)
        border_positions = self.ground_plane.project_points(points_in_view)
        border_positions[~is_on_border] = np.nan

        velocities = (jacobians @ np.nan_to_num(motion.velocities)[..., None])[..., 0]
        velocities /= np.maximum(np.hypot(*velocities.T) / MAX_SPEED_MPS, 1)[:, None]

        is_estimated = is_on_border | ~motion.is_body_detected | self._is_overhead
        factors = np.where(is_estimated, ESTIMATED_ANCHOR_FACTOR, 1)
        factors = np.where(motion.is_detected, factors, PREDICTED_ANCHOR_FACTOR)
        stds = ANCHOR_STD * (tracks.bodies[:, 2:] - tracks.bodies[:, :2]) * factors[:, None]
        scaled_jacobians = jacobians * stds[:, None]
        lengths_m = np.linalg.norm(scaled_jacobians, axis=1, keepdims=True)
        scaled_jacobians /= np.maximum(lengths_m / MAX_STD_M, 1)
        covariances = scaled_jacobians @ scaled_jacobians.transpose(0, 2, 1)
        covariances += self._calibration_std_m**2 * np.eye(2)

        columns = (positions, covariances.reshape(-1, 4)[:, [0, 1, 3]], velocities)
        observations = np.column_stack(
            (*columns, border_positions, motion.is_detected.astype(np.float64))
        ).T
        return FloorSample(time, observations[:, np.isfinite(jacobians).all(axis=(1, 2))])
