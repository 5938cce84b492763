"""Motion detection by frame differencing, so that inference can be skipped on unchanged frames."""

from dataclasses import replace

import cv2
import numpy as np

from crowdgauge.video.decoding.decoded_frame import DecodedFrame
from crowdgauge.vision.background import Background, compute_difference, get_thumbnail_size
from crowdgauge.vision.frame import Frame, Pixels

# In 8-bit levels, for one channel of one thumbnail pixel. Averaged sensor noise is below it. A head
# of 5 pixels exceeds it, even where it spans four thumbnail pixels.
_CHANGE_THRESHOLD = 10

# Bounds how long a change below that threshold stays undetected.
_MAX_REFERENCE_AGE_SECONDS = 5.0


class MotionDetector:
    """Sets `Frame.difference` on the frames of one video, and marks the unchanged ones.

    Each frame is compared with the last changed frame, not with its predecessor, so a slow drift
    accumulates until it exceeds the threshold.

    Attributes:
        thumbnail: The last frame at a quarter of its width and height.
        background: The estimate after the last frame.
    """

    def __init__(self, background: Background | None = None) -> None:
        self.background = background
        self.thumbnail: Pixels = np.empty((0, 0, 3), np.uint8)
        self._reference: tuple[Frame, Pixels] | None = None

    def create_frame(
        self,
        decoded_frame: DecodedFrame,
        max_frame_size: int | None = None,
        force_changed: bool = False,
    ) -> Frame:
        """Convert `decoded_frame` to RGB or, if it is unchanged, repeat the reference's pixels."""
        width, height = decoded_frame.get_scaled_size(max_frame_size)
        thumbnail = self.thumbnail = decoded_frame.to_thumbnail(get_thumbnail_size(width, height))
        background = self.background = (
            self.background.update(thumbnail, decoded_frame.time)
            if self.background
            else Background.from_thumbnail(thumbnail, decoded_frame.time)
        )
        if self._reference is not None and not force_changed:
            reference_frame, reference_thumbnail = self._reference
            if (
                0 <= decoded_frame.time - reference_frame.time < _MAX_REFERENCE_AGE_SECONDS
                and (height, width) == reference_frame.pixels.shape[:2]
                and thumbnail.shape == reference_thumbnail.shape
                and cv2.norm(thumbnail, reference_thumbnail, cv2.NORM_INF) <= _CHANGE_THRESHOLD
            ):
                return Frame(
                    reference_frame.pixels,
                    decoded_frame.time,
                    decoded_frame.index,
                    decoded_frame.size,
                    reference_frame_index=reference_frame.index,
                    reference_frame_time=reference_frame.time,
                    capture_time=decoded_frame.capture_time,
                    difference=reference_frame.difference,
                )
        difference = compute_difference(thumbnail, background.image)
        frame = replace(decoded_frame.to_frame(max_frame_size), difference=difference)
        self._reference = frame, thumbnail
        return frame
