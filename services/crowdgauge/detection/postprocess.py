"""Turns a model's candidates into detections: NMS, then matching of heads with bodies."""

import cv2
import lap
import numpy as np
from numpy.typing import NDArray

from crowdgauge.detection.metadata import BOX_SLICE, IS_BODY_INDEX, PARTNER_SLICE, SCORE_INDEX
from crowdgauge.detection.score_fusion import fuse_scores
from crowdgauge.vision.boxes import compute_areas, compute_intersection_areas
from crowdgauge.vision.detections import Detections

CandidateRows = NDArray[np.float32]
"""(n, 10): one candidate per row."""
Boxes = NDArray[np.float32]
"""(n, 4): (x1, y1, x2, y2) in input pixels."""
Indices = NDArray[np.intp]

MAX_DETECTIONS = 5000
"""Above this count, the lowest scores are dropped and `Detections.is_saturated` is set."""

LOW_CONFIDENCE_RATIO = 0.2
"""Candidates down to this ratio of the threshold are kept as low-confidence detections."""
LOW_CONFIDENCE_BASE_LIMIT = 500
LOW_CONFIDENCE_PER_HIGH_CONFIDENCE = 4
"""These limit their number: an inaccurate model emits thousands, and NMS is quadratic."""
HEAD_NMS_IOU = 0.3
BODY_NMS_IOU = 0.55
MAX_MATCH_DISTANCE = 0.9
"""Between a head and the head position that a body predicts, in head heights."""
DUPLICATE_OVERLAP_RATIO = 0.5
"""An unmatched body duplicates a counted body if they share this ratio of the smaller box."""
OCCLUDED_HEIGHT_RATIO = 0.75
"""A body shorter than this ratio of the height that its head predicts has occluded legs."""

BODY_HEIGHT_IN_HEADS = 6.5
BODY_WIDTH_IN_HEADS = 2.6


def postprocess(
    candidates: NDArray[np.float32],
    content_size: tuple[int, int],
    aspect_ratio: float,
    threshold: float,
) -> Detections:
    """Convert the model's output for one image to one detection per person.

    Args:
        candidates: (10, n), with the layout that `detection.metadata` describes.
        content_size: The image's (width, height) in input pixels, without padding.
        aspect_ratio: The displayed frame's width divided by its height.
        threshold: The minimum score of a counted detection.
    """
    min_score = _compute_min_score(candidates[SCORE_INDEX], threshold)
    heads, bodies = select_candidates(candidates, content_size, min_score)
    has_partner_boxes = bool(heads[:, PARTNER_SLICE].any() or bodies[:, PARTNER_SLICE].any())
    if not has_partner_boxes:
        heads[:, PARTNER_SLICE] = estimate_body_boxes(heads[:, BOX_SLICE])
        bodies[:, PARTNER_SLICE] = estimate_head_boxes(bodies[:, BOX_SLICE])
    body_indices, head_indices = _match_heads_to_bodies(heads, bodies)
    unmatched_bodies = np.delete(bodies, body_indices, 0)

    # These arrays have one row per head, followed by one row per unmatched body.
    head_boxes = np.concatenate((heads[:, BOX_SLICE], unmatched_bodies[:, PARTNER_SLICE]))
    body_boxes = np.concatenate((heads[:, PARTNER_SLICE], unmatched_bodies[:, BOX_SLICE]))
    head_scores = np.concatenate((heads[:, SCORE_INDEX], 0 * unmatched_bodies[:, SCORE_INDEX]))
    body_scores = np.concatenate((0 * heads[:, SCORE_INDEX], unmatched_bodies[:, SCORE_INDEX]))
    body_scores[head_indices] = bodies[body_indices, SCORE_INDEX]
    body_boxes[head_indices] = _extend_occluded_bodies(
        bodies[body_indices, BOX_SLICE], body_boxes[head_indices]
    )
    scale = np.array(content_size * 2, np.float32)
    if has_partner_boxes:
        scores = fuse_scores(head_scores, body_scores, head_boxes / scale, body_boxes / scale)
    else:
        scores = np.maximum(head_scores, body_scores)
    counted_boxes = body_boxes[: len(heads)][scores[: len(heads)] >= threshold]
    scores[len(heads) :] *= ~_find_duplicates(unmatched_bodies[:, BOX_SLICE], counted_boxes)

    kept_count = min(MAX_DETECTIONS, np.count_nonzero(scores >= threshold * LOW_CONFIDENCE_RATIO))
    order = np.argsort(-scores, kind="stable")[:kept_count]
    return Detections(
        bodies=body_boxes[order] / scale,
        heads=head_boxes[order] / scale,
        scores=scores[order],
        is_confident=scores[order] >= threshold,
        is_body_detected=body_scores[order] > 0,
        aspect_ratio=aspect_ratio,
        is_saturated=int(np.count_nonzero(scores >= threshold)) > MAX_DETECTIONS,
    )


def _compute_min_score(scores: NDArray[np.float32], threshold: float) -> float:
    """Return the score cutoff that keeps the low-confidence candidates within their limit."""
    min_score = threshold * LOW_CONFIDENCE_RATIO
    scores = scores[scores >= min_score]
    confident_count = int(np.count_nonzero(scores >= threshold))
    limit = LOW_CONFIDENCE_BASE_LIMIT + (1 + LOW_CONFIDENCE_PER_HIGH_CONFIDENCE) * confident_count
    return float(np.partition(scores, -limit)[-limit]) if len(scores) > limit else min_score


