"""Frame sampling by timestamp."""

import math


class FrameSampler:
    """Selects the frames nearest to a fixed rate, or every frame of a slower source.

    Attributes:
        fps: The target rate, which may be changed at any time. None selects every frame.
    """

    def __init__(self, fps: float | None) -> None:
        self.fps = fps
        self._due_time = -math.inf
        self._previous_time = -math.inf

    def is_due(self, time: float) -> bool:
        """Whether a next frame at `time` would be selected. Does not change the state."""
        gap_seconds = time - self._previous_time
        # Without a tolerance, jitter would drop frames of a source that runs at exactly `fps`.
        return gap_seconds < 0 or time >= self._due_time - 0.4 * min(
            gap_seconds, self._period_seconds
        )

    def sample_frame(self, time: float) -> bool:
        """Advance to the source's next frame, at `time` seconds. Return whether it is selected."""
        is_selected, is_time_reset = self.is_due(time), time < self._previous_time
        self._previous_time = time
        if is_selected:
            self._due_time += self._period_seconds
            if is_time_reset or self._due_time <= time:
                self._due_time = time + self._period_seconds
        return is_selected

    @property
    def _period_seconds(self) -> float:
        return 1 / self.fps if self.fps else 0.0
