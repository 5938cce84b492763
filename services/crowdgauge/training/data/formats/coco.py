"""COCO: one JSON file of images, categories and annotations."""

from pathlib import Path
from typing import Any

from crowdgauge.training.data.formats.classes import IGNORE, ClassMapping, resolve_classes
from crowdgauge.training.data.formats.files import find_files, make_unknown_split_error
from crowdgauge.training.data.formats.images import ImageIndex
from crowdgauge.training.data.formats.label_builder import LabelBuilder
from crowdgauge.training.data.formats.parsing import (
    locate_errors,
    parse_json,
    parse_numbers,
    read_text,
)
from crowdgauge.training.labels.ground_truth import LabelledImage

# The COCO download annotates the same images for other tasks in these files.
_OTHER_TASK_PREFIXES = ("captions_", "person_keypoints_", "image_info_", "panoptic_", "stuff_")


def read_coco(directory: Path, classes: ClassMapping, split: str | None) -> list[LabelledImage]:
    """Read COCO's own layout, or an export. A crowd of a chosen class is an ignore region."""
    index = ImageIndex(directory)
    images = []
    for file in _find_annotation_files(directory, split):
        document = parse_json(read_text(file), file)
        if isinstance(document, dict) and document.keys() & {"images", "annotations"}:
            images += _read_document(document, file, index, classes)
    return images


def _find_annotation_files(directory: Path, split: str | None) -> list[Path]:
    files = find_files(directory, ".json")
    if split is None:
        return [file for file in files if not file.name.startswith(_OTHER_TASK_PREFIXES)]
    named_files = [file for file in files if file.stem in (split, f"instances_{split}")]
    split_files = named_files or [file for file in files if file.is_relative_to(directory / split)]
    if not split_files:
        split_names = (
            file.parent.name if file.name.startswith("_") else file.stem for file in files
        )
        raise make_unknown_split_error(
            directory, split, (name.removeprefix("instances_") for name in split_names)
        )
    return split_files


def _read_document(
    document: dict[str, Any], file: Path, index: ImageIndex, classes: ClassMapping
) -> list[LabelledImage]:
    # These files have a single line, so an error is located by its list index.
    with locate_errors(file, "top level"):
        images, annotations = list(document["images"]), list(document["annotations"])
        names = {str(entry["id"]): str(entry["name"]) for entry in document["categories"]}
    kinds = resolve_classes(classes, names.items(), file)

    builders: dict[str, LabelBuilder] = {}
    for position, image in enumerate(images):
        with locate_errors(file, f"images[{position}]"):
            if (key := str(image["id"])) in builders:
                raise ValueError(f"the id {key} is used twice")
            builder = builders[key] = LabelBuilder(
                index.find_image(image["file_name"], file), kinds.values()
            )
            builder.set_declared_size(
                *parse_numbers(image.get(dimension) or 0 for dimension in ("width", "height"))
            )

    for position, annotation in enumerate(annotations):
        with locate_errors(file, f"annotations[{position}]"):
            image_id, category = str(annotation["image_id"]), str(annotation["category_id"])
            if image_id not in builders:
                raise ValueError(f"no image has the id {image_id}")
            if category not in names:
                raise ValueError(f"no category has the id {category}")
            kind = kinds.get(category)
            if kind and any(
                parse_numbers(annotation.get(flag) or 0 for flag in ("iscrowd", "ignore"))
            ):
                kind = IGNORE
            builders[image_id].add_xywh_box(kind, parse_numbers(annotation["bbox"]))
    return [builder.build() for builder in builders.values()]