def select_candidates(
    candidates: NDArray[np.float32], content_size: tuple[int, int], min_score: float
) -> tuple[CandidateRows, CandidateRows]:
    """Return the heads and the bodies after NMS, by descending score, none centered in padding."""
    rows = candidates[:, candidates[SCORE_INDEX] >= min_score].T
    rows = rows[(_get_centers(rows[:, BOX_SLICE]) < content_size).all(1)]
    is_body = rows[:, IS_BODY_INDEX] > 0.5
    return apply_nms(rows[~is_body], HEAD_NMS_IOU), apply_nms(rows[is_body], BODY_NMS_IOU)


def apply_nms(rows: CandidateRows, iou_threshold: float) -> CandidateRows:
    """Apply greedy non-maximum suppression, and return the kept rows by descending score."""
    boxes = rows[:, BOX_SLICE].astype(np.float64)
    boxes[:, 2:] -= boxes[:, :2]
    indices = cv2.dnn.NMSBoxes(boxes, rows[:, SCORE_INDEX], 0, iou_threshold)  # type: ignore[arg-type]
    return rows[np.asarray(indices, np.intp)]


def estimate_body_boxes(heads: Boxes) -> Boxes:
    """Return the box of a standing adult of average proportions for each head."""
    center_x, top, head_height = _get_centers(heads)[:, 0], heads[:, 1], _get_heights(heads)
    half_width = head_height * BODY_WIDTH_IN_HEADS / 2
    bottom = top + head_height * BODY_HEIGHT_IN_HEADS
    return np.stack((center_x - half_width, top, center_x + half_width, bottom), 1)


def estimate_head_boxes(bodies: Boxes) -> Boxes:
    """Return the box of a head of average proportions at the top of each body."""
    center_x, top = _get_centers(bodies)[:, 0], bodies[:, 1]
    proportions = np.array((BODY_WIDTH_IN_HEADS, BODY_HEIGHT_IN_HEADS), np.float32)
    head_size = ((bodies[:, 2:] - bodies[:, :2]) / proportions).max(1)
    return np.stack((center_x - head_size / 2, top, center_x + head_size / 2, top + head_size), 1)


def _match_heads_to_bodies(heads: CandidateRows, bodies: CandidateRows) -> tuple[Indices, Indices]:
    """Return the body indices and head indices of the matches. High scores take priority."""
    centers = _get_centers(heads[:, BOX_SLICE])
    predicted_centers = _get_centers(bodies[:, PARTNER_SLICE])
    height_sums = _get_heights(bodies[:, PARTNER_SLICE])[:, None] + _get_heights(
        heads[:, BOX_SLICE]
    )
    dx, dy = (predicted_centers[:, axis, None] - centers[:, axis] for axis in range(2))
    distances = np.sqrt(dx * dx + dy * dy) / (height_sums / 2).clip(1)
    is_feasible = distances < MAX_MATCH_DISTANCE
    body_indices = np.flatnonzero(is_feasible.any(1))
    head_indices = np.flatnonzero(is_feasible.any(0))
    if not len(body_indices):
        return body_indices, head_indices
    submatrix = np.ix_(body_indices, head_indices)
    score_costs = 2 - bodies[body_indices, SCORE_INDEX, None] - heads[head_indices, SCORE_INDEX]
    costs = np.where(is_feasible[submatrix], distances[submatrix] + score_costs, 1e3)
    _, assignment, _ = lap.lapjv(costs, extend_cost=True, cost_limit=MAX_MATCH_DISTANCE + 2)
    return body_indices[assignment >= 0], head_indices[assignment[assignment >= 0]]


def _find_duplicates(boxes: Boxes, counted_boxes: Boxes) -> NDArray[np.bool_]:
    """Return a mask of the `boxes` that lie mostly inside a counted box, or mostly cover one."""
    min_areas = np.minimum(compute_areas(boxes)[:, None], compute_areas(counted_boxes))
    intersection_areas = compute_intersection_areas(boxes, counted_boxes)
    return np.asarray((intersection_areas > DUPLICATE_OVERLAP_RATIO * min_areas).any(1))


def _extend_occluded_bodies(detected_boxes: Boxes, predicted_boxes: Boxes) -> Boxes:
    """Extend, in place, each body with occluded legs to the bottom that its head predicts."""
    height_ratios = _get_heights(detected_boxes) / _get_heights(predicted_boxes).clip(1)
    # A ramp instead of a step, so that the position is continuous as a person passes a desk.
    weights = ((OCCLUDED_HEIGHT_RATIO - height_ratios) / 0.15).clip(0, 1)
    detected_boxes[:, 3] += weights * (predicted_boxes[:, 3] - detected_boxes[:, 3])
    return detected_boxes


def _get_centers(boxes: Boxes) -> NDArray[np.float32]:
    return (boxes[:, :2] + boxes[:, 2:]) * np.float32(0.5)


def _get_heights(boxes: Boxes) -> NDArray[np.float32]:
    return boxes[:, 3] - boxes[:, 1]
