"""Reads labelled images in the formats that datasets and labelling tools use."""

from collections.abc import Mapping
from pathlib import Path

from crowdgauge.errors import UserError
from crowdgauge.training.data.formats.coco import read_coco
from crowdgauge.training.data.formats.crowdhuman import read_crowdhuman
from crowdgauge.training.data.formats.images_only import read_empty, read_unlabelled
from crowdgauge.training.data.formats.mot import read_mot
from crowdgauge.training.data.formats.points import read_points
from crowdgauge.training.data.formats.voc import read_voc
from crowdgauge.training.data.formats.widerperson import read_widerperson
from crowdgauge.training.data.formats.yolo import read_yolo
from crowdgauge.training.labels.ground_truth import LabelledImage

_READERS = {
    "yolo": read_yolo,
    "voc": read_voc,
    "coco": read_coco,
    "crowdhuman": read_crowdhuman,
    "widerperson": read_widerperson,
    "mot": read_mot,
    "points": read_points,
    "empty": read_empty,
    "unlabelled": read_unlabelled,
}
FORMATS = tuple(_READERS)


def read_labelled_images(
    format: str,
    directory: Path,
    *,
    classes: Mapping[str, str] | None = None,
    split: str | None = None,
) -> list[LabelledImage]:
    """Read a dataset's labels, and only the header of each image.

    Args:
        format: One of `FORMATS`.
        directory: The dataset's root directory.
        classes: Maps the dataset's class names or numbers to `head`, `body` or `ignore`, which
            defines the labelled kinds. Other classes are background. The default uses the
            format's own classes or common names (`head`, `person`, ...).
        split: A list file or a subdirectory, depending on the format. None reads everything.
    """
    if format not in _READERS:
        raise UserError(f"{format!r} is not a label format: use one of {', '.join(FORMATS)}")
    if not directory.is_dir():
        raise UserError(f"{directory} is not a directory")
    images = _READERS[format](directory, classes, split)
    if not images:
        raise UserError(f"{directory} holds no images in the {format} format")
    return images
