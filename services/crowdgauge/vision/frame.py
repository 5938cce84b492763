"""One video frame or image, ready for analysis."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
TamperKind = Literal["covered", "frozen", "moved"]


@dataclass(frozen=True, slots=True)
class Frame:
    """A frame as it is displayed: upright, with square pixels, and scaled for analysis.

    Attributes:
        pixels: (height, width, 3), RGB. Frames may share the array, so copy it before drawing.
        time: Seconds, increasing from frame to frame. It is relative to the start in a recording,
            and Unix time on a live camera.
        index: The frame's index in its source, from 0, skipped frames included.
        source_size: (width, height) as displayed, before scaling.
        file: The file name, for an image.
        reference_frame_index: If no motion was detected, the `index` of the earlier frame whose
            image `pixels` repeats. None for a changed frame.
        reference_frame_time: That frame's `time`. Indices restart when a camera reconnects, and
            this distinguishes two reference frames with the same index.
        tamper_kind: Why a live camera's frame is unreliable. A `covered` or `frozen` frame cannot
            be counted; a `moved` frame no longer matches the zones and lines.
        capture_time: The Unix time by the camera's own clock, if its stream gives one.
        difference: (height / 4, width / 4), the difference from the scene's background. It
            travels with the frame, so that every owner of a camera computes the same result.
    """

    pixels: Pixels
    time: float
    index: int
    source_size: tuple[int, int]
    file: str | None = None
    reference_frame_index: int | None = None
    reference_frame_time: float = -math.inf
    tamper_kind: TamperKind | None = None
    capture_time: float | None = None
    difference: Pixels | None = None

    @property
    def is_unchanged(self) -> bool:
        return self.reference_frame_index is not None

    def repeats_image_of(self, earlier_frame: "Frame") -> bool:
        """Whether `earlier_frame` is this frame's reference frame, or has the same one."""
        earlier_index = earlier_frame.reference_frame_index
        if earlier_index is None:
            earlier_index = earlier_frame.index
        return (
            self.reference_frame_index == earlier_index
            and self.reference_frame_time <= earlier_frame.time
        )

    def shift_time(self, offset_seconds: float) -> "Frame":
        """Return the frame with `offset_seconds` added to its timestamps."""
        return replace(
            self,
            time=offset_seconds + self.time,
            reference_frame_time=offset_seconds + self.reference_frame_time,
        )

    def __sizeof__(self) -> int:
        return self.pixels.nbytes
