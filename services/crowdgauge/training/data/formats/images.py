"""Finds images, and reads their sizes from their headers."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from PIL import ExifTags, Image

from crowdgauge.errors import UserError
from crowdgauge.training.data.formats.files import find_files, normalize_name
from crowdgauge.video.sources.images import IMAGE_SUFFIXES


@dataclass(frozen=True, slots=True)
class ImageHeader:
    """An image's size as displayed, and the EXIF orientation that was applied to get it."""

    width: int
    height: int
    orientation: int = 1

    @property
    def is_transposed(self) -> bool:
        """Whether the file stores the displayed rows as columns."""
        return self.orientation in (5, 6, 7, 8)


def read_image_header(path: Path) -> ImageHeader:
    """Read an image's size without decoding it."""
    try:
        with Image.open(path) as image:
            # The PNG override of getexif decodes the whole image to find a trailing EXIF chunk.
            orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
            stored_header = ImageHeader(*image.size, orientation)
            is_already_rotated = image.format == "TIFF"
    except (OSError, ValueError, Image.DecompressionBombError):
        raise UserError(f"{path} cannot be read as an image") from None
    if stored_header.is_transposed and not is_already_rotated:
        return ImageHeader(stored_header.height, stored_header.width, orientation)
    return stored_header


def find_images(directory: Path) -> list[Path]:
    """List the images at any depth, in order."""
    return find_files(directory, *IMAGE_SUFFIXES)


class ImageIndex:
    """Finds the image that a label file names, anywhere under the dataset's directory."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._by_stem: defaultdict[str, list[Path]] = defaultdict(list)
        for path in find_images(directory):
            self._by_stem[normalize_name(path.stem)].append(path)

    def find_image(self, name: str, label_file: Path) -> Path:
        """Look up a name or a path, with or without its suffix.

        Among equal names, the one whose path ends most like `name` wins, then the one nearest to
        `label_file`. Raises `ValueError` if that leaves none, or several.
        """
        given_path = PureWindowsPath(name)  # Accepts both path separators.
        stem = given_path.stem if given_path.suffix.lower() in IMAGE_SUFFIXES else given_path.name
        paths = self._by_stem.get(normalize_name(stem))
        if not paths:
            raise ValueError(f"there is no image {name!r} under {self._directory}")
        if len(paths) == 1:
            return paths[0]

        def rank_candidate(path: Path) -> tuple[bool, int, int, bool, bool]:
            return (
                path.stem == stem,
                _count_common_prefix(path.parent.parts[::-1], given_path.parent.parts[::-1]),
                _count_common_prefix(path.parts, label_file.parts),
                path.parent.name in (label_file.parent.name, label_file.stem.split("_")[-1]),
                path.name == given_path.name,
            )

        best, second, *_ = sorted(paths, key=rank_candidate, reverse=True)
        if rank_candidate(best) == rank_candidate(second):
            raise ValueError(f"the image {name!r} could be {best} or {second}")
        return best


def _count_common_prefix(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    differences = (
        index
        for index, (left, right) in enumerate(zip(first, second, strict=False))
        if left != right
    )
    return next(differences, min(len(first), len(second)))
