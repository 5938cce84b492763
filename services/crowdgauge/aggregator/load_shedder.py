"""Decides when a camera's backlog indicates overload, and how many frames to skip."""

from typing import NamedTuple

from crowdgauge.transport.base import StreamOffset

WINDOW_SECONDS = 1.0
MAX_STALLED_WINDOWS = 3
MIN_CATCH_UP_RATE = 0.05
"""A window is stalled if the lag decreases by less than this many seconds per second."""
COOLDOWN_SECONDS = 5.0
"""Shedding ends once no frame has been skipped for this long."""


class _LagSample(NamedTuple):
    time: float
    lag_seconds: float


class LoadShedder:
    """Sheds frames only once the lag exceeds `max_lag_seconds` and has stopped decreasing.

    A replay after a handover has a high but decreasing lag, and a process pause raises the lag in
    only one window, so neither loses a frame. All times are monotonic seconds.

    Attributes:
        is_shedding: The caller must call `skip_backlog` before each read.
    """

    def __init__(self, max_lag_seconds: float) -> None:
        self.is_shedding = False
        self._max_lag_seconds = max_lag_seconds
        self._window_start: _LagSample | None = None
        self._stalled_window_count = 0
        self._last_skip_time = 0.0

    def record_lag(self, lag_seconds: float, now: float) -> None:
        """Record the time from the decoding of a frame to the end of its processing."""
        if self.is_shedding:
            self.is_shedding = now - self._last_skip_time < COOLDOWN_SECONDS
        elif lag_seconds <= self._max_lag_seconds:
            self._window_start, self._stalled_window_count = None, 0
        elif self._window_start is None:
            self._window_start = _LagSample(now, lag_seconds)
        elif (elapsed_seconds := now - self._window_start.time) >= WINDOW_SECONDS:
            decrease_seconds = self._window_start.lag_seconds - lag_seconds
            is_catching_up = decrease_seconds >= MIN_CATCH_UP_RATE * elapsed_seconds
            self._stalled_window_count = 0 if is_catching_up else self._stalled_window_count + 1
            self._window_start = _LagSample(now, lag_seconds)
            if self._stalled_window_count >= MAX_STALLED_WINDOWS:
                self.is_shedding, self._last_skip_time = True, now
                self._window_start, self._stalled_window_count = None, 0

    def skip_backlog(
        self, offset: StreamOffset, latest_offset: StreamOffset, now: float
    ) -> StreamOffset:
        """Return the offset to read after, halfway from `offset` to `latest_offset`.

        Skipping half of the backlog spreads the loss evenly over time, which breaks fewer tracks
        than one long gap.
        """
        is_same_reader = latest_offset.fencing_token == offset.fencing_token
        start_sequence = offset.sequence if is_same_reader else 0
        skip_count = (latest_offset.sequence - start_sequence - 1) // 2
        if latest_offset <= offset or skip_count <= 0:
            return offset
        self._last_skip_time = now
        return StreamOffset(latest_offset.fencing_token, start_sequence + skip_count)
