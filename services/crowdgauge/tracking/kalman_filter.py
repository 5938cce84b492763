"""An independent Kalman filter for each state vector coordinate, with a variable time step.

A filter state is a (5, 8, n) array: the five fields below, the coordinates, and the tracks.
Noise constants are standard deviations, in body heights and seconds.
"""

import numpy as np

from crowdgauge.tracking.state_vector import get_scales
from crowdgauge.tracking.track_arrays import BoolArray, FloatArray

MEAN, VELOCITY, VARIANCE, COVARIANCE, VELOCITY_VARIANCE = range(5)


def _create_column(head_x: float, head_y: float, head_size: float, body: float) -> FloatArray:
    """Return an (8, 1) array with one value per state vector coordinate."""
    return np.array([head_x, head_y, head_size, head_size, body, body, body, body])[:, None]


DETECTED_BODY_STD = _create_column(0.035, 0.035, 0.02, 0.06)
ESTIMATED_BODY_STD = _create_column(0.025, 0.025, 0.03, 0.6)
"""A body estimated from a head has the same bias in every frame, so each frame adds little."""
INITIAL_VELOCITY_STD = _create_column(0.7, 0.4, 0.01, 0.05)
ACCELERATION_STD = _create_column(0.25, 0.15, 0.03, 0.15)
"""The process noise at walking speed."""
STANDING_NOISE_RATIO = _create_column(0.6, 0.6, 0.3, 0.2)
"""The ratio of `ACCELERATION_STD` that applies to a standing person."""
VELOCITY_DECAY_SECONDS = _create_column(10.0, 5.0, 1.0, 1.0)
"""The time constant with which a velocity decays without measurements."""
WALKING_SPEED = 0.6
PROPAGATED_VARIANCE_FACTOR = 4.0
"""A box propagated by optical flow repeats its detection's error, so its variance is inflated."""


def create_filter_state(measurements: FloatArray, is_body_detected: BoolArray) -> FloatArray:
    """Return the filter state of new tracks, from their (8, n) first `measurements`."""
    scales = get_scales(measurements)
    filter_state = np.zeros((5, *measurements.shape))
    filter_state[MEAN] = measurements
    filter_state[VARIANCE] = _compute_measurement_variance(scales, is_body_detected)
    filter_state[VELOCITY_VARIANCE] = (INITIAL_VELOCITY_STD * scales) ** 2
    return filter_state


def predict(filter_state: FloatArray, step_seconds: float) -> None:
    """Advance `filter_state` in place by `step_seconds`."""
    mean, velocity, variance, covariance, velocity_variance = filter_state
    scales = get_scales(mean)
    speed_scales = np.minimum(abs(velocity).max(axis=0) / WALKING_SPEED, scales)
    noise_scales = np.maximum(STANDING_NOISE_RATIO * scales, speed_scales)
    process_noise = (ACCELERATION_STD * noise_scales) ** 2 * step_seconds
    decay = np.exp(-step_seconds / VELOCITY_DECAY_SECONDS)
    effective_seconds = VELOCITY_DECAY_SECONDS * (1 - decay)

    mean += effective_seconds * velocity
    velocity *= decay
    cross_term = covariance + effective_seconds * velocity_variance
    position_noise = process_noise * (effective_seconds**2 / 3)
    variance += effective_seconds * (covariance + cross_term) + position_noise
    covariance[:] = decay * cross_term + process_noise * (effective_seconds / 2)
    velocity_variance *= decay**2
    velocity_variance += process_noise


def update(
    filter_state: FloatArray,
    measurements: FloatArray,
    is_body_detected: BoolArray,
    is_matched: BoolArray,
    is_propagated: bool,
) -> None:
    """Update `filter_state` in place with (8, n) `measurements`, where `is_matched` is true."""
    mean, velocity, variance, covariance, velocity_variance = filter_state
    measurement_variance = _compute_measurement_variance(get_scales(mean), is_body_detected)
    if is_propagated:
        measurement_variance *= PROPAGATED_VARIANCE_FACTOR
    precision = is_matched / (variance + measurement_variance)
    mean_gain, velocity_gain = variance * precision, covariance * precision
    innovation = measurements - mean

    mean += mean_gain * innovation
    velocity += velocity_gain * innovation
    velocity_variance -= velocity_gain * covariance
    covariance -= mean_gain * covariance
    variance -= mean_gain * variance


def _compute_measurement_variance(scales: FloatArray, is_body_detected: BoolArray) -> FloatArray:
    return (np.where(is_body_detected, DETECTED_BODY_STD, ESTIMATED_BODY_STD) * scales) ** 2
