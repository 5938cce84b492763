"""Scaling and padding of images."""

import cv2
import numpy as np

from crowdgauge.vision.frame import Pixels

SIZE_MULTIPLE = 32
"""The models' largest stride. `letterbox` pads the width and the height to a multiple of it."""
PAD_VALUE = 114


def letterbox(
    pixels: Pixels, input_size: int, *, stretch: bool = False
) -> tuple[Pixels, tuple[int, int]]:
    """Scale an image's long side to `input_size`, and pad it on the right and at the bottom.

    Args:
        pixels: (height, width, 3), or with a fourth channel, which is padded with 0.
        input_size: In pixels.
        stretch: Scale to a square of `input_size` instead, ignoring the aspect ratio.

    Returns:
        The model's input, and the (width, height) of its content without the padding.
    """
    if stretch:
        return resize_image(pixels, (input_size, input_size)), (input_size, input_size)
    height, width = pixels.shape[:2]
    scale = input_size / max(width, height)
    width, height = max(1, round(width * scale)), max(1, round(height * scale))
    pixels = resize_image(pixels, (width, height))
    bottom_padding, right_padding = -height % SIZE_MULTIPLE, -width % SIZE_MULTIPLE
    if bottom_padding or right_padding:
        padded = cv2.copyMakeBorder(
            pixels, 0, bottom_padding, 0, right_padding, cv2.BORDER_CONSTANT, value=(PAD_VALUE,) * 3
        )
        pixels = np.asarray(padded, np.uint8)
    return pixels, (width, height)


def resize_image(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """Scale `pixels` to `size`, which is (width, height)."""
    # Below half size, bilinear interpolation skips pixels and can miss small heads. Halving first
    # averages all pixels, at a much lower cost than area interpolation by a non-integer factor.
    while pixels.shape[1] >= 2 * size[0] and pixels.shape[0] >= 2 * size[1]:
        half_size = (pixels.shape[1] // 2, pixels.shape[0] // 2)
        pixels = np.asarray(cv2.resize(pixels, half_size), np.uint8)
    if pixels.shape[1::-1] == size:
        return pixels
    # The same interpolation as `cv2.resize`, which takes twice as long.
    x_scale, y_scale = pixels.shape[1] / size[0], pixels.shape[0] / size[1]
    transform = np.array([[x_scale, 0, x_scale / 2 - 0.5], [0, y_scale, y_scale / 2 - 0.5]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpAffine(pixels, transform, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(warped, np.uint8)
