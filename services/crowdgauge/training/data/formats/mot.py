"""MOTChallenge: sequences of numbered frames, each with a `gt/gt.txt`."""

from pathlib import Path

from crowdgauge.errors import UserError
from crowdgauge.training.data.formats.classes import BODY, IGNORE, ClassMapping, resolve_classes
from crowdgauge.training.data.formats.files import find_files, get_split_directory
from crowdgauge.training.data.formats.images import find_images
from crowdgauge.training.data.formats.label_builder import LabelBuilder
from crowdgauge.training.data.formats.parsing import locate_errors, parse_numbers, read_lines
from crowdgauge.training.labels.ground_truth import LabelledImage

_CLASS_NAMES = (
    "pedestrian",
    "person on vehicle",
    "car",
    "bicycle",
    "motorbike",
    "non motorized vehicle",
    "static person",
    "distractor",
    "occluder",
    "occluder on the ground",
    "occluder full",
    "reflection",
    "crowd",
)
_DEFAULT_CLASSES = {"1": BODY, **dict.fromkeys(("2", "7", "8", "12", "13"), IGNORE)}
_MIN_VISIBILITY = 0.25


def read_mot(directory: Path, classes: ClassMapping, split: str | None) -> list[LabelledImage]:
    """Read one sequence, or every one under the directory.

    A person who is not scored, or less than a quarter visible, is an ignore region.
    """
    images = []
    for ground_truth_path in find_files(get_split_directory(directory, split), "gt.txt"):
        if ground_truth_path.name == "gt.txt":
            images += _read_sequence(ground_truth_path, classes)
    return images


def _read_sequence(ground_truth_path: Path, classes: ClassMapping) -> list[LabelledImage]:
    sequence = (
        ground_truth_path.parent.parent
        if ground_truth_path.parent.name == "gt"
        else ground_truth_path.parent
    )
    kinds = _resolve_sequence_classes(ground_truth_path, classes)
    frames = find_images(sequence / "img1") or find_images(sequence)
    # Frame numbers start at 1 even if file names start at 0. Numbered files may have gaps.
    is_numbered = all(path.stem.isdecimal() for path in frames)
    if is_numbered:
        number_offset = int(any(int(path.stem) == 0 for path in frames))
        paths_by_number = {int(path.stem) + number_offset: path for path in frames}
    else:
        paths_by_number = dict(enumerate(frames, 1))
    builders = {
        frame_number: LabelBuilder(paths_by_number[frame_number], kinds.values())
        for frame_number in sorted(paths_by_number)
    }

    rows = [
        (line_number, fields)
        for line_number, text in read_lines(ground_truth_path)
        if (fields := _split_fields(text))
    ]
    if not rows:
        raise UserError(
            f"{ground_truth_path} has no rows; if nobody is in view, use the format `empty`"
        )
    for line_number, fields in rows:
        with locate_errors(ground_truth_path, line_number):
            row = parse_numbers(fields)
            if len(row) < 6:
                raise ValueError("expected frame, id, left, top, width and height")
            if row[0] not in builders:
                raise ValueError(f"{sequence} has no image for frame {row[0]:g}")
            builders[int(row[0])].add_xywh_box(_classify_row(row, kinds), row[2:6])
    return [builder.build() for builder in builders.values()]


def _split_fields(text: str) -> list[str]:
    # A spreadsheet may have saved the file, with semicolons, quotes and empty rows.
    separator = next((character for character in ";," if character in text), None)
    text = text.rstrip(",;")
    return [field.strip('" ') for field in text.split(separator)] if text else []


def _resolve_sequence_classes(ground_truth_path: Path, classes: ClassMapping) -> dict[str, str]:
    # CVAT numbers the user's own classes, and lists them in labels.txt next to gt.txt.
    if (labels_path := ground_truth_path.with_name("labels.txt")).is_file():
        custom_classes = (
            (str(key), name) for key, (_, name) in enumerate(read_lines(labels_path), 1)
        )
        return resolve_classes(classes, custom_classes, labels_path)
    standard_classes = ((str(key), name) for key, name in enumerate(_CLASS_NAMES, 1))
    return resolve_classes(classes, standard_classes, ground_truth_path, _DEFAULT_CLASSES)


def _classify_row(row: list[float], kinds: dict[str, str]) -> str | None:
    # MOT15 has ten columns, and ends in world coordinates.
    has_class = len(row) in (8, 9) and row[7] > 0
    kind = kinds.get(f"{row[7]:g}" if has_class else "1")
    is_unscored = len(row) > 6 and row[6] == 0
    is_hidden = len(row) == 9 and 0 <= row[8] < _MIN_VISIBILITY
    return IGNORE if kind and (is_unscored or is_hidden) else kind
