"""The quality of a camera's counts, in scenes whose people the marker model finds or misses."""

from datetime import UTC

import numpy as np
import pytest

from crowdgauge.analytics.quality import MEMORY_SECONDS, QualityMonitor
from crowdgauge.config import Camera
from crowdgauge.detection.detector import Detector
from crowdgauge.pipeline.camera import CameraPipeline
from crowdgauge.video.decoding.decoded_frame import DecodedFrame
from crowdgauge.video.motion import MotionDetector
from tests.detection.markers import draw_markers

LINE = {"id": "door", "start": [0.5, 1], "end": [0.5, 0]}
CAMERA = Camera(id="hall", source="hall.mp4", lines=[LINE], view="overhead")
LANES = (0.15, 0.35, 0.55, 0.75)


def get_positions(time, speed=0.04):
    return [(0.3 + speed * time, lane) for lane in LANES]


def draw_undetected_walkers(time, size=32):
    """The marker model finds only red."""
    pixels = draw_markers([])
    for x, y in np.int32(np.multiply(get_positions(time, size / 600), (640, 360))):
        pixels[y : y + size, x : x + size] = (0, 200, 200)
    return pixels


def create_frames(draw_scene, seconds=10, fps=5):
    """The first frame is the empty scene."""
    motion_detector = MotionDetector()
    scenes = [draw_markers([]), *(draw_scene(index / fps) for index in range(seconds * fps))]
    return [
        motion_detector.create_frame(DecodedFrame.from_pixels(pixels, index / fps, index))
        for index, pixels in enumerate(scenes)
    ]


def count_frames(runtime, frames, camera=CAMERA, checkpoint=None):
    pipeline = CameraPipeline(camera, Detector(runtime), checkpoint=checkpoint)
    for frame in frames:
        pipeline.process(frame)
    return pipeline


def test_detected_walkers_do_not_degrade_quality(runtime):
    pipeline = count_frames(runtime, create_frames(lambda time: draw_markers(get_positions(time))))
    assert pipeline.counter.line_readings["door"].total_in == len(LANES)
    assert pipeline.quality_reasons == {}


def test_undetected_walkers_are_unexplained_until_their_region_is_ignored(runtime):
    frames = create_frames(draw_undetected_walkers)
    pipeline = count_frames(runtime, frames)
    assert list(pipeline.quality_reasons) == ["unexplained_motion"]
    camera = CAMERA.model_copy(update={"ignore": [[(0, 0), (1, 0), (1, 1), (0, 1)]]})
    pipeline.reconfigure(camera, pipeline.detector, (), UTC)
    assert pipeline.quality_reasons == count_frames(runtime, frames, camera).quality_reasons == {}


def test_small_undetected_walkers_raise_the_input_size(runtime):
    frames = create_frames(lambda time: draw_undetected_walkers(time, 12))
    assert count_frames(runtime, frames).input_sizes.full == 960
    fixed_camera = CAMERA.model_copy(update={"max_side": 320})
    assert "small_people" in count_frames(runtime, frames, fixed_camera).quality_reasons


def test_rain_and_switching_lights_do_not_degrade_quality(runtime):
    random = np.random.default_rng(0)

    def draw_weather(time):
        pixels = np.full((360, 640, 3), 160 if time % 6 < 3 else 60, np.uint8)
        for x, y in random.integers(0, (640, 360), (150, 2)):
            pixels[y : y + 20, x : x + 6] = 230
        return pixels

    assert count_frames(runtime, create_frames(draw_weather, 20)).quality_reasons == {}


def test_low_frame_rate_matters_only_for_lines(runtime):
    frames = create_frames(lambda time: draw_markers(get_positions(time, 0.02)), 20, fps=1)
    assert "low_frame_rate" in count_frames(runtime, frames).quality_reasons
    camera = CAMERA.model_copy(update={"lines": ()})
    assert count_frames(runtime, frames, camera).quality_reasons == {}


@pytest.mark.parametrize(("last_x", "expected"), [(0.49, ["broken_tracks"]), (0.56, [])])
def test_tracks_that_end_before_the_line_are_broken(runtime, last_x, expected):
    def draw_scene(time):
        x = 0.2 + 0.08 * (time % 7)
        return draw_markers([(x, lane) for lane in LANES if x <= last_x])

    assert list(count_frames(runtime, create_frames(draw_scene, 21)).quality_reasons) == expected


def test_new_owner_continues_the_observations(runtime):
    frames = create_frames(draw_undetected_walkers)
    checkpoint = count_frames(runtime, frames[:17]).create_checkpoint()
    resumed = count_frames(runtime, frames[17:], checkpoint=checkpoint)
    assert resumed.create_checkpoint() == count_frames(runtime, frames).create_checkpoint()


def test_reason_clears_after_good_observations_or_a_long_time():
    monitor = QualityMonitor()
    monitor.record_observations("unexplained_motion", 0, 60, 60)
    assert list(monitor.get_reasons(60)) == ["unexplained_motion"]
    assert monitor.get_reasons(3 * MEMORY_SECONDS) == {}
    monitor.record_observations("unexplained_motion", 60, 0, 150)
    assert monitor.get_reasons(60) == {}
