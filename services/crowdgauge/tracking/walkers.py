"""Finds foreground regions that move like a walking person, without the detector."""

import math

import cv2
import numpy as np

from crowdgauge.serialization import StateStruct
from crowdgauge.tracking.track_arrays import FloatArray
from crowdgauge.vision.background import FOREGROUND_LEVEL
from crowdgauge.vision.frame import Pixels

SAMPLE_INTERVAL_SECONDS = 0.39
MAX_STEP_SECONDS = 0.75
MIN_AREA_CELLS = 4
MIN_FILL_RATIO = 0.3
MAX_ELONGATION = 4.5
MAX_REGION_COUNT = 100
"""The largest regions are kept, which bounds the cost in rain."""

# Distances are in units of a region's length: the long side of its box.
MIN_SPEED, MAX_SPEED = 0.4, 3.5
"""Per second. Foliage and parked objects are slower, and traffic and rain are faster."""
MAX_PREDICTION_ERROR = 0.4
MAX_LENGTH_RATIO = 1.5
MIN_STEP_COUNT = 3
"""Noise does not keep its velocity and size for this many samples."""

_CENTER, _VELOCITY, _LENGTH, _STEP_COUNT = slice(0, 2), slice(2, 4), 4, 5
_COLUMN_COUNT = 6


class WalkerFinderState(StateStruct):
    """The checkpointed state of a `WalkerFinder`.

    Attributes:
        time: The time of the last sample.
        regions: (n, 6), in thumbnail cells: center, velocity, length and consistent steps.
    """

    time: float
    regions: FloatArray


class WalkerFinder:
    """Links each sample's foreground regions to those of the previous sample."""

    def __init__(self, state: WalkerFinderState | None = None) -> None:
        self.state = state or WalkerFinderState(-math.inf, np.zeros((0, _COLUMN_COUNT)))

    def find_walkers(self, difference: Pixels, time: float) -> FloatArray | None:
        """Return the walkers' normalized boxes, (n, 4), or None if no sample is due at `time`.

        Args:
            difference: `Frame.difference`.
        """
        step_seconds = time - self.state.time
        if 0 <= step_seconds < SAMPLE_INTERVAL_SECONDS:
            return None
        boxes = _find_foreground_boxes(difference)
        regions = np.zeros((len(boxes), _COLUMN_COUNT))
        regions[:, _CENTER] = (boxes[:, :2] + boxes[:, 2:]) / 2
        regions[:, _LENGTH] = (boxes[:, 2:] - boxes[:, :2]).max(1)
        if len(regions) and len(self.state.regions) and 0 < step_seconds <= MAX_STEP_SECONDS:
            _link_regions(regions, self.state.regions, step_seconds)
        self.state = WalkerFinderState(time, regions)
        walker_boxes = boxes[regions[:, _STEP_COUNT] >= MIN_STEP_COUNT]
        return walker_boxes / (difference.shape[::-1] * 2)


def _find_foreground_boxes(difference: Pixels) -> FloatArray:
    """Return the boxes, in cells, of the connected regions that could be a person."""
    mask = (difference > FOREGROUND_LEVEL).view(np.uint8)
    statistics = cv2.connectedComponentsWithStats(mask)[2][1:].astype(np.float64)
    sizes, areas = statistics[:, 2:4], statistics[:, 4]
    is_plausible = (
        (areas >= MIN_AREA_CELLS)
        & (areas >= MIN_FILL_RATIO * sizes.prod(1))
        & (sizes.max(1) <= MAX_ELONGATION * sizes.min(1))
    )
    order = np.argsort(-areas[is_plausible], kind="stable")[:MAX_REGION_COUNT]
    boxes = statistics[is_plausible][order, :4]
    boxes[:, 2:] += boxes[:, :2]
    return boxes


def _link_regions(regions: FloatArray, previous: FloatArray, step_seconds: float) -> None:
    """Set, in place, the velocity and step count of each region that continues a previous one."""
    predicted_centers = previous[:, _CENTER] + previous[:, _VELOCITY] * step_seconds
    distances = np.linalg.norm(regions[:, None, _CENTER] - predicted_centers, axis=2)
    sources, lengths = previous[distances.argmin(1)], regions[:, _LENGTH]
    velocities = (regions[:, _CENTER] - sources[:, _CENTER]) / step_seconds
    speeds = np.hypot(*velocities.T) / lengths
    is_linked = (
        (speeds >= MIN_SPEED)
        & (speeds <= MAX_SPEED)
        & (abs(np.log(lengths / sources[:, _LENGTH])) <= math.log(MAX_LENGTH_RATIO))
        & ((distances.min(1) <= MAX_PREDICTION_ERROR * lengths) | (sources[:, _STEP_COUNT] == 0))
    )
    regions[is_linked, _VELOCITY] = velocities[is_linked]
    regions[is_linked, _STEP_COUNT] = sources[is_linked, _STEP_COUNT] + 1
