"""People as RGBA images, and their placement in a frame."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from crowdgauge.training.fixed_camera.samples import BOX, Floats, Sample, decode_image


class Sprite(NamedTuple):
    """One person.

    Attributes:
        pixels: (height, width, 4): RGB from 0 to 255 multiplied by alpha, then alpha from 0 to 1.
        head_box: (x1, y1, x2, y2) in `pixels`.
        foot: The (x, y) on which the person stands.
    """

    pixels: Floats
    head_box: Floats
    foot: tuple[float, float]


class Layer(NamedTuple):
    """A sprite resampled for a frame. `pixels` fills `region`; the boxes are in the frame."""

    pixels: Floats
    region: tuple[slice, slice]
    head_box: Floats
    body_box: Floats


def load_cutout(sample: Sample) -> Sprite:
    pixels = decode_image(sample.image, with_alpha=True).astype(np.float32)
    pixels[..., 3] /= 255
    pixels[..., :3] *= pixels[..., 3:]
    width, height = sample.size
    return Sprite(pixels, sample.targets[0, BOX], (width / 2, height * 0.97))


def warp_sprite(
    sprite: Sprite,
    linear: NDArray[np.float64],
    position: NDArray[np.float64],
    frame_size: tuple[int, int],
) -> Layer | None:
    """Apply `linear`, (2, 2), and put the foot at `position`. None if outside the frame."""
    offset = position - linear @ sprite.foot
    rows, columns = np.nonzero(sprite.pixels[::2, ::2, 3] > 0.5)
    if not len(rows):
        return None
    points = (np.column_stack((columns, rows)) * 2 + 0.5) @ linear.T + offset
    body_box = np.concatenate((points.min(0) - 0.5, points.max(0) + 0.5))
    left, top = np.maximum(body_box[:2] - 3, 0).astype(int)
    right, bottom = np.minimum(body_box[2:] + 4, frame_size).astype(int)
    if right <= left or bottom <= top:
        return None
    # Blurring by the reduction factor prevents aliasing.
    sigma_x, sigma_y = np.clip(0.4 / np.hypot(*linear), 0.1, 4)
    padded = np.pad(sprite.pixels, ((4, 4), (4, 4), (0, 0)))
    blurred = cv2.GaussianBlur(padded, (0, 0), sigma_x, sigmaY=sigma_y)
    matrix = np.column_stack((linear, offset - (left, top) - linear.sum(1) * 3.5 - 0.5))
    pixels = np.asarray(cv2.warpAffine(blurred, matrix, (right - left, bottom - top)), np.float32)
    center = linear @ (sprite.head_box[:2] + sprite.head_box[2:]) / 2 + offset
    radii = np.sqrt(linear**2 @ ((sprite.head_box[2:] - sprite.head_box[:2]) / 2) ** 2)
    head_box = np.concatenate((center - radii, center + radii))
    region = slice(top, bottom), slice(left, right)
    return Layer(pixels, region, head_box.astype(np.float32), body_box.astype(np.float32))


def blend_layer(image: Floats, layer: Layer) -> None:
    """Draw `layer` over `image`, in place."""
    image[layer.region] *= 1 - layer.pixels[..., 3:]
    image[layer.region] += layer.pixels[..., :3]
