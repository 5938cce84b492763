"""The in-process transport, which passes frames by reference."""

import sys
import threading
import time
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice, takewhile

from crowdgauge.transport.base import (
    EXPIRY_SECONDS,
    EncodedState,
    FrameMessage,
    ReaderReport,
    StreamOffset,
)

# Frames are uncompressed here, so 30 s of large ones would exhaust memory if commits stopped.
_MAX_STREAM_BYTES = 256 * 2**20


@dataclass(slots=True)
class _FencedValues[ValueT]:
    """One expiring value per camera, which a lower fencing token cannot replace."""

    entries: dict[str, tuple[float, int, ValueT]] = field(default_factory=dict)

    def put_value(self, camera_id: str, fencing_token: int, value: ValueT) -> None:
        now = time.monotonic()
        expiry_time, stored_token, _ = self.entries.get(camera_id, (now, fencing_token, value))
        if fencing_token >= stored_token or expiry_time <= now:
            self.entries[camera_id] = (now + EXPIRY_SECONDS, fencing_token, value)

    def get_values(self, camera_ids: Iterable[str]) -> dict[str, ValueT]:
        now = time.monotonic()
        entries = ((camera_id, self.entries.get(camera_id)) for camera_id in camera_ids)
        return {camera_id: entry[2] for camera_id, entry in entries if entry and entry[0] > now}


class InProcessTransport[FrameT]:
    """A `Transport` for readers and owners that are threads of one process."""

    is_blocking = False

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiters: dict[str, set[threading.Condition]] = {}
        self._streams: dict[str, deque[FrameMessage[FrameT]]] = {}
        self._reports = _FencedValues[ReaderReport]()
        self._states = _FencedValues[EncodedState]()
        self._max_frame_sizes = _FencedValues[int]()

    def publish_frame(self, camera_id: str, message: FrameMessage[FrameT], max_frames: int) -> bool:
        with self._lock:
            stream = self._streams.setdefault(camera_id, deque())
            if stream and message.offset <= stream[-1].offset:
                return False
            stream.append(message)
            max_frames = min(max_frames, _MAX_STREAM_BYTES // sys.getsizeof(message.frame) + 1)
            while len(stream) > max_frames:
                stream.popleft()
            for waiter in self._waiters.get(camera_id, ()):
                waiter.notify()
        return True

    def read_frames(
        self, after: Mapping[str, StreamOffset], limit: int, timeout_seconds: float
    ) -> dict[str, list[FrameMessage[FrameT]]]:
        def collect_messages() -> dict[str, list[FrameMessage[FrameT]]]:
            return {
                camera_id: messages
                for camera_id, offset in after.items()
                if (messages := self._list_messages_after(camera_id, offset, limit))
            }

        # One condition per call, so that a frame wakes only the threads that read its camera.
        condition = threading.Condition(self._lock)
        with condition:
            waiters = [self._waiters.setdefault(camera_id, set()) for camera_id in after]
            for camera_waiters in waiters:
                camera_waiters.add(condition)
            try:
                return condition.wait_for(collect_messages, timeout_seconds)
            finally:
                for camera_waiters in waiters:
                    camera_waiters.discard(condition)

    def _list_messages_after(
        self, camera_id: str, offset: StreamOffset, limit: int
    ) -> list[FrameMessage[FrameT]]:
        # An owner without a backlog needs only the last frame, so search from the end.
        stream = self._streams.get(camera_id, deque())
        unread_messages = list(takewhile(lambda message: message.offset > offset, reversed(stream)))
        return list(islice(reversed(unread_messages), limit))

    def get_latest_frame(self, camera_id: str) -> FrameMessage[FrameT] | None:
        with self._lock:
            stream = self._streams.get(camera_id)
            return stream[-1] if stream else None

    def trim_frames(self, committed_offsets: Mapping[str, StreamOffset]) -> None:
        with self._lock:
            for camera_id, offset in committed_offsets.items():
                stream = self._streams.get(camera_id, deque())
                while stream and stream[0].offset < offset:
                    stream.popleft()

    def put_reports(self, reports: Mapping[str, ReaderReport]) -> None:
        with self._lock:
            for camera_id, report in reports.items():
                self._reports.put_value(camera_id, report.fencing_token, report)

    def get_reports(self, camera_ids: Iterable[str]) -> dict[str, ReaderReport]:
        return self._reports.get_values(camera_ids)

    def put_states(self, states: Mapping[str, EncodedState]) -> None:
        with self._lock:
            for camera_id, state in states.items():
                self._states.put_value(camera_id, state.fencing_token, state)

    def get_states(self, camera_ids: Iterable[str]) -> dict[str, EncodedState]:
        return self._states.get_values(camera_ids)

    def put_max_frame_sizes(self, max_frame_sizes: Mapping[str, int]) -> None:
        with self._lock:
            for camera_id, max_frame_size in max_frame_sizes.items():
                self._max_frame_sizes.put_value(camera_id, 0, max_frame_size)

    def get_max_frame_sizes(self, camera_ids: Iterable[str]) -> dict[str, int]:
        return self._max_frame_sizes.get_values(camera_ids)

    def remove_camera(self, camera_id: str) -> None:
        with self._lock:
            self._streams.pop(camera_id, None)
            if not self._waiters.get(camera_id):
                self._waiters.pop(camera_id, None)
            for values in (self._reports, self._states, self._max_frame_sizes):
                values.entries.pop(camera_id, None)

    def check_connection(self) -> None:
        """Always succeeds, because there is no server."""

    def close(self) -> None:
        """Does nothing, because there is no connection."""
