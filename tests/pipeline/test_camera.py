from dataclasses import replace
from datetime import UTC
from itertools import pairwise

import pytest

from crowdgauge.config import parse_site
from crowdgauge.detection.detector import Detector
from crowdgauge.detection.runtimes.base import RuntimeUnavailableError
from crowdgauge.detection.runtimes.in_process import InProcessRuntimeProvider
from crowdgauge.pipeline.camera import CameraPipeline, create_camera_detector
from crowdgauge.pipeline.recording import count_recording
from crowdgauge.video.decoding.decoded_frame import DecodedFrame
from crowdgauge.video.motion import MotionDetector
from crowdgauge.video.sources.recording import open_recording
from crowdgauge.vision.frame import Frame
from tests.detection.markers import CROWD_POSITIONS, SpyRuntime, draw_markers, write_marker_model
from tests.pipeline.scenes import SITE, WALK_SECONDS, get_walker_positions, write_walk_video

(CAMERA,) = parse_site(SITE).cameras


def create_frame(head_positions, index, source_size=(640, 360)):
    return Frame(draw_markers(head_positions), index / 10, index, source_size)


WALK_FRAMES = [
    create_frame(get_walker_positions(index / 10), index) for index in range(WALK_SECONDS * 10)
]


def create_motion_frames(scenes):
    """Pass each list of head positions through one `MotionDetector`."""
    motion_detector = MotionDetector()
    return [
        motion_detector.create_frame(
            DecodedFrame.from_pixels(draw_markers(heads), index / 10, index)
        )
        for index, heads in enumerate(scenes)
    ]


def detect_frame(pipeline, frame):
    return pipeline.finish_detection(pipeline.start_detection(frame))


def summarize_counts(counts):
    tracks = counts.tracks
    return counts.zones, counts.lines, counts.crossings, tracks.ids.tolist(), tracks.bodies.tolist()


def get_door_totals(pipeline):
    door = pipeline.counter.line_readings["door"]
    return door.total_in, door.total_out


@pytest.fixture
def small_head_runtime(tmp_path):
    return SpyRuntime(write_marker_model(tmp_path / "small.onnx", head_pixels=5))


@pytest.fixture
def baseline_results(runtime):
    pipeline = CameraPipeline(CAMERA, Detector(runtime))
    results = [summarize_counts(pipeline.process(frame)) for frame in WALK_FRAMES]
    assert get_door_totals(pipeline) == (2, 1)
    return results


def test_restored_pipeline_matches_baseline(runtime, baseline_results):
    checkpoint, results = None, []
    for previous_frame, frame in pairwise([WALK_FRAMES[0], *WALK_FRAMES]):
        pipeline = CameraPipeline(CAMERA, Detector(runtime), checkpoint=checkpoint)
        pipeline.restore_previous_detections(previous_frame)
        results.append(summarize_counts(pipeline.process(frame)))
        checkpoint = pipeline.create_checkpoint()
    assert results == baseline_results


def test_restore_after_an_edit_uses_the_new_input_size(runtime):
    pipeline = CameraPipeline(CAMERA, Detector(runtime))
    pipeline.process(WALK_FRAMES[0])
    camera = CAMERA.model_copy(update={"max_side": 800})
    restored = CameraPipeline(camera, Detector(runtime), checkpoint=pipeline.create_checkpoint())
    restored.restore_previous_detections(WALK_FRAMES[0])
    assert runtime.input_sizes == [640, 800]


def test_retry_after_unavailable_runtime_matches_baseline(runtime, baseline_results):
    pipeline, results, failure_count = CameraPipeline(CAMERA, Detector(runtime)), [], 0
    baseline_inference_count = len(runtime.input_sizes)
    for frame in WALK_FRAMES:
        runtime.is_unavailable = True
        try:
            counts = pipeline.process(frame)
        except RuntimeUnavailableError:
            runtime.is_unavailable, failure_count = False, failure_count + 1
            counts = pipeline.process(frame)
        results.append(summarize_counts(counts))
    assert failure_count == baseline_inference_count >= len(WALK_FRAMES) / 2
    assert results == baseline_results


def test_pipelines_that_share_a_runtime_are_independent(runtime, baseline_results):
    pipeline, other_pipeline = (CameraPipeline(CAMERA, Detector(runtime)) for _ in range(2))
    results = []
    for frame in WALK_FRAMES:
        other_pipeline.process(create_frame(CROWD_POSITIONS, frame.index))
        results.append(summarize_counts(pipeline.process(frame)))
    assert results == baseline_results


