"""WiderPerson: one text file per image, with a box count followed by the boxes."""

from pathlib import Path

from crowdgauge.errors import UserError
from crowdgauge.training.data.formats.classes import BODY, IGNORE, ClassMapping, resolve_classes
from crowdgauge.training.data.formats.files import find_files, make_unknown_split_error
from crowdgauge.training.data.formats.images import ImageIndex
from crowdgauge.training.data.formats.label_builder import LabelBuilder
from crowdgauge.training.data.formats.parsing import locate_errors, parse_numbers, read_lines
from crowdgauge.training.labels.ground_truth import LabelledImage

_CLASS_NAMES = {
    "1": "pedestrian",
    "2": "rider",
    "3": "partially visible",
    "4": "ignore",
    "5": "crowd",
}
_DEFAULT_CLASSES = {"1": BODY, "2": BODY, "3": BODY, "4": IGNORE, "5": IGNORE}


def read_widerperson(
    directory: Path, classes: ClassMapping, split: str | None
) -> list[LabelledImage]:
    """Read WiderPerson. Its ignore regions and its crowds are ignore regions."""
    kinds = resolve_classes(classes, _CLASS_NAMES.items(), directory, _DEFAULT_CLASSES)
    index = ImageIndex(directory)
    return [_read_file(file, index, kinds) for file in _find_annotation_files(directory, split)]


def _find_annotation_files(directory: Path, split: str | None) -> list[Path]:
    files = find_files(directory / "Annotations", ".txt")
    if split is None:
        return files
    if not (list_file := directory / f"{split}.txt").is_file():
        raise make_unknown_split_error(
            directory, split, (file.stem for file in directory.glob("*.txt"))
        )
    by_name = {file.stem.removesuffix(".jpg"): file for file in files}
    names = read_lines(list_file)
    for line_number, name in names:
        if name not in by_name:
            raise UserError(
                f"{list_file}, line {line_number}: there is no annotation file for {name!r}"
            )
    return [by_name[name] for _, name in names]


def _read_file(file: Path, index: ImageIndex, kinds: dict[str, str]) -> LabelledImage:
    (line_number, box_count), *rows = read_lines(file) or [(1, "")]
    with locate_errors(file, line_number):
        if parse_numbers([box_count]) != [len(rows)]:
            raise ValueError(f"it declares {box_count} boxes, but {len(rows)} follow")
        builder = LabelBuilder(index.find_image(file.stem, file), kinds.values())
    for line_number, text in rows:
        with locate_errors(file, line_number):
            class_number, *corners = parse_numbers(text.split())
            if (key := f"{class_number:g}") not in _CLASS_NAMES:
                raise ValueError(f"the class must be from 1 to 5, not {key}")
            builder.add_xyxy_box(kinds.get(key), corners)
    return builder.build()
