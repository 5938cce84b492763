"""Conversion of labelled image datasets to shards, with their pseudo-labels merged in."""

import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from scipy.io import loadmat

from crowdgauge.training.data.dataset import BUNDLED_LABELS_DIRECTORY
from crowdgauge.training.data.formats.reader import read_labelled_images
from crowdgauge.training.fixed_camera.cutouts import extract_cutouts, read_masks
from crowdgauge.training.fixed_camera.recipe import ImageDataset
from crowdgauge.training.fixed_camera.samples import (
    BOX,
    Sample,
    encode_image,
    get_shard_path,
    write_shard,
)
from crowdgauge.training.labels.ground_truth import LabelledImage, Labels
from crowdgauge.training.labels.pseudo_labels import get_pseudo_label_path, read_pseudo_labels
from crowdgauge.training.labels.targets import build_targets
from crowdgauge.video.sources.images import decode_image

SAMPLES_PER_SHARD = 100


def pack_dataset(dataset: ImageDataset, data_directory: Path, shard_directory: Path) -> int:
    """Write the shards of `dataset`, and return its sample count."""
    samples = list(_load_samples(dataset, data_directory))
    for shard_index, start in enumerate(range(0, len(samples), SAMPLES_PER_SHARD)):
        path = get_shard_path(shard_directory, dataset.id, shard_index)
        write_shard(path, samples[start : start + SAMPLES_PER_SHARD])
    return len(samples)


def extract_key(pattern: str, name: str) -> tuple[str, ...] | None:
    """Return the groups of `pattern` in the last component of `name`, without leading zeros."""
    match = re.search(pattern, Path(name).name)
    return tuple(group.lstrip("0") for group in match.groups()) if match else None


def _read_records(dataset: ImageDataset, directory: Path) -> list[LabelledImage]:
    if dataset.format != "beijing-brt":
        return read_labelled_images(
            dataset.format, directory, classes=dataset.classes, split=dataset.split
        )
    records = []
    for path in sorted(directory.glob("*/frame/*.jpg")):
        points = loadmat(path.parents[1] / "ground_truth" / f"{path.stem}.mat")["loc"]
        heads = np.tile(points.reshape(-1, 2), 2).astype(np.float32)
        records.append(LabelledImage(path, Labels(heads=heads)))
    return records


def _load_samples(dataset: ImageDataset, data_directory: Path) -> Iterator[Sample]:
    pseudo_labels = {
        key: labels
        for file_id in dataset.pseudo_labels or (dataset.id,)
        for name, labels in read_pseudo_labels(
            get_pseudo_label_path(BUNDLED_LABELS_DIRECTORY, file_id)
        ).items()
        if (key := extract_key(dataset.key_pattern, name))
    }
    directory = data_directory / dataset.directory
    records = {
        key: record
        for record in _read_records(dataset, directory)
        if (key := extract_key(dataset.key_pattern, record.path.name)) and key in pseudo_labels
    }
    keys = list(records)
    image_count = min(len(keys), dataset.max_images or len(keys))
    for index in range(image_count):
        key = keys[index * len(keys) // image_count]
        path = records[key].path
        image = decode_image(path, str(path))
        height, width = image.shape[:2]
        targets = build_targets(
            records[key].labels, pseudo_labels[key], (width, height), dataset.overhead
        )
        if dataset.cutouts:
            masks = read_masks(dataset.cutouts, path, (width, height))
            yield from extract_cutouts(path.name, image, targets, masks, dataset)
            continue
        scale = min(1, dataset.max_size / max(width, height))
        size = round(width * scale), round(height * scale)
        image = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
        targets[:, BOX.start :] *= np.tile((size[0] / width, size[1] / height), 4)
        yield Sample(path.name, size, encode_image(image, ".webp", dataset.quality), targets)
