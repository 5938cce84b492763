"""In-memory training datasets: encoded images with their target rows."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from crowdgauge.training.data.cache import EncodedImage, load_cached_images
from crowdgauge.training.labels.pseudo_labels import (
    PseudoLabels,
    get_pseudo_label_path,
    read_label_ancestry,
    read_pseudo_labels,
)
from crowdgauge.training.labels.targets import TargetRows, build_targets
from crowdgauge.training.networks.ancestry import UNKNOWN_ANCESTRY, Ancestry
from crowdgauge.training.recipe import BUNDLED_RECIPES_DIRECTORY, DatasetConfig

BUNDLED_LABELS_DIRECTORY = BUNDLED_RECIPES_DIRECTORY / "labels"


@dataclass(slots=True)
class Sample:
    """An image and its targets. `decoded_pixels` is set only within the memory budget."""

    image: EncodedImage
    targets: TargetRows
    decoded_pixels: NDArray[np.uint8] | None = None

    @property
    def pixels(self) -> NDArray[np.uint8]:
        return self.image.decode() if self.decoded_pixels is None else self.decoded_pixels


@dataclass(frozen=True, slots=True)
class Dataset:
    """The samples of one dataset. `label_ancestry` is the ancestry of its pseudo-labels."""

    config: DatasetConfig
    samples: list[Sample]
    label_ancestry: Ancestry = UNKNOWN_ANCESTRY

    @classmethod
    def from_images(
        cls,
        config: DatasetConfig,
        images: list[EncodedImage],
        pseudo_labels: dict[str, PseudoLabels],
        label_ancestry: Ancestry = UNKNOWN_ANCESTRY,
    ) -> "Dataset":
        samples = [
            Sample(
                image,
                build_targets(
                    image.labels, pseudo_labels.get(image.name), image.size, config.overhead
                ),
            )
            for image in images
        ]
        return cls(config, samples, label_ancestry)

    @property
    def weight(self) -> float:
        return self.config.weight or len(self.samples)


def load_datasets(
    configs: Sequence[DatasetConfig],
    data_directory: Path,
    cache_directory: Path,
    *,
    use_bundled_labels: bool = True,
) -> list[Dataset]:
    """Load each dataset. Pseudo-labels in `cache_directory` override the bundled ones."""
    label_directories = (
        (cache_directory, BUNDLED_LABELS_DIRECTORY) if use_bundled_labels else (cache_directory,)
    )
    datasets = []
    for dataset_config in configs:
        images = load_cached_images(dataset_config, data_directory, cache_directory)
        names = {image.name for image in images}
        pseudo_labels: dict[str, PseudoLabels] = {}
        ancestry = Ancestry()
        for path in (
            get_pseudo_label_path(directory, dataset_config.id) for directory in label_directories
        ):
            stored_labels = read_pseudo_labels(path)
            if used_names := (names & stored_labels.keys()) - pseudo_labels.keys():
                pseudo_labels |= {name: stored_labels[name] for name in used_names}
                ancestry |= read_label_ancestry(path)
        datasets.append(Dataset.from_images(dataset_config, images, pseudo_labels, ancestry))
    return datasets


def preload_images(datasets: Sequence[Dataset], memory_bytes: float) -> None:
    """Decode as many images as fit in `memory_bytes`, the most frequently sampled first."""
    selected = []
    for dataset in sorted(datasets, key=lambda dataset: len(dataset.samples) / dataset.weight):
        for sample in dataset.samples:
            memory_bytes -= sample.image.size[0] * sample.image.size[1] * 3
            if memory_bytes >= 0:
                selected.append(sample)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        decoded_images = pool.map(lambda sample: sample.pixels, selected)
        for sample, pixels in zip(selected, decoded_images, strict=True):
            sample.decoded_pixels = pixels
