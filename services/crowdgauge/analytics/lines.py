"""Line crossing detection and counting."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from crowdgauge.analytics.results import Crossing, Direction, LineReading
from crowdgauge.config import Line
from crowdgauge.serialization import StateStruct
from crowdgauge.tracking.track_arrays import (
    BoolArray,
    FloatArray,
    drop_tracks,
    pad_tracks,
    restore_by_key,
)
from crowdgauge.tracking.tracker import TrackerOutput
from crowdgauge.tracking.trajectories import (
    BORDER_MARGIN,
    Segments,
    Trajectories,
    TrajectoriesState,
)

NEAR_BODY_HEIGHTS = 0.05
NEAR_DEBOUNCE_SECONDS = 1.2
"""A track more than `NEAR_BODY_HEIGHTS` past the line has crossed after this long."""
FAR_BODY_HEIGHTS = 0.15
FAR_DEBOUNCE_SECONDS = 0.15
"""The same for `FAR_BODY_HEIGHTS`. It rejects a single outlier box."""
MAX_REVERSAL_SECONDS = 3.0
"""A track that approaches the line, passes it and retreats within this time has crossed twice."""
LOST_BODY_HEIGHTS = 0.4
"""A track that approached from twice this distance, and ends within it, may have crossed unseen."""
RATE_WINDOW_SECONDS = 60.0
_SIDE_FIELD_COUNT = 5


class LineCounterState(StateStruct):
    """The checkpointed state of a `LineCounter`. Each pair of values is (in, out).

    Attributes:
        geometry_keys: Identifies each line by its id, its endpoints and the camera's view.
        side_states: (5, lines, tracks): the confirmed side (1 for `in`, -1 for `out`, 0 if unset),
            the maximum distance on that side, the seconds past the line, the seconds near the
            line, and whether the track has passed the line in that time.
        totals: By line id, including removed lines.
        recent_crossing_times: By line id, the values of `clock_seconds` within the rate window.
        clock_seconds: A monotonic sum of the time steps.
    """

    geometry_keys: list[str]
    side_states: FloatArray
    trajectories: TrajectoriesState | None
    totals: dict[str, list[int]]
    recent_crossing_times: dict[str, list[list[float]]]
    clock_seconds: float


class LineCounter:
    """Counts each crossing once: after its debounce time, or when its track ends.

    Attributes:
        lost_track_count: The tracks that the last `update` lost just before they reached a line.
    """

    def __init__(
        self, lines: Sequence[Line], is_overhead: bool, state: LineCounterState | None = None
    ) -> None:
        state = state or LineCounterState(
            [], np.zeros((_SIDE_FIELD_COUNT, 0, 0)), None, {}, {}, 0.0
        )
        self.lost_track_count = 0
        self._is_overhead = is_overhead
        self._line_ids = [line.id for line in lines]
        self._endpoints = np.array([[line.start, line.end] for line in lines]).reshape(-1, 2, 2)
        # A moved line keeps its totals but resets its sides, or a static track could cross it.
        self._geometry_keys = [f"{line.id} {line.start} {line.end} {is_overhead}" for line in lines]
        self._side_states = restore_by_key(
            state.side_states, state.geometry_keys, self._geometry_keys
        )
        self._trajectories = Trajectories(is_overhead, state.trajectories)
        # The totals of a removed line are kept, in case it is added again.
        nonzero_totals = {
            line_id: totals for line_id, totals in state.totals.items() if any(totals)
        }
        self._totals = {line_id: [0, 0] for line_id in self._line_ids} | nonzero_totals
        self._recent_crossing_times = {
            line_id: [deque(times) for times in state.recent_crossing_times.get(line_id, ([], []))]
            for line_id in self._line_ids
        }
        self._clock_seconds = state.clock_seconds

    def get_state(self) -> LineCounterState:
        return LineCounterState(
            geometry_keys=self._geometry_keys,
            side_states=self._side_states,
            trajectories=self._trajectories.get_state(),
            totals=self._totals,
            recent_crossing_times={
                line_id: [list(times) for times in times_by_direction]
                for line_id, times_by_direction in self._recent_crossing_times.items()
            },
            clock_seconds=self._clock_seconds,
        )

    def reset_tracks(self) -> None:
        """Discard each track's side and trajectory. Totals are kept."""
        self._side_states = self._side_states[..., :0]
        self._trajectories = Trajectories(self._is_overhead)

    def get_totals(self) -> dict[str, dict[str, int]]:
        """Return the totals by line id and direction, including those of removed lines."""
        return {
            line_id: {"in": total_in, "out": total_out}
            for line_id, (total_in, total_out) in self._totals.items()
        }

    def get_readings(self) -> dict[str, LineReading]:
        return {
            line_id: LineReading(*self._totals[line_id], *map(len, times_by_direction))
            for line_id, times_by_direction in self._recent_crossing_times.items()
        }

    def advance_clock(self, step_seconds: float) -> None:
        """Expire crossings from the rate window. Call it for every frame, before `update`."""
        self._clock_seconds += min(step_seconds, RATE_WINDOW_SECONDS)
        for times_by_direction in self._recent_crossing_times.values():
            for times in times_by_direction:
                while times and times[0] <= self._clock_seconds - RATE_WINDOW_SECONDS:
                    times.popleft()

    def update(
        self, tracks: TrackerOutput, aspect_ratio: float, time: float, step_seconds: float
    ) -> list[Crossing]:
        """Return the crossings that the frame at `time` confirms."""
        segments = self._trajectories.update(tracks, aspect_ratio, step_seconds)
        side_states = pad_tracks(self._side_states, len(tracks.ids))
        crossings, self.lost_track_count = [], 0
        if self._line_ids and segments.is_valid.any():
            endpoints = self._endpoints * (aspect_ratio, 1.0)
            start_distances, end_distances, has_bypassed = _compute_signed_distances(
                endpoints, segments
            )
            _update_confirmed_sides(
                side_states, start_distances, end_distances, has_bypassed, segments.is_valid
            )
            has_crossed, has_reversed = _detect_crossings(
                side_states, end_distances, segments.is_valid, tracks.is_ended, step_seconds
            )
            if (is_ending := tracks.is_ended & segments.is_valid).any():
                is_lost = _find_lost_tracks(side_states, end_distances, endpoints, segments)
                self.lost_track_count = int(np.count_nonzero(is_lost & is_ending))
            for line_index, track_index in zip(
                *(has_crossed | has_reversed).nonzero(), strict=True
            ):
                line_id, track_id = self._line_ids[line_index], int(tracks.ids[track_index])
                final_side = side_states[0, line_index, track_index]
                is_reversal = has_reversed[line_index, track_index]
                position = _project_onto_line(
                    segments.end_points[:, track_index], self._endpoints[line_index], aspect_ratio
                )
                for side in (-final_side, final_side) if is_reversal else (final_side,):
                    direction: Direction = "in" if side > 0 else "out"
                    self._record_crossing(line_id, direction)
                    crossings.append(Crossing(time, line_id, direction, track_id, position))
        self._side_states = drop_tracks(side_states, tracks.is_ended)
        return crossings

    def _record_crossing(self, line_id: str, direction: Direction) -> None:
        self._totals[line_id][direction == "out"] += 1
        self._recent_crossing_times[line_id][direction == "out"].append(self._clock_seconds)


