"""Backgrounds for image datasets in which several images come from one fixed camera."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from crowdgauge.training.fixed_camera.clips import compute_median
from crowdgauge.training.fixed_camera.samples import (
    Floats,
    Sample,
    decode_image,
    encode_image,
    read_shard,
    write_shard,
)

MIN_CORRELATION = 0.55
MIN_GROUP_SIZE, MAX_GROUP_SIZE = 4, 15


def add_backgrounds(samples: list[Sample]) -> list[Sample]:
    """Give each sample the median of similar images, if there are `MIN_GROUP_SIZE` of them."""
    descriptors = np.stack([_compute_descriptor(sample) for sample in samples])
    sizes = np.array([sample.size for sample in samples])
    samples = list(samples)
    for index, size in enumerate(sizes):
        if samples[index].backgrounds:
            continue
        correlations = descriptors @ descriptors[index] * (sizes == size).all(1)
        group = np.argsort(-correlations)[:MAX_GROUP_SIZE]
        group = group[correlations[group] >= MIN_CORRELATION]
        if len(group) < MIN_GROUP_SIZE:
            continue
        median = encode_image(compute_median([decode_image(samples[i].image) for i in group]))
        for member in group:
            samples[member] = replace(samples[member], backgrounds=(median,))
    return samples


def add_backgrounds_to_shard(path: Path) -> None:
    write_shard(path, add_backgrounds(read_shard(path)))


def _compute_descriptor(sample: Sample) -> Floats:
    """Return a high-pass thumbnail of unit length, which lighting barely changes."""
    gray = cv2.cvtColor(decode_image(sample.image), cv2.COLOR_RGB2GRAY)
    thumbnail = cv2.resize(gray, (96, 64), interpolation=cv2.INTER_AREA).astype(np.float32)
    detail = (thumbnail - cv2.blur(thumbnail, (5, 5))).ravel()
    return np.asarray(detail / (np.linalg.norm(detail) + 1e-6), np.float32)
