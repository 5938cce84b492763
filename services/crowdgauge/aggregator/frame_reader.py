"""Reads one camera's frame stream."""

import time

from crowdgauge.aggregator.load_shedder import LoadShedder
from crowdgauge.transport.base import FrameMessage, StreamOffset, Transport
from crowdgauge.vision.frame import Frame

READ_TIMEOUT_SECONDS = 0.5
MAX_FRAMES_PER_READ = 4


class FrameReader:
    """Reads frames in order, except those that `load_shedder` skips."""

    def __init__(
        self, transport: Transport[Frame], camera_id: str, load_shedder: LoadShedder
    ) -> None:
        self._transport = transport
        self._camera_id = camera_id
        self._load_shedder = load_shedder

    def read_frames(self, offset: StreamOffset) -> tuple[list[FrameMessage[Frame]], bool]:
        """Return the next frames after `offset`, and whether frames before them were shed.

        Waits up to `READ_TIMEOUT_SECONDS` for the first frame.
        """
        start_offset, limit = offset, MAX_FRAMES_PER_READ
        shedder = self._load_shedder
        if shedder.is_shedding and (latest := self._transport.get_latest_frame(self._camera_id)):
            start_offset, limit = shedder.skip_backlog(offset, latest.offset, time.monotonic()), 1
        return self._read_stream(start_offset, limit, READ_TIMEOUT_SECONDS), start_offset != offset

    def read_frame_at(self, offset: StreamOffset) -> Frame | None:
        """Return the frame at `offset` or, if it was trimmed, the next one. Does not wait."""
        previous_offset = StreamOffset(offset.fencing_token, max(0, offset.sequence - 1))
        messages = self._read_stream(previous_offset, 1, 0)
        return messages[0].frame if messages else None

    def _read_stream(
        self, after: StreamOffset, limit: int, timeout_seconds: float
    ) -> list[FrameMessage[Frame]]:
        messages = self._transport.read_frames({self._camera_id: after}, limit, timeout_seconds)
        return messages.get(self._camera_id, [])