def _project_onto_line(
    point: FloatArray, endpoints: FloatArray, aspect_ratio: float
) -> tuple[float, float]:
    """Return the normalized point of a line that is nearest to `point`, given in frame heights."""
    start, end = endpoints * (aspect_ratio, 1.0)
    ratio = np.clip((point - start) @ (end - start) / ((end - start) ** 2).sum(), 0, 1)
    x, y = (endpoints[0] + ratio * (endpoints[1] - endpoints[0])).round(4).tolist()
    return x, y


def _compute_signed_distances(
    endpoints: FloatArray, segments: Segments
) -> tuple[FloatArray, FloatArray, BoolArray]:
    """Return three (lines, tracks) arrays for the (lines, 2, 2) `endpoints`.

    They are the distance from each line of each segment's start and end, in body heights and
    positive on the `in` side, and whether the segment changed sides beyond the line's endpoints.
    """
    origins, vectors = endpoints[:, 0], endpoints[:, 1] - endpoints[:, 0]
    lengths = np.hypot(*vectors.T)[:, None]
    # With the y axis pointing down, this normal points to the right of the line.
    tangents, normals = vectors / lengths, vectors[:, ::-1] * (-1, 1) / lengths
    offsets = (normals * origins).sum(axis=1, keepdims=True)
    start_distances = normals @ segments.start_points - offsets
    end_distances = normals @ segments.end_points - offsets
    has_bypassed = has_changed_side = segments.is_valid & (
        (start_distances > 0) != (end_distances > 0)
    )
    if has_changed_side.any():
        tangent_offsets = (tangents * origins).sum(axis=1, keepdims=True)
        start_projections = tangents @ segments.start_points - tangent_offsets
        tangent_steps = tangents @ (segments.end_points - segments.start_points)
        normal_steps = np.where(has_changed_side, start_distances - end_distances, 1)
        intersections = start_projections + tangent_steps * start_distances / normal_steps
        is_beyond_endpoints = abs(intersections - lengths / 2) > lengths / 2 + 2 * BORDER_MARGIN
        has_bypassed = has_changed_side & is_beyond_endpoints
    return start_distances / segments.scales, end_distances / segments.scales, has_bypassed


