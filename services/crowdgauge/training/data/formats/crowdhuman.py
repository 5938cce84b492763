"""CrowdHuman: `.odgt` files, with one image's JSON on each line."""

from pathlib import Path
from typing import Any

from crowdgauge.training.data.formats.classes import (
    BODY,
    HEAD,
    IGNORE,
    ClassMapping,
    resolve_classes,
)
from crowdgauge.training.data.formats.files import find_files, make_unknown_split_error
from crowdgauge.training.data.formats.images import ImageIndex
from crowdgauge.training.data.formats.label_builder import LabelBuilder
from crowdgauge.training.data.formats.parsing import (
    locate_errors,
    parse_json,
    parse_numbers,
    read_lines,
)
from crowdgauge.training.labels.ground_truth import LabelledImage

# Each person has three boxes, which serve as the dataset's classes: head, full and visible body.
_BOX_KEYS = ("hbox", "fbox", "vbox")
_DEFAULT_CLASSES = {"hbox": HEAD, "fbox": BODY}


def read_crowdhuman(
    directory: Path, classes: ClassMapping, split: str | None
) -> list[LabelledImage]:
    """Read CrowdHuman. Masks, and boxes that are flagged `ignore`, are ignore regions."""
    files = find_files(directory, ".odgt")
    splits = {file: file.stem.removeprefix("annotation_") for file in files}
    if split is not None and split not in splits.values():
        raise make_unknown_split_error(directory, split, splits.values())
    kinds = resolve_classes(
        classes, zip(_BOX_KEYS, _BOX_KEYS, strict=True), directory, _DEFAULT_CLASSES
    )
    index = ImageIndex(directory)

    images = []
    for file in (file for file in files if split in (None, splits[file])):
        for line_number, text in read_lines(file):
            record = parse_json(text, file, line_number)
            with locate_errors(file, line_number):
                builder = LabelBuilder(index.find_image(record["ID"], file), kinds.values())
                for person in record["gtboxes"]:
                    _add_person(builder, person, kinds)
            images.append(builder.build())
    return images


def _add_person(builder: LabelBuilder, person: dict[str, Any], kinds: dict[str, str]) -> None:
    if person["tag"] != "person" or person.get("extra", {}).get("ignore"):
        builder.add_xywh_box(IGNORE, parse_numbers(person["fbox"]))
        return
    is_head_ignored = person.get("head_attr", {}).get("ignore")
    for key, kind in kinds.items():
        builder.add_xywh_box(
            IGNORE if key == "hbox" and is_head_ignored else kind, parse_numbers(person[key])
        )
