"""Crowd-counting datasets: head points in MATLAB files, or points and boxes in a `labels.json`."""

from pathlib import Path
from typing import Any

from crowdgauge.errors import UserError
from crowdgauge.training.data.formats.classes import HEAD, IGNORE, ClassMapping, resolve_classes
from crowdgauge.training.data.formats.files import (
    CaseInsensitiveFinder,
    find_files,
    get_split_directory,
)
from crowdgauge.training.data.formats.images import ImageIndex
from crowdgauge.training.data.formats.label_builder import LabelBuilder
from crowdgauge.training.data.formats.parsing import (
    locate_errors,
    parse_json,
    parse_numbers,
    read_text,
)
from crowdgauge.training.labels.ground_truth import LabelledImage

# The two label shapes serve as the dataset's classes.
_DEFAULT_CLASSES = {"points": HEAD, "boxes": HEAD}


def read_points(directory: Path, classes: ClassMapping, split: str | None) -> list[LabelledImage]:
    """Read `labels.json` if there is one, or else ShanghaiTech's or UCF-QNRF's `.mat` files."""
    directory = get_split_directory(directory, split)
    index = ImageIndex(directory)
    file = CaseInsensitiveFinder().find_path(directory / "labels.json")
    shapes = list(_DEFAULT_CLASSES) if file else ["points"]
    kinds = resolve_classes(classes, zip(shapes, shapes, strict=True), directory, _DEFAULT_CLASSES)
    if kinds.get("points", HEAD) != HEAD:
        raise UserError(f"{directory}: a point can only be a head, since it has no size")
    if file:
        return _read_json(file, index, kinds)
    return [_read_matlab(file, index) for file in find_files(directory, ".mat")]


def _read_json(file: Path, index: ImageIndex, kinds: dict[str, str]) -> list[LabelledImage]:
    entries = parse_json(read_text(file), file)
    if not isinstance(entries, dict):
        raise UserError(f"{file}, line 1: expected an object with an entry for each image")
    images = []
    for name, entry in entries.items():
        with locate_errors(file, f"entry {name!r}"):
            if not isinstance(entry, dict) or not entry.keys() & {"points", "boxes"}:
                raise ValueError("expected `points` or `boxes`")
            builder = LabelBuilder(index.find_image(name, file), kinds.values())
            for point in entry.get("points", ()) if "points" in kinds else ():
                builder.add_head_point(parse_numbers(point))
            for key, kind in (("boxes", kinds.get("boxes")), ("ignored", IGNORE)):
                for box in entry.get(key, ()):
                    builder.add_xyxy_box(kind, parse_numbers(box))
            images.append(builder.build())
    return images


def _read_matlab(file: Path, index: ImageIndex) -> LabelledImage:
    contents = _load_matlab(file)
    variable = "annPoints" if "annPoints" in contents else "image_info"
    with locate_errors(file, f"variable {variable}"):
        points = contents[variable]
        if variable == "image_info":
            points = points[0, 0][0, 0][0]
        name = file.stem.removeprefix("GT_").removesuffix("_ann")
        builder = LabelBuilder(index.find_image(name, file), [HEAD])
        for point in points.tolist():
            builder.add_head_point(parse_numbers(point))
    return builder.build()


def _load_matlab(file: Path) -> dict[str, Any]:
    # SciPy is slow to import, and seldom needed.
    from scipy.io.matlab import MatReadError, loadmat

    try:
        return dict(loadmat(file))
    except (MatReadError, OSError, ValueError, TypeError, IndexError, NotImplementedError):
        raise UserError(f"{file} cannot be read as a MATLAB file of version 7 or older") from None
