"""Encodes a frame for display."""

import io

from PIL import Image

from crowdgauge.vision.frame import Pixels


def encode_jpeg(pixels: Pixels) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=85)
    return buffer.getvalue()
