"""Extraction of whole, upright people from segmentation datasets, as RGBA images."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from scipy.io import loadmat

from crowdgauge.training.fixed_camera.recipe import ImageDataset
from crowdgauge.training.fixed_camera.samples import (
    BODY,
    BOX,
    HEAD,
    KIND,
    Floats,
    Image,
    Sample,
    create_targets,
    encode_image,
)

MIN_HEIGHT_PIXELS = 70
MIN_ASPECT_RATIO = 1.9
MIN_FILL_RATIO = 0.35
MIN_HEIGHT_IN_HEADS = 4.6
MAX_HEAD_DEPTH = 0.2
"""The head's centre lies within this fraction of the mask's height from its top."""


def read_masks(mask_format: str, image_path: Path, size: tuple[int, int]) -> list[Image]:
    """Return a (height, width) mask of 0 and 1 for each person in the image at `image_path`."""
    root, stem = image_path.parent.parent, image_path.stem
    if mask_format == "penn-fudan":
        instances = np.asarray(cv2.imread(str(root / "PedMasks" / f"{stem}_mask.png"), 0))
        return [(instances == value).astype(np.uint8) for value in np.unique(instances)[1:]]
    if mask_format == "clothing-co-parsing":
        path = root / "annotations" / "pixel-level" / f"{stem}.mat"
        return [(loadmat(path)["groundtruth"] > 0).astype(np.uint8)] if path.is_file() else []
    masks = []
    for line in (root / "labels" / f"{stem}.txt").read_text().splitlines():
        polygon = np.array(line.split()[1:], np.float32).reshape(-1, 2) * size
        masks.append(np.zeros(size[::-1], np.uint8))
        cv2.fillPoly(masks[-1], [polygon.round().astype(np.int32)], (1,))
    return masks


def extract_cutouts(
    name: str, image: Image, targets: Floats, masks: list[Image], dataset: ImageDataset
) -> Iterator[Sample]:
    """Yield each whole person as a sample whose targets are a head row and then a body row."""
    heads = targets[targets[:, KIND] == HEAD, BOX]
    for mask in masks:
        left, top, width, height = cv2.boundingRect(mask)
        head = _find_head(heads, mask, top, height)
        if (
            head is None
            or height < max(MIN_HEIGHT_PIXELS, MIN_ASPECT_RATIO * width)
            or height < MIN_HEIGHT_IN_HEADS * (head[3] - head[1])
            or mask.sum() < MIN_FILL_RATIO * width * height
            or top + height >= len(image) - 1
        ):
            continue
        scale = min(1, dataset.max_size / height)
        size = max(1, round(width * scale)), round(height * scale)
        rgba = np.dstack((image, mask * 255))[top : top + height, left : left + width]
        rgba = np.asarray(cv2.resize(rgba, size, interpolation=cv2.INTER_AREA), np.uint8)
        head_box = np.array([(head - (left, top, left, top)) * scale], np.float32)
        body_box = np.array([(0, 0, *size)], np.float32)
        rows = create_targets(HEAD, head_box, body_box), create_targets(BODY, body_box, head_box)
        yield Sample(name, size, encode_image(rgba, ".webp", dataset.quality), np.vstack(rows))


def _find_head(heads: Floats, mask: Image, top: int, height: int) -> Floats | None:
    for head in heads:
        x, y = np.clip((head[:2] + head[2:]) / 2, 0, np.array(mask.shape[::-1]) - 1).astype(int)
        if mask[y, x] and y - top < MAX_HEAD_DEPTH * height:
            return np.asarray(head)
    return None
