"""Data association: assigns detections to tracks."""

import numpy as np

from crowdgauge.tracking.assignment import solve_assignment
from crowdgauge.tracking.kalman_filter import MEAN, VARIANCE
from crowdgauge.tracking.neighbor_search import find_pairs_within
from crowdgauge.tracking.state_vector import HEAD_CENTER, get_scales
from crowdgauge.tracking.track_arrays import BoolArray, FloatArray, IndexArray
from crowdgauge.vision.detections import Detections

WITH_BODY_POSITION_STD = 0.12
HEAD_ONLY_POSITION_STD = 0.05
"""The standard deviation of a detection's head center, in body heights."""
GATE_SIGMAS = 4.0
MAX_GATE_BODY_HEIGHTS = 2.5
"""Limits the gate at a low frame rate, where every detection would be a candidate."""
WITH_BODY_LOG_SCALE_STD = 0.25
HEAD_ONLY_LOG_SCALE_STD = 0.3
"""The standard deviation of the logarithm of a detection's scale."""

MAX_MATCH_LOG_ODDS = 10.0
"""For a high-confidence detection exactly at the prediction of a track with no uncertainty."""
LOW_CONFIDENCE_PENALTY = 4.0
LOW_EXISTENCE_PENALTY = 2.0


def associate_detections(
    filter_state: FloatArray,
    existence_probability: FloatArray,
    is_body_detected: BoolArray,
    measurements: FloatArray,
    detections: Detections,
) -> tuple[IndexArray, IndexArray]:
    """Return the most likely assignment, as track indices and detection indices.

    As in ByteTrack, low-confidence detections continue the tracks that high-confidence ones leave
    unmatched. Pairs are scored by likelihood instead of IoU, because at 5 fps a small head does not
    overlap its previous box.

    Args:
        filter_state: (5, 8, n), the tracks' predicted Kalman filter state.
        existence_probability: (n,), from 0 to 1.
        is_body_detected: (n,), for each track's latest detection.
        measurements: (8, m), the state vectors of `detections`.
        detections: The m detections of the frame.
    """
    scales = get_scales(filter_state[MEAN])
    predicted_centers, measured_centers = filter_state[MEAN, HEAD_CENTER], measurements[HEAD_CENTER]
    position_std = np.where(is_body_detected, WITH_BODY_POSITION_STD, HEAD_ONLY_POSITION_STD)
    measurement_variance = (position_std * scales) ** 2
    variance = filter_state[VARIANCE, HEAD_CENTER] + measurement_variance
    gates = np.minimum(GATE_SIGMAS * np.sqrt(variance), MAX_GATE_BODY_HEIGHTS * scales)
    rows, columns = find_pairs_within(predicted_centers.T, gates.T, measured_centers.T)

    # The Gaussian's normalization term: proximity is weaker evidence for an uncertain track.
    uncertainty_penalty = np.log(variance[0] * variance[1] / measurement_variance**2) / 2
    existence_penalty = LOW_EXISTENCE_PENALTY * (1 - existence_probability)
    track_log_odds = MAX_MATCH_LOG_ODDS - uncertainty_penalty - existence_penalty
    innovation = measured_centers.take(columns, axis=1) - predicted_centers.take(rows, axis=1)
    mahalanobis_squared = (innovation**2 / variance.take(rows, axis=1)).sum(axis=0)
    has_both_bodies = is_body_detected[rows] & detections.is_body_detected[columns]
    log_scale_ratio = np.log(get_scales(measurements))[columns] - np.log(scales)[rows]
    log_scale_std = np.where(has_both_bodies, WITH_BODY_LOG_SCALE_STD, HEAD_ONLY_LOG_SCALE_STD)
    mahalanobis_squared += (log_scale_ratio / log_scale_std) ** 2
    confidence_penalty = LOW_CONFIDENCE_PENALTY * ~detections.is_confident
    log_odds = track_log_odds[rows] - mahalanobis_squared / 2 - confidence_penalty[columns]
    is_candidate = log_odds > 0
    return solve_assignment(rows[is_candidate], columns[is_candidate], log_odds[is_candidate])
