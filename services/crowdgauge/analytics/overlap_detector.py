"""Detects cameras whose zones seem to overlap, from counts that rise and fall together.

It correlates the counts' second differences, which ignore steady trends such as two rooms that
fill at the same time. Someone who is in both zones at once adds to the correlation. Someone who
walks from one zone into another subtracts from it.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from crowdgauge.serialization import StateStruct
from crowdgauge.tracking.track_arrays import BoolArray, FloatArray

LAGS_SECONDS = np.array([2, 8])
"""The short lag finds similar zones quickly. The long one finds those entered seconds apart."""
MIN_Z_SCORES = np.array([6.0, 8.0])
"""For each lag. Successive differences share samples, which inflates the scores."""
MIN_CORRELATION = 0.3
CLEAR_CORRELATION = 0.15
MEMORY_SECONDS = 900
"""The time constant of the statistics, in seconds in which any count changed."""


class OverlapState(StateStruct):
    """The checkpointed state of an `OverlapDetector` of n cameras.

    Attributes:
        second: The Unix second of the latest counts.
        recent_counts: (seconds, n), newest first. NaN where unknown.
        products: (lags, n, n), the decayed sums of the second differences' products.
        squared_products: (lags, n, n), the same of those products' squares.
        is_overlapping: (n, n).
    """

    camera_ids: list[str]
    second: int
    recent_counts: FloatArray
    products: FloatArray
    squared_products: FloatArray
    is_overlapping: BoolArray


class OverlapDetector:
    """Watches the counts that `camera_ids` contribute to one space.

    Args:
        state: The state to resume from. It is discarded if it is of other cameras.
    """

    def __init__(self, camera_ids: Sequence[str], state: OverlapState | None = None) -> None:
        count = len(camera_ids)
        if state is None or state.camera_ids != list(camera_ids):
            state = OverlapState(
                camera_ids=list(camera_ids),
                second=0,
                recent_counts=np.full((2 * LAGS_SECONDS.max() + 1, count), np.nan),
                products=np.zeros((len(LAGS_SECONDS), count, count)),
                squared_products=np.zeros((len(LAGS_SECONDS), count, count)),
                is_overlapping=np.zeros((count, count), np.bool_),
            )
        self.state = state

    def add_counts(self, time: float, counts: Mapping[str, int]) -> None:
        """Record the first counts of each second, by camera id. A missing camera is blind."""
        state = self.state
        if (second := int(time)) == state.second:
            return
        row = [counts.get(camera_id, np.nan) for camera_id in state.camera_ids]
        state.second, state.recent_counts = second, np.vstack((row, state.recent_counts[:-1]))
        recent = state.recent_counts
        changes = np.nan_to_num(recent[0] - 2 * recent[LAGS_SECONDS] + recent[2 * LAGS_SECONDS])
        if changes.any():
            self._add_changes(changes)

    def list_overlapping_pairs(self) -> list[tuple[str, str]]:
        camera_ids, pairs = self.state.camera_ids, np.argwhere(self.state.is_overlapping).tolist()
        return [(camera_ids[row], camera_ids[column]) for row, column in pairs if row < column]

    def _add_changes(self, changes: FloatArray) -> None:
        state, decay = self.state, 1 - 1 / MEMORY_SECONDS
        # The square root keeps one surge, such as a train's arrival, from dominating.
        changes = np.sign(changes) * np.sqrt(abs(changes))
        products = changes[:, :, None] * changes[:, None]
        state.products = decay * state.products + products
        state.squared_products = decay**2 * state.squared_products + products**2
        scales = np.sqrt(state.products.diagonal(axis1=1, axis2=2)).clip(1)
        correlations = state.products / (scales[:, :, None] * scales[:, None])
        min_products = MIN_Z_SCORES[:, None, None] * np.sqrt(state.squared_products)
        is_significant = (correlations > MIN_CORRELATION) & (state.products > min_products)
        state.is_overlapping &= (correlations > CLEAR_CORRELATION).any(axis=0)
        state.is_overlapping |= is_significant.any(axis=0)
