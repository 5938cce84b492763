"""Merges an image's ground truth and pseudo-labels into training targets.

Ground truth takes precedence, and pseudo-labels fill in what it omits. Low-confidence
pseudo-labels, and the area where an unmatched head's body or an unmatched body's head would be,
become ignore regions.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from crowdgauge.detection.postprocess import estimate_body_boxes, estimate_head_boxes
from crowdgauge.training.labels.ground_truth import Labels
from crowdgauge.training.labels.pairing import Boxes, pair_heads_with_bodies
from crowdgauge.training.labels.pseudo_labels import PseudoLabels
from crowdgauge.vision.boxes import compute_iou_matrix

TargetRows = NDArray[np.float32]
"""(n, 10): kind, whether the size is known, the box, and the partner's box or NaN."""

HARD_NEGATIVE, HEAD, BODY, IGNORE_HEADS, IGNORE_BODIES = range(-1, 4)
"""A hard negative is background on which a teacher had a false positive. Crops favor it."""
KIND, SIZE_KNOWN, BOX, PARTNER = 0, 1, slice(2, 6), slice(6, 10)

MIN_SCORE = 0.5
MIN_PAIRED_SCORE = 0.3
EMPTY_SCENE_MAX_SCORE = 0.4
"""An unlabelled image with no body at this score is empty; its detections are hard negatives."""
CROWD_BODY_COUNT = 15
"""Above this body count, a body-only teacher has many false negatives."""
MIN_FULL_BODY_HEAD_HEIGHTS = 3.8
"""A shorter body is seated or occluded, so its box does not locate the feet."""

_NO_BOXES = np.zeros((0, 5), np.float32)


def build_targets(
    labels: Labels,
    pseudo_labels: PseudoLabels | None,
    image_size: tuple[int, int],
    is_overhead: bool,
) -> TargetRows:
    """Merge `labels`, in pixels of `image_size` (width, height), with `pseudo_labels`."""
    pixel_scale = np.array((*image_size, *image_size, 1), np.float32)
    bodies = pseudo_labels.bodies * pixel_scale if pseudo_labels else _NO_BOXES
    pseudo_heads = (
        None
        if not pseudo_labels or pseudo_labels.heads is None
        else pseudo_labels.heads * pixel_scale
    )
    if pseudo_heads is not None and _is_empty(labels, bodies):
        return build_hard_negative_targets(np.vstack((pseudo_heads, bodies)))

    if labels.bodies is not None:
        # Body datasets have missing labels, so keep the pseudo-labels that overlap no label.
        is_new = compute_iou_matrix(bodies, labels.bodies).max(1, initial=0) < 0.4
        bodies = np.vstack((_append_unit_scores(labels.bodies), bodies[is_new]))
    if labels.heads is None:
        heads = _NO_BOXES if pseudo_heads is None else pseudo_heads
        is_size_known = np.ones(len(heads), np.bool_)
    else:
        heads, is_size_known = _estimate_head_sizes(labels.heads, pseudo_heads, image_size)
    body_indices, head_indices = pair_heads_with_bodies(bodies, heads, is_size_known, is_overhead)
    pair_scores = np.sqrt(
        heads[head_indices, 4].clip(max=0.6) * bodies[body_indices, 4].clip(max=0.6)
    )
    body_indices = body_indices[pair_scores >= MIN_PAIRED_SCORE]
    head_indices = head_indices[pair_scores >= MIN_PAIRED_SCORE]

    is_head_kept = heads[:, 4] >= MIN_SCORE
    is_body_kept = bodies[:, 4] >= (MIN_SCORE if labels.heads is None else 1)
    is_head_kept[head_indices] = True
    is_body_kept[body_indices] |= bodies[body_indices, 4] >= MIN_PAIRED_SCORE
    head_rows, body_rows = _make_rows(HEAD, heads), _make_rows(BODY, bodies)
    head_rows[:, SIZE_KNOWN] = is_size_known
    body_rows[body_indices, PARTNER] = heads[head_indices, :4]
    is_full_body = is_body_kept[body_indices] & (
        is_overhead | _is_full_body(bodies[body_indices], heads[head_indices], image_size)
    )
    head_rows[head_indices[is_full_body], PARTNER] = bodies[body_indices[is_full_body], :4]
    is_unmatched_head, is_unmatched_body = is_head_kept.copy(), is_body_kept.copy()
    is_unmatched_head[head_indices] = is_unmatched_body[body_indices] = False

    # Teachers miss pale, hooded and tiny heads. An isolated pedestrian's head can be inferred.
    can_infer_heads = labels.heads is None and pseudo_heads is not None and not is_overhead
    has_inferred_head = (
        can_infer_heads & is_unmatched_body & _is_isolated_pedestrian(bodies, is_body_kept)
    )
    body_rows[has_inferred_head, PARTNER] = estimate_head_boxes(bodies[has_inferred_head, :4])
    inferred_rows = _make_rows(HEAD, body_rows[has_inferred_head, PARTNER])
    inferred_rows[:, SIZE_KNOWN] = 0

    uncertain = _UncertainBoxes(
        heads[~is_head_kept, :4],
        bodies[~is_body_kept, :4],
        heads[is_unmatched_head, :4],
        bodies[is_unmatched_body & ~has_inferred_head, :4],
    )
    person_rows = (head_rows[is_head_kept], inferred_rows, body_rows[is_body_kept])
    return np.vstack(
        (
            *person_rows,
            *_build_ignore_regions(labels, pseudo_labels, uncertain, image_size, is_overhead),
        )
    )


def build_hard_negative_targets(boxes: Boxes) -> TargetRows:
    return _make_rows(HARD_NEGATIVE, boxes)


