"""Training samples with compressed images, and the shard files that store them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from crowdgauge.training.labels.targets import (
    BODY,
    BOX,
    HEAD,
    IGNORE_BODIES,
    IGNORE_HEADS,
    KIND,
    PARTNER,
    SIZE_KNOWN,
)
from crowdgauge.training.networks.tensor_files import read_tensors, write_tensors

__all__ = [
    "BODY",
    "BOX",
    "HEAD",
    "IGNORE_BODIES",
    "IGNORE_HEADS",
    "KIND",
    "PARTNER",
    "SIZE_KNOWN",
    "Floats",
    "Image",
    "Sample",
    "create_targets",
    "decode_image",
    "encode_image",
    "find_shards",
    "get_shard_path",
    "read_dataset",
    "read_shard",
    "write_shard",
]

Image = NDArray[np.uint8]
"""(height, width, channels), RGB or RGBA."""
Floats = NDArray[np.float32]

TARGET_COLUMN_COUNT = 10


@dataclass(frozen=True, slots=True)
class Sample:
    """One image with its targets.

    Attributes:
        size: (width, height) of `image` and of every background.
        targets: (n, 10), indexed by `KIND`, `SIZE_KNOWN`, `BOX` and `PARTNER`, in pixels.
        backgrounds: Compressed estimates of the scene without its moving objects.
    """

    name: str
    size: tuple[int, int]
    image: bytes
    targets: Floats
    backgrounds: tuple[bytes, ...] = ()


def create_targets(kind: int, boxes: Floats, partner_boxes: Floats | None = None) -> Floats:
    """Return one target row of `kind` for each of `boxes`, (n, 4)."""
    targets = np.full((len(boxes), TARGET_COLUMN_COUNT), np.nan, np.float32)
    targets[:, KIND], targets[:, SIZE_KNOWN], targets[:, BOX] = kind, 1, boxes
    if partner_boxes is not None:
        targets[:, PARTNER] = partner_boxes
    return targets


def encode_image(image: Image, extension: str = ".jpg", quality: int = 92) -> bytes:
    """Compress `image`. `extension` is `.jpg` or `.webp`; only `.webp` keeps an alpha channel."""
    conversion = cv2.COLOR_RGBA2BGRA if image.shape[2] == 4 else cv2.COLOR_RGB2BGR
    quality_key = cv2.IMWRITE_WEBP_QUALITY if extension == ".webp" else cv2.IMWRITE_JPEG_QUALITY
    _, encoded = cv2.imencode(extension, cv2.cvtColor(image, conversion), (quality_key, quality))
    return encoded.tobytes()


def decode_image(encoded: bytes, *, with_alpha: bool = False) -> Image:
    """Return RGB, or RGBA if `with_alpha`. An image without alpha is then opaque."""
    image = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_UNCHANGED)
    if image is None:
        raise ValueError(f"cannot decode an image of {len(encoded)} bytes")
    conversion = cv2.COLOR_BGRA2RGBA if with_alpha else cv2.COLOR_BGRA2RGB
    return np.asarray(cv2.cvtColor(image, conversion), np.uint8)


def get_shard_path(directory: Path, dataset_id: str, shard_name: int | str) -> Path:
    return directory / dataset_id / f"{shard_name}.safetensors"


def find_shards(directory: Path, dataset_id: str) -> list[Path]:
    return sorted((directory / dataset_id).glob("*.safetensors"))


def read_dataset(directory: Path, dataset_id: str) -> list[Sample]:
    """Return the samples of every shard of `dataset_id` that is present."""
    return [sample for path in find_shards(directory, dataset_id) for sample in read_shard(path)]


def write_shard(path: Path, samples: Sequence[Sample]) -> None:
    """Write `samples` atomically. A background that several samples share is stored once."""
    indices: dict[bytes, int] = {}
    records = [
        {
            "name": sample.name,
            "size": sample.size,
            "target_count": len(sample.targets),
            "images": [
                indices.setdefault(image, len(indices))
                for image in (sample.image, *sample.backgrounds)
            ],
        }
        for sample in samples
    ]
    tensors = {
        "images": torch.frombuffer(bytearray().join(indices), dtype=torch.uint8),
        "byte_counts": torch.tensor([len(image) for image in indices]),
        "targets": torch.from_numpy(np.vstack([sample.targets for sample in samples])),
    }
    write_tensors(path, tensors, {"samples": records})


def read_shard(path: Path) -> list[Sample]:
    tensors, metadata = read_tensors(path)
    records = metadata["samples"]
    parts = np.split(tensors["images"].numpy(), tensors["byte_counts"].numpy().cumsum())
    images = [part.tobytes() for part in parts]
    target_ends = np.cumsum([record["target_count"] for record in records])
    return [
        Sample(
            record["name"],
            tuple(record["size"]),
            images[record["images"][0]],
            targets,
            tuple(images[index] for index in record["images"][1:]),
        )
        for record, targets in zip(
            records, np.split(tensors["targets"].numpy(), target_ends[:-1]), strict=True
        )
    ]
