from dataclasses import replace

import numpy as np
import pytest

from crowdgauge.detection.detector import Detector
from crowdgauge.tracking.optical_flow import propagate_detections
from tests.detection.markers import SpyRuntime, draw_markers, get_head_centers, write_marker_model

PIXEL_SIZE = 1 / np.array([640, 360])


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    return Detector(SpyRuntime(write_marker_model(tmp_path_factory.mktemp("model") / "m.onnx")))


@pytest.mark.parametrize("seed", range(5))
def test_both_boxes_shift_by_the_head_displacement(detector, seed):
    heads = np.array([(0.2, 0.2), (0.5, 0.5), (0.8, 0.3)])
    expected_offsets = np.random.default_rng(seed).integers(-6, 7, heads.shape) * PIXEL_SIZE
    previous_pixels, pixels = draw_markers(heads), draw_markers(heads + expected_offsets)
    detections = detector.detect(previous_pixels)
    propagated = propagate_detections(detections, previous_pixels, pixels)
    offsets = get_head_centers(propagated) - get_head_centers(detections)
    assert offsets == pytest.approx(expected_offsets, abs=PIXEL_SIZE[1])
    head_offsets = propagated.heads - detections.heads
    assert propagated.bodies - detections.bodies == pytest.approx(head_offsets, abs=1e-6)


@pytest.mark.parametrize(
    "pixels",
    [
        draw_markers([(0.5, 0.3)]),
        draw_markers([(0.2, 0.3)], size=(960, 540)),
        draw_markers([(0.2, 0.3)]) // 2,
    ],
    ids=["large displacement", "different size", "brightness change"],
)
def test_unreliable_flow_returns_none(detector, pixels):
    previous_pixels = draw_markers([(0.2, 0.3)])
    assert propagate_detections(detector.detect(previous_pixels), previous_pixels, pixels) is None


def test_head_outside_the_frame_returns_none(detector):
    pixels = draw_markers([(0.2, 0.3)])
    detections = detector.detect(pixels)
    detections = replace(detections, heads=detections.heads - 2, bodies=detections.bodies - 2)
    assert propagate_detections(detections, pixels, pixels) is None
