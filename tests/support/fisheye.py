"""Reprojects an ordinary camera's frames into the image of a ceiling fisheye.

Each frame is taken as a pinhole view from the fisheye's position. The lens is equisolid, which
neither the detector nor the calibration assumes.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

FLOOR_LEVEL = 96


@dataclass(frozen=True)
class FisheyeProjection:
    """Shows the frame once at each azimuth, in degrees clockwise from the top of the image."""

    frame_size: tuple[int, int]
    azimuths: tuple[float, ...] = (75, 195, 315)
    diameter: int = 1280
    tilt_degrees: float = 57
    field_of_view_degrees: float = 80

    def project_points(self, points, azimuth):
        """Map (n, 2) fractions of the frame to fractions of the fisheye image."""
        offsets = (np.asarray(points, float) - 0.5) * self._view_size
        rays = np.c_[offsets, np.ones(len(offsets))] @ self._compute_rotation(azimuth).T
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        return 0.5 + rays[:, :2] / np.sqrt(1 + rays[:, 2:]) / 2

    def project_frame(self, pixels):
        image = cv2.remap(pixels, self._map, None, cv2.INTER_LINEAR, borderValue=(FLOOR_LEVEL,) * 3)
        return cv2.bitwise_and(image, image, mask=self._circle_mask)

    @property
    def _view_size(self):
        width = 2 * np.tan(np.radians(self.field_of_view_degrees) / 2)
        return np.array([width, width * self.frame_size[1] / self.frame_size[0]])

    def _compute_rotation(self, azimuth):
        tilt, roll = np.radians([self.tilt_degrees, azimuth])
        return cv2.Rodrigues(np.array([0, 0, roll]))[0] @ cv2.Rodrigues(np.array([tilt, 0, 0]))[0]

    @cached_property
    def _offsets(self):
        coordinates = (np.arange(self.diameter) + 0.5) * 2 / self.diameter - 1
        return np.stack(np.meshgrid(coordinates, coordinates), axis=-1)

    @cached_property
    def _circle_mask(self):
        return ((self._offsets**2).sum(axis=-1) < 1).view(np.uint8)

    @cached_property
    def _map(self):
        depths = 1 - (self._offsets**2).sum(axis=-1, keepdims=True)
        rays = np.concatenate((self._offsets * np.sqrt(1 + depths), depths), axis=-1)
        coordinate_map = np.full((self.diameter, self.diameter, 2), -2, np.float32)
        for azimuth in self.azimuths:
            view_rays = rays @ self._compute_rotation(azimuth)
            points = 0.5 + view_rays[..., :2] / view_rays[..., 2:].clip(1e-6) / self._view_size
            is_visible = (abs(points - 0.5) < 0.5).all(axis=-1)
            coordinate_map[is_visible] = points[is_visible] * self.frame_size - 0.5
        return coordinate_map
