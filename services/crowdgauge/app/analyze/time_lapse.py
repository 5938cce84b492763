"""Detects a recording that plays faster than it was captured, from how fast its people move."""

import numpy as np

from crowdgauge.pipeline.recording import FrameResult
from crowdgauge.tracking import state_vector
from crowdgauge.tracking.track_arrays import FloatArray
from crowdgauge.vision.detections import Detections

MAX_SPEED = 3.0
"""In body heights per second. People walk at 0.8 and run at 2."""
_MIN_DISTANCE = 0.25  # In body heights: above a detector's jitter.
_MAX_STEP_SECONDS = 0.5
_MAX_PEOPLE_PER_FRAME = 32
_SAMPLE_INTERVAL_FRAMES = 4
_MIN_SAMPLES = 20
_MIN_FAST_RATIO = 0.4


class TimeLapseDetector:
    """Measures the distance from each person to the nearest detection in the preceding frame.

    Tracks cannot show the speed, because the tracker does not follow anyone who moves that fast.
    """

    def __init__(self) -> None:
        self._previous_result: FrameResult | None = None
        self._frame_count = self._sample_count = self._fast_count = 0

    def add_frame(self, result: FrameResult) -> None:
        previous, self._previous_result = self._previous_result, result
        self._frame_count += 1
        if previous is None or self._frame_count % _SAMPLE_INTERVAL_FRAMES:
            return
        step_seconds = result.decoded_frame.time - previous.decoded_frame.time
        if step_seconds <= _MAX_STEP_SECONDS and previous.detections.is_confident.any():
            distances = _measure_nearest_distances(result.detections, previous.detections)
            max_distance = max(_MIN_DISTANCE, MAX_SPEED * step_seconds)
            self._sample_count += len(distances)
            self._fast_count += int(np.count_nonzero(distances > max_distance))

    def list_problems(self) -> list[str]:
        if (
            self._sample_count < _MIN_SAMPLES
            or self._fast_count < _MIN_FAST_RATIO * self._sample_count
        ):
            return []
        return [
            "people move faster than anyone runs, so crossings and times are wrong; if this is a "
            "time-lapse, give the rate at which it was taken with --capture-fps"
        ]


def _measure_nearest_distances(detections: Detections, previous: Detections) -> FloatArray:
    """Return each confident person's distance to the nearest in `previous`, in body heights."""
    people = state_vector.from_detections(detections)[:, detections.is_confident]
    people = people[:, :_MAX_PEOPLE_PER_FRAME]
    previous_heads = state_vector.from_detections(previous)[state_vector.HEAD_CENTER]
    offsets = people[state_vector.HEAD_CENTER, :, None] - previous_heads[:, None]
    distances: FloatArray = np.hypot(*offsets).min(axis=1) / state_vector.get_scales(people)
    return distances
