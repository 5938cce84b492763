"""Covered, frozen and moved cameras are flagged, and similar benign scenes are not."""

from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

from crowdgauge.demo.scene import Lobby
from crowdgauge.video.decoding.decoded_frame import DecodedFrame
from crowdgauge.video.sources.recording import open_recording
from crowdgauge.video.tamper import TamperDetector, ViewMonitor
from tests.support.footage import add_noise, render_lobby_frames, write_video


@pytest.fixture(scope="module")
def lobby_images():
    """60 frames of the lobby at 1 fps."""
    return list(render_lobby_frames(60, fps=1))


def detect_tampering(images, detector=None, start_seconds=0):
    detector = detector or TamperDetector()
    return [
        detector.inspect_frame(DecodedFrame.from_pixels(pixels, time, time), 640).tamper_kind
        for time, pixels in enumerate(images, start_seconds)
    ]


def detect_tampering_after_encoding(images, path, fps, **settings):
    """Encode and decode `images`, and return the tamper kind at each second."""
    write_video(path, images, fps, **settings)
    detector, tamper_kinds = TamperDetector(), []
    with av.open(path) as container:
        for index, video_frame in enumerate(container.decode(video=0)):
            decoded_frame = DecodedFrame.from_pixels(
                video_frame.to_ndarray(format="rgb24"), index / fps, index
            )
            decoded_frame = replace(decoded_frame, follows_keyframe=video_frame.key_frame)
            tamper_kinds.append(detector.inspect_frame(decoded_frame, 640).tamper_kind)
    return tamper_kinds[::fps]


def shift_view(pixels, shift_pixels=0, degrees=0):
    transform = cv2.getRotationMatrix2D((320, 180), degrees, 1)
    transform[:, 2] += (shift_pixels, shift_pixels / 2)
    return cv2.warpAffine(pixels, transform, (640, 360), borderMode=cv2.BORDER_REFLECT)


def draw_clock(pixels):
    return cv2.putText(pixels.copy(), "2027-01-02 08:30:00", (12, 30), 0, 0.7, (255,) * 3, 2)


COVERED_IMAGES = {
    "black": np.zeros((360, 640, 3), np.uint8),
    "glare": np.full((360, 640, 3), 255, np.uint8),
    "black under the camera's clock": draw_clock(np.full((360, 640, 3), 8, np.uint8)),
    "a hand": cv2.resize(np.uint8([[(90, 40, 30), (150, 80, 60)], [(30, 12, 8)] * 2]), (640, 360)),
    "tape": cv2.GaussianBlur(Lobby().render(0).pixels, (0, 0), 25),
}


@pytest.mark.parametrize("cover", COVERED_IMAGES)
def test_covered_lens_is_flagged_on_every_frame(cover, lobby_images):
    images = add_noise(
        [*lobby_images[:3], *[COVERED_IMAGES[cover]] * 15, *lobby_images[3:6]], levels=4
    )
    assert detect_tampering(images) == [None] * 3 + ["covered"] * 15 + [None] * 3


def test_dim_scene_is_not_flagged_as_covered(lobby_images):
    assert detect_tampering(pixels // 8 for pixels in lobby_images[:3]) == [None] * 3


CONSTANT_BITRATE_OPTIONS = {
    "crf": "-1",
    "tune": "zerolatency",
    "maxrate": "400k",
    "bufsize": "400k",
}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"options": CONSTANT_BITRATE_OPTIONS, "bit_rate": 400_000},
        {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    ],
    ids=["constant quality", "constant bitrate", "mjpeg"],
)
def test_frozen_stream_is_flagged_until_motion_resumes(settings, lobby_images, tmp_path):
    images = [*lobby_images[:10], *[lobby_images[10]] * 250, *lobby_images[11:21]]
    tamper_kinds = detect_tampering_after_encoding(images, tmp_path / "a.mkv", 5, **settings)
    assert tamper_kinds[:22] == [None] * 22
    assert tamper_kinds[-7:] == ["frozen"] * 5 + [None] * 2


