"""Fusion of a teacher's detections across views and over time into training targets.

Detections are (n, 10): head box, body box, score, and 1 if the body was detected directly.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from crowdgauge.training.fixed_camera.samples import (
    BODY,
    HEAD,
    IGNORE_BODIES,
    IGNORE_HEADS,
    Floats,
    create_targets,
)
from crowdgauge.vision.boxes import compute_iou_matrix

HEAD_BOX, BODY_BOX, SCORE, HAS_BODY = slice(0, 4), slice(4, 8), 8, 9

MIN_VIEW_IOU = 0.35
MAX_GAP_FRAMES = 3
MAX_LINK_DISTANCE = 0.5
"""Between a track's predicted position and a detection, in body lengths."""
SMOOTHING_RADIUS_FRAMES = 4
MIN_MOVING_FRAMES = 5
MIN_DISPLACEMENT = 0.5
"""A track that moves this many body lengths is more likely a person than a static one."""
MOVING_GAIN, STATIC_GAIN = 1.45, 0.9
POSITIVE_SCORE, IGNORE_SCORE = 0.42, 0.13


def merge_views(views: Sequence[Floats]) -> Floats:
    """Merge one frame's detections from several scales. A score is the mean of the best two."""
    merged = views[0].copy()
    scores = np.zeros((sum(map(len, views)), max(2, len(views))), np.float32)
    scores[: len(merged), 0] = merged[:, SCORE]
    for index, view in enumerate(views[1:], 1):
        similarity = (
            compute_iou_matrix(merged[:, BODY_BOX], view[:, BODY_BOX])
            + compute_iou_matrix(
                _scale_boxes(merged[:, HEAD_BOX], 2), _scale_boxes(view[:, HEAD_BOX], 2)
            )
        ) / 2
        # Confident detections take precedence over their weak duplicates.
        priority = np.sqrt(scores[: len(merged)].max(1)[:, None] * view[:, SCORE])
        rows, columns = _match(np.where(similarity > MIN_VIEW_IOU, similarity * priority, 0))
        weights = view[columns, SCORE] / (view[columns, SCORE] + scores[rows].sum(1))
        merged[rows] += (view[columns] - merged[rows]) * weights[:, None]
        scores[rows, index] = view[columns, SCORE]
        unmatched = np.delete(view, columns, 0)
        scores[len(merged) : len(merged) + len(unmatched), index] = unmatched[:, SCORE]
        merged = np.vstack((merged, unmatched))
    merged[:, SCORE] = np.sort(scores[: len(merged)])[:, -2:].mean(1)
    return merged


def smooth_scores(frames: dict[int, Floats]) -> dict[int, Floats]:
    """Rescore detections, keyed by frame index, by their tracks in both directions.

    Frames that a track skips get an interpolated detection, scored to be an ignore region.
    """
    rows: dict[int, list[Floats]] = {index: [np.zeros((0, 10), np.float32)] for index in frames}
    all_indices = np.array(list(frames))
    for track in _link_tracks(frames):
        indices, detections = np.array(list(track)), np.stack(list(track.values()))
        support, available = (
            abs(indices[:, None] - others) <= SMOOTHING_RADIUS_FRAMES
            for others in (indices, all_indices)
        )
        local_mean = support @ detections[:, SCORE] / available.sum(1)
        displacement = np.hypot(*np.ptp(_get_positions(detections), axis=0))
        is_moving = (
            len(track) >= MIN_MOVING_FRAMES
            and displacement > MIN_DISPLACEMENT * _get_lengths(detections).mean()
        )
        gain = MOVING_GAIN if is_moving else STATIC_GAIN
        detections[:, SCORE] = ((0.4 * detections[:, SCORE] + 0.6 * local_mean) * gain).clip(max=1)
        for index, detection in zip(track, detections, strict=True):
            rows[index].append(detection)
        for index in sorted(frames.keys() & range(indices[0], indices[-1]) - track.keys()):
            detection = np.array([np.interp(index, indices, c) for c in detections.T], np.float32)
            detection[SCORE] = min(detection[SCORE], POSITIVE_SCORE * 0.9)
            rows[index].append(detection)
    stacked = {index: np.vstack(parts) for index, parts in rows.items()}
    return {index: part[part[:, SCORE] >= IGNORE_SCORE] for index, part in stacked.items()}


def convert_to_targets(detections: Floats) -> Floats:
    """Return targets for the confident `detections`, and ignore regions for the others."""
    heads, bodies = detections[:, HEAD_BOX], detections[:, BODY_BOX]
    is_positive = detections[:, SCORE] >= POSITIVE_SCORE
    has_body = is_positive & (detections[:, HAS_BODY] >= 0.5)
    partners = np.where(has_body[:, None], bodies, np.nan)
    return np.vstack(
        (
            create_targets(HEAD, heads[is_positive], partners[is_positive]),
            create_targets(BODY, bodies[has_body], heads[has_body]),
            create_targets(IGNORE_HEADS, _scale_boxes(heads[~is_positive], 1.5)),
            create_targets(IGNORE_BODIES, _scale_boxes(bodies[~has_body], 0.6)),
        )
    )


def _link_tracks(frames: dict[int, Floats]) -> list[dict[int, Floats]]:
    """Return each track's detections by frame index, linked at constant velocity."""
    tracks: list[dict[int, Floats]] = []
    active: list[dict[int, Floats]] = []
    for index, detections in sorted(frames.items()):
        active = [track for track in active if index - max(track) <= MAX_GAP_FRAMES]
        columns = np.zeros(0, np.intp)
        if active and len(detections):
            last = np.stack([track[max(track)] for track in active])
            predicted = np.stack([_predict_position(track, index) for track in active])
            distance = np.linalg.norm(predicted[:, None] - _get_positions(detections), axis=2)
            lengths = np.minimum(_get_lengths(last)[:, None], _get_lengths(detections))
            affinity = (1 - distance / (MAX_LINK_DISTANCE * lengths + 2)).clip(0)
            rows, columns = _match(affinity * np.sqrt(last[:, SCORE, None] * detections[:, SCORE]))
            for row, column in zip(rows, columns, strict=True):
                active[row][index] = detections[column]
        new_tracks = [{index: detection} for detection in np.delete(detections, columns, 0)]
        tracks += new_tracks
        active += new_tracks
    return tracks


def _predict_position(track: dict[int, Floats], index: int) -> Floats:
    indices = list(track)[-3:]
    first, last = _get_positions(np.stack((track[indices[0]], track[indices[-1]])))
    velocity = (last - first) / max(1, indices[-1] - indices[0])
    return np.asarray(last + velocity * (index - indices[-1]))


def _match(affinity: NDArray[np.floating]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    rows, columns = linear_sum_assignment(affinity, maximize=True)
    is_valid = affinity[rows, columns] > 0
    return rows[is_valid], columns[is_valid]


def _get_positions(detections: Floats) -> Floats:
    return (detections[:, :2] + detections[:, 2:4]) / 2


def _get_lengths(detections: Floats) -> Floats:
    return np.asarray((detections[:, 6:8] - detections[:, 4:6]).max(1))


def _scale_boxes(boxes: Floats, factor: float) -> Floats:
    margins = (boxes[:, 2:] - boxes[:, :2]) * (factor - 1) / 2
    return np.hstack((boxes[:, :2] - margins, boxes[:, 2:] + margins))