def test_reconfigure_keeps_totals_and_applies_immediately(runtime):
    pipeline = CameraPipeline(CAMERA, Detector(runtime))
    for frame in WALK_FRAMES:
        pipeline.process(frame)
    full_frame_polygon = [(0, 0), (1, 0), (1, 1), (0, 1)]
    pipeline.reconfigure(CAMERA, Detector(runtime, ignore_regions=[full_frame_polygon]), (), UTC)
    assert len(detect_frame(pipeline, replace(frame, reference_frame_index=frame.index))) == 0
    assert get_door_totals(pipeline) == (2, 1)


@pytest.mark.parametrize("copy_pixels", [False, True])
def test_unchanged_frames_are_counted_without_inference(runtime, copy_pixels):
    pipeline = CameraPipeline(CAMERA, Detector(runtime))
    frames = create_motion_frames([[(0.2, 0.2)]] * 40 + [[(0.2, 0.2), (0.7, 0.2)]])
    if copy_pixels:
        frames = [replace(frame, pixels=frame.pixels.copy()) for frame in frames]
    counts = [pipeline.process(frame).count for frame in frames[:40]]
    assert (counts, len(runtime.input_sizes)) == ([1] * 40, 1)
    assert len(detect_frame(pipeline, frames[40])) == 2


def test_unchanged_frame_is_detected_if_its_reference_was_dropped(runtime):
    pipeline = CameraPipeline(CAMERA, Detector(runtime))
    empty_frame, _, repeated_frame = create_motion_frames([[], CROWD_POSITIONS, CROWD_POSITIONS])
    pipeline.process(empty_frame)
    assert repeated_frame.is_unchanged
    assert len(detect_frame(pipeline, repeated_frame)) == len(CROWD_POSITIONS)


def test_reference_index_from_before_a_reconnect_is_not_reused(runtime):
    pipeline = CameraPipeline(CAMERA, Detector(runtime))
    pipeline.process(create_frame([], 0))
    repeated_frame = create_motion_frames([CROWD_POSITIONS] * 2)[1].shift_time(2.0)
    assert repeated_frame.reference_frame_index == 0
    assert len(detect_frame(pipeline, repeated_frame)) == len(CROWD_POSITIONS)


def test_input_size_raised_by_small_heads_survives_a_checkpoint(small_head_runtime):
    detector = Detector(small_head_runtime)
    pipeline = CameraPipeline(CAMERA, detector)
    assert pipeline.max_frame_size == 640
    pipeline.process(create_frame(CROWD_POSITIONS, 0, (1920, 1080)))
    restored = CameraPipeline(CAMERA, detector, checkpoint=pipeline.create_checkpoint())
    restored.process(create_frame(CROWD_POSITIONS, 1, (1920, 1080)))
    assert restored.max_frame_size == small_head_runtime.input_sizes[-1] > 640


def test_camera_settings_apply_to_detection(tmp_path):
    model = str(write_marker_model(tmp_path / "custom.onnx"))
    top_region = ((0, 0), (1, 0), (1, 0.3), (0, 0.3))
    settings = {"model": model, "max_side": 608, "threshold": 0.2, "ignore": (top_region,)}
    camera = CAMERA.model_copy(update=settings)
    detector = create_camera_detector(camera, InProcessRuntimeProvider(), "not-used")
    pipeline = CameraPipeline(camera, detector)
    low_score_frame = Frame(draw_markers(CROWD_POSITIONS, redness=100), 0.0, 0, (1920, 1080))
    assert pipeline.process(low_score_frame).count == len(CROWD_POSITIONS) * 2 // 3
    assert pipeline.max_frame_size == pipeline.input_sizes.reduced == 608


def test_recording_results_are_independent_of_core_count(tmp_path, small_head_runtime):
    def get_head_positions(time):
        if time < 1:
            return get_walker_positions(time)
        return [(x + min(time, 2.5) / 99, y) for x, y in CROWD_POSITIONS]

    path = write_walk_video(tmp_path / "crowd.mp4", 5, (960, 540), get_head_positions, seconds=4)

    def count_video(core_count):
        pipeline = CameraPipeline(CAMERA, Detector(small_head_runtime))
        results = count_recording(open_recording(path), pipeline, core_count)
        return [summarize_counts(result.counts) for result in results]

    single_core_results = count_video(1)
    assert len(single_core_results) == 20
    assert small_head_runtime.input_sizes[0] == 640 < small_head_runtime.input_sizes[-1]
    assert count_video(3) == single_core_results
