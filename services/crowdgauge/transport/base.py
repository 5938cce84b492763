"""The interface between readers and owners: each camera's frames, reader report and latest state.

Every method is synchronous and thread-safe, and raises `TransportError` while the server is
unavailable.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

ReaderStatus = Literal["connecting", "online", "offline", "unauthorized"]

REPLAY_SECONDS = 30
"""The duration of frames that a stream retains for a new owner to replay."""

EXPIRY_SECONDS = 60
"""The TTL of a stream, report or state, from its last accepted write.

Expiry deletes removed cameras, and fencing tokens that a database restore has rolled back.
"""


class TransportError(Exception):
    """The server is unavailable. The message is one line and contains no secret."""


class StreamOffset(NamedTuple):
    """A frame's position in its camera's stream. Later frames compare greater.

    Attributes:
        fencing_token: The token of the reader's lease.
        sequence: Starts at 1 for each token, and is contiguous unless frames were lost.
    """

    fencing_token: int
    sequence: int


START_OFFSET = StreamOffset(0, 0)


@dataclass(frozen=True, slots=True)
class FrameMessage[FrameT]:
    """A frame and its metadata, as the reader sends it to the owner.

    Attributes:
        received_time: Unix time at which the reader had decoded it.
        traceparent: W3C trace context, if the frame is sampled.
        decode_seconds: The duration of decoding and scaling.
    """

    offset: StreamOffset
    frame: FrameT
    received_time: float
    traceparent: str | None = None
    decode_seconds: float = 0.0


@dataclass(frozen=True, slots=True)
class ReaderReport:
    """A camera's connection status, which its reader publishes several times a second.

    Attributes:
        cause: One line without secrets, when the camera is not online.
        time: Unix time of the report. A stale report means that the reader has stopped.
    """

    fencing_token: int
    status: ReaderStatus
    cause: str | None
    time: float


class EncodedState(NamedTuple):
    """A camera's serialized latest state, with the fencing token of its owner."""

    fencing_token: int
    body: bytes


class Transport[FrameT](Protocol):
    """Carries frames to owners, and requested frame sizes to readers. Mappings are by camera id."""

    @property
    def is_blocking(self) -> bool:
        """True if calls do network I/O, so that an event loop must run them on a thread."""

    def publish_frame(self, camera_id: str, message: FrameMessage[FrameT], max_frames: int) -> bool:
        """Append a frame, and drop the oldest beyond `max_frames`.

        Returns False, and appends nothing, unless `message.offset` is the stream's greatest.
        """

    def read_frames(
        self, after: Mapping[str, StreamOffset], limit: int, timeout_seconds: float
    ) -> dict[str, list[FrameMessage[FrameT]]]:
        """Return up to `limit` frames after each camera's offset in `after`, oldest first.

        Waits up to `timeout_seconds` for a first frame from any camera. Cameras without new
        frames are omitted. Reading removes nothing.
        """

    def get_latest_frame(self, camera_id: str) -> FrameMessage[FrameT] | None:
        """Return the last published frame, for a snapshot or to skip a backlog."""

    def trim_frames(self, committed_offsets: Mapping[str, StreamOffset]) -> None:
        """Drop the frames before each offset, which no owner will replay."""

    def put_reports(self, reports: Mapping[str, ReaderReport]) -> None:
        """Replace each report, unless the stored one has a greater fencing token."""

    def get_reports(self, camera_ids: Iterable[str]) -> dict[str, ReaderReport]:
        """Return the reports of the cameras that have one."""

    def put_states(self, states: Mapping[str, EncodedState]) -> None:
        """Replace each state, unless the stored one has a greater fencing token."""

    def get_states(self, camera_ids: Iterable[str]) -> dict[str, EncodedState]:
        """Return the states of the cameras that have one."""

    def put_max_frame_sizes(self, max_frame_sizes: Mapping[str, int]) -> None:
        """Request frames of this long side, in pixels. A request expires unless it is repeated."""

    def get_max_frame_sizes(self, camera_ids: Iterable[str]) -> dict[str, int]:
        """Return the requested frame sizes of the cameras that have one."""

    def remove_camera(self, camera_id: str) -> None:
        """Delete the camera's stream, report, state and requested frame size."""

    def check_connection(self) -> None:
        """Raise `TransportError` unless the server responds."""

    def close(self) -> None:
        """Close the connections."""
