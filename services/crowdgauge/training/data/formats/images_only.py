"""Image directories that have no label files."""

from pathlib import Path

import numpy as np

from crowdgauge.training.data.formats.classes import ClassMapping
from crowdgauge.training.data.formats.files import get_split_directory
from crowdgauge.training.data.formats.images import find_images
from crowdgauge.training.labels.ground_truth import LabelledImage, Labels


def read_empty(directory: Path, classes: ClassMapping, split: str | None) -> list[LabelledImage]:
    """Read images that contain no people."""
    no_boxes = np.zeros((0, 4), np.float32)
    paths = find_images(get_split_directory(directory, split))
    return [LabelledImage(path, Labels(heads=no_boxes, bodies=no_boxes)) for path in paths]


def read_unlabelled(
    directory: Path, classes: ClassMapping, split: str | None
) -> list[LabelledImage]:
    """Read images whose content is unknown."""
    return [
        LabelledImage(path, Labels()) for path in find_images(get_split_directory(directory, split))
    ]
