"""Detects when decoding falls behind a live camera.

The backlog would accumulate in the socket buffers, and minutes-old video would be reported as live.
"""

import math

_MAX_CLOCK_DRIFT = 0.001  # Seconds per second: ten times the drift of a poor crystal oscillator.


class BacklogMonitor:
    """Decides at each keyframe whether to skip its group of pictures (GOP)."""

    def __init__(self) -> None:
        self._max_backlog_seconds = 3.0
        self._min_delay_seconds = math.inf
        self._last_timestamp = math.inf
        self._last_delay_seconds = math.inf
        self._is_skipping = False

    def should_skip_gop(self, timestamp: float, arrival_time: float) -> bool:
        """Take a keyframe's source timestamp and monotonic arrival time, both in seconds."""
        delay_seconds, gop_seconds = arrival_time - timestamp, timestamp - self._last_timestamp
        if gop_seconds <= 0:  # The timestamps were reset.
            self._min_delay_seconds = delay_seconds
        elif self._is_skipping and delay_seconds > self._last_delay_seconds - 0.1 * gop_seconds:
            # Skipping did not reduce the delay: there is no backlog, the camera's clock is slow.
            self._min_delay_seconds = delay_seconds
            self._max_backlog_seconds *= 4
        else:
            self._min_delay_seconds = min(
                self._min_delay_seconds + _MAX_CLOCK_DRIFT * gop_seconds, delay_seconds
            )
        self._last_timestamp, self._last_delay_seconds = timestamp, delay_seconds
        # With a backlog shorter than one GOP, skipping would drop frames not yet captured.
        self._is_skipping = delay_seconds - self._min_delay_seconds > max(
            self._max_backlog_seconds, gop_seconds
        )
        return self._is_skipping
