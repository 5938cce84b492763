"""Anonymizes faces, whether or not they were detected."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from crowdgauge.vision.frame import Pixels

HEAD_MARGIN_RATIO = 0.3
"""The padding on each side as a fraction of the box size. Some boxes are estimated from a body."""

# A weak blur can be inverted. Four mean colours hold too little information to restore a face.
_HEAD_GRID_SIZE = (2, 2)

FRAME_SAMPLE_COUNT = 40
"""The number of samples that a blurred frame keeps along its longer side."""


def blur_frame(pixels: Pixels, heads: NDArray[np.floating]) -> Pixels:
    """Return a copy of `pixels`, downsampled to `FRAME_SAMPLE_COUNT` and scaled back up.

    Downsampling anonymizes the faces that are missing from `heads`. `blur_heads` is applied first,
    because a face close to the camera spans many samples. The arguments are those of `blur_heads`.
    """
    image = Image.fromarray(blur_heads(pixels, heads))
    width, height = (
        max(1, round(FRAME_SAMPLE_COUNT * length / max(image.size))) for length in image.size
    )
    samples = image.resize((width, height), Image.Resampling.BILINEAR)
    return np.asarray(samples.resize(image.size, Image.Resampling.BICUBIC))


def blur_heads(pixels: Pixels, heads: NDArray[np.floating]) -> Pixels:
    """Return a copy of `pixels` in which each head box is reduced to four mean colours.

    Args:
        pixels: (height, width, 3) RGB.
        heads: (n, 4) boxes as left, top, right, bottom, in fractions of the frame.
    """
    image = Image.fromarray(pixels)
    margins = HEAD_MARGIN_RATIO * (heads[:, 2:] - heads[:, :2])
    top_lefts = np.floor((heads[:, :2] - margins).clip(0, 1) * image.size)
    bottom_rights = np.ceil((heads[:, 2:] + margins).clip(0, 1) * image.size)
    for left, top, right, bottom in np.hstack([top_lefts, bottom_rights]).astype(int).tolist():
        if right > left and bottom > top:
            cells = image.resize(_HEAD_GRID_SIZE, Image.Resampling.BOX, (left, top, right, bottom))
            patch = cells.resize((right - left, bottom - top), Image.Resampling.BILINEAR)
            image.paste(patch, (left, top))
    return np.asarray(image)
