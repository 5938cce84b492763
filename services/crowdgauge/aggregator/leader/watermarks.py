"""Watermarks: for each camera, the time before which no later commit adds anything."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from crowdgauge.store.checkpoints import Progress
from crowdgauge.store.summaries import CameraSummary
from crowdgauge.transport.base import REPLAY_SECONDS

STALL_TIMEOUT_SECONDS = REPLAY_SECONDS
MAX_STEP_SECONDS = 2.0
"""The maximum that one update adds to a stall timer, so that a process pause causes no timeout."""


@dataclass(frozen=True, slots=True)
class Watermark:
    """How far one camera's results are committed.

    Attributes:
        time: Unix time, or -inf while the camera's first commit is awaited.
        is_stalled: Its checkpoint has not advanced for `STALL_TIMEOUT_SECONDS`.
    """

    time: float
    is_stalled: bool


class WatermarkTracker:
    """Times how long each camera's checkpoint has not advanced. It does no I/O and reads no clock.

    The age of a checkpoint does not distinguish a camera without an owner from one whose owner
    holds a backlog that it could not commit. The timers must therefore count only time in which
    the database accepts writes: replace the tracker whenever it does not.
    """

    def __init__(self) -> None:
        self._last_update_time = math.inf
        self._checkpoint_times: dict[str, float | None] = {}
        self._idle_seconds: dict[str, float] = {}

    def update(
        self, camera_ids: Iterable[str], camera_progress: Mapping[str, Progress], now: float
    ) -> dict[str, Watermark]:
        """Return the watermark of each of `camera_ids`, given their checkpoints' progress."""
        step_seconds = min(max(now - self._last_update_time, 0.0), MAX_STEP_SECONDS)
        progress_by_id = {
            camera_id: camera_progress.get(camera_id) or Progress(None, {})
            for camera_id in camera_ids
        }
        checkpoint_times = {
            camera_id: progress.time for camera_id, progress in progress_by_id.items()
        }
        self._idle_seconds = {
            camera_id: self._idle_seconds[camera_id] + step_seconds
            if (camera_id, time) in self._checkpoint_times.items()
            else 0.0
            for camera_id, time in checkpoint_times.items()
        }
        self._last_update_time, self._checkpoint_times = now, checkpoint_times
        return {
            camera_id: _get_watermark(
                progress, self._idle_seconds[camera_id] >= STALL_TIMEOUT_SECONDS, now
            )
            for camera_id, progress in progress_by_id.items()
        }


def get_online_times(
    camera_progress: Mapping[str, Progress], watermarks: Mapping[str, Watermark]
) -> dict[str, float]:
    """Return the watermark time of each camera that is online and not stalled, by camera id."""
    return {
        camera_id: watermark.time
        for camera_id, watermark in watermarks.items()
        if camera_id in camera_progress
        and not watermark.is_stalled
        and CameraSummary.from_dict(camera_progress[camera_id].summary).status == "online"
    }


def _get_watermark(progress: Progress, is_stalled: bool, now: float) -> Watermark:
    time = progress.time or -math.inf
    oldest_replay_time = now - REPLAY_SECONDS
    if is_stalled:
        return Watermark(max(time, oldest_replay_time), is_stalled)
    summary = CameraSummary.from_dict(progress.summary)
    if summary.gap and summary.gap.cause == "lost" and summary.status == "offline":
        # The owner cannot read or count the stream, and will replay it once it can.
        time = min(time, max(summary.gap.start, oldest_replay_time))
    return Watermark(time, is_stalled)
