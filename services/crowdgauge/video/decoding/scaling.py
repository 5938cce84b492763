"""Converts a codec's frame, in any pixel format, to upright RGB of a requested size."""

import threading
from typing import cast

import cv2
import numpy as np
from av import VideoFrame
from av.video.plane import VideoPlane
from av.video.reformatter import VideoReformatter

from crowdgauge.video.decoding.decoded_frame import Size
from crowdgauge.video.decoding.hdr import HDR_TRANSFER_FUNCTIONS, tone_map_to_sdr
from crowdgauge.vision.frame import Pixels
from crowdgauge.vision.resize import resize_image

_YUV420_FORMATS = ("yuv420p", "yuvj420p")
_YUV_TO_RGB = np.array([[1.16, 0, 1.6, -223], [1.16, -0.39, -0.81, 136], [1.16, 2.02, 0, -277]])


def get_display_size(frame: VideoFrame, pixel_aspect: float) -> Size:
    width, height = max(1, round(frame.width * pixel_aspect)), frame.height
    return (height, width) if _get_quarter_turns(frame) % 2 else (width, height)


def _get_quarter_turns(frame: VideoFrame) -> int:
    return round(frame.rotation / 90) % 4


def _subsample_rows(plane: VideoPlane, output_height: int) -> Pixels:
    """Return about four rows per output row: enough to average out noise, with fewer reads."""
    rows = np.frombuffer(cast(bytes, plane), np.uint8).reshape(plane.height, -1)
    return rows[:: max(1, round(plane.height / (4 * output_height))), : plane.width]


class Scaler(threading.local):
    """Caches one stream's scaling contexts, separately for each thread."""

    def __init__(self) -> None:
        self._downscaler = VideoReformatter()
        self._rgb_converter = VideoReformatter()
        self._thumbnail_converter = VideoReformatter()

    def to_rgb(self, frame: VideoFrame, size: Size) -> Pixels:
        """Return upright (height, width, 3) RGB pixels. `size` is (width, height)."""
        quarter_turns = _get_quarter_turns(frame)
        width, height = size[::-1] if quarter_turns % 2 else size
        # Area interpolation preserves heads of a few pixels that point sampling would alias, and
        # downscaling before the color conversion saves a third of the time.
        scaled_frame = self._downscaler.reformat(
            frame,
            width,
            height,
            None if frame.format.is_planar else "yuv444p",
            interpolation="AREA",
            threads=1,
        )
        rgb_frame = self._rgb_converter.reformat(scaled_frame, format="rgb24", threads=1)
        pixels = cast(Pixels, rgb_frame.to_ndarray())
        if frame.color_trc in HDR_TRANSFER_FUNCTIONS:
            pixels = tone_map_to_sdr(pixels, frame.color_trc)
        if frame.interlaced_frame:  # Blending adjacent rows removes combing.
            pixels = cast(Pixels, cv2.GaussianBlur(pixels, (1, 3), 0))
        return np.ascontiguousarray(np.rot90(pixels, quarter_turns))

    def to_thumbnail(self, frame: VideoFrame, size: Size) -> Pixels:
        """Return approximate, upright RGB in a fraction of the time that `to_rgb` takes."""
        quarter_turns = _get_quarter_turns(frame)
        size = size[::-1] if quarter_turns % 2 else size
        if frame.format.name not in _YUV420_FORMATS:
            frame = self._thumbnail_converter.reformat(
                frame, *size, "yuv444p", interpolation="AREA", threads=1
            )
        planes = [resize_image(_subsample_rows(plane, size[1]), size) for plane in frame.planes]
        pixels = cast(Pixels, cv2.transform(cv2.merge(planes), _YUV_TO_RGB))
        return np.ascontiguousarray(np.rot90(pixels, quarter_turns))
