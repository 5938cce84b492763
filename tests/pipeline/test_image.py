import pytest

from crowdgauge.detection.detector import Detector
from crowdgauge.pipeline.image import detect_image
from tests.detection.markers import CROWD_POSITIONS, SpyRuntime, draw_markers, write_marker_model


@pytest.fixture
def runtime(tmp_path):
    return SpyRuntime(write_marker_model(tmp_path / "small.onnx", head_pixels=3))


def test_many_small_heads_trigger_inference_at_a_larger_size(runtime):
    detect_image(Detector(runtime), draw_markers(CROWD_POSITIONS, (1920, 1080)))
    assert runtime.input_sizes[0] == 640 < runtime.input_sizes[-1]


def test_fixed_input_size_runs_inference_once(runtime):
    detect_image(Detector(runtime), draw_markers(CROWD_POSITIONS, (1920, 1080)), 800)
    assert runtime.input_sizes == [800]


def test_sparse_image_runs_inference_once(runtime):
    detect_image(Detector(runtime), draw_markers([(0.5, 0.5)], (1920, 1080)))
    assert runtime.input_sizes == [640]
