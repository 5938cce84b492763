"""The mapping from image coordinates to floor coordinates: a lens and a homography.

`cv2.findHomography` is not used: it rounds its input to float32, which loses decimetres at
survey coordinates, and it does not report how close the points are to collinear.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from crowdgauge.config.distortion import RadialDistortion, fit_distortion
from crowdgauge.config.fields import ConfigModel, FloorPosition, Point, create_field_error

MIN_SINGULAR_VALUE_RATIO = 0.01
"""Below this ratio of singular values, the homography is ill-conditioned."""
MAX_DEPTH_RATIO = 50.0
"""Beyond this multiple of the calibration points' depth, a pixel spans metres of floor."""
CURVED_EDGE_SEGMENTS = 16


class FloorPoint(ConfigModel):
    """One point on the floor, in image coordinates and in floor coordinates."""

    image: Point
    """The image position: [x, y] in fractions of the frame, from the top left."""
    floor: FloorPosition
    """The floor position: [x, y] in metres, from any origin."""


class Calibration(ConfigModel):
    """Four or more points on a flat floor, which give areas, densities and speeds."""

    points: tuple[FloorPoint, ...] = Field(min_length=4, max_length=100, fail_fast=True)
    """Spread them over the zones. They must include four of which no three are collinear.
    Eight or more also correct the lens's radial distortion."""

    @model_validator(mode="after")
    def _check_fit(self) -> Self:
        self.fit_ground_plane()
        return self

    def fit_ground_plane(
        self, polygons: Sequence[Sequence[tuple[float, float]]] = ()
    ) -> "GroundPlane":
        """Return the best fit whose horizon is above all `polygons`, or else the best fit."""
        planes = _fit_ground_planes(self.points)
        return next(
            (plane for plane in planes if all(map(plane.contains_polygon, polygons))), planes[0]
        )


@dataclass(frozen=True, slots=True)
class GroundPlane:
    """A fitted calibration.

    Attributes:
        matrix: (3, 3), the homography from undistorted coordinates. Its last row gives 1 at the
            points' centroid and 0 on the horizon.
        error_m: The root mean square distance between the measured points and the fitted ones.
            None with only four points.
        distortion: None if the points show none.
    """

    matrix: NDArray[np.float64]
    error_m: float | None
    distortion: RadialDistortion | None = None

    def project_points(self, points: NDArray[np.floating]) -> NDArray[np.float64]:
        """Map (n, 2) (x, y) frame fractions to metres. NaN near and above the horizon."""
        if self.distortion:
            projected = self.distortion.undistort_points(points) @ self.matrix.T
        else:
            projected = points @ self.matrix[:, :2].T + self.matrix[:, 2]
        scale = projected[:, 2:]
        return projected[:, :2] / np.where(scale > 1 / MAX_DEPTH_RATIO, scale, np.nan)

    def project_polygon(self, polygon: Sequence[tuple[float, float]]) -> NDArray[np.float64]:
        """Map a polygon to metres. Distortion curves its edges, which adds vertices."""
        corners = np.array(polygon)
        if self.distortion:
            next_corners = np.roll(corners, -1, axis=0)
            edges = np.linspace(corners, next_corners, CURVED_EDGE_SEGMENTS, False, axis=1)
            corners = edges.reshape(-1, 2)
        return self.project_points(corners)

    def contains_polygon(self, polygon: Sequence[tuple[float, float]]) -> bool:
        return not np.isnan(self.project_polygon(polygon)).any()

    def project_to_image(self, positions_m: NDArray[np.floating]) -> NDArray[np.float64]:
        """Map (n, 2) metres to frame fractions, which may be outside 0 to 1. NaN if behind."""
        homogeneous_points = _to_homogeneous(positions_m) @ np.linalg.inv(self.matrix).T
        lens = self.distortion or RadialDistortion((0.0, 0.0))
        return lens.distort_points(homogeneous_points)


