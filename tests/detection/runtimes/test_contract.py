"""The `Runtime` contract, on OpenVINO in this process and on a real Triton server."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from crowdgauge.detection.detector import Detector
from crowdgauge.detection.export.triton_repository import write_repository
from crowdgauge.detection.models import DEFAULT_MODEL, list_bundled_models, load_model
from crowdgauge.detection.runtimes.in_process import InProcessRuntimeProvider, OpenVinoRuntime
from crowdgauge.detection.runtimes.triton import TritonRuntimeProvider
from crowdgauge.errors import UserError
from crowdgauge.pipeline.image import detect_image
from crowdgauge.video.sources.images import decode_image
from crowdgauge.vision.background import build_input
from crowdgauge.vision.resize import letterbox
from tests.detection.markers import METADATA, draw_markers, get_head_centers, write_marker_model
from tests.detection.yolo_models import write_yolo
from tests.support.triton import Triton

HEAD_POSITIONS = [(0.2, 0.3), (0.5, 0.6), (0.8, 0.4)]


def filter_by_score(candidates):
    return candidates[:, candidates[0] > 0.1]


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    model_directory = tmp_path_factory.mktemp("models")
    write_marker_model(model_directory / "markers.onnx")
    write_marker_model(model_directory / "square.onnx", side=600, fixed_size=True)
    write_yolo(model_directory / "yolo.onnx", "v8")
    return model_directory


@pytest.fixture(scope="module", params=["in-process", "triton"])
def provider(request, model_directory):
    if request.param == "in-process":
        with closing(InProcessRuntimeProvider()) as provider:
            yield provider
        return
    models = [*list_bundled_models(), *model_directory.glob("*.onnx")]
    write_repository(model_directory / "repository", map(load_model, models))
    with (
        Triton(model_directory / "repository") as server,
        closing(TritonRuntimeProvider(server.url, timeout_seconds=120)) as provider,
    ):
        yield provider


@pytest.fixture
def marker_runtime(provider, model_directory):
    return provider.get_runtime(str(model_directory / "markers.onnx"))


def test_provider_is_ready_and_returns_metadata(provider, marker_runtime):
    assert provider.check_readiness() is None
    assert marker_runtime.metadata == METADATA


def test_runtime_is_shared_between_callers(provider):
    assert provider.get_runtime() is provider.get_runtime(DEFAULT_MODEL)


def test_unknown_model_is_named_in_the_error(provider):
    with pytest.raises(UserError, match="no-such-model"):
        _ = provider.get_runtime("no-such-model").metadata


def test_shapes_beyond_the_static_limit_are_detected(marker_runtime):
    for size in [(640, 360), (360, 640), (640, 640), (1280, 960), (641, 300), (1920, 540)] * 2:
        detections = Detector(marker_runtime).detect(draw_markers(HEAD_POSITIONS, size))
        np.testing.assert_allclose(get_head_centers(detections), HEAD_POSITIONS, atol=0.02)


def test_empty_scene_has_no_detections(marker_runtime):
    assert len(Detector(marker_runtime).detect(draw_markers([]))) == 0


def test_fixed_size_model_gets_a_stretched_image(provider, model_directory):
    detector = Detector(provider.get_runtime(str(model_directory / "square.onnx")))
    detections = detect_image(
        detector, draw_markers(HEAD_POSITIONS, (640, 560)), fixed_input_size=960
    )
    np.testing.assert_allclose(get_head_centers(detections), HEAD_POSITIONS, atol=0.02)


def test_yolo_model_detects_markers(provider, model_directory):
    detections = Detector(provider.get_runtime(str(model_directory / "yolo.onnx"))).detect(
        draw_markers(HEAD_POSITIONS)
    )
    assert detections.is_confident.sum() == len(HEAD_POSITIONS)


def test_batch_output_equals_single_image_output(marker_runtime):
    crowd_positions = [(x, y) for x in np.arange(0.05, 1, 0.05) for y in np.arange(0.1, 1, 0.1)]
    batch = np.stack(
        [draw_markers(heads, (640, 384)) for heads in (crowd_positions, HEAD_POSITIONS, [])]
    )
    batch_output = marker_runtime.infer(batch)
    assert batch_output.dtype == np.float32
    for image, candidates in zip(batch, batch_output, strict=True):
        (single_output,) = marker_runtime.infer(image[None])
        np.testing.assert_array_equal(filter_by_score(candidates), filter_by_score(single_output))


def test_concurrent_calls_return_their_own_results(marker_runtime):
    def count_heads(head_count):
        heads = [(0.1 * (index + 1), 0.5) for index in range(head_count)]
        return Detector(marker_runtime).detect(draw_markers(heads)).is_confident.sum()

    head_counts = list(range(8)) * 5
    with ThreadPoolExecutor(8) as executor:
        assert list(executor.map(count_heads, head_counts)) == head_counts


@pytest.mark.parametrize("name", list_bundled_models())
def test_bundled_model_matches_in_process_output(provider, name, shared):
    image_path = min((shared / "data/mall/images").iterdir())
    runtime, reference_runtime = provider.get_runtime(name), OpenVinoRuntime(load_model(name))
    metadata = runtime.metadata
    assert metadata == reference_runtime.metadata
    pixels = decode_image(image_path.read_bytes(), image_path.name)
    if metadata.uses_background:
        pixels = build_input(pixels, np.roll(pixels, 8, axis=1))
    image, _ = letterbox(pixels, metadata.side, stretch=metadata.fixed_size)
    (actual,), (expected,) = runtime.infer(image[None]), reference_runtime.infer(image[None])
    assert (expected[0] > 0.1).any()
    np.testing.assert_allclose(filter_by_score(actual), filter_by_score(expected), atol=1e-3)
