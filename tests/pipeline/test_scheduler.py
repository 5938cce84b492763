"""Which frames get inference, and the detections in those that do not."""

from dataclasses import replace

import numpy as np
import pytest

from crowdgauge.config import AlertRule, Camera
from crowdgauge.detection.detector import Detector
from crowdgauge.pipeline.camera import CameraPipeline
from crowdgauge.pipeline.input_size import InputSizes
from crowdgauge.pipeline.recording import count_recording
from crowdgauge.pipeline.scheduler import InferencePlan, InferenceScheduler
from crowdgauge.video.decoding.decoded_frame import DecodedFrame
from crowdgauge.video.motion import MotionDetector
from crowdgauge.video.sources.recording import open_recording
from crowdgauge.vision.frame import Frame
from tests.detection.markers import draw_markers, get_head_centers
from tests.pipeline.scenes import write_walk_video

CAMERA = Camera(id="hall", source="hall.mp4")


def process_scenes(runtime, scenes, fps=10, camera=CAMERA, rules=()):
    """Return, for each list of head positions, whether inference ran and the heads' centers."""
    pipeline, motion_detector = CameraPipeline(camera, Detector(runtime), rules), MotionDetector()
    results = []
    for index, heads in enumerate(scenes):
        pixels = draw_markers(heads, redness=150)  # Full red has the background's luminance.
        frame = motion_detector.create_frame(DecodedFrame.from_pixels(pixels, index / fps, index))
        runtime.input_sizes.clear()
        pipeline.count_detections(pending := pipeline.start_detection(frame))
        results.append((bool(runtime.input_sizes), get_head_centers(pending.detections)))
    return results


def create_walk_scenes(frame_count, start_step=0):
    return [[(0.2 + 0.01 * step, 0.3)] for step in range(start_step, start_step + frame_count)]


def format_schedule(results):
    return "".join("D" if has_inference else "-" for has_inference, _ in results)


def count_heads(results):
    return [len(heads) for _, heads in results]


@pytest.mark.parametrize(
    ("previous_action", "time", "reference_frame_index", "expected"),
    [
        ("detect", 0.3, None, ("propagate", 384)),
        ("detect", 0.4, None, ("detect", 384)),
        ("detect", 1.0, None, ("detect", 640)),
        ("detect", 0.3, 2, ("reuse", 384)),
        ("detect", 0.4, 3, ("detect", 384)),
        ("propagate", 0.3, None, ("detect", 384)),
        ("propagate", 0.3, 2, ("detect", 384)),
    ],
)
def test_plan_has_expected_action_and_size(previous_action, time, reference_frame_index, expected):
    last_plan = InferencePlan(previous_action, 384, True, True, time=0.2, full_size_time=0.0)
    scheduler = InferenceScheduler(detect_every_frame=False, last_plan=last_plan)
    previous_frame = Frame(draw_markers([]), 0.2, 2, (640, 360))
    frame = replace(previous_frame, time=time, index=4, reference_frame_index=reference_frame_index)
    plan = scheduler.plan_inference(frame, InputSizes(640, 384), previous_frame)
    assert (plan.action, plan.input_size) == expected
    assert scheduler.last_plan == last_plan


def test_moving_person_is_propagated_in_alternate_frames(runtime):
    scenes = create_walk_scenes(10)
    results = process_scenes(runtime, scenes)
    assert format_schedule(results) == "DD-D-D-D-D"
    assert np.array([heads for _, heads in results]) == pytest.approx(np.array(scenes), abs=0.006)


@pytest.mark.parametrize("fps", [1, 5, 8])
def test_low_frame_rate_disables_propagation(runtime, fps):
    assert format_schedule(process_scenes(runtime, create_walk_scenes(6), fps)) == "DDDDDD"


def test_detect_every_frame_disables_propagation_and_reuse(runtime):
    camera = CAMERA.model_copy(update={"detect_every_frame": True})
    scenes = create_walk_scenes(4) + create_walk_scenes(1, 3) * 4
    assert format_schedule(process_scenes(runtime, scenes, camera=camera)) == "D" * 8


@pytest.mark.parametrize("entry_index", [4, 5])
@pytest.mark.parametrize(
    "background_scenes",
    [[[]] * 8, create_walk_scenes(1) * 8, create_walk_scenes(8)],
    ids=["empty", "stationary", "moving"],
)
def test_new_person_is_detected_in_their_first_frame(runtime, background_scenes, entry_index):
    scenes = [
        heads + [(0.8, 0.4)] * (index >= entry_index)
        for index, heads in enumerate(background_scenes)
    ]
    assert count_heads(process_scenes(runtime, scenes)) == list(map(len, scenes))


@pytest.mark.parametrize("frame_count", [4, 5])
def test_person_who_disappears_is_not_propagated(runtime, frame_count):
    scenes = [*create_walk_scenes(frame_count), [], []]
    assert count_heads(process_scenes(runtime, scenes)) == list(map(len, scenes))


def test_frame_that_fires_an_alert_gets_inference(runtime):
    rule = AlertRule(id="anyone", kind="count", camera="hall", above=0, hold_seconds=0.55)
    results = process_scenes(runtime, create_walk_scenes(10), rules=[rule])
    assert format_schedule(results) == "DD-D-DDD-D"


def test_propagated_detections_are_not_reused(runtime):
    scenes = create_walk_scenes(3) + create_walk_scenes(1, 2) * 3
    assert format_schedule(process_scenes(runtime, scenes)) == "DD-D--"


def test_propagation_is_independent_of_core_count(tmp_path, runtime):
    path = write_walk_video(tmp_path / "walk.mp4", 10)

    def track_bodies(core_count):
        pipeline = CameraPipeline(CAMERA, Detector(runtime))
        results = count_recording(open_recording(path), pipeline, core_count)
        return [result.counts.tracks.bodies.tolist() for result in results]

    single_core_bodies = track_bodies(1)
    assert len(runtime.input_sizes) < 0.6 * len(single_core_bodies)
    assert track_bodies(3) == single_core_bodies
