"""Decodes a container's video packets, and recovers from corrupt ones."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.frame import PictureType
from av.video.stream import VideoStream

from crowdgauge.errors import UserError
from crowdgauge.video.decoding.decoded_frame import MAX_PIXELS, DecodedFrame
from crowdgauge.video.decoding.scaling import Scaler, get_display_size

type Packet = "av.Packet[VideoStream]"

# Corruption propagates to later frames until a keyframe. Some streams have few or no keyframes, and
# after this long the artifacts do less harm than dropping more frames would.
_MAX_SKIP_SECONDS = 2.0

# These formats have no timestamps, so FFmpeg synthesizes them.
_UNTIMED_FORMATS = ("mpjpeg", "mjpeg", "h264", "hevc")
# FFmpeg renders text files as video.
_TEXT_FORMATS = ("tty", "bin", "xbin", "adf", "idf")

# The years 2000 to 2200. A camera whose clock is unset counts its uptime from 1900 or 1970.
_CAPTURE_TIME_RANGE = (946_684_800, 7_258_118_400)


@dataclass(frozen=True, slots=True)
class RawFrame:
    """A frame as the codec returns it, before scaling and color conversion.

    Attributes:
        timestamp: The source's timestamp in seconds, which may be wrong.
        index: The position in the stream, from 0.
        is_valid: False for a corrupt frame and for the frames that reference it.
    """

    frame: av.VideoFrame
    timestamp: float | None
    index: int
    pixel_aspect: float
    is_valid: bool


@dataclass(frozen=True, slots=True)
class SkippedFrame:
    """A frame that was not decoded. Its attributes are as in `RawFrame`."""

    timestamp: float | None
    index: int


class Decoder:
    """Decodes a container's video stream. `source_name` appears in error messages.

    Attributes:
        fps: The declared frame rate, which may differ from the actual one.
        read_frame_count: Includes corrupt and skipped frames.
    """

    def __init__(self, container: InputContainer, source_name: str) -> None:
        self.stream = _find_video_stream(container, source_name)
        self.fps = float(self.stream.guessed_rate or self.stream.average_rate or 25)
        self.read_frame_count = 0
        self.corrupt_frame_count = 0
        self._format_name = container.format.name
        self._codec = self.stream.cctx
        self._codec.options = {"max_pixels": str(MAX_PIXELS)}
        self._codec.thread_count = 1
        # The container's aspect ratio overrides the codec's, until the codec's changes.
        self._initial_codec_aspect = self._codec.sample_aspect_ratio
        self._declared_aspect = self.stream.sample_aspect_ratio
        self._scaler = Scaler()
        self._remaining_invalid_frames = 0
        self._keyframe_pts: int | None = None
        self._has_intra_keyframes = False
        self._has_seen_reference_time = False
        self._capture_offset_seconds: float | None = None

    @property
    def can_skip_packets(self) -> bool:
        """Whether packets are in display order and keyframes reference no earlier frame."""
        is_sequential = not (self._codec.has_b_frames or self.corrupt_frame_count)
        return is_sequential and self._has_intra_keyframes

    def enable_threading(self) -> None:
        """Decode frames in parallel on all cores, which adds latency. Call before `decode`."""
        self._codec.thread_type = "AUTO"
        self._codec.thread_count = 0

    def skip_deblocking(self) -> None:
        """Save about 20% of decoding time; errors grow until a keyframe. Call before `decode`."""
        self._codec.options["skip_loop_filter"] = "all"

    def decode(self, packet: Packet | None) -> Iterator[RawFrame]:
        """Yield the frames that `packet` completes. None flushes the buffered frames."""
        if packet and packet.is_keyframe:
            self._keyframe_pts = packet.pts
        self._update_capture_offset(packet)
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            frames = []
            self._skip_to_keyframe()
        if self._remaining_invalid_frames and packet and not frames:  # The codec dropped a frame.
            self.read_frame_count += 1
            self.corrupt_frame_count += 1
        for frame in frames:
            if frame.is_corrupt:
                self._skip_to_keyframe()
            elif frame.key_frame:
                self._remaining_invalid_frames = 0
            if self.read_frame_count and frame.pts is not None and frame.pts == self._keyframe_pts:
                # With intra refresh, keyframes after the first are not I-frames.
                self._has_intra_keyframes = frame.pict_type == PictureType.I
            is_valid = self._remaining_invalid_frames == 0
            if not is_valid:
                self._remaining_invalid_frames -= 1
                self.corrupt_frame_count += 1
            self.read_frame_count += 1
            yield RawFrame(
                frame,
                self._get_timestamp(frame),
                self.read_frame_count - 1,
                self._get_pixel_aspect(),
                is_valid,
            )

    def skip_packets(self, packets: Iterable[Packet]) -> Iterator[RawFrame | SkippedFrame]:
        """Flush buffered frames, then skip `packets`. The next packet must be a keyframe."""
        yield from self.decode(None)
        self._codec.flush_buffers()
        for packet in packets:
            self.read_frame_count += 1
            yield SkippedFrame(self.pts_to_seconds(packet.pts), self.read_frame_count - 1)

    def create_decoded_frame(self, raw_frame: RawFrame, time: float) -> DecodedFrame:
        size = get_display_size(raw_frame.frame, raw_frame.pixel_aspect)
        to_rgb = partial(self._scaler.to_rgb, raw_frame.frame)
        to_thumbnail = partial(self._scaler.to_thumbnail, raw_frame.frame)
        offset, timestamp = self._capture_offset_seconds, raw_frame.timestamp
        capture_time = None if offset is None or timestamp is None else timestamp + offset
        return DecodedFrame(
            time, raw_frame.index, size, to_rgb, to_thumbnail, capture_time=capture_time
        )

    def pts_to_seconds(self, pts: int | None) -> float | None:
        """Convert a presentation timestamp to seconds. None if the format has no timestamps."""
        time_base = self.stream.time_base
        if pts is None or time_base is None or self._format_name in _UNTIMED_FORMATS:
            return None
        return pts * time_base.numerator / time_base.denominator

    def _update_capture_offset(self, packet: Packet | None) -> None:
        """Read the producer reference time, which FFmpeg derives from RTCP sender reports."""
        if not (packet and packet.has_sidedata("prft")):
            return
        # FFmpeg's parser gives the first such packet the side data of the following one.
        if not self._has_seen_reference_time:
            self._has_seen_reference_time = True
            return
        # `AVProducerReferenceTime` starts with the Unix time in microseconds.
        capture_time = struct.unpack_from("q", packet.get_sidedata("prft"))[0] / 1e6
        is_clock_set = _CAPTURE_TIME_RANGE[0] <= capture_time < _CAPTURE_TIME_RANGE[1]
        if (timestamp := self.pts_to_seconds(packet.pts)) is not None:
            self._capture_offset_seconds = capture_time - timestamp if is_clock_set else None

    def _skip_to_keyframe(self) -> None:
        self._remaining_invalid_frames = max(1, round(_MAX_SKIP_SECONDS * min(self.fps, 60)))

    def _get_timestamp(self, frame: av.VideoFrame) -> float | None:
        # AVI stores only the order of decoding.
        return self.pts_to_seconds(frame.dts if self._format_name == "avi" else frame.pts)

    def _get_pixel_aspect(self) -> float:
        aspect = self._codec.sample_aspect_ratio
        if self._declared_aspect and (
            aspect == self._initial_codec_aspect or not self._initial_codec_aspect
        ):
            aspect = self._declared_aspect
        return float(aspect) if aspect and 0.1 < aspect < 10 else 1.0


def _find_video_stream(container: InputContainer, source_name: str) -> VideoStream:
    streams = [
        stream
        for stream in container.streams.video
        if not stream.disposition & Disposition.attached_pic
    ]
    if not streams or container.format.name in _TEXT_FORMATS:
        raise UserError(f"{source_name} contains no video")
    if streams[0].cctx is None:
        raise UserError(f"{source_name} contains video in an unsupported codec")
    return streams[0]
