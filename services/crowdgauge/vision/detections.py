"""The people detected in one frame."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Detections:
    """One row per person, after NMS and after heads are matched with bodies.

    Boxes are (x1, y1, x2, y2), normalized to the displayed frame, with the origin at the top left.
    An undetected head or body is estimated from the other, so either box may extend beyond the
    frame.

    Attributes:
        bodies: (n, 4). The whole body, whose bottom center is the person's position on the floor.
        heads: (n, 4).
        scores: (n,), from 0 to 1.
        is_confident: (n,). The score reaches the threshold. In a single image, these rows are the
            count. A low-confidence row may continue a track but never starts one.
        is_body_detected: (n,). False where the body is estimated from the head.
        aspect_ratio: The frame's width divided by its height.
        is_saturated: The frame contains more people than the detector can report.
        is_propagated: The boxes were moved from the previous frame by optical flow.
    """

    bodies: NDArray[np.float32]
    heads: NDArray[np.float32]
    scores: NDArray[np.float32]
    is_confident: NDArray[np.bool_]
    is_body_detected: NDArray[np.bool_]
    aspect_ratio: float
    is_saturated: bool = False
    is_propagated: bool = False

    @classmethod
    def create_empty(cls) -> "Detections":
        boxes, flags = np.zeros((0, 4), np.float32), np.zeros(0, np.bool_)
        return cls(boxes, boxes, boxes[:, 0], flags, flags, 1.0)

    def select_rows(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> "Detections":
        """Return the detections that `rows` selects, as a mask or as indices."""
        return replace(
            self,
            bodies=self.bodies[rows],
            heads=self.heads[rows],
            scores=self.scores[rows],
            is_confident=self.is_confident[rows],
            is_body_detected=self.is_body_detected[rows],
        )

    def __len__(self) -> int:
        return len(self.scores)
