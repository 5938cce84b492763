"""Radial lens distortion, by the one-parameter division model about the frame's centre.

A point at offset d from the centre is undistorted to d / (1 + k r²). In homogeneous coordinates
the divisor may reach zero, so the model also covers a fisheye's 180 degrees.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MIN_DISTORTION_POINTS = 8
"""With fewer points, distortion cannot be told from measurement error."""

# A calibration is in fractions of a frame of unknown shape, so the fit selects one of these.
_ASPECT_RATIOS = (16 / 9, 4 / 3, 1.0, 3 / 4, 9 / 16)
_FITTED_PARAMETER_COUNT = 10  # The homography's 8, k and the aspect ratio.
_MIN_F_STATISTIC = 14.0  # The 1% significance level at MIN_DISTORTION_POINTS.
_MIN_RESIDUAL = 1e-4  # In fractions of the frame: below the precision of a click.
_MAX_ITERATIONS = 20
_JACOBIAN_STEP = 1e-7
_STEP_RATIOS = 0.5 ** np.arange(8)[:, None]
_CENTER = 0.5

FloatArray = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class RadialDistortion:
    """A lens whose divisor is 1 + kx dx² + ky dy², with offsets in fractions of the frame.

    Attributes:
        coefficients: (kx, ky), which are negative for barrel distortion.
    """

    coefficients: tuple[float, float]

    def undistort_points(self, points: NDArray[np.floating]) -> FloatArray:
        """Map (n, 2) frame fractions to (n, 3) homogeneous coordinates of an ideal lens."""
        offsets = points - _CENTER
        divisors = 1 + offsets**2 @ np.array(self.coefficients)[:, None]
        return np.hstack((offsets + _CENTER * divisors, divisors))

    def distort_points(self, homogeneous_points: FloatArray) -> FloatArray:
        """Invert `undistort_points`. NaN for a direction that the lens does not image."""
        return _distort_points(homogeneous_points, np.array(self.coefficients))


def _distort_points(homogeneous_points: FloatArray, coefficients: FloatArray) -> FloatArray:
    """Map (..., n, 3) points to (..., n, 2), with (..., 2) `coefficients`."""
    depths = homogeneous_points[..., 2:]
    offsets = homogeneous_points[..., :2] - _CENTER * depths
    with np.errstate(invalid="ignore"):
        denominators = depths + np.sqrt(depths**2 - 4 * offsets**2 @ coefficients[..., None])
    points: FloatArray = _CENTER + 2 * offsets / np.where(denominators > 0, denominators, np.nan)
    return points


def fit_distortion(
    image_points: FloatArray, floor_points: FloatArray, floor_to_image: FloatArray
) -> tuple[RadialDistortion, FloatArray] | None:
    """Fit a lens and a homography together, minimising the reprojection error.

    Args:
        image_points: (n, 2) frame fractions.
        floor_points: (n, 3) homogeneous floor positions, normalised to about unit scale.
        floor_to_image: (3, 3), the homography that was fitted without distortion.

    Returns:
        The lens and the homography from `floor_points` to undistorted coordinates, or None unless
        they fit significantly better than a homography alone.
    """
    if len(image_points) < MIN_DISTORTION_POINTS:
        return None
    initial_parameters = np.append(floor_to_image / floor_to_image[2, 2], 0.0)

    def fit_lens(weights: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        return *_minimize_error(image_points, floor_points, initial_parameters, weights), weights

    plain_error, _, _ = fit_lens(np.zeros(2))
    error, parameters, weights = min(
        (fit_lens(np.array([ratio, 1 / ratio])) for ratio in _ASPECT_RATIOS), key=lambda fit: fit[0]
    )
    variance = max(error / (image_points.size - _FITTED_PARAMETER_COUNT), _MIN_RESIDUAL**2)
    if not plain_error - error > _MIN_F_STATISTIC * variance:
        return None
    kx, ky = (parameters[9] * weights).tolist()
    return RadialDistortion((kx, ky)), parameters[:9].reshape(3, 3)


def _minimize_error(
    image_points: FloatArray, floor_points: FloatArray, parameters: FloatArray, weights: FloatArray
) -> tuple[float, FloatArray]:
    """Run Gauss-Newton on the homography's 9 entries and k, where (kx, ky) is k times `weights`.

    Returns the sum of squared residuals, which is infinite if no fit exists, and the parameters.
    """

    def compute_residuals(batch: FloatArray) -> FloatArray:
        projected = floor_points @ batch[:, :9].reshape(-1, 3, 3).mT
        points = _distort_points(projected, batch[:, 9:] * weights)
        return (points - image_points).reshape(len(batch), -1)

    error, perturbations = np.inf, _JACOBIAN_STEP * np.eye(11, 10, -1)
    for _ in range(_MAX_ITERATIONS):
        residuals = compute_residuals(parameters + perturbations)
        if np.isnan(residuals).any():
            break
        jacobian = (residuals[1:] - residuals[0]).T / _JACOBIAN_STEP
        # `rcond` discards the homography's scale, which has no effect.
        step = np.linalg.lstsq(jacobian, -residuals[0], rcond=1e-5)[0]
        candidates = parameters + _STEP_RATIOS * step
        errors = np.nan_to_num((compute_residuals(candidates) ** 2).sum(axis=1), nan=np.inf)
        if not errors.min() < 0.999 * error:
            break
        error, parameters = float(errors.min()), candidates[errors.argmin()]
    return error, parameters
