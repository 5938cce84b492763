"""Decodes images: one file, a directory of files, or an upload."""

import io
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from crowdgauge.errors import UserError
from crowdgauge.video.decoding.decoded_frame import MAX_PIXELS, DecodedFrame
from crowdgauge.vision.frame import Pixels

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".avif")
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "AVIF")

# MAX_PIXELS is enforced instead, and is slightly above Pillow's warning threshold.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def is_image_file(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def decode_image(
    data: bytes | Path, name: str, max_pixels: int = MAX_PIXELS, background: str | None = None
) -> Pixels:
    """Return upright (height, width, 3) RGB pixels. A `UserError` refers to the image as `name`.

    Args:
        background: The color behind transparent pixels. None discards the transparency.
    """
    try:
        file = io.BytesIO(data) if isinstance(data, bytes) else data
        with Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > max_pixels:
                raise Image.DecompressionBombError
            ImageOps.exif_transpose(image, in_place=True)
            if background and image.has_transparency_data:
                backdrop = Image.new("RGBA", image.size, background)
                return _convert_to_rgb(Image.alpha_composite(backdrop, image.convert("RGBA")))
            return _convert_to_rgb(image)
    except Image.DecompressionBombError:
        raise UserError(f"{name} is larger than {max_pixels / 1e6:g} megapixels") from None
    except UnidentifiedImageError:
        raise UserError(f"{name} is not a JPEG, PNG, WebP, BMP, TIFF or AVIF image") from None
    except (OSError, ValueError, SyntaxError) as error:
        reason = getattr(error, "strerror", None) or "it is corrupt or truncated"
        raise UserError(f"cannot read {name}: {reason}") from None


def _convert_to_rgb(image: Image.Image) -> Pixels:
    if image.mode.startswith("I;16"):  # Pillow would clip these to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode == "P":  # Pillow warns when a palette with transparency converts directly to RGB.
        image = image.convert("RGBA")
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


class ImageSequence:
    """A `Recording` of one image, or of a directory's images in natural name order."""

    is_image_sequence = True
    fps: float | None = None

    def __init__(self, path: Path) -> None:
        self._files = _list_images(path) if path.is_dir() else [path]
        self.declared_frame_count: int | None = len(self._files)
        self.read_frame_count = 0
        self.read_errors: list[str] = []

    def __iter__(self) -> Iterator[DecodedFrame]:
        for index, file in enumerate(self._files):
            self.read_frame_count = index + 1
            try:
                pixels = decode_image(file, file.name)
            except UserError as error:
                self.read_errors.append(str(error))
                if len(self.read_errors) == len(self._files):
                    raise
            else:
                yield DecodedFrame.from_pixels(pixels, float(index), index, file.name)


def _list_images(directory: Path) -> list[Path]:
    # macOS writes a hidden ._NAME.jpg beside each file that it copies to another file system.
    files = [
        file
        for file in directory.iterdir()
        if is_image_file(file) and not file.name.startswith(".") and not file.is_dir()
    ]
    if not files:
        raise UserError(f"{directory} contains no images ({', '.join(IMAGE_SUFFIXES)})")
    return sorted(files, key=_get_natural_sort_key)


def _get_natural_sort_key(file: Path) -> tuple[str, str]:
    return re.sub(r"\d+", lambda match: match[0].zfill(20), file.name), file.name
