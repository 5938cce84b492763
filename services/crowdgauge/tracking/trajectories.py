"""The per-frame path segments of each track that are reliable enough to count line crossings."""

from dataclasses import dataclass

import numpy as np

from crowdgauge.serialization import StateStruct
from crowdgauge.tracking.state_vector import get_anchor_points, get_scales
from crowdgauge.tracking.track_arrays import BoolArray, FloatArray, drop_tracks, pad_tracks
from crowdgauge.tracking.tracker import TrackerOutput

EXTRAPOLATION_SECONDS = 0.5
"""A detector misses a person for this long after they enter the frame, and before they exit."""
ESTIMATED_BODY_TOLERANCE_FACTOR = 1.6
"""Multiplies every tolerance of a track whose feet are estimated from its head."""
BORDER_MARGIN = 1e-4

_POSITION, _VELOCITY, _PHASE = slice(0, 2), slice(2, 4), 4
"""The rows of the array: a track's last anchor point, its velocity, and one of the phases below."""
_NEW, _STARTED_IN_VIEW, _ENTERING, _ACTIVE = range(4)


@dataclass(frozen=True, slots=True)
class Segments:
    """The movement of every track in one frame, in frame heights.

    Attributes:
        start_points: (2, n).
        end_points: (2, n).
        is_valid: (n,). False for a track that has no new position.
        scales: (n,), the unit of each track's tolerances.
    """

    start_points: FloatArray
    end_points: FloatArray
    is_valid: BoolArray
    scales: FloatArray


class TrajectoriesState(StateStruct):
    """The checkpointed state of `Trajectories`. `array` is (5, n)."""

    is_overhead: bool
    array: FloatArray


class Trajectories:
    """Produces each confirmed track's segments, starting at its first position.

    A trajectory extends only while its track is detected and counted, except that it is
    extrapolated to the frame border where the track enters and exits. An anchor point outside the
    frame is clipped to the border.
    """

    def __init__(self, is_overhead: bool, state: TrajectoriesState | None = None) -> None:
        self._is_overhead = is_overhead
        self._array = state.array if state else np.zeros((5, 0))
        if state and state.is_overhead != is_overhead:
            self._array = np.zeros_like(self._array)

    def get_state(self) -> TrajectoriesState:
        return TrajectoriesState(self._is_overhead, self._array)

    def update(self, tracks: TrackerOutput, aspect_ratio: float, step_seconds: float) -> Segments:
        frame_size = np.array([[aspect_ratio], [1.0]])
        array = pad_tracks(self._array, len(tracks.ids))
        positions, velocities, phases = array[_POSITION], array[_VELOCITY], array[_PHASE]
        anchor_points = get_anchor_points(tracks.state_vectors, self._is_overhead)
        anchor_points = anchor_points.clip(BORDER_MARGIN, frame_size - BORDER_MARGIN)
        is_new = tracks.is_matched & (phases == _NEW)
        np.copyto(positions, anchor_points, where=is_new)
        phases[is_new] = _ENTERING if step_seconds <= EXTRAPOLATION_SECONDS else _STARTED_IN_VIEW
        anchor_velocities = get_anchor_points(tracks.velocities, self._is_overhead)
        np.copyto(velocities, anchor_velocities, where=tracks.is_matched)

        is_updated = tracks.is_matched & tracks.is_confirmed & tracks.is_counted
        start_points, end_points = positions.copy(), np.where(is_updated, anchor_points, positions)
        if (is_entering := is_updated & (phases == _ENTERING)).any():
            entry_points = _extrapolate_to_border(start_points, -velocities, frame_size)
            np.copyto(start_points, entry_points, where=is_entering)
        if (is_ending := tracks.is_ended & (phases == _ACTIVE)).any():
            exit_points = _extrapolate_to_border(end_points, velocities, frame_size)
            np.copyto(end_points, exit_points, where=is_ending)
        np.copyto(positions, anchor_points, where=is_updated)
        phases[is_updated] = _ACTIVE
        self._array = drop_tracks(array, tracks.is_ended)

        scales = get_scales(tracks.state_vectors)
        if not self._is_overhead:
            widened_scales = ESTIMATED_BODY_TOLERANCE_FACTOR * scales
            scales = np.where(tracks.is_body_detected, scales, widened_scales)
        return Segments(start_points, end_points, is_updated | is_ending, scales)


def _extrapolate_to_border(
    positions: FloatArray, velocities: FloatArray, frame_size: FloatArray
) -> FloatArray:
    """Return (2, n) points where tracks exit within `EXTRAPOLATION_SECONDS`, else `positions`."""
    predicted = positions + EXTRAPOLATION_SECONDS * velocities
    clipped = predicted.clip(-BORDER_MARGIN, frame_size + BORDER_MARGIN)
    # A point that was clipped to the border does not move along it, so it is not extrapolated.
    is_inside = (positions > 2 * BORDER_MARGIN) & (positions < frame_size - 2 * BORDER_MARGIN)
    displacements, is_clipped = predicted - positions, clipped != predicted
    ratios = np.divide(
        clipped - positions, displacements, out=np.ones_like(positions), where=is_clipped
    )
    is_exiting = is_inside.all(axis=0) & is_clipped.any(axis=0)
    border_points: FloatArray = positions + is_exiting * ratios.min(axis=0) * displacements
    return border_points
