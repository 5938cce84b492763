"""Crowd density: level of service and local density."""

from bisect import bisect_left

import numpy as np

from crowdgauge.config.camera import ZoneKind
from crowdgauge.tracking.neighbor_search import find_close_pairs
from crowdgauge.tracking.track_arrays import FloatArray

FRUIN_BOUNDS: dict[ZoneKind, tuple[float, ...]] = {
    "walkway": (0.31, 0.43, 0.72, 1.08, 2.15),
    "queue": (0.83, 1.08, 1.54, 3.59, 5.38),
    "stairs": (0.54, 0.72, 1.08, 1.54, 2.69),
}
"""The maximum densities of levels A to E, in persons/m²."""

LOCAL_RADIUS_M = 1.0


def get_level_of_service(density: float, kind: ZoneKind) -> str:
    return "ABCDEF"[bisect_left(FRUIN_BOUNDS[kind], density)]


def compute_local_densities(positions_m: FloatArray) -> FloatArray:
    """Return (n,) persons/m² within `LOCAL_RADIUS_M` of each of the (n, 2) `positions_m`."""
    pair_ends = np.concatenate(find_close_pairs(positions_m, LOCAL_RADIUS_M))
    return (1 + np.bincount(pair_ends, minlength=len(positions_m))) / (np.pi * LOCAL_RADIUS_M**2)
