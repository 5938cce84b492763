"""The dataset cache: each dataset scaled and compressed into one file, portable to a GPU host."""

import io
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from hashlib import sha256
from itertools import repeat
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from crowdgauge.errors import UserError
from crowdgauge.training.data.formats.files import find_files
from crowdgauge.training.data.formats.reader import read_labelled_images
from crowdgauge.training.labels.ground_truth import LabelledImage, Labels
from crowdgauge.training.networks.tensor_files import read_tensors, write_tensors
from crowdgauge.training.recipe import DatasetConfig
from crowdgauge.video.sources.images import decode_image

WEBP_QUALITY = 78
KINDS = ("heads", "bodies", "ignored")
CONTENT_SETTINGS = {"folder", "format", "split", "classes", "only", "most", "side"}


@dataclass(frozen=True, slots=True)
class EncodedImage:
    """A WebP image with its labels in pixels. `size` is (width, height)."""

    name: str
    size: tuple[int, int]
    encoded: NDArray[np.uint8]
    labels: Labels

    def decode(self) -> NDArray[np.uint8]:
        """Return RGB, (height, width, 3)."""
        return np.asarray(cv2.imdecode(self.encoded, cv2.IMREAD_COLOR_RGB), np.uint8)


def load_cached_images(
    dataset_config: DatasetConfig, data_directory: Path, cache_directory: Path
) -> list[EncodedImage]:
    """Return the dataset's images, rebuilding the cache file if a source file has changed.

    If the dataset's directory is absent, the cache file is used as it is.
    """
    settings = dataset_config.model_dump_json(include=CONTENT_SETTINGS)
    path = (
        cache_directory
        / f"{dataset_config.id}-{sha256(settings.encode()).hexdigest()[:8]}.safetensors"
    )
    directory = data_directory / (dataset_config.folder or dataset_config.id)
    if path.is_file():
        images, fingerprint = _read_cache(path)
        if not directory.is_dir() or fingerprint == _fingerprint_directory(directory):
            return images
    images = encode_images(_select_images(dataset_config, directory), dataset_config.side)
    _write_cache(path, images, _fingerprint_directory(directory))
    return images


def encode_images(images: Sequence[LabelledImage], max_size: int) -> list[EncodedImage]:
    """Encode `images` under unique names, with a long side of at most `max_size` pixels."""
    names = [f"{image.path.parent.name}/{image.path.name}" for image in images]
    if len(set(names)) < len(names):  # As in MOT, where every sequence has an img1/000001.jpg.
        common_parent = os.path.commonpath([image.path.parent for image in images])
        names = [image.path.relative_to(common_parent).as_posix() for image in images]
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(_encode_image, names, images, repeat(max_size)))


def _encode_image(name: str, labelled_image: LabelledImage, max_size: int) -> EncodedImage:
    image = Image.fromarray(decode_image(labelled_image.path, str(labelled_image.path)))
    original_size = image.size
    image.thumbnail((max_size, max_size), Image.Resampling.HAMMING)
    scale = np.array(image.size * 2, np.float32) / np.array(original_size * 2, np.float32)
    boxes = {kind: getattr(labelled_image.labels, kind) for kind in KINDS}
    labels = Labels(**{kind: box * scale for kind, box in boxes.items() if box is not None})
    return encode_pixels(name, np.asarray(image), labels)


def encode_pixels(name: str, pixels: NDArray[np.uint8], labels: Labels) -> EncodedImage:
    """Encode RGB `pixels`, (height, width, 3), as WebP."""
    image, encoded = Image.fromarray(pixels), io.BytesIO()
    image.save(encoded, "webp", quality=WEBP_QUALITY, method=2)
    return EncodedImage(name, image.size, np.frombuffer(encoded.getbuffer(), np.uint8), labels)


def _select_images(dataset_config: DatasetConfig, directory: Path) -> list[LabelledImage]:
    images = read_labelled_images(
        dataset_config.format, directory, classes=dataset_config.classes, split=dataset_config.split
    )
    try:
        images = [
            image for image in images if re.search(dataset_config.only or "", image.path.name)
        ]
    except re.error as error:
        raise UserError(
            f"set {dataset_config.id!r}, only: not a regular expression: {error}"
        ) from None
    if not images:
        raise UserError(f"set {dataset_config.id!r}, only: no image file name matches it")
    image_count = min(len(images), dataset_config.most or len(images))
    return [images[index * len(images) // image_count] for index in range(image_count)]


def _fingerprint_directory(directory: Path) -> str:
    digest = sha256()
    for path in find_files(directory, ""):
        if path.is_file() and path.suffix != ".safetensors":
            name, file_stat = path.relative_to(directory).as_posix(), path.stat()
            digest.update(repr((name, file_stat.st_size, file_stat.st_mtime_ns)).encode())
    return digest.hexdigest()


def _write_cache(path: Path, images: list[EncodedImage], fingerprint: str) -> None:
    boxes = [[getattr(image.labels, kind) for kind in KINDS] for image in images]
    arrays = {
        "encoded": np.concatenate([image.encoded for image in images]),
        "sizes": np.array([(*image.size, len(image.encoded)) for image in images]),
        "boxes": np.concatenate([box for kinds in boxes for box in kinds if box is not None]),
        "counts": np.array([[-1 if box is None else len(box) for box in kinds] for kinds in boxes]),
    }
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    write_tensors(path, tensors, {"names": [image.name for image in images], "stamp": fingerprint})


def _read_cache(path: Path) -> tuple[list[EncodedImage], str]:
    tensors, metadata = read_tensors(path)
    sizes, counts = tensors["sizes"].numpy(), tensors["counts"].numpy()
    encoded = np.split(tensors["encoded"].numpy(), sizes[:, 2].cumsum())
    boxes = iter(np.split(tensors["boxes"].numpy(), counts.clip(0).cumsum()))
    images = []
    for name, size, image_bytes, box_counts in zip(
        metadata["names"], sizes, encoded, counts, strict=False
    ):
        boxes_by_kind = zip(KINDS, box_counts, boxes, strict=False)
        labels = Labels(**{kind: box for kind, count, box in boxes_by_kind if count >= 0})
        images.append(EncodedImage(name, (int(size[0]), int(size[1])), image_bytes, labels))
    return images, metadata["stamp"]
