"""Visitor trajectories. Each visitor enters from the left, waits, and exits to the left."""

import math

import numpy as np

from crowdgauge.demo.appearance import generate_facet_colors
from crowdgauge.demo.body import compute_pose
from crowdgauge.demo.pedestrian import Pedestrian

ARRIVAL_INTERVAL_SECONDS = 3.5
MAX_VISIT_SECONDS = 42.0
DOOR_X_M = -2.6

_OUTSIDE_X_M = -8.0
_STEP_LENGTH_M = 0.7
_TURN_SECONDS = 0.35

# Assigned round-robin, so that waiting visitors neither share a position nor occlude each other.
_WAITING_POSITIONS_M = (
    (0.2, 8.6),
    (3.2, 5.6),
    (1.8, 8.2),
    (0.6, 6.2),
    (4.4, 8.6),
    (2.0, 5.2),
    (3.2, 7.6),
)


class Visitor:
    """Arrives at about `index * ARRIVAL_INTERVAL_SECONDS`. `index` may be negative."""

    def __init__(self, seed: int, index: int) -> None:
        rng = np.random.default_rng([seed, index % 2**32])
        self._facet_colors = generate_facet_colors(rng)
        self._height_m = rng.uniform(1.6, 1.9)
        self._girth = rng.uniform(0.95, 1.2)

        waiting_position = _WAITING_POSITIONS_M[index % len(_WAITING_POSITIONS_M)] + rng.uniform(
            -0.2, 0.2, 2
        )
        entry_y, exit_y = rng.uniform(7.2, 8.8), rng.uniform(4.7, 5.7)
        inside_x = DOOR_X_M + 1.2
        entry_path = [(_OUTSIDE_X_M, entry_y), (inside_x, entry_y), waiting_position]
        self._path = np.array(
            [*entry_path, waiting_position, (inside_x, exit_y), (_OUTSIDE_X_M, exit_y)]
        )
        segments = np.diff(self._path, axis=0)
        lengths_m = np.hypot(*segments.T)
        durations_seconds = lengths_m / rng.uniform(1.05, 1.4)
        durations_seconds[2] = rng.uniform(3, 9)
        self._distances_m = np.cumsum([0, *lengths_m])
        self._times = np.cumsum(
            [(index + rng.uniform(0, 0.5)) * ARRIVAL_INTERVAL_SECONDS, *durations_seconds]
        )

        headings = np.arctan2(segments[:, 1], segments[:, 0])
        headings[2] = rng.uniform(-math.pi, math.pi)
        self._headings = np.unwrap(headings).repeat(2)
        self._strides = np.array([1, 1, 0, 1, 1]).repeat(2)
        steady_bounds = [self._times[:-1] + _TURN_SECONDS, self._times[1:] - _TURN_SECONDS]
        self._steady_times = np.stack(steady_bounds, axis=1).ravel()

    @property
    def door_crossing_times(self) -> tuple[float, float]:
        """The times, in seconds, of the inward and the outward crossing of the door line."""
        x, times = self._path[:, 0], self._times
        entry_time = np.interp(DOOR_X_M, x[:2], times[:2])
        return float(entry_time), float(np.interp(-DOOR_X_M, -x[-2:], times[-2:]))

    def get_pedestrian(self, time: float) -> Pedestrian | None:
        """Return the pose at `time` seconds, or None before and after the visit."""
        if not self._times[0] < time < self._times[-1]:
            return None
        x, y, distance_m = (
            float(np.interp(time, self._times, values))
            for values in (*self._path.T, self._distances_m)
        )
        heading, stride = (
            float(np.interp(time, self._steady_times, values))
            for values in (self._headings, self._strides)
        )
        rings = compute_pose(math.pi * distance_m / _STEP_LENGTH_M, stride, self._girth)
        return Pedestrian((x, y), heading, self._height_m, rings, self._facet_colors)
