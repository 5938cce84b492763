import cv2
import numpy as np
import pytest

from crowdgauge.analytics.counter import CameraCounter
from crowdgauge.rendering import annotation
from crowdgauge.rendering.label_layout import LabelLayout
from crowdgauge.rendering.time_format import format_video_time
from tests.analytics.scenes import DOOR_LINE, count_frames, create_camera

SIZE = 600
CAMERA = create_camera(
    lines=[DOOR_LINE], zones=[{"id": "hall", "polygon": [[0.3, 0.3], [0.9, 0.3], [0.9, 0.8]]}]
)
POSITIONS = [(0.06, 0.22), (0.55, 0.98), (0.35, 0.45), (0.05, 0.99)]
"""One person where each of the count, line, zone and time labels would be."""


@pytest.fixture
def counts():
    return count_frames(CameraCounter(CAMERA), [POSITIONS] * 3)[-1]


def draw_frame(counts, video_time):
    pixels = np.full((SIZE, SIZE, 3), 60, np.uint8)
    return annotation.draw_counts(pixels, CAMERA, counts, ["busy"], True, video_time)


def test_labels_cover_no_person(counts, monkeypatch):
    labelled = draw_frame(counts, 83.5)
    monkeypatch.setattr(annotation._Canvas, "draw_label", lambda *_, **__: None)
    is_label = (labelled != draw_frame(counts, 83.5)).any(axis=2)
    assert is_label.any() and len(counts.tracks) == len(POSITIONS)
    for left, top, right, bottom in (counts.tracks.bodies * SIZE).round().astype(int):
        assert not is_label[top:bottom, left:right].any()


@pytest.mark.parametrize(("video_time", "expected"), [(83.5, {"1:23.5", *"1234"}), (None, set())])
def test_only_video_has_time_and_track_ids(counts, monkeypatch, video_time, expected):
    texts = set()
    monkeypatch.setattr(cv2, "putText", lambda _, text, *__: texts.add(text))
    pixels = draw_frame(counts, video_time)
    assert texts - {"4 in view", "ALERT busy", "hall: 0", "door: 0 in, 0 out"} == expected
    for x, y in POSITIONS:
        assert tuple(pixels[round(y * SIZE), round(x * SIZE)]) == annotation.WHITE


def test_labels_on_a_full_or_tiny_frame_still_get_positions():
    layout, label_size = LabelLayout(np.array((100, 40)), [(0, 0, 100, 40)]), np.array((60, 20))
    assert [layout.allocate_position((0, 0), label_size) for _ in range(2)] == [(0, 0), (0, 20)]
    assert layout.allocate_position((500, -9), np.array((300, 90))) == (0, 0)


@pytest.mark.parametrize(("seconds", "expected"), [(59.96, "1:00.0"), (3725.2, "1:02:05.2")])
def test_video_time_carries_into_minutes_and_hours(seconds, expected):
    assert format_video_time(seconds) == expected
