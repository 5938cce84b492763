"""Writes annotated frames as H.264 video."""

from fractions import Fraction
from pathlib import Path

import av
from av.video.reformatter import ColorRange, Colorspace

from crowdgauge.vision.frame import Pixels

VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov")
TIME_BASE = Fraction(1, 1000)


class VideoWriter:
    """Writes each frame with its own timestamp, so playback is real-time at any sampling rate.

    The first frame sets the size. `fps` is only the declared frame rate.
    """

    def __init__(self, path: Path, fps: float) -> None:
        path.write_bytes(b"")  # FFmpeg would report an invalid path only at the first packet.
        self._container = av.open(f"file:{path}", "w")
        self._stream = self._container.add_stream(
            "libx264", Fraction(fps).limit_denominator(1001), {"preset": "veryfast", "crf": "21"}
        )
        self._codec = self._stream.cctx
        self._codec.pix_fmt = "yuv420p"
        self._codec.time_base = TIME_BASE
        # Without these tags, players infer the color space from the frame size.
        self._codec.colorspace = Colorspace.ITU709
        self._codec.color_range = ColorRange.MPEG
        self._last_pts = -1

    def write(self, pixels: Pixels, time: float) -> None:
        """Append (height, width, 3) RGB `pixels`, displayed at `time` seconds."""
        if self._last_pts < 0:
            # yuv420p requires even dimensions.
            self._codec.height, self._codec.width = (
                length + length % 2 for length in pixels.shape[:2]
            )
        frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
            self._codec.width,
            self._codec.height,
            "yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
        )
        self._last_pts = max(self._last_pts + 1, round(time / TIME_BASE))
        frame.pts, frame.time_base = self._last_pts, TIME_BASE
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            if self._last_pts >= 0:
                self._container.mux(self._stream.encode(None))
