"""Builds each batch from the seed and the step number alone, so that a run can resume exactly."""

import math
from collections.abc import Sequence
from itertools import accumulate
from random import Random

import numpy as np
import torch
from numpy.typing import NDArray

from crowdgauge.training.data.augmentation import CropAugmenter, Sampler
from crowdgauge.training.data.dataset import Dataset, Sample
from crowdgauge.training.labels.targets import (
    BODY,
    BOX,
    HEAD,
    IGNORE_HEADS,
    KIND,
    PARTNER,
    SIZE_KNOWN,
    TargetRows,
)
from crowdgauge.training.networks.base import Targets
from crowdgauge.training.recipe import DatasetConfig, Recipe

LOSS_MASK_STRIDE = 4


class BatchGenerator:
    """Renders uint8 RGB batches of `shape`: (batch, crop, crop, 3)."""

    def __init__(self, recipe: Recipe, datasets: Sequence[Dataset]) -> None:
        self._recipe = recipe
        self._datasets = datasets
        self.shape = (recipe.schedule.batch, recipe.augmentation.crop, recipe.augmentation.crop, 3)

    def fill_batch(self, step: int, pixels: NDArray[np.uint8]) -> Targets:
        """Fill `pixels` with the step's crops, and return their targets."""
        schedule = self._recipe.schedule
        rng = Random(f"{schedule.seed}/{step}")
        augmenter = CropAugmenter(
            self._recipe.augmentation, rng, stretch_to_square=self._recipe.ssd is not None
        )
        own_datasets = [
            dataset for dataset in self._datasets if dataset.config.own
        ] or self._datasets
        own_sampler = _make_sampler(own_datasets, rng)
        global_sampler = _make_sampler(self._datasets, rng)
        own_crop_count = math.ceil(schedule.own_share * schedule.batch)
        targets = [
            augmenter.render_crop(canvas, own_sampler if index < own_crop_count else global_sampler)
            for index, canvas in enumerate(pixels)
        ]
        return collate_targets(targets, pixels.shape[1])


def collate_targets(targets: Sequence[TargetRows], crop_size: int) -> Targets:
    """Collate the target rows of square crops of `crop_size` pixels into `Targets`."""
    rows = np.vstack(targets)
    image_indices = np.repeat(
        np.arange(len(targets), dtype=np.float32), [len(image_targets) for image_targets in targets]
    )
    loss_mask = np.ones(
        (len(targets), 2, crop_size // LOSS_MASK_STRIDE, crop_size // LOSS_MASK_STRIDE), np.bool_
    )
    cells = (rows[:, BOX] / LOSS_MASK_STRIDE + (0, 0, 0.99, 0.99)).clip(0)
    regions = np.column_stack((image_indices, rows[:, KIND] - IGNORE_HEADS, cells)).astype(int)
    for index, kind, x1, y1, x2, y2 in regions[regions[:, 1] >= 0].tolist():
        loss_mask[index, kind, y1:y2, x1:x2] = False
    heads = np.column_stack((image_indices, rows[:, BOX], rows[:, SIZE_KNOWN], rows[:, PARTNER]))
    bodies = np.column_stack((image_indices, rows[:, BOX], rows[:, PARTNER]))
    arrays = heads[rows[:, KIND] == HEAD], bodies[rows[:, KIND] == BODY], loss_mask
    return Targets(*map(torch.from_numpy, arrays))


def _make_sampler(datasets: Sequence[Dataset], rng: Random) -> Sampler:
    cumulative_weights = list(accumulate(dataset.weight for dataset in datasets))

    def draw_sample() -> tuple[DatasetConfig, Sample]:
        (dataset,) = rng.choices(datasets, cum_weights=cumulative_weights)
        return dataset.config, rng.choice(dataset.samples)

    return draw_sample
