"""A recorder's card for a dead channel is flagged, and a dark or plain room is not."""

import cv2
import numpy as np
import pytest

from crowdgauge.demo.scene import Lobby
from crowdgauge.video.sources.recording import open_recording
from crowdgauge.video.tamper import TamperDetector, is_blank
from tests.support.footage import add_noise, write_video

WHITE = (255, 255, 255)


def create_image(color, size=(640, 360)):
    return np.full((size[1], size[0], 3), color, np.uint8)


def draw_text(image, text, y=0.5, scale=1.0, color=WHITE, thickness=2, x=0.5):
    (width, height), _ = cv2.getTextSize(text, 0, scale, thickness)
    origin = int(x * image.shape[1] - width / 2), int(y * image.shape[0] + height / 2)
    return cv2.putText(image, text, origin, 0, scale, color, thickness, cv2.LINE_AA)


def draw_icon(image):
    cv2.rectangle(image, (270, 140), (350, 200), (170,) * 3, -1)
    cv2.fillPoly(image, [np.int32([(350, 170), (372, 145), (372, 195)])], (170,) * 3)
    return cv2.line(image, (280, 125), (360, 215), (220, 40, 40), 5)


def create_gradient():
    return np.linspace((0, 10, 60), (40, 90, 200), 360).astype(np.uint8)[:, None].repeat(640, 1)


def create_plain_room():
    """A flat wall and floor, with a door and a sign."""
    room = cv2.rectangle(create_image(200), (0, 250), (640, 360), (150,) * 3, -1)
    cv2.rectangle(room, (420, 90), (490, 250), (110, 80, 60), -1)
    return draw_text(room, "EXIT", 0.3, 0.7, (0, 90, 0))


CARDS = {
    "blue": lambda: draw_text(create_image((0, 0, 170)), "NO SIGNAL", scale=1.5, thickness=3),
    "small text": lambda: draw_text(create_image(0), "No Video", scale=0.5, thickness=1),
    "dark on light": lambda: draw_text(create_image(230), "Camera offline", color=(60,) * 3),
    "off centre": lambda: draw_text(create_image(40), "VIDEO LOSS", 0.3, 0.7, (255, 0, 0), x=0.2),
    "clock only": lambda: create_image(0),
    "centred clock": lambda: draw_text(create_image(16), "2027-01-02 08:30:00"),
    "icon": lambda: draw_icon(create_image(30)),
    "icon and text": lambda: draw_text(draw_icon(create_image(30)), "No link", 0.7, 0.7),
    "gradient": lambda: draw_text(create_gradient(), "NO VIDEO"),
    "text box": lambda: draw_text(
        cv2.rectangle(create_image(0), (200, 150), (440, 210), (90,) * 3, -1), "NO VIDEO"
    ),
    "CIF": lambda: draw_text(create_image(128, (352, 288)), "VIDEO LOSS", scale=0.7),
    "1080p": lambda: draw_text(create_image(0, (1920, 1080)), "NO SIGNAL", scale=3, thickness=6),
}


def detect_tamper_kinds(images, path):
    """Encode `images` under a running clock, and return the set of tamper kinds."""
    images = [
        draw_text(image.copy(), f"CH03 09:41:{second:02}", 0.94, 0.5, x=0.2)
        for second, image in enumerate(images)
    ]
    detector = TamperDetector()
    recording = open_recording(write_video(path, images, 1, options={"crf": "28"}))
    return {detector.inspect_frame(decoded_frame, 640).tamper_kind for decoded_frame in recording}


@pytest.mark.parametrize("style", CARDS)
def test_card_is_flagged_from_the_first_frame(style, tmp_path):
    assert detect_tamper_kinds([CARDS[style]()] * 4, tmp_path / "card.mp4") == {"covered"}


ROOMS = {
    "dark": lambda: Lobby().render(0).pixels // 12,
    "crushed blacks": lambda: cv2.subtract(Lobby().render(0).pixels // 2, (80,) * 3),
    "overexposed": lambda: cv2.add(Lobby().render(0).pixels, (150,) * 3),
    "low contrast": lambda: Lobby().render(0).pixels // 8 + 120,
    "plain": create_plain_room,
}


@pytest.mark.parametrize("noise_levels", [0, 2])
@pytest.mark.parametrize("room", ROOMS)
def test_dark_or_plain_room_is_not_flagged(room, noise_levels, tmp_path):
    images = add_noise([ROOMS[room]()] * 4, noise_levels)
    assert detect_tamper_kinds(images, tmp_path / "room.mp4") == {None}


def test_recorded_video_loss_is_flagged_from_its_first_frame(shared):
    recording = open_recording(shared / "data/field/video-loss.mp4")
    assert [frame.index for frame in recording if not is_blank(frame.to_frame(640).pixels)] == list(
        range(56)
    )
