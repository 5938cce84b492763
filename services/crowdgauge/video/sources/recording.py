"""Reads a video file, an image or a directory of images, without real-time pacing."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Protocol, cast

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from crowdgauge.errors import UserError
from crowdgauge.video.clocks import RecordingClock
from crowdgauge.video.decoding.decoded_frame import DecodedFrame
from crowdgauge.video.decoding.decoder import Decoder, Packet, SkippedFrame
from crowdgauge.video.decoding.gop_skipping import decode_with_gop_skipping
from crowdgauge.video.sampling import FrameSampler
from crowdgauge.video.sources.images import ImageSequence, is_image_file

# Below this size, passing frames between threads costs more than it saves.
_MIN_THREADED_PIXELS = 1280 * 720
_TRUNCATION_TOLERANCE_SECONDS = 0.5

# At this size and keyframe interval, downscaling averages out block artifacts.
_SKIP_DEBLOCKING_MIN_PIXELS = 1920 * 1080
_SKIP_DEBLOCKING_MAX_GOP_SIZE = 64
_PROBE_PACKET_COUNT = 600


class Recording(Protocol):
    """A single-pass iterable of frames.

    Attributes:
        is_image_sequence: Whether the frames are independent images.
        fps: The rate at which a video was captured. By default, the rate that it declares.
        declared_frame_count: The source's frame count before sampling, if known.
        read_frame_count: The number of frames read so far, sampled or not.
        read_errors: One message per read error. Complete once iteration ends.
    """

    is_image_sequence: bool
    fps: float | None
    declared_frame_count: int | None
    read_frame_count: int
    read_errors: list[str]

    def __iter__(self) -> Iterator[DecodedFrame]: ...


def open_recording(
    path: Path, fps: float | None = None, use_threads: bool = True, capture_fps: float | None = None
) -> Recording:
    """Open a video, an image or a directory of images.

    Args:
        fps: The sampling rate for a video. None yields every frame.
        use_threads: Decode a large video on all cores.
        capture_fps: The rate at which a video was captured, if it plays at another. Frame times,
            and `fps`, are then in captured time.
    """
    try:
        return (
            ImageSequence(path)
            if path.is_dir() or is_image_file(path)
            else VideoFile(path, fps, use_threads, capture_fps)
        )
    except av.InvalidDataError, av.EOFError:
        raise UserError(f"{path} {_diagnose_unreadable_file(path)}") from None
    except (av.FFmpegError, OSError) as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


def _diagnose_unreadable_file(path: Path) -> str:
    if path.stat().st_size == 0:
        return "is empty"
    with path.open("rb") as file:
        if file.read(8)[4:] == b"ftyp":
            return "has no index: it is truncated, or is still being recorded"
    return "is not a video or an image"


class VideoFile:
    """A `Recording` of a video. Use `open_recording`, which translates errors to `UserError`."""

    is_image_sequence = False

    def __init__(
        self, path: Path, fps: float | None, use_threads: bool, capture_fps: float | None
    ) -> None:
        self._path = path
        self._container = _open_container(path)
        self._decoder = Decoder(self._container, str(path))
        self._time_scale = self._decoder.fps / capture_fps if capture_fps else 1.0
        self._sampler = FrameSampler(fps and fps * self._time_scale)  # In playback time.
        stream = self._decoder.stream
        pixel_count = stream.cctx.width * stream.cctx.height
        if use_threads and pixel_count >= _MIN_THREADED_PIXELS:
            self._decoder.enable_threading()
        if pixel_count >= _SKIP_DEBLOCKING_MIN_PIXELS and _has_short_gops(path, stream.index):
            self._decoder.skip_deblocking()
        self._declared_seconds = _get_declared_seconds(self._container, stream)
        self._read_seconds = 0.0
        self.fps: float | None = capture_fps or self._decoder.fps
        self.declared_frame_count = (
            stream.frames or round(self._declared_seconds * self._decoder.fps) or None
        )
        self.read_frame_count = 0
        self.read_errors: list[str] = []

    def __iter__(self) -> Iterator[DecodedFrame]:
        clock = RecordingClock(1 / self._decoder.fps)
        is_empty = True
        with self._container:
            frames = decode_with_gop_skipping(
                self._decoder, self._read_packets(), self._sampler.fps
            )
            for frame, next_frame in pairwise(chain(frames, [None])):
                assert frame is not None
                time = clock.assign_time(
                    frame.timestamp, next_frame.timestamp if next_frame else None
                )
                self.read_frame_count = frame.index + 1
                if isinstance(frame, SkippedFrame):
                    # If this frame was due, the next decoded frame is sampled instead.
                    if not self._sampler.is_due(time):
                        self._sampler.sample_frame(time)
                elif frame.is_valid and self._sampler.sample_frame(time):
                    is_empty = False
                    yield self._decoder.create_decoded_frame(frame, time * self._time_scale)
        if is_empty:
            raise UserError(f"{self._path} contains no decodable frame")
        self._record_read_errors()

    def _read_packets(self) -> Iterator[Packet]:
        start_seconds = max(0, self._container.start_time or 0) / av.time_base
        try:
            for packet in self._container.demux():
                if packet.pts is not None:  # Any stream: audio may outlast video.
                    end_seconds = (packet.pts + (packet.duration or 0)) * packet.time_base
                    self._read_seconds = max(self._read_seconds, float(end_seconds) - start_seconds)
                if packet.size and packet.stream_index == self._decoder.stream.index:
                    yield cast(Packet, packet)
        except av.FFmpegError as error:
            self.read_errors.append(f"{self._path} could not be read to its end: {error.strerror}")

    def _record_read_errors(self) -> None:
        missing_seconds = self._declared_seconds - self._read_seconds
        if (
            self._read_seconds
            and missing_seconds > _TRUNCATION_TOLERANCE_SECONDS + 1 / self._decoder.fps
        ):
            self.read_errors.append(
                f"{self._path} is truncated: it ends at {self._read_seconds:.1f} s "
                f"of {self._declared_seconds:.1f} s"
            )
        if corrupt_count := self._decoder.corrupt_frame_count:
            self.read_errors.append(
                f"{self._path} is corrupt or truncated: {corrupt_count} of its frames were skipped"
            )


def _open_container(path: Path) -> InputContainer:
    # A local playlist must not open a network connection.
    options = {"protocol_whitelist": "file"}
    return av.open(f"file:{path}", "r", container_options=options)


def _has_short_gops(path: Path, stream_index: int) -> bool:
    # Scan packets instead of the index, so that the result is the same for every container.
    packets_since_keyframe = 0
    with suppress(av.FFmpegError), _open_container(path) as container:
        for packet in islice(container.demux(stream_index), _PROBE_PACKET_COUNT):
            packets_since_keyframe = 0 if packet.is_keyframe else packets_since_keyframe + 1
            if packets_since_keyframe >= _SKIP_DEBLOCKING_MAX_GOP_SIZE:
                return False
    return True


def _get_declared_seconds(container: InputContainer, stream: VideoStream) -> float:
    if container.format.name == "avi" and stream.time_base:
        # For a truncated AVI file, FFmpeg shortens the duration to match the data.
        return float(stream.frames * stream.time_base)
    seconds = (container.duration or 0) / av.time_base
    if container.format.name.startswith("matroska"):  # Its duration includes the start offset.
        seconds -= max(0, container.start_time or 0) / av.time_base
    return seconds
