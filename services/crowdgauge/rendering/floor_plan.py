"""Encodes an uploaded floor plan for storage: bounded in size, and without its metadata."""

import io

from PIL import Image

from crowdgauge.vision.frame import Pixels

PLAN_MEDIA_TYPE = "image/webp"
MAX_PLAN_SIDE = 4096


def encode_plan(pixels: Pixels) -> bytes:
    image, buffer = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((MAX_PLAN_SIDE, MAX_PLAN_SIDE))
    image.save(buffer, "WEBP", quality=90, method=2)
    return buffer.getvalue()
