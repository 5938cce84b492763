"""The background of a fixed camera, and each frame's difference from it.

Both are computed on thumbnails, whose cells average out sensor noise and slight shake.
"""

from dataclasses import dataclass
from typing import Self, cast

import cv2
import numpy as np

from crowdgauge.vision.frame import Pixels

CELL_SIZE = 4
"""The side of the square of frame pixels that one thumbnail pixel averages."""
UPDATE_INTERVAL_SECONDS = 0.5
INITIAL_STEP = 48
"""Update `n` moves a value by at most `INITIAL_STEP // n` levels, and at least by 1."""
FOREGROUND_LEVEL = 45
"""A cell whose difference exceeds this is foreground."""
MAX_FOREGROUND_RATIO = 0.6
"""With more foreground, the lights have switched or the camera has moved: the estimate restarts."""

_CHANNEL_SUM = np.ones((1, 3), np.float32)


@dataclass(frozen=True, slots=True)
class Background:
    """An approximate running median of thumbnails (McFarlane and Schofield 1995).

    Attributes:
        image: (height, width, 3), RGB.
        update_count: The number of thumbnails absorbed, including the first.
        time: The time of the last thumbnail absorbed, in seconds.
    """

    image: Pixels
    update_count: int
    time: float

    @classmethod
    def from_thumbnail(cls, thumbnail: Pixels, time: float) -> Self:
        return cls(thumbnail.copy(), 1, time)

    def update(self, thumbnail: Pixels, time: float) -> Self:
        """Return the estimate after `thumbnail`, which may have another size than the last."""
        image = self.image
        if image.shape != thumbnail.shape:
            image = cast(Pixels, cv2.resize(image, thumbnail.shape[1::-1]))
        elif 0 <= time - self.time < UPDATE_INTERVAL_SECONDS:
            return self
        is_foreground = compute_difference(thumbnail, image) > FOREGROUND_LEVEL
        if np.count_nonzero(is_foreground) > MAX_FOREGROUND_RATIO * is_foreground.size:
            return self.from_thumbnail(thumbnail, time)
        # Large early steps erase the people who were in the first frame.
        steps = np.full_like(image, max(1, INITIAL_STEP // (self.update_count + 1)))
        clamped = cv2.min(cv2.max(thumbnail, cv2.subtract(image, steps)), cv2.add(image, steps))
        return type(self)(cast(Pixels, clamped), self.update_count + 1, time)


def get_thumbnail_size(width: int, height: int) -> tuple[int, int]:
    return -(-width // CELL_SIZE), -(-height // CELL_SIZE)


def create_thumbnail(pixels: Pixels) -> Pixels:
    size = get_thumbnail_size(*pixels.shape[1::-1])
    return cast(Pixels, cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))


def compute_difference(thumbnail: Pixels, background: Pixels) -> Pixels:
    """Return (height, width): the sum of the absolute RGB differences, at most 255."""
    return cast(Pixels, cv2.transform(cv2.absdiff(thumbnail, background), _CHANNEL_SUM))


def append_difference(pixels: Pixels, difference: Pixels | None) -> Pixels:
    """Return (height, width, 4): RGB, then `difference` scaled to that size, or 0 for None."""
    size = pixels.shape[1::-1]
    channel = np.zeros(size[::-1], np.uint8) if difference is None else cv2.resize(difference, size)
    return cast(Pixels, cv2.insertChannel(channel, cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA), 3))


def build_input(pixels: Pixels, background: Pixels | None) -> Pixels:
    """Return `append_difference` of `pixels`, given a `background` of the same size."""
    if background is None:
        return append_difference(pixels, None)
    difference = compute_difference(create_thumbnail(pixels), create_thumbnail(background))
    return append_difference(pixels, difference)
