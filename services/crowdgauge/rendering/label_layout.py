"""Positions labels on a frame so that they cover neither people nor each other."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

CELLS_PER_LONG_SIDE = 200
LABEL_OVERLAP_WEIGHT = 4
"""If no position is free, a label covers this many cells of people rather than one of a label."""


class LabelLayout:
    """An occupancy grid of one frame. Arguments and results are in pixels."""

    def __init__(self, frame_size: NDArray[np.int64], person_boxes: ArrayLike) -> None:
        self._frame_size = frame_size
        self._cell_size = math.ceil(frame_size.max() / CELLS_PER_LONG_SIDE)
        self._occupancy = np.zeros(-(-frame_size[::-1] // self._cell_size), np.uint8)
        for box in np.asarray(person_boxes):
            self._mark_occupied(box, 1)

    def allocate_position(
        self,
        preferred_top_left: ArrayLike,
        label_size: NDArray[np.int64],
        max_distance: float = math.inf,
    ) -> tuple[int, int]:
        """Return the nearest of the top left corners at which the label covers the least."""
        max_cell = ((self._frame_size - label_size) // self._cell_size).clip(0)
        preferred = (np.asarray(preferred_top_left) // self._cell_size).clip(0, max_cell)
        radius = int(min(max_distance / self._cell_size, CELLS_PER_LONG_SIDE))
        first = (preferred - radius).clip(0).astype(int)
        column_count, row_count = np.minimum(preferred + radius, max_cell).astype(int) + 1 - first
        width, height = -(-label_size // self._cell_size)
        window = self._occupancy[first[1] :, first[0] :][
            : row_count + height, : column_count + width
        ]
        overlaps = cv2.boxFilter(
            window, cv2.CV_32S, (width, height), anchor=(0, 0), normalize=False
        )[:row_count, :column_count]
        cells = np.argwhere(overlaps == overlaps.min())[:, ::-1] + first
        top_left = cells[((cells - preferred) ** 2).sum(axis=1).argmin()] * self._cell_size
        self._mark_occupied(np.concatenate((top_left, top_left + label_size)), LABEL_OVERLAP_WEIGHT)
        return int(top_left[0]), int(top_left[1])

    def _mark_occupied(self, box: NDArray[np.float64], weight: int) -> None:
        left, top = np.floor(box[:2] / self._cell_size).clip(0).astype(int)
        right, bottom = np.ceil(box[2:] / self._cell_size).clip(0).astype(int)
        self._occupancy[top:bottom, left:right] = weight
