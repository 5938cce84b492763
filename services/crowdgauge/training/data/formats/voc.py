"""Pascal VOC: one XML file per image."""

from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from crowdgauge.errors import UserError
from crowdgauge.training.data.formats.classes import IGNORE, ClassMapping, resolve_classes
from crowdgauge.training.data.formats.files import find_files, make_unknown_split_error
from crowdgauge.training.data.formats.images import ImageIndex
from crowdgauge.training.data.formats.label_builder import LabelBuilder
from crowdgauge.training.data.formats.parsing import (
    locate_errors,
    parse_numbers,
    read_lines,
    read_text,
)
from crowdgauge.training.labels.ground_truth import LabelledImage

_CORNER_TAGS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(directory: Path, classes: ClassMapping, split: str | None) -> list[LabelledImage]:
    """Read VOC. A `difficult` person is an ignore region."""
    index = ImageIndex(directory)
    roots = {file: _parse_xml(file) for file in _find_annotation_files(directory, split)}
    if not roots:
        return []
    names = {
        _get_child_text(element, "name")
        for root in roots.values()
        for element in root.iterfind("object")
    }
    kinds = resolve_classes(classes, ((name, name) for name in sorted(names)), directory)

    images = []
    for file, root in roots.items():
        with locate_errors(file, _get_line_number(root)):
            builder = LabelBuilder(_find_annotated_image(index, file, root), kinds.values())
        for size in root.iterfind("size"):
            with locate_errors(file, _get_line_number(size)):
                builder.set_declared_size(
                    *parse_numbers(
                        _get_child_text(size, dimension) or 0 for dimension in ("width", "height")
                    )
                )
        for element in root.iterfind("object"):
            with locate_errors(file, _get_line_number(element)):
                _add_object(builder, element, kinds)
        images.append(builder.build())
    return images


def _add_object(builder: LabelBuilder, element: Element, kinds: dict[str, str]) -> None:
    name, box = _get_child_text(element, "name"), element.find("bndbox")
    if not name or box is None:
        raise ValueError("an object needs a <name> and a <bndbox>")
    kind = kinds.get(name)
    if kind and _get_child_text(element, "difficult").lower() in ("1", "true"):
        kind = IGNORE
    builder.add_xyxy_box(
        kind, parse_numbers(_get_child_text(box, corner) for corner in _CORNER_TAGS)
    )


def _find_annotated_image(index: ImageIndex, file: Path, root: Element) -> Path:
    # Files are often renamed after labelling, so <filename> is only the fallback.
    try:
        return index.find_image(file.stem, file)
    except ValueError:
        if not (name := _get_child_text(root, "filename")):
            raise
        return index.find_image(name, file)


def _find_annotation_files(directory: Path, split: str | None) -> list[Path]:
    if split is None:
        return find_files(directory, ".xml")
    list_files = [file for file in find_files(directory, ".txt") if file.parent.name == "Main"]
    split_files = [file for file in list_files if file.stem == split]
    if split_files:
        return [file for list_file in split_files for file in _read_listed_files(list_file)]
    if (directory / split).is_dir():
        return find_files(directory / split, ".xml")
    split_names = [file.stem for file in list_files if "_" not in file.stem]
    raise make_unknown_split_error(
        directory,
        split,
        split_names or (child.name for child in directory.iterdir() if child.is_dir()),
    )


def _read_listed_files(list_file: Path) -> list[Path]:
    by_stem = {file.stem: file for file in find_files(list_file.parents[2], ".xml")}
    files = []
    for line_number, text in read_lines(list_file):
        # A list for one class has a flag after each name.
        file = by_stem.get(text) or by_stem.get(text.rsplit(maxsplit=1)[0])
        if file is None:
            raise UserError(
                f"{list_file}, line {line_number}: there is no annotation file for {text!r}"
            )
        files.append(file)
    return files


def _parse_xml(file: Path) -> Element:
    """Parse XML and record each element's line number, which ElementTree's parser discards."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = lambda tag, _: builder.start(
        tag, {"line": str(parser.CurrentLineNumber)}
    )
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(read_text(file), True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        raise UserError(f"{file}, line {error.lineno}: not XML: {cause}") from None
    root = builder.close()
    if root.tag != "annotation":
        raise UserError(
            f"{file}, line {_get_line_number(root)}: expected <annotation>, not <{root.tag}>"
        )
    return root


def _get_line_number(element: Element) -> int:
    return int(element.attrib["line"])


def _get_child_text(element: Element, tag: str) -> str:
    return element.findtext(tag, "").strip()
