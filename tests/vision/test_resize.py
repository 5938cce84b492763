import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdgauge.vision.resize import PAD_VALUE, SIZE_MULTIPLE, letterbox


@given(st.integers(1, 1500), st.integers(1, 1500), st.sampled_from([96, 300, 640]))
def test_letterbox_preserves_aspect_ratio_and_pads(width, height, input_size):
    pixels = np.zeros((height, width, 3), np.uint8)
    image, (content_width, content_height) = letterbox(pixels, input_size)
    scale = input_size / max(width, height)
    assert (content_width, content_height) == pytest.approx((width * scale, height * scale), abs=1)
    assert image.shape[0] % SIZE_MULTIPLE == image.shape[1] % SIZE_MULTIPLE == 0
    assert not image[:content_height, :content_width].any()
    assert (image == PAD_VALUE).sum() == image.size - content_width * content_height * 3


def test_downscaling_averages_all_pixels():
    pixels = np.zeros((2560, 2560, 3), np.uint8)
    pixels[:, ::4] = 255
    assert letterbox(pixels, 640)[0].mean() == pytest.approx(64, abs=2)
