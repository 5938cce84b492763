import numpy as np
import pytest

from crowdgauge.demo.scene import Lobby
from crowdgauge.video.decoding.decoded_frame import DecodedFrame
from crowdgauge.video.motion import MotionDetector
from crowdgauge.video.sources.recording import open_recording
from tests.support.footage import add_noise, write_video


@pytest.fixture(scope="module")
def lobby_image():
    return Lobby().render(0).pixels


def detect_motion(images):
    motion_detector = MotionDetector()
    return [
        motion_detector.create_frame(DecodedFrame.from_pixels(pixels, index / 10, index))
        for index, pixels in enumerate(images)
    ]


def test_static_noisy_scene_gets_a_new_reference_every_five_seconds(lobby_image):
    frames = detect_motion(add_noise([lobby_image] * 120, 4))
    assert [frame.index for frame in frames if not frame.is_unchanged] == [0, 50, 100]
    assert [frame.reference_frame_index for frame in frames[49:52]] == [0, None, 50]
    assert frames[49].pixels is frames[0].pixels
    assert (frames[49].time, frames[49].index) == (4.9, 49)


def test_encoded_static_scene_is_mostly_unchanged(lobby_image, tmp_path):
    path = write_video(tmp_path / "a.mp4", add_noise([lobby_image] * 60), options={"g": "20"})
    frames = map(MotionDetector().create_frame, open_recording(path))
    assert sum(frame.is_unchanged for frame in frames) >= 54


@pytest.mark.parametrize(("left", "top"), [(0, 0), (301, 201), (302, 202), (635, 355)])
def test_low_contrast_five_pixel_head_is_a_change(left, top):
    background = np.full((360, 640, 3), 120, np.uint8)
    image = background.copy()
    image[top : top + 5, left : left + 5] = 85
    frames = detect_motion([background, background, image])
    assert [frame.is_unchanged for frame in frames] == [False, True, False]


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv444p", "yuv420p10le"])
@pytest.mark.parametrize("scale", [1, 1.2, 3])
@pytest.mark.parametrize("color", [(85, 85, 85), (165, 100, 110)])
def test_small_head_is_a_change_in_each_pixel_format(pix_fmt, scale, color, tmp_path):
    """The second color has the background's luminance."""
    background = np.full((round(360 * scale), round(640 * scale), 3), 120, np.uint8)
    images, head_size = [], round(5 * scale)
    for step in range(4):
        image, offset = background.copy(), round((200 + step) * scale)
        image[offset : offset + head_size, offset : offset + head_size] = color
        images += [background, background, image]
    path = write_video(tmp_path / "a.mp4", images, options={"crf": "5"}, pix_fmt=pix_fmt)
    motion_detector = MotionDetector()
    frames = [motion_detector.create_frame(frame, 640) for frame in open_recording(path)]
    assert [frame.is_unchanged for frame in frames] == [False, True, False] * 4


def test_slow_drift_accumulates_to_a_change(lobby_image):
    images = [(lobby_image * (1 - step / 255)).astype(np.uint8) for step in range(40)]
    for frame, expected_pixels in zip(detect_motion(images), images, strict=True):
        assert np.abs(frame.pixels - expected_pixels.astype(int)).mean() <= 10


def test_moving_people_and_a_new_size_are_changes(lobby_image):
    lobby = Lobby()
    images = [lobby.render(index / 30).pixels for index in range(10)]
    images += [lobby_image, lobby_image[:-1]]
    assert not any(frame.is_unchanged for frame in detect_motion(images))