@lru_cache(maxsize=8192)  # Every change to a site validates all of its cameras.
def _fit_ground_planes(floor_points: tuple[FloorPoint, ...]) -> tuple[GroundPlane, ...]:
    """Return the fit with distortion, if it is significant, and then the fit without."""
    image_points = np.array([point.image for point in floor_points])
    floor_positions = np.array([point.floor for point in floor_points])
    for plane_name, points in (("image", image_points), ("floor", floor_positions)):
        if _solve_homography(points, points)[1] < MIN_SINGULAR_VALUE_RATIO:
            raise create_field_error(
                f"the points are collinear or repeated in the {plane_name}; give four of "
                "which no three are collinear, such as a rectangle's corners",
                "points",
            )
    matrix, _ = _solve_homography(image_points, floor_positions)
    candidates = (
        _fit_distorted_plane(image_points, floor_positions, matrix),
        GroundPlane(matrix, None),
    )
    planes = []
    for plane in filter(None, candidates):
        squared_errors = ((plane.project_points(image_points) - floor_positions) ** 2).sum(axis=1)
        if not np.isnan(error_m := float(np.sqrt(squared_errors.mean()))):
            # Four points always fit exactly, so their residual does not estimate the error.
            planes.append(replace(plane, error_m=error_m if len(image_points) > 4 else None))
    if not planes:
        raise create_field_error(
            "no flat floor fits these points; check that each floor position belongs to its "
            "image position",
            "points",
        )
    return tuple(planes)


def _fit_distorted_plane(
    image_points: NDArray[np.float64],
    floor_positions: NDArray[np.float64],
    plain_matrix: NDArray[np.float64],
) -> GroundPlane | None:
    normalization = _compute_normalization(floor_positions)
    fit = fit_distortion(
        image_points,
        _to_homogeneous(floor_positions) @ normalization.T,
        np.linalg.pinv(normalization @ plain_matrix),
    )
    if fit is None:
        return None
    distortion, floor_to_image = fit
    matrix = np.linalg.inv(normalization) @ np.linalg.pinv(floor_to_image)
    mean_scale = (distortion.undistort_points(image_points) @ matrix[2]).mean()
    return GroundPlane(matrix / mean_scale, None, distortion)


def _to_homogeneous(points: NDArray[np.floating]) -> NDArray[np.float64]:
    return np.hstack((points, np.ones((len(points), 1))))


def _solve_homography(
    source: NDArray[np.float64], target: NDArray[np.float64]
) -> tuple[NDArray[np.float64], float]:
    """Fit (n, 2) points by the normalised direct linear transform.

    Returns the (3, 3) homography, and the ratio of the 8th to the 1st singular value.
    """
    source_normalization = _compute_normalization(source)
    target_normalization = _compute_normalization(target)
    source_rows = _to_homogeneous(source) @ source_normalization.T
    target_rows = _to_homogeneous(target) @ target_normalization.T
    zeros = np.zeros_like(source_rows)
    design_matrix = np.block(
        [
            [source_rows, zeros, -target_rows[:, :1] * source_rows],
            [zeros, source_rows, -target_rows[:, 1:2] * source_rows],
        ]
    )
    _, singular_values, right_vectors = np.linalg.svd(design_matrix)
    solution = right_vectors[-1].reshape(3, 3)
    matrix = np.linalg.inv(target_normalization) @ solution @ source_normalization
    return matrix / (solution[2, 2] or 1e-12), float(singular_values[7] / singular_values[0])


def _compute_normalization(points: NDArray[np.float64]) -> NDArray[np.float64]:
    centroid = points.mean(axis=0)
    # A corridor's points are elongated but not collinear, so each principal axis is scaled
    # separately, by at most 10 times the other's factor.
    _, spread, axes = np.linalg.svd((points - centroid) / np.sqrt(len(points)), full_matrices=False)
    linear = axes / np.maximum(spread, spread[0] / 10 + 1e-12)[:, None]
    return np.vstack([np.c_[linear, -linear @ centroid], [0, 0, 1]])
