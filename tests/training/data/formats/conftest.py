import pytest
from PIL import ExifTags, Image


@pytest.fixture
def write_file(tmp_path):
    """A function that writes a text file under `tmp_path`, without newline translation."""

    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    return write_file


@pytest.fixture
def write_image(write_file):
    """A function that writes an image under `tmp_path`, by default 200x100 as stored."""

    def write_image(name, orientation=1, image=None):
        path, exif = write_file(name, ""), Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        (image or Image.new("RGB", (200, 100))).save(path, exif=exif)
        return path

    return write_image
