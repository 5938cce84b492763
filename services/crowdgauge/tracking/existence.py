"""The existence probability of a track: the probability that it is a person in view now.

It is an exponential moving average of each frame's evidence. After a long time step it equals that
frame's evidence, so a first frame and a low-frame-rate camera are counted like single images.
"""

import math

import numpy as np

from crowdgauge.tracking.track_arrays import BoolArray, FloatArray
from crowdgauge.vision.boxes import compute_areas, compute_intersection_areas

MIN_COUNTED_PROBABILITY = 0.5
RISE_SECONDS = 0.35
DECAY_SECONDS = 0.3
OCCLUDED_DECAY_SECONDS = 1.0
"""A verified track that loses its detection away from the frame border is probably occluded."""
LOW_CONFIDENCE_WEIGHT = 0.2
VERIFIED_LOW_CONFIDENCE_WEIGHT = 0.9
"""Static false positives (posters, coats) do not move, so a track that has moved is verified. It
stays counted on detections that are too weak to start a track."""

AT_THRESHOLD_WEIGHT = 0.55
"""A detection whose score equals the threshold is counted only if it recurs in every frame."""
FULL_WEIGHT_MARGIN = 0.9
MAX_CONTAINED_MARGIN = 0.75
MIN_CONTAINED_RATIO = 0.5
OVERLAP_WEIGHT = 0.4
"""A low-margin box mostly inside a higher-scoring one is a bag, a shoulder, or nearly occluded."""
MIN_OCCLUDED_RATIO = 0.85
"""A box with this ratio of its area behind a nearer one is false half of the time, at any score."""
MIN_CLOSE_RANGE_HEIGHT = 0.3
"""In frame heights. A high-margin detection of a body this tall is almost never false."""
MAX_WEIGHTING_STEP_SECONDS = 0.5
MAX_WEIGHTING_PERSON_COUNT = 24.0

MEAN_COUNT_SECONDS = 0.5
MAX_COUNT_TOLERANCE = 2.5
HALF_TOLERANCE_COUNT = 12.0
MATCHED_RANK_BONUS = 0.1


def compute_evidence(
    score_ratios: FloatArray, is_confident: BoolArray, is_verified: BoolArray
) -> FloatArray:
    """Return (n,) evidence. `score_ratios` is score / threshold, or 0 for an unmatched track."""
    weights = np.where(is_verified, VERIFIED_LOW_CONFIDENCE_WEIGHT, LOW_CONFIDENCE_WEIGHT)
    return np.where(is_confident, 1.0, score_ratios * weights)


def should_weight_evidence(person_count: float, step_seconds: float) -> bool:
    """Return whether `compute_evidence_weights` applies to a frame.

    At a low frame rate no later frame can confirm a detection in time. In a crowd, most true
    detections have low scores or overlap.
    """
    return step_seconds < MAX_WEIGHTING_STEP_SECONDS and person_count < MAX_WEIGHTING_PERSON_COUNT


def compute_evidence_weights(
    margins: FloatArray, is_confident: BoolArray, body_boxes: FloatArray
) -> FloatArray:
    """Return (n,) factors that reduce the evidence of low-margin and overlapping detections.

    Args:
        margins: (n,), scores rescaled so that the threshold is 0 and the maximum is 1.
        is_confident: (n,).
        body_boxes: (n, 4), as x1, y1, x2, y2.
    """
    margin_weights = np.interp(margins, (0, FULL_WEIGHT_MARGIN), (AT_THRESHOLD_WEIGHT, 1))
    weights = np.where(is_confident, margin_weights, 1)
    confident_boxes, own_margins = body_boxes[is_confident], margins[:, None]
    areas = compute_areas(body_boxes).clip(1e-9)[:, None]
    overlap_ratios = compute_intersection_areas(body_boxes, confident_boxes) / areas
    is_outscored = (margins[is_confident] > own_margins) & (own_margins < MAX_CONTAINED_MARGIN)
    is_contained = ((overlap_ratios > MIN_CONTAINED_RATIO) & is_outscored).any(1)
    is_nearer = (confident_boxes[:, 3] > body_boxes[:, 3:]) & ~is_contained[is_confident]
    is_occluded = ((overlap_ratios > MIN_OCCLUDED_RATIO) & is_nearer).any(1)
    return np.where(is_contained | is_occluded, OVERLAP_WEIGHT * weights, weights)


def is_unambiguous(margins: FloatArray, body_boxes: FloatArray) -> BoolArray:
    """Return (n,): whether a detection is large and confident enough to be counted immediately."""
    heights = body_boxes[:, 3] - body_boxes[:, 1]
    mask: BoolArray = (margins >= FULL_WEIGHT_MARGIN) & (heights > MIN_CLOSE_RANGE_HEIGHT)
    return mask


def update_probability(
    probability: FloatArray, evidence: FloatArray, is_verified: BoolArray, step_seconds: float
) -> FloatArray:
    decay_factors = np.where(
        is_verified,
        _compute_smoothing_factor(step_seconds, OCCLUDED_DECAY_SECONDS),
        _compute_smoothing_factor(step_seconds, DECAY_SECONDS),
    )
    rise_factor = _compute_smoothing_factor(step_seconds, RISE_SECONDS)
    smoothing_factors = np.where(evidence > probability, rise_factor, decay_factors)
    return probability + smoothing_factors * (evidence - probability)


def update_mean_count(mean_count: float, confident_count: int, step_seconds: float) -> float:
    """Return the moving average of the number of high-confidence detections per frame."""
    smoothing_factor = _compute_smoothing_factor(step_seconds, MEAN_COUNT_SECONDS)
    return mean_count + smoothing_factor * (confident_count - mean_count)


def select_counted_tracks(
    probability: FloatArray, is_matched: BoolArray, mean_count: float
) -> BoolArray:
    """Return (n,): whether each track is part of the frame's count.

    With few people, counting occluded tracks compensates for the detector's false negatives. In a
    crowd the threshold already balances false negatives against false positives, and occluded
    tracks would bias the count upwards. So the tolerance around `mean_count` shrinks as it grows.
    """
    is_probable = probability >= MIN_COUNTED_PROBABILITY
    probable_count = int(np.count_nonzero(is_probable))
    tolerance = 0.5 + MAX_COUNT_TOLERANCE / (1 + (mean_count / HALF_TOLERANCE_COUNT) ** 2)
    max_count, min_count = math.floor(mean_count + tolerance), math.ceil(mean_count - tolerance)
    if min_count <= probable_count <= max_count:
        return is_probable
    # At equal probability, a matched track ranks above an unmatched one.
    ranks = np.where(is_probable | is_matched, probability + MATCHED_RANK_BONUS * is_matched, -1.0)
    target_count = max_count if probable_count > max_count else min_count
    top_indices = (-ranks).argsort(kind="stable")[:target_count]
    is_selected = np.zeros_like(is_probable)
    is_selected[top_indices] = ranks[top_indices] > 0
    return is_selected


def _compute_smoothing_factor(step_seconds: float, time_constant: float) -> float:
    return 1.0 if step_seconds >= 3 * time_constant else -math.expm1(-step_seconds / time_constant)
