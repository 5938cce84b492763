"""Changes between a background and a frame that are not people. Each works in place."""

import cv2
import numpy as np
from numpy.random import Generator

from crowdgauge.training.fixed_camera.samples import Floats


def create_smooth_noise(rng: Generator, shape: tuple[int, ...], cell_size: float) -> Floats:
    """Return (height, width) of roughly standard normal noise that varies over `cell_size`."""
    grid = rng.standard_normal([int(length / cell_size) + 2 for length in shape[:2]], np.float32)
    return np.asarray(cv2.resize(grid, shape[1::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def add_light_patches(rng: Generator, image: Floats) -> None:
    """Add the shadows of clouds and trees, or patches of sun and headlights."""
    noise = create_smooth_noise(rng, image.shape, rng.uniform(12, 160))
    mask = ((noise - rng.uniform(0, 1.5)) * rng.uniform(0.7, 8)).clip(0, 1)
    image *= 1 + mask[..., None] * (rng.uniform(-0.6, 0.9) + rng.normal(0, 0.05, 3))


def add_precipitation(rng: Generator, image: Floats) -> None:
    """Add streaks of rain, or snowflakes."""
    height, width = image.shape[:2]
    mask = np.zeros((height, width), np.uint8)
    streak = np.array((rng.normal(0, 0.3), 1)) * rng.uniform(0, 35)
    max_thickness = rng.integers(1, 5)
    for start in rng.uniform(0, (width, height), (rng.integers(20, 500), 2)):
        ends = np.array((start, start + streak * rng.uniform(0.4, 1)), int).tolist()
        thickness = int(rng.integers(1, max_thickness + 1))
        cv2.line(mask, ends[0], ends[1], (int(rng.integers(30, 190)),), thickness)
    image += (240 - image) * (cv2.blur(mask, (2, 2))[..., None] / np.float32(255))


def add_sway(rng: Generator, image: Floats) -> None:
    """Displace parts of `image` by a few pixels, as wind moves foliage."""
    amplitude = create_smooth_noise(rng, image.shape, 120).clip(0, 1) * rng.uniform(1, 4)
    rows, columns = np.indices(image.shape[:2], np.float32)
    columns += amplitude * create_smooth_noise(rng, image.shape, 10)
    rows += amplitude * create_smooth_noise(rng, image.shape, 10)
    image[:] = cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def add_objects(rng: Generator, image: Floats, texture: Floats, pixels_per_metre: float) -> None:
    """Add boxes and ellipses of `texture`, from the size of a bag to that of a vehicle."""
    height, width = image.shape[:2]
    mask = np.zeros((height, width), np.uint8)
    for center in rng.uniform(0, (width, height), (rng.integers(1, 7), 2)):
        size = np.exp(rng.uniform(-1.6, 1.2) + rng.normal(0, 0.35, 2)) * pixels_per_metre
        box = (center[0], center[1]), (size[0], size[1]), rng.uniform(0, 180)
        if rng.random() < 0.3:
            cv2.ellipse(mask, box, (255,), -1)
        else:
            cv2.fillConvexPoly(mask, cv2.boxPoints(box).astype(np.int32), (255,))
    alpha = cv2.GaussianBlur(mask, (3, 3), 0.7)[..., None] / np.float32(255)
    image += (texture * rng.uniform(0.15, 1.1) - image) * alpha
