import numpy as np
import pytest

from crowdgauge.analytics.counter import CameraCounter
from crowdgauge.demo.scene import Lobby
from crowdgauge.demo.site import create_lobby_site
from crowdgauge.vision.detections import Detections


def test_render_is_deterministic_per_seed_and_time():
    assert np.array_equal(Lobby(1).render(7).pixels, Lobby(1).render(7).pixels)
    assert not np.array_equal(Lobby(1).render(7).pixels, Lobby(2).render(7).pixels)


def test_ground_truth_boxes_cover_foreground():
    lobby = Lobby()
    frames = [lobby.render(time) for time in range(0, 60, 2)]
    background = np.median([frame.pixels for frame in frames], axis=0)
    for frame in frames:
        # Shadows only darken the floor, and by less than this.
        is_foreground = np.abs(frame.pixels - background).max(axis=2) > 100
        assert is_foreground.any()
        for left, top, right, bottom in (
            (frame.bodies + np.array([-2, -2, 3, 3])).clip(0).astype(int)
        ):
            is_foreground[top:bottom, left:right] = False
        assert not is_foreground.any()
        head_height_ratio = np.ptp(frame.heads[:, 1::2], axis=1) / np.ptp(
            frame.bodies[:, 1::2], axis=1
        )
        assert ((head_height_ratio > 0.1) & (head_height_ratio < 0.22)).all()


def test_ground_truth_boxes_give_exact_counts():
    lobby, counter = Lobby(), CameraCounter(create_lobby_site().cameras[0])
    for time in np.arange(0, 32, 0.2):
        frame = lobby.render(time)
        bodies, heads = (
            np.float32(boxes / (640, 360, 640, 360)) for boxes in (frame.bodies, frame.heads)
        )
        all_true = np.ones(len(bodies), bool)
        counter.update(
            Detections(bodies, heads, np.float32(all_true), all_true, all_true, 16 / 9), time
        )
    door = counter.line_readings["door"]
    assert (door.total_in, door.total_out) == lobby.count_crossings(0, 32)
    assert counter.areas_m2["waiting-area"] == pytest.approx(27.5, rel=0.002)
