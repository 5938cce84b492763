"""The random geometry and the targets of each batch. `crop_renderer` computes its pixels."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import Dataset

from crowdgauge.training.data.augmentation import clip_targets
from crowdgauge.training.data.batches import collate_targets
from crowdgauge.training.fixed_camera.crop_renderer import TILE_COLUMN_COUNT, CropPlan
from crowdgauge.training.fixed_camera.recipe import Sampling, Stage
from crowdgauge.training.fixed_camera.samples import BODY, BOX, HEAD, KIND, Floats, Sample
from crowdgauge.training.networks.base import Targets

MOSAIC_PROBABILITY = 0.55
QUARTER_TURN_PROBABILITY = 0.24
FREE_ROTATION_PROBABILITY = 0.06
OVERHEAD_ROTATION_PROBABILITY = 0.5
TILT_PROBABILITY = 0.25
STATIONARY_PROBABILITY = 0.22
"""That one region of the background has absorbed the frame, as a motionless person causes."""
SHAKE_PROBABILITY = 0.15
SELF_BACKGROUND_PROBABILITY = 0.3
"""That an image without backgrounds is its own: a scene in which nobody has moved."""
DISPLACED_PROBABILITY = 0.06
"""That the background is far out of register, as after the camera has been moved."""

Box = tuple[int, int, int, int]


class IndexedSample(NamedTuple):
    """A sample whose image and then backgrounds are at `offsets` in an `ImageStore`."""

    size: tuple[int, int]
    targets: Floats
    offsets: list[int]


class CropPlanner(Dataset[tuple[CropPlan, Targets]]):
    """Plans the batch of each step from the schedule's seed and the step number alone."""

    def __init__(
        self,
        stage: Stage,
        datasets: Sequence[tuple[Sampling, Sequence[Sample]]],
        offsets: Mapping[bytes, int],
    ) -> None:
        def index_sample(sample: Sample) -> IndexedSample:
            images = (sample.image, *sample.backgrounds)
            return IndexedSample(sample.size, sample.targets, [offsets[image] for image in images])

        self._stage = stage
        self._datasets = [(sampling, [*map(index_sample, rows)]) for sampling, rows in datasets]
        self._cumulative_weights = list(accumulate(sampling.weight for sampling, _ in datasets))

    def __getitem__(self, step: int) -> tuple[CropPlan, Targets]:
        schedule, size = self._stage.schedule, self._stage.crop_size
        random = Random(f"{schedule.seed}/{step}")
        splits = np.full((schedule.batch, 2), size, np.float32)
        tiles = np.zeros((schedule.batch, 4, TILE_COLUMN_COUNT), np.float32)
        offsets = np.zeros((schedule.batch, 4, 2), np.int64)
        targets = []
        for crop in range(schedule.batch):
            boxes = [(0, 0, size, size)]
            if random.random() < MOSAIC_PROBABILITY:
                x, y = splits[crop] = [random.randint(size // 4, size * 3 // 4) for _ in range(2)]
                boxes = [(0, 0, x, y), (x, 0, size, y), (0, y, x, size), (x, y, size, size)]
            crop_targets = []
            for index, box in enumerate(boxes):
                tiles[crop, index], offsets[crop, index], rows = self._plan_tile(random, box)
                crop_targets.append(rows)
            targets.append(np.vstack(crop_targets))
        return CropPlan(*map(torch.from_numpy, (splits, tiles, offsets))), collate_targets(
            targets, size
        )

    def _plan_tile(self, random: Random, box: Box) -> tuple[list[float], list[int], Floats]:
        """Return the tile's row of `CropPlan.tiles`, its two offsets, and its targets."""
        ((sampling, samples),) = random.choices(
            self._datasets, cum_weights=self._cumulative_weights
        )
        sample = random.choice(samples)
        scale = math.exp(random.uniform(*map(math.log, sampling.scales))) * self._stage.scale_factor
        aspect = math.exp(random.uniform(-0.13, 0.13))
        rotation = _sample_rotation(random, sampling)
        stretch = np.array((scale * aspect, scale / aspect))
        linear, inverse = rotation * stretch, rotation.T / stretch[:, None]
        half_size = np.array((box[2] - box[0], box[3] - box[1])) / 2
        center = _sample_center(random, sample, half_size @ abs(rotation) / stretch)
        translation = half_size + box[:2] - linear @ center
        targets = clip_targets(_transform_targets(sample.targets, linear, translation), box)
        background_offset, shift = _sample_background(random, sample, sampling.background_dropout)
        row = [
            *inverse.ravel(),
            *(-inverse @ translation),
            *sample.size,
            *shift,
            background_offset is not None,
            *_sample_stationary_region(random, targets),
        ]
        image_offset = sample.offsets[0]
        offsets = [image_offset, image_offset if background_offset is None else background_offset]
        return row, offsets, targets


def _sample_rotation(random: Random, sampling: Sampling) -> NDArray[np.float64]:
    if not sampling.is_rotated:
        return np.diag((random.choice((-1.0, 1.0)), 1.0))
    angle = random.uniform(-0.25, 0.25) if random.random() < TILT_PROBABILITY else 0
    if random.random() < (
        OVERHEAD_ROTATION_PROBABILITY if sampling.overhead else FREE_ROTATION_PROBABILITY
    ):
        angle = random.uniform(0, math.tau)
    elif random.random() < QUARTER_TURN_PROBABILITY:
        angle += random.randint(1, 3) * math.pi / 2
    cos, sin, flip = math.cos(angle), math.sin(angle), random.choice((-1, 1))
    return np.array(((cos * flip, -sin), (sin * flip, cos)))


def _sample_center(
    random: Random, sample: IndexedSample, extent: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return the image point at the tile's centre, given the tile's half `extent` in the image."""
    size, position = np.array(sample.size), np.array((random.random(), random.random()))
    center = position * size
    if len(sample.targets) and random.random() < 0.6:
        row = sample.targets[random.randrange(len(sample.targets))]
        if row[KIND] <= BODY:
            center = (row[BOX][:2] + row[BOX][2:]) / 2 + (position * 1.6 - 0.8) * extent
    margin = np.minimum(extent * 0.9, size / 2)
    return np.asarray(np.minimum(np.maximum(center, margin), size - margin))


def _transform_targets(
    targets: Floats, linear: NDArray[np.float64], translation: NDArray[np.float64]
) -> Floats:
    """Map both boxes of each row as the ellipses that they enclose. Hard negatives are dropped."""
    targets = targets[targets[:, KIND] >= HEAD]
    corners = targets[:, BOX.start :].reshape(-1, 4)
    centers = (corners[:, :2] + corners[:, 2:]) @ (linear.T / 2) + translation
    radii = np.sqrt((corners[:, 2:] - corners[:, :2]) ** 2 @ (linear.T**2 / 4))
    targets[:, BOX.start :] = np.hstack((centers - radii, centers + radii)).reshape(-1, 8)
    return targets


def _sample_background(
    random: Random, sample: IndexedSample, dropout: float
) -> tuple[int | None, list[float]]:
    """Return the background's offset, or None for no background, and its shift in pixels."""
    image_offset, *backgrounds = sample.offsets
    offset: int | None = None
    if backgrounds and random.random() >= dropout:
        offset = random.choice(backgrounds)
    elif random.random() < SELF_BACKGROUND_PROBABILITY:
        offset = image_offset
    deviation = 1.5 if random.random() < SHAKE_PROBABILITY else 0.15
    if random.random() < DISPLACED_PROBABILITY * (4 if offset == image_offset else 0.5):
        deviation = 25
    return offset, [random.gauss(0, deviation), random.gauss(0, deviation)]


def _sample_stationary_region(random: Random, targets: Floats) -> list[float]:
    """Return a box around one person, and the fraction of the frame that it has absorbed."""
    bodies = targets[targets[:, KIND] == BODY, BOX]
    if not len(bodies) or random.random() >= STATIONARY_PROBABILITY:
        return [0] * 5
    x1, y1, x2, y2 = bodies[random.randrange(len(bodies))].tolist()
    margin = random.uniform(2, 30)
    return [x1 - margin, y1 - margin, x2 + margin, y2 + margin, min(1, random.uniform(0.6, 1.4))]
