import io

import numpy as np
import pytest
from PIL import Image

from crowdgauge.demo.scene import Lobby
from crowdgauge.errors import UserError
from crowdgauge.video.sources.images import decode_image
from crowdgauge.video.sources.recording import open_recording

EXIF_ORIENTATION_TAG = 0x0112


@pytest.fixture(scope="module")
def original_image():
    return Image.fromarray(Lobby().render(0).pixels)


def encode_image(image, image_format, **options):
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return file.getvalue()


def compute_mean_difference(data, image):
    return np.abs(decode_image(data, "the image") - np.asarray(image.convert("RGB"), float)).mean()


@pytest.mark.parametrize(
    ("mode", "image_format"),
    [
        ("RGB", "JPEG"),
        ("CMYK", "JPEG"),
        ("L", "JPEG"),
        ("RGBA", "PNG"),
        ("LA", "PNG"),
        ("P", "PNG"),
        ("RGB", "WEBP"),
        ("RGB", "BMP"),
        ("RGB", "TIFF"),
        ("RGB", "AVIF"),
    ],
)
def test_supported_formats_decode_to_rgb(mode, image_format, original_image):
    image = original_image.convert(mode)
    assert compute_mean_difference(encode_image(image, image_format), image) < 3


def test_16_bit_grayscale_is_scaled_to_8_bits(original_image):
    gray_image = original_image.convert("L")
    sixteen_bit_image = Image.fromarray(np.asarray(gray_image).astype(np.uint16) * 257)
    assert compute_mean_difference(encode_image(sixteen_bit_image, "PNG"), gray_image) == 0


@pytest.mark.parametrize(
    ("orientation", "transpose_method"),
    [(2, "FLIP_LEFT_RIGHT"), (3, "ROTATE_180"), (6, "ROTATE_90"), (8, "ROTATE_270")],
)
def test_exif_orientation_is_applied(orientation, transpose_method, original_image):
    exif = Image.Exif()
    exif[EXIF_ORIENTATION_TAG] = orientation
    transposed_image = original_image.transpose(Image.Transpose[transpose_method])
    assert (
        compute_mean_difference(encode_image(transposed_image, "JPEG", exif=exif), original_image)
        < 3
    )


def test_directory_is_read_in_natural_order_and_non_images_are_ignored(original_image, tmp_path):
    for name in ("shot10.png", "shot2.JPG", "shot1.jpeg"):
        original_image.save(tmp_path / name)
    for ignored_name in ("Thumbs.db", "._shot1.jpeg", ".DS_Store"):
        (tmp_path / ignored_name).write_bytes(b"stray")
    (tmp_path / "older.jpg").mkdir()
    recording = open_recording(tmp_path)
    frames = [decoded_frame.to_frame(320) for decoded_frame in recording]
    assert [(frame.index, frame.file) for frame in frames] == [
        (0, "shot1.jpeg"),
        (1, "shot2.JPG"),
        (2, "shot10.png"),
    ]
    assert (frames[0].pixels.shape, frames[0].source_size) == ((180, 320, 3), (640, 360))
    assert (recording.is_image_sequence, recording.read_errors) == (True, [])


def test_corrupt_image_is_reported_and_skipped(original_image, tmp_path):
    (tmp_path / "a.jpg").write_bytes(encode_image(original_image, "JPEG")[:3000])
    original_image.save(tmp_path / "b.jpg")
    recording = open_recording(tmp_path)
    assert [decoded_frame.file for decoded_frame in recording] == ["b.jpg"]
    assert recording.read_errors == ["cannot read a.jpg: it is corrupt or truncated"]


@pytest.mark.parametrize(
    ("name", "message_pattern"),
    [
        ("text.jpg", "is not a JPEG"),
        ("missing.png", "No such file"),
        ("empty", "contains no images"),
    ],
)
def test_unreadable_input_raises_user_error(name, message_pattern, tmp_path):
    (tmp_path / "text.jpg").write_text("Dear all")
    (tmp_path / "empty").mkdir()
    with pytest.raises(UserError, match=message_pattern):
        list(open_recording(tmp_path / name))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("image_size", [11_000, 20_000])
def test_decompression_bomb_is_rejected(image_size):
    with pytest.raises(UserError, match="larger than 120 megapixels"):
        decode_image(encode_image(Image.new("1", (image_size, image_size)), "PNG"), "the image")
