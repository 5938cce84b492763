"""Pseudo-labelling: runs a teacher model on a dataset and stores its detections."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from crowdgauge.training.data.cache import EncodedImage, load_cached_images
from crowdgauge.training.device import select_device
from crowdgauge.training.labels.pairing import suppress_duplicates
from crowdgauge.training.labels.pseudo_labels import (
    MIN_PSEUDO_LABEL_SCORE,
    PseudoLabels,
    get_pseudo_label_path,
    read_label_ancestry,
    read_pseudo_labels,
    write_pseudo_labels,
)
from crowdgauge.training.labels.teachers import Teacher
from crowdgauge.training.recipe import DatasetConfig
from crowdgauge.vision.boxes import compute_iou_matrix

SIZE_MULTIPLE = 64
"""Images are resized to a multiple of this, so that similar shapes share a batch."""


def pseudo_label_dataset(
    teacher: Teacher,
    dataset_config: DatasetConfig,
    data_directory: Path,
    cache_directory: Path,
    *,
    commercial: bool = False,
) -> int:
    """Merge the teacher's output into the cached pseudo-labels. Return the image count.

    With `commercial`, merging into labels that are not cleared raises `UserError`.
    """
    images = [
        image
        for image in load_cached_images(dataset_config, data_directory, cache_directory)
        if image.labels.heads is None or image.labels.bodies is None or image.labels.is_empty_scene
    ]
    if images:
        path = get_pseudo_label_path(cache_directory, dataset_config.id)
        previous, ancestry = read_pseudo_labels(path), teacher.ancestry
        if any(image.name in previous for image in images):
            ancestry |= read_label_ancestry(path)
        if commercial:
            ancestry.require_cleared(str(path), "delete it, or give another --cache")
        predicted = predict_pseudo_labels(teacher, images, dataset_config.zoom)
        merged = {
            name: _merge_pseudo_labels(previous[name], predicted[name])
            for name in predicted
            if name in previous
        }
        write_pseudo_labels(path, predicted | merged, ancestry)
    return len(images)


@torch.inference_mode()
def predict_pseudo_labels(
    teacher: Teacher, images: Sequence[EncodedImage], zoom: float = 1
) -> dict[str, PseudoLabels]:
    """Return the teacher's pseudo-labels by image name. `zoom` scales its input size."""
    device = select_device()
    by_shape = defaultdict(list)
    for image in images:
        scale = teacher.input_size * min(max(zoom, 0.6), 1.5) / max(image.size) / SIZE_MULTIPLE
        shape = tuple(max(1, round(length * scale)) * SIZE_MULTIPLE for length in image.size[::-1])
        by_shape[shape].append(image)
    batch_size = 32 if device.type == "cuda" else 1
    pseudo_labels: dict[str, PseudoLabels] = {}
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for shape, same_shape_images in by_shape.items():
            # Decode 16 batches at a time, to bound memory use.
            for chunk_start in range(0, len(same_shape_images), batch_size * 16):
                chunk = same_shape_images[chunk_start : chunk_start + batch_size * 16]
                decoded = pool.map(EncodedImage.decode, chunk)
                for start in range(0, len(chunk), batch_size):
                    names = [image.name for image in chunk[start : start + batch_size]]
                    pixels = torch.cat(
                        [_resize_to_tensor(next(decoded), shape, device) for _ in names]
                    )
                    pseudo_labels |= dict(zip(names, teacher(pixels), strict=True))
    return pseudo_labels


def _merge_pseudo_labels(previous: PseudoLabels, current: PseudoLabels) -> PseudoLabels:
    """Prefer the heads of `current`. Each body's score is a weighted mean of both teachers'."""
    rescored = []
    for boxes, other_boxes in (
        (previous.bodies, current.bodies),
        (current.bodies, previous.bodies),
    ):
        is_match = compute_iou_matrix(boxes, other_boxes) > 0.5
        other_scores = (is_match * other_boxes[:, 4]).max(1, initial=0)
        rescored.append(np.column_stack((boxes[:, :4], 0.55 * boxes[:, 4] + 0.45 * other_scores)))
    bodies = suppress_duplicates(np.vstack(rescored))
    heads = previous.heads if current.heads is None else current.heads
    return PseudoLabels(heads, bodies[bodies[:, 4] >= MIN_PSEUDO_LABEL_SCORE])


def _resize_to_tensor(
    pixels: NDArray[np.uint8], shape: tuple[int, ...], device: torch.device
) -> Tensor:
    image = torch.from_numpy(pixels).to(device)[None].permute(0, 3, 1, 2).float()
    return functional.interpolate(image, shape, mode="bilinear", antialias=shape[0] < len(pixels))
