"""Compares each frame's counts with the motion in it, to observe the quality of the counts."""

import numpy as np

from crowdgauge.analytics.quality import (
    MIN_FPS,
    MIN_PERSON_PIXELS,
    Evidence,
    QualityCode,
    QualityMonitor,
)
from crowdgauge.analytics.results import Counts, Tracks
from crowdgauge.config import Camera
from crowdgauge.detection.ignore_region import IgnoreRegion
from crowdgauge.serialization import StateStruct
from crowdgauge.tracking.track_arrays import FloatArray
from crowdgauge.tracking.walkers import WalkerFinder, WalkerFinderState
from crowdgauge.vision.boxes import compute_intersection_areas
from crowdgauge.vision.frame import Frame

_NO_LENGTHS = np.zeros(0)


class QualityState(StateStruct):
    """The checkpointed state of a `QualitySampler`."""

    walker_finder: WalkerFinderState | None = None
    evidence: dict[QualityCode, Evidence] | None = None


class QualitySampler:
    """Feeds one camera's `QualityMonitor`."""

    def __init__(self, camera: Camera, state: QualityState) -> None:
        self.monitor = QualityMonitor(state.evidence)
        self._walker_finder = WalkerFinder(state.walker_finder)
        self._ignore_region = IgnoreRegion(camera.ignore)
        self._has_lines = bool(camera.lines)
        self._is_angled = camera.view == "angled"

    def get_state(self) -> QualityState:
        return QualityState(self._walker_finder.state, self.monitor.evidence)

    def observe_frame(
        self, frame: Frame, counts: Counts, step_seconds: float, input_size: int
    ) -> FloatArray:
        """Record what `frame` shows. Return its walkers' lengths, as ratios of its long side.

        Args:
            step_seconds: The time since the previous frame.
            input_size: The full size of the model's input.
        """
        record, time = self.monitor.record_observations, frame.time
        lost_count = counts.lost_track_count
        record("broken_tracks", time, lost_count, lost_count + len(counts.crossings))
        if frame.is_unchanged or frame.difference is None:
            return _NO_LENGTHS
        if self._has_lines and counts.count:
            record("low_frame_rate", time, step_seconds > 1 / MIN_FPS, 1)
        walkers = self._walker_finder.find_walkers(frame.difference, time)
        if walkers is None:
            return _NO_LENGTHS
        if self._is_angled:
            record("sideways", time, _count_sideways(counts.tracks, frame), counts.count)
        walkers = walkers[~self._ignore_region.contains_centers(walkers)]
        bodies = counts.tracks.bodies
        is_overlapping = compute_intersection_areas(walkers, bodies) > 0
        is_missed = ~is_overlapping.any(1)
        record("unexplained_motion", time, int(is_missed.sum()), len(walkers))
        walker_lengths, body_lengths = (
            _measure_lengths(boxes, frame) for boxes in (walkers, bodies)
        )
        lengths = np.concatenate((body_lengths, walker_lengths[is_missed]))
        is_small = lengths * min(input_size, max(frame.source_size)) < MIN_PERSON_PIXELS
        record("small_people", time, int(is_small.sum()), len(lengths))
        # A foreground region may be only a part of the person that it belongs to.
        return np.maximum(walker_lengths, (is_overlapping * body_lengths).max(1, initial=0))


def _count_sideways(tracks: Tracks, frame: Frame) -> int:
    """Count the people whose head is over 45 degrees from straight above their body's center."""
    corner_offsets = tracks.heads - tracks.bodies
    dx, dy = ((corner_offsets[:, :2] + corner_offsets[:, 2:]) * frame.source_size).T
    return int(np.count_nonzero(abs(dx) > -dy))


def _measure_lengths(boxes: FloatArray, frame: Frame) -> FloatArray:
    """Return the long side of each normalized box, as a ratio of the frame's long side."""
    sizes = (boxes[:, 2:] - boxes[:, :2]) * frame.source_size
    lengths: FloatArray = sizes.max(1) / max(frame.source_size)
    return lengths
