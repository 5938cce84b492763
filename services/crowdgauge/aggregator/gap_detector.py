"""Detects the gaps in a camera's frame stream."""

from dataclasses import replace

from crowdgauge.store.gaps import Gap, GapCause
from crowdgauge.transport.base import START_OFFSET, StreamOffset

MAX_MERGE_SECONDS = 2.0
"""Consecutive `overload` or `sparse` gaps that are closer than this are merged."""


class GapDetector:
    """Tracks one camera's offsets and times. It reads no clock, so a replay finds the same gaps.

    Attributes:
        offset: The offset of the last recorded frame.
        last_observed_time: The time of the last counted frame, at which an open gap starts.
        gap: The latest gap, which may still be extended.
    """

    def __init__(
        self,
        camera_id: str,
        offset: StreamOffset = START_OFFSET,
        last_observed_time: float | None = None,
        gap: Gap | None = None,
    ) -> None:
        self.offset = offset
        self.last_observed_time = last_observed_time
        self.gap = gap
        self._camera_id = camera_id
        self._changed_gaps: dict[float, Gap] = {}

    def record_frame(
        self,
        offset: StreamOffset,
        time: float,
        max_interval_seconds: float,
        is_shed: bool,
        tamper_cause: GapCause | None,
        is_sparse: bool = False,
    ) -> int:
        """Record the next frame, and return the number of frames missing before it.

        Args:
            max_interval_seconds: The longest interval between two frames that is not a gap.
            is_shed: The missing frames were skipped by load shedding.
            tamper_cause: Why zones and lines cannot be counted in this frame, or None.
            is_sparse: The interval since the previous frame is too long to count line crossings.
        """
        is_same_reader = offset.fencing_token == self.offset.fencing_token
        missing_count = offset.sequence - (self.offset.sequence if is_same_reader else 0) - 1
        self.offset = offset
        if self.last_observed_time is not None:
            is_timed_out = time - self.last_observed_time > max_interval_seconds
            if tamper_cause:
                self._extend_gap(time, tamper_cause, missing_count)
            elif missing_count and not is_shed:
                self._extend_gap(time, "lost", missing_count)
            elif missing_count and (is_sparse or is_timed_out):
                self._extend_gap(time, "overload", missing_count)
            elif not is_same_reader or self._is_gap_open or is_timed_out:
                self._extend_gap(time, "offline", missing_count)
            elif is_sparse:
                self._extend_gap(time, "sparse", 0)
        if tamper_cause is None:
            self.last_observed_time = time
        return missing_count

    def record_outage(self, time: float, cause: GapCause) -> None:
        """Record that no frame has been observed up to `time`."""
        if self.last_observed_time is not None:
            self._extend_gap(time, cause, 0)

    def drain_gaps(self) -> list[Gap]:
        """Return the gaps that were created or extended since the last call."""
        changed_gaps, self._changed_gaps = self._changed_gaps, {}
        return list(changed_gaps.values())

    @property
    def _is_gap_open(self) -> bool:
        return self.gap is not None and self.gap.start == self.last_observed_time

    def _extend_gap(self, time: float, cause: GapCause, missing_count: int) -> None:
        start, gap = self.last_observed_time, self.gap
        assert start is not None
        end = max(time, start)
        # These causes would otherwise leave a row for each counted frame.
        is_mergeable = gap and gap.cause == cause and cause in ("overload", "sparse")
        if gap and (self._is_gap_open or (is_mergeable and start - gap.end < MAX_MERGE_SECONDS)):
            cause = cause if missing_count and gap.cause == "offline" else gap.cause
            gap = replace(gap, end=end, cause=cause, lost_frames=gap.lost_frames + missing_count)
        else:
            gap = Gap(self._camera_id, start, end, cause, missing_count)
        self.gap = self._changed_gaps[gap.start] = gap
