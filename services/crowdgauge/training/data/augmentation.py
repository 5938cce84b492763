"""Random training crops: scale, flip, tilt, mosaic, occlusion, blur and compression."""

import math
from collections.abc import Callable
from random import Random

import cv2
import numpy as np
from numpy.typing import NDArray

from crowdgauge.training.data.dataset import Sample
from crowdgauge.training.labels.targets import (
    BODY,
    BOX,
    HARD_NEGATIVE,
    HEAD,
    IGNORE_HEADS,
    KIND,
    TargetRows,
)
from crowdgauge.training.recipe import Augmentation, DatasetConfig
from crowdgauge.vision.resize import PAD_VALUE

Pixels = NDArray[np.uint8]
Sampler = Callable[[], tuple[DatasetConfig, Sample]]

MIN_HEAD_PIXELS = 3
MIN_BODY_PIXELS = 14
MIN_VISIBLE_BODY_RATIO = 0.3
MAX_TILT_RADIANS = 0.2
OVERHEAD_ROTATION_PROBABILITY = 0.6


class CropAugmenter:
    """Renders augmented crops of the samples that a `Sampler` returns.

    Args:
        stretch_to_square: Stretch each image to a square first, as a fixed-size network does.
    """

    def __init__(self, config: Augmentation, rng: Random, stretch_to_square: bool) -> None:
        self._config, self._rng, self._stretch_to_square = config, rng, stretch_to_square

    def render_crop(self, canvas: Pixels, sampler: Sampler) -> TargetRows:
        """Fill `canvas`, (crop, crop, 3), and return its target rows in canvas pixels."""
        targets = self._render_tiles(canvas, sampler)
        if self._sample_bool(self._config.mixup):
            mixup_canvas = np.empty_like(canvas)
            targets = np.vstack((targets, self._render_tiles(mixup_canvas, sampler)))
            mixup_ratio = self._rng.betavariate(32, 32)
            cv2.addWeighted(canvas, mixup_ratio, mixup_canvas, 1 - mixup_ratio, 0, canvas)
        if self._sample_bool(self._config.occlude):
            targets = self._add_occlusion(canvas, targets)
        if self._sample_bool(self._config.degrade):
            self._degrade_quality(canvas)
        return targets

    def _sample_bool(self, probability: float) -> bool:
        return self._rng.random() < probability

    def _sample_log_uniform(self, low: float, high: float) -> float:
        return math.exp(self._rng.uniform(math.log(low), math.log(high)))

    def _render_tiles(self, canvas: Pixels, sampler: Sampler) -> TargetRows:
        crop_size = len(canvas)
        tiles = [(0, 0, crop_size, crop_size)]
        if self._sample_bool(self._config.mosaic):
            x, y = (self._rng.randint(crop_size // 4, crop_size * 3 // 4) for _ in range(2))
            tiles = [
                (0, 0, x, y),
                (x, 0, crop_size, y),
                (0, y, x, crop_size),
                (x, y, crop_size, crop_size),
            ]
        return np.vstack([self._render_tile(canvas, tile, *sampler()) for tile in tiles])

    def _render_tile(
        self,
        canvas: Pixels,
        tile: tuple[int, int, int, int],
        dataset_config: DatasetConfig,
        sample: Sample,
    ) -> TargetRows:
        left, top, right, bottom = tile
        rotation = self._sample_rotation(dataset_config)
        scale = self._sample_scale(dataset_config, sample)
        linear = rotation * scale
        half_size = np.array((right - left, bottom - top)) / 2
        offset = half_size - linear @ self._sample_center(sample, half_size @ abs(rotation) / scale)
        canvas[top:bottom, left:right] = _warp_image(sample.pixels, linear, offset, half_size * 2)

        targets = sample.targets[sample.targets[:, KIND] != HARD_NEGATIVE]
        boxes = targets[:, BOX.start :].reshape(-1, 2, 2, 2)
        centers = (boxes[:, :, 0] + boxes[:, :, 1]) / 2 @ linear.T + (offset + (left, top))
        # Heads and bodies are roughly elliptical, so a rotated box bounds the inscribed ellipse.
        radii = np.sqrt(((boxes[:, :, 1] - boxes[:, :, 0]) / 2) ** 2 @ (linear**2).T)
        targets[:, BOX.start :] = np.stack((centers - radii, centers + radii), 2).reshape(-1, 8)
        return clip_targets(targets, tile)

    def _sample_rotation(self, dataset_config: DatasetConfig) -> NDArray[np.float64]:
        angle = 0.0
        if self._sample_bool(
            OVERHEAD_ROTATION_PROBABILITY if dataset_config.overhead else self._config.turn
        ):
            angle = self._rng.uniform(-math.pi, math.pi)
        elif self._sample_bool(self._config.tilt):
            angle = self._rng.uniform(-MAX_TILT_RADIANS, MAX_TILT_RADIANS)
        cos, sin, flip = math.cos(angle), math.sin(angle), self._rng.choice((-1, 1))
        return np.array(((cos * flip, -sin), (sin * flip, cos)))

    def _sample_scale(self, dataset_config: DatasetConfig, sample: Sample) -> NDArray[np.float64]:
        size = np.array(sample.image.size)
        long_side = self._sample_log_uniform(*self._config.sides) * dataset_config.zoom
        aspect_jitter = self._sample_log_uniform(0.88, 1.14)
        return np.asarray(
            np.array((aspect_jitter, 1 / aspect_jitter))
            * long_side
            / (size if self._stretch_to_square else size.max())
        )

    def _sample_center(
        self, sample: Sample, half_extent: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Return the image (x, y) at the tile's center, biased toward labelled people."""
        size, targets = np.array(sample.image.size), sample.targets
        uniform = np.array((self._rng.random(), self._rng.random()))
        point = uniform * size
        if len(targets) and self._sample_bool(0.6):
            target = targets[self._rng.randrange(len(targets))]
            if target[KIND] <= BODY:
                point = (target[BOX][:2] + target[BOX][2:]) / 2 + (
                    uniform * 2 - 1
                ) * half_extent * 0.8
        # Include some padding occasionally, as letterboxing does at inference.
        margin = half_extent * 0.9
        return np.asarray(np.where(size > 2 * margin, point.clip(margin, size - margin), size / 2))

    def _add_occlusion(self, canvas: Pixels, targets: TargetRows) -> TargetRows:
        """Draw a solid rectangle over part of one body, simulating a post or a sign."""
        bodies = targets[targets[:, KIND] == BODY, BOX]
        if not len(bodies):
            return targets
        x1, y1, x2, y2 = bodies[self._rng.randrange(len(bodies))]
        width_ratio, height_ratio = self._rng.choice(((0.35, 2.0), (1.6, 0.3), (0.7, 0.4)))
        occluder_center = np.array((self._rng.uniform(x1, x2), self._rng.uniform(y1, y2)))
        half_extent = np.array(
            (width_ratio * (x2 - x1), height_ratio * (y2 - y1))
        ) * self._sample_log_uniform(0.25, 0.6)
        top_left = (occluder_center - half_extent).clip(0).astype(int)
        bottom_right = (occluder_center + half_extent).astype(int)
        canvas[top_left[1] : bottom_right[1], top_left[0] : bottom_right[0]] = canvas[
            0, self._rng.randrange(len(canvas))
        ]
        centers = (targets[:, BOX][:, :2] + targets[:, BOX][:, 2:]) / 2
        is_covered = (
            (targets[:, BOX][:, :2] > top_left) & (targets[:, BOX][:, 2:] < bottom_right)
        ).all(1)
        is_head_center_covered = ((centers > top_left) & (centers < bottom_right)).all(1) & (
            targets[:, KIND] == HEAD
        )
        is_hidden = is_covered & (targets[:, KIND] <= BODY)
        targets[is_head_center_covered, KIND] = IGNORE_HEADS
        return np.compress(~is_hidden, targets, 0)

    def _degrade_quality(self, canvas: Pixels) -> None:
        if self._sample_bool(0.5):
            sigmas = self._rng.uniform(0.3, 1.2), self._rng.uniform(0.3, 1.0)
            cv2.GaussianBlur(canvas, (5, 5), sigmas[0], canvas, sigmas[1])
        else:
            quality = (cv2.IMWRITE_JPEG_QUALITY, self._rng.randint(25, 80))
            _, encoded = cv2.imencode(".jpg", canvas, quality)
            canvas[:] = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR), np.uint8)


def _warp_image(
    pixels: Pixels,
    linear: NDArray[np.float64],
    offset: NDArray[np.float64],
    size: NDArray[np.float64],
) -> Pixels:
    while np.hypot(*linear).max() < 0.5:
        height, width = pixels.shape[0] // 2, pixels.shape[1] // 2
        pixels = np.asarray(cv2.resize(pixels[: height * 2, : width * 2], (width, height)))
        linear = linear * 2
    # Box coordinates start at a pixel's corner, OpenCV's at its center.
    matrix = np.column_stack((linear, offset + linear.sum(1) / 2 - 0.5))
    shape = int(size[0]), int(size[1])
    return np.asarray(cv2.warpAffine(pixels, matrix, shape, borderValue=(PAD_VALUE,) * 3))


def clip_targets(targets: TargetRows, tile: tuple[int, int, int, int]) -> TargetRows:
    """Clip `targets` to `tile`. Those too small or mostly outside become ignore regions."""
    boxes, is_head = targets[:, BOX], targets[:, KIND] == HEAD
    clipped = boxes.clip(tile[:2] * 2, tile[2:] * 2)
    full_size, visible_size = boxes[:, 2:] - boxes[:, :2], clipped[:, 2:] - clipped[:, :2]
    visible_ratios = visible_size / full_size.clip(1e-3)
    is_usable = np.where(
        is_head,
        (visible_ratios.min(1) > 0.5) & (full_size[:, 1] >= MIN_HEAD_PIXELS),
        (visible_ratios.prod(1) > MIN_VISIBLE_BODY_RATIO)
        & (visible_size.max(1) >= MIN_BODY_PIXELS),
    )
    targets[~(is_head & is_usable), BOX] = clipped[~(is_head & is_usable)]
    targets[~is_usable & (targets[:, KIND] <= BODY), KIND] += IGNORE_HEADS
    return np.compress(visible_size.min(1) > 0.5, targets, 0)