def test_chroma_only_motion_is_not_flagged_as_frozen(lobby_images, tmp_path):
    background = cv2.rectangle(lobby_images[0].copy(), (0, 250), (640, 360), (76, 76, 76), -1)
    loop_images = [
        cv2.circle(background.copy(), (x, 300), 8, (255, 0, 0), -1) for x in (100, 200, 300)
    ]
    settings = {"codec": "mjpeg", "pix_fmt": "yuvj420p"}
    assert set(
        detect_tampering_after_encoding(loop_images * 10, tmp_path / "a.mkv", 1, **settings)
    ) == {None}


@pytest.mark.parametrize("keyframe_seconds", [2, 60])
def test_static_scene_is_not_flagged_as_frozen(keyframe_seconds, lobby_images, tmp_path):
    images = add_noise([lobby_images[0][::2, ::2]] * 130, levels=0.7)
    options = {"g": str(keyframe_seconds)}
    assert set(detect_tampering_after_encoding(images, tmp_path / "a.mp4", 1, options=options)) == {
        None
    }


@pytest.mark.parametrize(
    "displacement", [{"shift_pixels": 16}, {"shift_pixels": 120}, {"degrees": 12}]
)
def test_moved_camera_is_flagged_until_view_is_restored(displacement, lobby_images):
    tamper_kinds = detect_tampering(
        [
            *lobby_images[:10],
            *(shift_view(pixels, **displacement) for pixels in lobby_images[10:40]),
            *lobby_images[40:],
        ]
    )
    assert tamper_kinds == [None] * 20 + ["moved"] * 20 + [None] * 20


def test_replacing_view_monitor_accepts_new_view(lobby_images):
    detector, new_view = TamperDetector(), [shift_view(pixels, 120) for pixels in lobby_images[:15]]
    assert detect_tampering([*lobby_images[:5], *new_view], detector)[-1] == "moved"
    detector.view_monitor = ViewMonitor()
    assert set(detect_tampering(new_view, detector, start_seconds=20)) == {None}


@pytest.mark.parametrize(
    "displacement", [{"shift_pixels": 16}, {"shift_pixels": 120}, {"degrees": 12}]
)
def test_stored_reference_distinguishes_original_and_new_view(displacement, lobby_images):
    detect_tampering(lobby_images[:5], detector := TamperDetector())
    reference = detector.view_monitor.encode_reference()
    new_view = [shift_view(pixels, **displacement) for pixels in lobby_images[10:22]]
    assert detect_tampering(new_view, TamperDetector(ViewMonitor(reference)))[-1] == "moved"
    restored = TamperDetector(ViewMonitor(reference, is_moved=True))
    assert (
        detect_tampering([*new_view[:3], *lobby_images[40:43]], restored)
        == ["moved"] * 3 + [None] * 3
    )


@pytest.mark.parametrize(
    "transform_image",
    [
        lambda pixels: pixels // 4,
        lambda pixels: 255 - cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[..., None].repeat(3, 2),
        lambda pixels: shift_view(pixels, 2),
        lambda pixels: cv2.resize(pixels, (352, 288)),
        lambda pixels: cv2.rectangle(pixels.copy(), (0, 0), (320, 360), (200, 30, 30), -1),
    ],
    ids=["lights dimmed", "infrared", "camera shake", "another resolution", "half occluded"],
)
def test_benign_changes_are_not_flagged_as_moved(transform_image, lobby_images):
    assert set(
        detect_tampering([*lobby_images[:10], *map(transform_image, lobby_images[10:30])])
    ) == {None}


@pytest.mark.parametrize("name", ["pets09-s2l1/video.mp4", "mot16-09/sub.mp4", "mall/images"])
def test_real_footage_is_not_flagged(name, shared):
    images = open_recording(shared / "data" / name, fps=1)
    detector = TamperDetector()
    assert {detector.inspect_frame(decoded_frame, 640).tamper_kind for decoded_frame in images} == {
        None
    }
