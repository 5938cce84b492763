"""The choice of the full and the reduced input size, with heads of known heights."""

from dataclasses import replace

import numpy as np
import pytest

from crowdgauge.config import Camera
from crowdgauge.detection.detector import Detector
from crowdgauge.pipeline.camera import CameraPipeline
from crowdgauge.pipeline.image import detect_image
from crowdgauge.pipeline.input_size import InputSizeController
from crowdgauge.pipeline.recording import count_recording
from crowdgauge.video.decoding.decoded_frame import DecodedFrame
from crowdgauge.video.motion import MotionDetector
from tests.detection.markers import METADATA

CAMERA = Camera(id="door", source="door.mp4")
LARGE_HEAD, SMALL_HEAD = 30, 6
"""Heights in pixels at an input size of 640."""
MIN_DETECTABLE_PIXELS = 5
MIXED_SEGMENTS = (
    ([LARGE_HEAD], 2),
    ([LARGE_HEAD, SMALL_HEAD, SMALL_HEAD], 2),
    ([LARGE_HEAD] * 4, 28),
)


class FakeRuntime:
    """Reads a head's height from each of the image's four columns, and misses small heads."""

    def __init__(self, **metadata):
        self.metadata = replace(METADATA, **{"finds": ["head", "body"], **metadata})
        self.input_sizes = []

    def infer(self, images):
        input_size = images.shape[2]
        self.input_sizes.append(input_size)
        x, y = (np.arange(4) + 0.5) * input_size / 4, input_size / 8
        radii = images[0, 0, x.astype(int), 0] * (input_size / 640) / 2
        candidates = np.zeros((1, 10, 4), np.float32)
        candidates[0, 0] = 0.9 * (2 * radii >= MIN_DETECTABLE_PIXELS)
        candidates[0, 2:6] = x - radii, y - radii, x + radii, y + radii
        return candidates


def generate_frames(*segments, is_moving=True):
    """Yield frames at 8 fps. Each segment is (head heights, seconds)."""
    scenes = [head_heights for head_heights, seconds in segments for _ in range(8 * seconds)]
    for index, head_heights in enumerate(scenes):
        pixels = np.zeros((360, 640, 3), np.uint8)
        pixels[:, : 160 * len(head_heights), 0] = np.repeat(head_heights, 160)
        pixels[-40:] = 99 * (index % 2) * is_moving
        yield DecodedFrame.from_pixels(pixels, index / 8, index)


def count_frames(runtime, decoded_frames, **settings):
    pipeline = CameraPipeline(CAMERA.model_copy(update=settings), Detector(runtime))
    frames = map(MotionDetector().create_frame, decoded_frames)
    return [pipeline.process(frame).count for frame in frames]


def simulate_full_sizes(*segments, fps=10):
    """Return the full size after each segment, which is (required size, seconds)."""
    controller, frame_index, full_sizes = InputSizeController(Detector(FakeRuntime())), 0, []
    for required_size, seconds in segments:
        for _ in range(round(seconds * fps)):
            controller.update_full_size(required_size, frame_index / fps)
            frame_index += 1
        full_sizes.append(controller.input_sizes.full)
    return full_sizes


@pytest.mark.parametrize(
    ("segments", "expected"),
    [
        ([(1280, 0.1)], [1280]),
        ([(640, 5), (960, 0.5), (640, 1), (960, 0.7)], [640, 640, 640, 640]),
        ([(640, 5), (960, 1.2)], [640, 960]),
        ([(640, 5), (1280, 0.5), (960, 0.2), (1280, 0.5)], [640, 640, 640, 960]),
        ([(1280, 5), (640, 29), (1280, 0.1), (640, 29), (640, 2)], [1280, 1280, 1280, 1280, 640]),
        ([(1280, 5), (640, 20), (960, 1), (640, 10)], [1280, 1280, 1280, 960]),
        ([(960, 5), (640, 20), (1280, 0.5), (640, 20)], [960, 960, 960, 960]),
    ],
)
def test_full_size_is_debounced(segments, expected):
    assert simulate_full_sizes(*segments) == expected


