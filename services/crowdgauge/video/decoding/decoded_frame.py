"""A decoded frame that is scaled and converted to RGB on demand."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, cast

import cv2

from crowdgauge.vision.frame import Frame, Pixels
from crowdgauge.vision.resize import resize_image

Size = tuple[int, int]

MAX_PIXELS = 120_000_000
"""Above any camera's resolution. A small file can declare a size that exhausts memory."""

_ROTATE_CODES = {
    90: cv2.ROTATE_90_CLOCKWISE,
    180: cv2.ROTATE_180,
    270: cv2.ROTATE_90_COUNTERCLOCKWISE,
}


def _rotate_pixels(pixels: Pixels, degrees: int) -> Pixels:
    return cast(Pixels, cv2.rotate(pixels, _ROTATE_CODES[degrees])) if degrees else pixels


@dataclass(frozen=True, slots=True)
class DecodedFrame:
    """What a source yields. `time`, `index`, `file` and `capture_time` are as in `Frame`.

    Attributes:
        size: The display (width, height).
        to_rgb: Takes a (width, height) and returns (height, width, 3) RGB pixels.
        to_thumbnail: A fast approximation of `to_rgb`, comparable only with other thumbnails.
        follows_keyframe: A live source sent a keyframe since the previous sampled frame.
        follows_skip: Packets were skipped since the previous sampled frame, to clear a backlog.
        decode_seconds: The decoding time, for a live source.
        rotation_degrees: The clockwise rotation that `rotate` applied.
    """

    time: float
    index: int
    size: Size
    to_rgb: Callable[[Size], Pixels]
    to_thumbnail: Callable[[Size], Pixels]
    file: str | None = None
    follows_keyframe: bool = False
    follows_skip: bool = False
    decode_seconds: float = 0.0
    capture_time: float | None = None
    rotation_degrees: int = 0

    @classmethod
    def from_pixels(cls, pixels: Pixels, time: float, index: int, file: str | None = None) -> Self:
        source_size = (pixels.shape[1], pixels.shape[0])

        def to_rgb(size: Size) -> Pixels:
            if size == source_size:
                return pixels
            return cast(Pixels, cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))

        return cls(time, index, source_size, to_rgb, partial(resize_image, pixels), file)

    def rotate(self, degrees: int) -> Self:
        """Return the frame turned clockwise by a camera's `rotate`."""
        if not degrees:
            return self

        def rotate_size(size: Size) -> Size:
            return size if degrees == 180 else (size[1], size[0])

        return replace(
            self,
            size=rotate_size(self.size),
            to_rgb=lambda size: _rotate_pixels(self.to_rgb(rotate_size(size)), degrees),
            to_thumbnail=lambda size: _rotate_pixels(self.to_thumbnail(rotate_size(size)), degrees),
            rotation_degrees=degrees,
        )

    def undo_rotation(self, pixels: Pixels) -> Pixels:
        """Return `pixels` as the source sent them, in which its overlay text is horizontal."""
        return _rotate_pixels(pixels, -self.rotation_degrees % 360)

    def get_scaled_size(self, max_frame_size: int | None) -> Size:
        """Return the (width, height) with the long side at most `max_frame_size` pixels."""
        width, height = self.size
        scale = min(1.0, max_frame_size / max(self.size)) if max_frame_size else 1.0
        return max(1, round(width * scale)), max(1, round(height * scale))

    def to_frame(self, max_frame_size: int | None = None) -> Frame:
        """Convert to RGB with the long side at most `max_frame_size` pixels. Thread-safe."""
        pixels = self.to_rgb(self.get_scaled_size(max_frame_size))
        return Frame(
            pixels, self.time, self.index, self.size, self.file, capture_time=self.capture_time
        )


LiveFrames = Generator[DecodedFrame | None]
"""A live source's sampled frames, with None as a heartbeat for any other activity."""
