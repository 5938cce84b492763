"""Monotonic frame times from timestamps that may be missing, decrease, wrap or jump."""

import math
from collections import deque

_JUMP_THRESHOLD_SECONDS = 2.0
_MIN_STEP_SECONDS = 1e-4

# No earlier frame confirms the first timestamp, so a longer first gap marks it as invalid.
_MAX_FIRST_GAP_SECONDS = 3600


class RecordingClock:
    """Assigns each frame of a recording its time in seconds since the first frame.

    A gap is kept if the next timestamp confirms it, as in a motion-triggered recording. Any other
    discontinuity counts as one frame interval, initially `step_seconds`.
    """

    def __init__(self, step_seconds: float) -> None:
        self._step_seconds = step_seconds
        self._time: float | None = None
        self._origin_timestamp: float | None = None

    def assign_time(self, timestamp: float | None, next_timestamp: float | None) -> float:
        """Return the next frame's time. `next_timestamp` belongs to the frame after it."""
        previous_time = self._time
        self._time = 0.0 if previous_time is None else previous_time + self._step_seconds
        if timestamp is None:
            return self._time
        if previous_time is None or self._origin_timestamp is None:
            self._origin_timestamp = timestamp - self._time
            return self._time

        gap_seconds = timestamp - self._origin_timestamp - previous_time
        next_gap_seconds = math.nan if next_timestamp is None else next_timestamp - timestamp
        # Whether the next frame follows the previous one, whatever this frame's timestamp is.
        is_next_in_order = gap_seconds + next_gap_seconds > 0
        if gap_seconds <= 0:
            if next_gap_seconds > 0 and not is_next_in_order:
                self._origin_timestamp = timestamp - self._time
        elif previous_time == 0 and gap_seconds > _MAX_FIRST_GAP_SECONDS:
            self._origin_timestamp = timestamp - self._time
        elif next_gap_seconds > 0 or not is_next_in_order:
            is_frame_interval = (
                gap_seconds < _JUMP_THRESHOLD_SECONDS + self._step_seconds
                or next_gap_seconds > gap_seconds / 2
            )
            if is_frame_interval:
                self._step_seconds = gap_seconds
            if is_frame_interval or next_gap_seconds > 0:
                self._time = previous_time + gap_seconds
        return self._time


class LiveClock:
    """Assigns Unix times to live frames: spaced by source timestamps, offset by the local clock.

    The offset is the minimum of arrival time minus timestamp over WINDOW_SECONDS. This ignores
    network jitter and the camera's date setting, and follows its clock drift.
    """

    WINDOW_SECONDS = 8.0

    def __init__(self) -> None:
        self._time = -math.inf
        self._last_timestamp = math.inf
        # (arrival time, offset) pairs, both increasing: a sliding-window minimum.
        self._offsets: deque[tuple[float, float]] = deque()

    def assign_time(self, timestamp: float | None, arrival_time: float) -> float:
        time = (
            arrival_time
            if timestamp is None
            else timestamp + self._update_offset(timestamp, arrival_time)
        )
        # An earlier arrival means that the local clock was set back.
        if arrival_time > self._time - _JUMP_THRESHOLD_SECONDS:
            time = max(time, self._time + _MIN_STEP_SECONDS)
        self._time = time
        return time

    def _update_offset(self, timestamp: float, arrival_time: float) -> float:
        offsets, offset = self._offsets, arrival_time - timestamp
        if timestamp <= self._last_timestamp:
            offsets.clear()
        self._last_timestamp = timestamp
        while offsets and offsets[-1][1] >= offset:
            offsets.pop()
        offsets.append((arrival_time, offset))
        while offsets[0][0] < arrival_time - self.WINDOW_SECONDS:
            offsets.popleft()
        return offsets[0][1]