def _find_lost_tracks(
    side_states: FloatArray, distances: FloatArray, endpoints: FloatArray, segments: Segments
) -> BoolArray:
    """Return (lines, tracks): whether a track has approached the line, and is just short of it."""
    origins, vectors = endpoints[:, 0, :, None], np.diff(endpoints, axis=1)[:, 0, :, None]
    projections = ((segments.end_points - origins) * vectors).sum(1) / (vectors**2).sum(1)
    has_approached = side_states[1] > 2 * LOST_BODY_HEIGHTS
    is_beside_line = (projections >= 0) & (projections <= 1)
    is_lost: BoolArray = has_approached & is_beside_line & (abs(distances) < LOST_BODY_HEIGHTS)
    return is_lost


def _update_confirmed_sides(
    side_states: FloatArray,
    start_distances: FloatArray,
    end_distances: FloatArray,
    has_bypassed: BoolArray,
    is_valid: BoolArray,
) -> None:
    """Set the side of new tracks, and of those that bypassed the line, without a crossing."""
    confirmed_sides, max_distances, _, near_seconds, _ = side_states
    if (is_new := is_valid & (confirmed_sides == 0)).any():
        confirmed_sides[is_new] = np.where(start_distances[is_new] > 0, 1, -1)
        near_seconds[is_new] = MAX_REVERSAL_SECONDS
    if has_bypassed.any():
        side_states[:, has_bypassed] = 0
        confirmed_sides[has_bypassed] = np.where(end_distances[has_bypassed] > 0, 1, -1)
    np.maximum(max_distances, confirmed_sides * start_distances, out=max_distances, where=is_valid)


def _detect_crossings(
    side_states: FloatArray,
    distances: FloatArray,
    is_valid: BoolArray,
    is_ended: BoolArray,
    step_seconds: float,
) -> tuple[BoolArray, BoolArray]:
    """Return two (lines, tracks) masks: confirmed crossings, and brief crossings that reversed."""
    confirmed_sides, max_distances, past_seconds, near_seconds, has_passed = side_states
    past_distances = -confirmed_sides * distances
    elapsed_seconds = np.where(past_seconds > 0, past_seconds + step_seconds, 1e-9)
    is_past = past_distances > NEAR_BODY_HEIGHTS
    np.copyto(past_seconds, np.where(is_past, elapsed_seconds, 0), where=is_valid)
    is_far = past_distances > FAR_BODY_HEIGHTS
    is_debounced = past_seconds > np.where(is_far, FAR_DEBOUNCE_SECONDS, NEAR_DEBOUNCE_SECONDS)
    # Without a minimum travel, an intermittent detection on the line would cross at random.
    has_traveled = max_distances + past_distances > FAR_BODY_HEIGHTS
    has_crossed = is_valid & (past_distances > 0) & (is_debounced | is_ended) & has_traveled

    near_seconds += step_seconds
    has_passed[past_seconds > FAR_DEBOUNCE_SECONDS] = 1
    has_retreated = is_valid & (past_distances < -FAR_BODY_HEIGHTS)
    has_reversed = has_retreated & (has_passed > 0) & (near_seconds < MAX_REVERSAL_SECONDS)
    near_seconds[has_retreated] = has_passed[has_retreated] = 0
    if has_crossed.any():
        confirmed_sides[has_crossed] *= -1
        side_states[1:, has_crossed] = 0
    return has_crossed, has_reversed
