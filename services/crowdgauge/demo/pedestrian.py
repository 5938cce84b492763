"""Renders one pedestrian with directional lighting and a floor shadow."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from crowdgauge.demo import body, projection
from crowdgauge.demo.projection import FloatArray
from crowdgauge.vision.frame import Pixels

_LIGHT_DIRECTION = np.array([-0.45, -0.55, 0.70])

# Each ring except a tube's last is the lower edge of a band of facets.
_LOWER_RING_INDEXES = np.delete(
    np.arange(sum(body.TUBE_RING_COUNTS)), np.cumsum(body.TUBE_RING_COUNTS) - 1
)
_UNIT_RING = np.stack([np.sin(body.RING_ANGLES), np.cos(body.RING_ANGLES)], axis=-1)


@dataclass(frozen=True, slots=True)
class Pedestrian:
    """A pedestrian's pose and appearance at one instant.

    Attributes:
        position_m: (x, y) on the floor.
        heading_radians: Counterclockwise from the x axis.
        rings: From `body.compute_pose`.
        facet_colors: From `appearance.generate_facet_colors`.
    """

    position_m: tuple[float, float]
    heading_radians: float
    height_m: float
    rings: FloatArray
    facet_colors: FloatArray

    def compute_vertices(self) -> FloatArray:
        """Return the (rings, RING_VERTEX_COUNT, 3) mesh vertices in room coordinates."""
        vertices = np.repeat(self.rings[:, None, :3], body.RING_VERTEX_COUNT, axis=1)
        vertices[..., :2] += self.rings[:, None, 3:] * _UNIT_RING
        sin, cos = math.sin(self.heading_radians), math.cos(self.heading_radians)
        transform = np.array([[sin, -cos, 0], [cos, sin, 0], [0, 0, 1]]) * self.height_m / 1.75
        return np.asarray(vertices @ transform + (*self.position_m, 0))


def draw_shadow(canvas: Pixels, pedestrian: Pedestrian) -> None:
    x, y = pedestrian.position_m
    corners = projection.to_canvas_coordinates(
        projection.project_points([(x - 0.55, y + 0.5, 0), (x + 0.75, y - 0.4, 0)])
    )
    (left, top), (right, bottom) = corners
    patch = canvas[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
    if patch.size:
        vertical_falloff = np.hanning(bottom - top)[max(-top, 0) :][: patch.shape[0]]
        horizontal_falloff = np.hanning(right - left)[max(-left, 0) :][: patch.shape[1]]
        patch[:] = patch * (1 - 0.45 * np.outer(vertical_falloff, horizontal_falloff))[..., None]


def draw_pedestrian(canvas: Pixels, vertices: FloatArray, facet_colors: FloatArray) -> None:
    """Fill the camera-facing facets from far to near (painter's algorithm)."""
    lower_rings, upper_rings = vertices[_LOWER_RING_INDEXES], vertices[_LOWER_RING_INDEXES + 1]
    corners = [
        np.roll(lower_rings, 1, axis=1),
        lower_rings,
        upper_rings,
        np.roll(upper_rings, 1, axis=1),
    ]
    facets = np.stack(corners, axis=2).reshape(-1, 4, 3)
    normals = np.cross(facets[:, 3] - facets[:, 1], facets[:, 2] - facets[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    view_rays = facets.mean(axis=1) - projection.CAMERA_POSITION_M
    visible_indexes = np.flatnonzero(np.einsum("ij,ij->i", normals, view_rays) < 0)
    draw_order = visible_indexes[np.argsort(-np.linalg.norm(view_rays[visible_indexes], axis=1))]

    intensity = 0.5 + 0.6 * (normals[draw_order] @ _LIGHT_DIRECTION).clip(0, 1)[:, None]
    colors = (facet_colors.reshape(-1, 3)[draw_order] * intensity + 14 * intensity**3).tolist()
    for outline, color in zip(
        projection.to_canvas_coordinates(projection.project_points(facets[draw_order])),
        colors,
        strict=True,
    ):
        cv2.fillConvexPoly(canvas, outline, color)
