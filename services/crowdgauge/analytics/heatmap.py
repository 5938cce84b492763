"""Heatmaps: person-seconds on a grid over the frame.

Grids are additive: the grid of a period is the sum of the grids of its parts.
"""

from datetime import tzinfo

import numpy as np

from crowdgauge.analytics.rollups import get_period_bounds
from crowdgauge.tracking.track_arrays import FloatArray

GRID_ROWS, GRID_COLUMNS = 36, 64


class HeatmapRecorder:
    """Accumulates one grid per hour of site time, until `drain_grids` is called.

    Args:
        pending_grids: The result of `get_state`: grids by the start time of their hour.
    """

    def __init__(
        self, timezone: tzinfo, pending_grids: dict[int, FloatArray] | None = None
    ) -> None:
        self._timezone = timezone
        self._pending_grids = pending_grids or {}
        self._hour_start = self._hour_end = 0

    def get_state(self) -> dict[int, FloatArray]:
        return self._pending_grids

    def record_positions(self, positions: FloatArray, time: float, duration_seconds: float) -> None:
        if not (len(positions) and duration_seconds):
            return
        if not self._hour_start <= time < self._hour_end:
            self._hour_start, self._hour_end = get_period_bounds(time, "hour", self._timezone)
        if self._hour_start not in self._pending_grids:
            self._pending_grids[self._hour_start] = create_empty_grid()
        add_person_seconds(self._pending_grids[self._hour_start], positions, duration_seconds)

    def drain_grids(self) -> dict[int, FloatArray]:
        grids, self._pending_grids = self._pending_grids, {}
        return grids


def create_empty_grid() -> FloatArray:
    return np.zeros((GRID_ROWS, GRID_COLUMNS))


def add_person_seconds(grid: FloatArray, positions: FloatArray, duration_seconds: float) -> None:
    """Add `duration_seconds` to the cell of each of the (n, 2) normalized `positions`."""
    columns, rows = (positions * (GRID_COLUMNS - 1e-9, GRID_ROWS - 1e-9)).astype(np.intp).T
    np.add.at(grid.reshape(-1), rows * GRID_COLUMNS + columns, duration_seconds)
