"""Rescores a video frame's detections by the foreground that each one explains.

A detection without foreground keeps its score, so a motionless scene is counted like an image.
The constants were chosen on the validation scenes that the model card lists.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from crowdgauge.vision.background import FOREGROUND_LEVEL
from crowdgauge.vision.boxes import compute_iou_matrix
from crowdgauge.vision.detections import Detections
from crowdgauge.vision.frame import Pixels

FULL_EVIDENCE_RATIO = 0.3
"""A body box with this ratio of foreground gives the full `MAX_LOG_ODDS`."""
MAX_LOG_ODDS = 1.0
"""Added for foreground that no stronger detection explains, and subtracted for the rest."""
MIN_EXPLAINING_RATIO = 0.1
DUPLICATE_IOU = 0.4
MAX_DUPLICATE_SCORE = 0.7
"""A weaker detection on a moving body is a bag or a shoulder, and would cross each line with it."""


def apply_motion_evidence(
    detections: Detections, difference: Pixels, threshold: float
) -> Detections:
    """Return the rescored `detections` without duplicates. Both are in descending score order."""
    foreground_ratios, unexplained_ratios = _measure_foreground(detections, difference)
    if not foreground_ratios.any():
        return detections
    evidence_for, evidence_against = (
        np.minimum(ratios / FULL_EVIDENCE_RATIO, 1)
        for ratios in (unexplained_ratios, foreground_ratios - unexplained_ratios)
    )
    weighted_scores = detections.scores * np.exp(MAX_LOG_ODDS * (evidence_for - evidence_against))
    scores = weighted_scores / (1 - detections.scores + weighted_scores)
    rescored = replace(detections, scores=scores, is_confident=scores >= threshold)
    order = np.argsort(-scores, kind="stable")
    is_duplicate = _find_duplicates(rescored, foreground_ratios > 0)
    return rescored.select_rows(order[~is_duplicate[order]])


def _measure_foreground(detections: Detections, difference: Pixels) -> NDArray[np.float32]:
    """Return (2, n): each body's ratio of foreground, and of that which earlier rows leave."""
    ratios = np.zeros((2, len(detections)), np.float32)
    foreground = difference > FOREGROUND_LEVEL
    unexplained = foreground.copy()
    boxes = (detections.bodies.clip(0, 1) * (difference.shape[::-1] * 2)).round().astype(int)
    for index, (left, top, right, bottom) in enumerate(boxes.tolist()):
        if foreground_count := np.count_nonzero(foreground[top:bottom, left:right]):
            cells = unexplained[top:bottom, left:right]
            unexplained_ratio = np.count_nonzero(cells) / cells.size
            ratios[:, index] = foreground_count / cells.size, unexplained_ratio
            # In a dense crowd the estimated bodies overlap, so they explain nothing.
            if unexplained_ratio > MIN_EXPLAINING_RATIO and detections.is_body_detected[index]:
                cells[:] = False
    return ratios


def _find_duplicates(detections: Detections, is_moving: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return a mask of the moving, weak detections that overlap a stronger detected body."""
    is_duplicate = is_moving & (detections.scores < MAX_DUPLICATE_SCORE)
    is_body = is_moving & detections.is_body_detected
    ious = compute_iou_matrix(detections.bodies[is_duplicate], detections.bodies[is_body])
    is_stronger = detections.scores[is_body] > detections.scores[is_duplicate, None]
    is_duplicate[is_duplicate] = ((ious > DUPLICATE_IOU) & is_stronger).any(1)
    return is_duplicate