class _UncertainBoxes(NamedTuple):
    """Boxes around which an image's labels may be incomplete."""

    low_score_heads: Boxes
    low_score_bodies: Boxes
    unmatched_heads: Boxes
    unmatched_bodies: Boxes


def _build_ignore_regions(
    labels: Labels,
    pseudo_labels: PseudoLabels | None,
    uncertain: _UncertainBoxes,
    image_size: tuple[int, int],
    is_overhead: bool,
) -> tuple[TargetRows, TargetRows]:
    """Return the ignore regions for heads, and those for bodies."""
    whole_image = np.array([[0, 0, *image_size]], np.float32)
    head_regions, body_regions = [labels.ignored], [labels.ignored]
    are_heads_unknown = labels.heads is None and (not pseudo_labels or pseudo_labels.heads is None)
    uncertain_body_count = len(uncertain.low_score_bodies) + len(uncertain.unmatched_bodies)
    if labels.heads is None:
        unmatched_bodies = uncertain.unmatched_bodies
        head_regions += [
            _scale_boxes(uncertain.low_score_heads),
            unmatched_bodies
            if is_overhead
            else _scale_boxes(estimate_head_boxes(unmatched_bodies)),
        ]
    if are_heads_unknown and (uncertain_body_count or not pseudo_labels):
        head_regions.append(whole_image)
    if labels.heads is None or len(labels.heads):
        body_regions.append(_shrink_to_centers(uncertain.low_score_bodies))
    if labels.heads is None or labels.bodies is None:
        unmatched_heads = uncertain.unmatched_heads
        body_regions.append(
            _scale_boxes(unmatched_heads, 3)
            if is_overhead
            else _shrink_to_centers(estimate_body_boxes(unmatched_heads), 0.8)
        )
    if labels.bodies is None and (
        not pseudo_labels or (are_heads_unknown and uncertain_body_count > CROWD_BODY_COUNT)
    ):
        body_regions.append(whole_image)
    head_boxes, body_boxes = np.vstack(head_regions), np.vstack(body_regions)
    return _make_rows(IGNORE_HEADS, head_boxes), _make_rows(IGNORE_BODIES, body_boxes)


def _is_empty(labels: Labels, pseudo_bodies: Boxes) -> bool:
    if not labels.is_labelled:
        return bool(pseudo_bodies[:, 4].max(initial=0) < EMPTY_SCENE_MAX_SCORE)
    return labels.is_empty_scene


def _estimate_head_sizes(
    labelled_boxes: Boxes, pseudo_heads: Boxes | None, image_size: tuple[int, int]
) -> tuple[Boxes, NDArray[np.bool_]]:
    """Size each head point from the nearest pseudo-label, or else from the point spacing."""
    heads = _append_unit_scores(labelled_boxes)
    is_size_known = labelled_boxes[:, 2] > labelled_boxes[:, 0]
    if is_size_known.all():
        return heads, is_size_known
    points = labelled_boxes[~is_size_known, :2]
    spacing = KDTree(points).query(points, [2, 3, 4])[0].mean(1)
    sizes = np.repeat((spacing * 0.4).clip(4, max(image_size) / 40)[:, None], 2, 1)
    has_nearby_head = np.zeros(len(points), np.bool_)
    if pseudo_heads is not None and len(pseudo_heads):
        distance, nearest = KDTree((pseudo_heads[:, :2] + pseudo_heads[:, 2:4]) / 2).query(points)
        sizes = pseudo_heads[nearest, 2:4] - pseudo_heads[nearest, :2]
        has_nearby_head = distance < sizes[:, 1] * 2
    heads[~is_size_known, :4] = np.hstack((points - sizes / 2, points + sizes / 2))
    is_size_known[~is_size_known] = has_nearby_head
    return heads, is_size_known


def _is_full_body(bodies: Boxes, heads: Boxes, image_size: tuple[int, int]) -> NDArray[np.bool_]:
    width, height = (bodies[:, 2:4] - bodies[:, :2]).T
    is_upright = (height > MIN_FULL_BODY_HEAD_HEIGHTS * (heads[:, 3] - heads[:, 1])) & (
        height > 1.5 * width
    )
    return np.asarray(is_upright & (bodies[:, 3] < image_size[1] * 0.98))


def _is_isolated_pedestrian(bodies: Boxes, is_kept: NDArray[np.bool_]) -> NDArray[np.bool_]:
    width, height = (bodies[:, 2:4] - bodies[:, :2]).T
    is_isolated = (compute_iou_matrix(bodies, bodies[is_kept]) > 0.15).sum(1) <= 1
    return np.asarray(
        is_isolated & (bodies[:, 4] > 0.6) & (height > 2 * width) & (bodies[:, 1] > 3)
    )


def _append_unit_scores(boxes: Boxes) -> Boxes:
    return np.hstack((boxes, np.ones((len(boxes), 1), np.float32)))


def _scale_boxes(boxes: Boxes, factor: float = 1.5) -> Boxes:
    margin = (boxes[:, 2:] - boxes[:, :2]) * (factor - 1) / 2
    return np.hstack((boxes[:, :2] - margin, boxes[:, 2:] + margin))


def _shrink_to_centers(bodies: Boxes, ratio: float = 0.6) -> Boxes:
    """Scale `bodies` by `ratio`: only the cells near a body's center can predict it."""
    return _scale_boxes(bodies, ratio)


def _make_rows(kind: int, boxes: Boxes) -> TargetRows:
    rows = np.full((len(boxes), 10), np.nan, np.float32)
    rows[:, KIND], rows[:, SIZE_KNOWN], rows[:, BOX] = kind, 1, boxes[:, :4]
    return rows