@pytest.mark.parametrize("fps", [1, 5, 25])
def test_debounce_is_independent_of_frame_rate(fps):
    assert simulate_full_sizes((1280, 1), (640, 28), (640, 4), fps=fps) == [1280, 1280, 640]


def test_debounce_restarts_after_a_backward_clock_step():
    controller = InputSizeController(Detector(FakeRuntime()))
    for required_size, time in [(640, 9000), (960, 9001), (960, 5), (960, 7)]:
        controller.update_full_size(required_size, time)
    assert controller.input_sizes.full == 960


@pytest.mark.parametrize(
    ("head_height", "expected_size"), [(LARGE_HEAD, 384), (14, 512), (10, 640)]
)
def test_large_heads_get_one_full_size_inference_per_second(head_height, expected_size):
    runtime = FakeRuntime()
    assert count_frames(runtime, generate_frames(([LARGE_HEAD, head_height], 3))) == [2] * 24
    assert runtime.input_sizes == [640, *[expected_size] * 7] * 3


def test_new_small_head_restores_the_full_size():
    runtime = FakeRuntime()
    frames = generate_frames(([LARGE_HEAD], 20), ([LARGE_HEAD, SMALL_HEAD], 10))
    assert count_frames(runtime, frames)[-7 * 8 :] == [2] * 7 * 8
    assert set(runtime.input_sizes[-7 * 8 :]) == {640}


def test_empty_scene_does_not_reduce_the_size():
    runtime = FakeRuntime()
    count_frames(runtime, generate_frames(([], 2), ([SMALL_HEAD], 2), ([], 40), ([SMALL_HEAD], 1)))
    assert set(runtime.input_sizes) == {640}


def test_static_scene_gets_inference_only_on_reference_frames():
    runtime = FakeRuntime()
    assert count_frames(runtime, generate_frames(([LARGE_HEAD], 12), is_moving=False)) == [1] * 96
    assert runtime.input_sizes == [640] * 3


@pytest.mark.parametrize(
    ("metadata", "settings"),
    [({}, {"max_side": 640}), ({"version": "yolo-0123"}, {}), ({"finds": ["head"]}, {})],
)
def test_fixed_size_and_unmeasured_models_are_not_reduced(metadata, settings):
    runtime = FakeRuntime(**metadata)
    count_frames(runtime, generate_frames(([LARGE_HEAD], 2)), **settings)
    assert set(runtime.input_sizes) == {640}


def test_single_image_is_not_reduced():
    runtime = FakeRuntime()
    detect_image(Detector(runtime), next(generate_frames(([LARGE_HEAD], 1))).to_frame(320).pixels)
    assert runtime.input_sizes == [640]


def test_restored_pipeline_uses_the_same_sizes():
    baseline_runtime, runtime, checkpoint = FakeRuntime(), FakeRuntime(), None
    count_frames(baseline_runtime, generate_frames(*MIXED_SEGMENTS))
    for decoded_frame in generate_frames(*MIXED_SEGMENTS):
        pipeline = CameraPipeline(CAMERA, Detector(runtime), checkpoint=checkpoint)
        pipeline.process(decoded_frame.to_frame())
        checkpoint = pipeline.create_checkpoint()
    expected_sizes = baseline_runtime.input_sizes
    assert runtime.input_sizes == expected_sizes
    assert (expected_sizes[1], expected_sizes[31], expected_sizes[-1]) == (384, 640, 384)


@pytest.mark.parametrize("is_moving", [True, False])
def test_lookahead_does_not_change_results(is_moving):
    class FakeRecording:
        is_image_sequence = False

        def __iter__(self):
            return generate_frames(*MIXED_SEGMENTS, is_moving=is_moving)

    def count_video(core_count):
        pipeline = CameraPipeline(CAMERA, Detector(FakeRuntime()))
        results = count_recording(FakeRecording(), pipeline, core_count)
        return [(result.detections.heads.tolist(), result.counts.count) for result in results]

    assert count_video(3) == count_video(1)
