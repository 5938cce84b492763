"""Hard negative mining: oversamples the empty images on which a network has false positives.

Few random crops of an empty image produce a false positive, so uniform sampling is inefficient.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from crowdgauge.training.data.cache import EncodedImage
from crowdgauge.training.data.dataset import Dataset, Sample
from crowdgauge.training.labels.pseudo_labels import PseudoLabels
from crowdgauge.training.labels.targets import HARD_NEGATIVE, KIND, build_hard_negative_targets
from crowdgauge.training.labels.teachers import NetworkTeacher
from crowdgauge.training.networks.checkpoint import load_checkpoint
from crowdgauge.training.networks.tensor_files import read_tensors, write_tensors
from crowdgauge.training.pseudo_labelling import predict_pseudo_labels
from crowdgauge.training.recipe import DatasetConfig

INPUT_SIZES = (384, 672)
MIN_HEAD_SCORE, MIN_BODY_SCORE = 0.15, 0.3
MAX_REPEATS = 3
"""An image is sampled this many extra times if its top false positive has a score of 1."""


def add_hard_negatives(
    datasets: Sequence[Dataset], checkpoint: Path, crop_ratio: float, cache_path: Path
) -> list[Dataset]:
    """Add a dataset of the false positives of `checkpoint`, which supplies `crop_ratio` of crops.

    Detections are cached in `cache_path`. An image listed there is not searched again.
    """
    detections = _mine_false_positives(datasets, checkpoint, cache_path)
    kept_datasets, hard_samples = [], []
    for dataset in datasets:
        samples = []
        for sample in dataset.samples:
            rows = detections.get(
                _make_cache_key(dataset, sample.image), np.zeros((0, 5), np.float32)
            )
            max_score = rows[:, 4].max(initial=0)
            if max_score > dataset.config.lookalikes_up_to:
                continue
            samples.append(sample)
            if max_score:
                pixel_scale = np.array(sample.image.size * 2, np.float32)
                boxes = rows[rows[:, 4] >= max_score / 2, :4] * pixel_scale
                targets = build_hard_negative_targets(boxes)
                hard_sample = Sample(sample.image, targets, sample.pixels)
                hard_samples += [hard_sample] * (1 + int(MAX_REPEATS * max_score))
        kept_datasets.append(replace(dataset, samples=samples))
    kept_datasets = [dataset for dataset in kept_datasets if dataset.samples]
    weight = sum(dataset.weight for dataset in datasets) * crop_ratio / (1 - crop_ratio)
    config = DatasetConfig(id="lookalikes", format="empty", weight=weight, zoom=0.9)
    return [*kept_datasets, Dataset(config, hard_samples)] if hard_samples else kept_datasets


def _mine_false_positives(
    datasets: Sequence[Dataset], checkpoint: Path, cache_path: Path
) -> dict[str, NDArray[np.float32]]:
    """Return the detections, (n, 5) as in `PseudoLabels`, of each empty image to be mined."""
    cached = read_tensors(cache_path)[0] if cache_path.is_file() else {}
    _, network = load_checkpoint(checkpoint)
    detections: dict[str, NDArray[np.float32]] = {}
    for dataset in (dataset for dataset in datasets if dataset.config.lookalikes_up_to):
        empty_images = [
            sample.image
            for sample in dataset.samples
            if (sample.targets[:, KIND] == HARD_NEGATIVE).all()
        ]
        uncached_images = [
            image for image in empty_images if _make_cache_key(dataset, image) not in cached
        ]
        predictions_by_size = [
            predict_pseudo_labels(NetworkTeacher(network, input_size), uncached_images)
            for input_size in INPUT_SIZES
        ]
        for image in uncached_images:
            rows = np.vstack(
                [_filter_by_score(predictions[image.name]) for predictions in predictions_by_size]
            )
            cached[_make_cache_key(dataset, image)] = torch.from_numpy(rows)
        detections |= {
            key: cached[key].numpy()
            for key in (_make_cache_key(dataset, image) for image in empty_images)
        }
    write_tensors(cache_path, cached, {})
    return detections


def _make_cache_key(dataset: Dataset, image: EncodedImage) -> str:
    return f"{dataset.config.id}/{image.name!a}"


def _filter_by_score(pseudo_labels: PseudoLabels) -> NDArray[np.float32]:
    bodies = pseudo_labels.bodies
    heads = bodies[:0] if pseudo_labels.heads is None else pseudo_labels.heads
    return np.vstack((heads[heads[:, 4] > MIN_HEAD_SCORE], bodies[bodies[:, 4] > MIN_BODY_SCORE]))
