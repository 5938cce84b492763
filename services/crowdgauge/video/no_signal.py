"""Detection of the card that a recorder streams for a dead channel."""

from typing import cast

import cv2
import numpy as np

from crowdgauge.vision.frame import Pixels

_MAX_WIDTH = 640

# In 8-bit gray levels.
_BACKGROUND_TOLERANCE = 2
_MIN_FOREGROUND_CONTRAST = 24

_MIN_FLAT_RATIO = 0.5
_MAX_TEXTURE_RATIO = 0.01
# Compression artifacts extend one transform block beyond an edge.
_RINGING_KERNEL = np.ones((17, 17), np.uint8)
# Joins the glyphs of a word into one connected component.
_WORD_KERNEL = np.ones((3, 15), np.uint8)


def is_no_signal_card(gray: Pixels) -> bool:
    """Whether a grayscale image is text or a centered icon on a noise-free background.

    The background is one color in each row, which allows vertical gradients and banners. A
    camera's image of a dark or plain room has noise, shading or objects that are neither.
    """
    samples = gray[4::16, 4::16]
    if np.count_nonzero(samples[:, 1:] == samples[:, :-1]) <= _MIN_FLAT_RATIO * samples.size:
        return False
    while gray.shape[1] > 1.5 * _MAX_WIDTH:
        gray = cast(Pixels, cv2.pyrDown(gray))
    height, width = gray.shape
    border = max(1, width // 16)
    row_levels = np.median(np.hstack((gray[:, :border:2], gray[:, -border::2])), axis=1)
    contrast = cv2.absdiff(gray, row_levels.astype(np.uint8)[:, None].repeat(width, axis=1))
    foreground = (contrast > _MIN_FOREGROUND_CONTRAST).view(np.uint8)
    is_background = cv2.dilate(foreground, _RINGING_KERNEL) == 0
    background_area = np.count_nonzero(is_background)
    texture_area = np.count_nonzero(is_background & (contrast > _BACKGROUND_TOLERANCE))
    if (
        background_area < _MIN_FLAT_RATIO * gray.size
        or texture_area > _MAX_TEXTURE_RATIO * background_area
    ):
        return False
    words = cv2.morphologyEx(foreground, cv2.MORPH_CLOSE, _WORD_KERNEL)
    # The top and bottom margins hold the on-screen display, over a live scene too.
    margin, has_message = height // 7, False
    for contour in cv2.findContours(words, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, box_width, box_height = cv2.boundingRect(contour)
        if top + box_height <= margin or top >= height - margin or box_height < 5:
            continue
        mask = foreground[top : top + box_height, left : left + box_width]
        is_centered = abs(2 * left + box_width - width) < 0.04 * width
        if box_height < height / 4 and _is_text(mask):
            has_message = True
        elif box_height > 1.4 * box_width or min(left, top) == 0 or left + box_width == width:
            return False  # The shape of a person or a door, or an object that leaves the frame.
        elif is_centered and height / 10 < box_height and top < height / 2 < top + box_height:
            has_message = True
    return has_message


def _is_text(mask: Pixels) -> bool:
    """Whether a foreground mask is wide, with several strokes that are thinner than it is tall."""
    height, width = mask.shape
    stroke_counts = np.count_nonzero(mask[:, 1:] > mask[:, :-1], axis=1)
    kernel = np.ones((2 * height // 3 + 1,) * 2, np.uint8)
    solid = cv2.erode(mask, kernel, borderValue=(0,))
    return bool(width >= 2 * height and stroke_counts.max() >= 3 and not solid.any())
