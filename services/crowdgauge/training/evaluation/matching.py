"""Matches one image's detections to its ground truth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crowdgauge.vision.boxes import compute_areas, compute_intersection_areas, compute_iou_matrix

Boxes = NDArray[np.float32]
"""(n, 4) of x1, y1, x2, y2, in the image's pixels."""

MATCH_IOU = 0.5


@dataclass(frozen=True, slots=True)
class ImageComparison:
    """One kind of box in one image. `predicted` and `scores` are sorted by descending score."""

    predicted: Boxes
    scores: NDArray[np.float32]
    ground_truth: Boxes
    ignored: Boxes

    @property
    def is_point(self) -> NDArray[np.bool_]:
        """A mask of the `ground_truth` rows that are head points."""
        return np.asarray((self.ground_truth[:, :2] == self.ground_truth[:, 2:]).all(axis=1))

    def match_boxes(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Return the true positive mask and the mask of evaluated detections, by COCO's rules.

        Each detection in turn takes the unmatched label with the highest IoU of at least 0.5, or
        else the nearest unmatched head point inside it. An unmatched detection is not evaluated if
        at least half of it lies in an ignore region.
        """
        is_true_positive = np.zeros(len(self.predicted), np.bool_)
        match_scores = self._compute_match_scores()
        is_unmatched = np.ones(len(self.ground_truth), np.bool_)
        for row in np.flatnonzero(match_scores.any(axis=1)):
            available_scores = match_scores[row] * is_unmatched
            if available_scores[best_index := available_scores.argmax()] > 0:
                is_true_positive[row], is_unmatched[best_index] = True, False
        ignored_ratios = (
            compute_intersection_areas(self.predicted, self.ignored)
            / compute_areas(self.predicted).clip(1e-6)[:, None]
        )
        return is_true_positive, is_true_positive | ~(ignored_ratios >= MATCH_IOU).any(axis=1)

    def _compute_match_scores(self) -> NDArray[np.float32]:
        """Return (predicted, ground truth) scores: 0 if no match is allowed, higher is better."""
        match_scores = compute_iou_matrix(self.predicted, self.ground_truth)
        match_scores[match_scores < MATCH_IOU] = 0
        x, y = self.ground_truth[self.is_point, :2].T
        x1, y1, x2, y2 = self.predicted.T[..., None]
        is_inside = (x1 <= x) & (x <= x2) & (y1 <= y) & (y <= y2)
        distances = np.hypot(x - (x1 + x2) / 2, y - (y1 + y2) / 2)
        match_scores[:, self.is_point] = is_inside * MATCH_IOU / (2 + distances)
        return np.asarray(match_scores, np.float32)
