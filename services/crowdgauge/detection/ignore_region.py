"""The parts of a camera's view in which nothing is counted."""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

Polygons = Sequence[Sequence[Sequence[float]]]


class IgnoreRegion:
    """The union of `polygons`, in normalized coordinates."""

    def __init__(self, polygons: Polygons) -> None:
        self.is_empty = not polygons
        self._shape = shapely.union_all([shapely.Polygon(vertices) for vertices in polygons])

    def contains_centers(self, boxes: NDArray[np.floating]) -> NDArray[np.bool_]:
        centers = (boxes[:, :2] + boxes[:, 2:]) / 2
        return np.asarray(shapely.intersects_xy(self._shape, centers[:, 0], centers[:, 1]))
