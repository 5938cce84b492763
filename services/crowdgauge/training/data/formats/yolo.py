"""YOLO: one text file per image, with boxes or polygons in normalized coordinates."""

from pathlib import Path

from crowdgauge.errors import UserError
from crowdgauge.training.data.formats.classes import ClassMapping, resolve_classes
from crowdgauge.training.data.formats.files import (
    CaseInsensitiveFinder,
    make_unknown_split_error,
    normalize_name,
)
from crowdgauge.training.data.formats.images import ImageIndex, find_images
from crowdgauge.training.data.formats.label_builder import LabelBuilder
from crowdgauge.training.data.formats.parsing import (
    locate_errors,
    parse_numbers,
    read_lines,
    read_yaml,
)
from crowdgauge.training.labels.ground_truth import LabelledImage

_CLASS_NAME_FILES = ("classes.txt", "labels/classes.txt", "_darknet.labels")
_SPLIT_SYNONYMS = {"val": "valid", "valid": "val"}
# Boxes may extend past the image, but a larger value must be in pixels.
_MAX_NORMALIZED_VALUE = 2.0


def read_yolo(directory: Path, classes: ClassMapping, split: str | None) -> list[LabelledImage]:
    """Read the Ultralytics, Roboflow and Darknet layouts. An image without labels is empty."""
    finder = CaseInsensitiveFinder()
    paths = (
        _find_split_images(directory, split, finder) if split else _find_dataset_images(directory)
    )
    label_files = [_find_label_file(path, finder) for path in paths]
    if paths and not any(label_files):
        raise UserError(f"{directory} has no YOLO label file for any of its images")
    rows = [_read_rows(file) if file else [] for file in label_files]
    used_keys = sorted({key for file_rows in rows for _, key, _ in file_rows}, key=int)
    class_names = _read_class_names(directory, finder) or {key: key for key in used_keys}
    class_names |= {
        key: key for key in map(str, classes or ()) if key in used_keys and key not in class_names
    }
    kinds = resolve_classes(classes, class_names.items(), directory) if paths else {}

    images = []
    for path, file, file_rows in zip(paths, label_files, rows, strict=True):
        builder = LabelBuilder(path, kinds.values())
        width, height = builder.header.width, builder.header.height
        for line_number, key, (x1, y1, x2, y2) in file_rows:
            with locate_errors(file or path, line_number):
                if key not in class_names:
                    raise ValueError(f"the dataset has no class {key}: fix it, or map that number")
                builder.add_xyxy_box(
                    kinds.get(key), (x1 * width, y1 * height, x2 * width, y2 * height)
                )
        images.append(builder.build())
    return images


def _read_rows(file: Path) -> list[tuple[int, str, tuple[float, ...]]]:
    rows = []
    for line_number, text in read_lines(file):
        with locate_errors(file, line_number):
            class_number, *values = parse_numbers(text.split())
            if class_number < 0 or not class_number.is_integer():
                raise ValueError(f"the class must be a whole number from 0, not {class_number:g}")
            rows.append((line_number, str(int(class_number)), _parse_corners(values)))
    return rows


def _parse_corners(values: list[float]) -> tuple[float, ...]:
    if len(values) in (4, 5):  # A fifth value is a confidence or a track's number.
        x, y, width, height = values = values[:4]
        corners = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    elif len(values) >= 6 and len(values) % 2 == 0:
        corners = (min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]))
    else:
        raise ValueError("expected a class, then x, y, width and height or a polygon's points")
    if abs(largest := max(values, key=abs)) > _MAX_NORMALIZED_VALUE:
        raise ValueError(f"{largest:g} is not a fraction of the image size")
    return corners


def _find_dataset_images(directory: Path) -> list[Path]:
    # A project directory also holds plots and samples, which would be read as empty scenes.
    paths = find_images(directory)
    image_directory_paths = [
        path for path in paths if "images" in map(normalize_name, path.relative_to(directory).parts)
    ]
    return image_directory_paths or paths


def _find_split_images(directory: Path, split: str, finder: CaseInsensitiveFinder) -> list[Path]:
    for name in (split, _SPLIT_SYNONYMS.get(split, split)):
        for candidate in map(finder.find_path, (directory / "images" / name, directory / name)):
            if candidate and candidate.is_dir():
                return _find_dataset_images(candidate)
        for candidate in (directory / f"{name}.txt", directory / name):
            if candidate.is_file():
                return _read_listed_images(directory, candidate)
    parent = directory / "images" if (directory / "images").is_dir() else directory
    raise make_unknown_split_error(
        directory, split, (child.name for child in parent.iterdir() if child.is_dir())
    )


def _read_listed_images(directory: Path, list_file: Path) -> list[Path]:
    index = ImageIndex(directory)
    paths = []
    for line_number, name in read_lines(list_file):
        with locate_errors(list_file, line_number):
            paths.append(index.find_image(name, list_file))
    return paths


def _find_label_file(image: Path, finder: CaseInsensitiveFinder) -> Path | None:
    sibling = image.with_suffix(".txt")
    parts = sibling.parts
    mirrored = [
        Path(*parts[:depth], "labels", *parts[depth + 1 :])
        for depth in reversed(range(len(parts) - 1))
        if parts[depth].lower() in ("images", "jpegimages")
    ]
    return next(filter(None, map(finder.find_path, (*mirrored[:1], sibling))), None)


def _read_class_names(directory: Path, finder: CaseInsensitiveFinder) -> dict[str, str]:
    for file in sorted(directory.glob("[!.]*.[yY]*[mM][lL]"), key=lambda file: file.stem != "data"):
        settings = read_yaml(file)
        if isinstance(settings, dict) and isinstance(names := settings.get("names"), list | dict):
            pairs = names.items() if isinstance(names, dict) else enumerate(names)
            return {str(key): str(name) for key, name in pairs}
    name_files = (*(directory / name for name in _CLASS_NAME_FILES), *directory.glob("[!.]*.names"))
    for file in filter(None, map(finder.find_path, name_files)):
        return {str(key): name for key, (_, name) in enumerate(read_lines(file))}
    return {}
