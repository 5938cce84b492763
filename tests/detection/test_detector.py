import numpy as np
import pytest

from crowdgauge.detection.detector import Detector
from crowdgauge.detection.models import load_model
from crowdgauge.detection.runtimes.in_process import OpenVinoRuntime
from tests.detection.markers import draw_markers, get_head_centers, write_marker_model


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    return OpenVinoRuntime(load_model(write_marker_model(tmp_path_factory.mktemp("m") / "m.onnx")))


def test_threshold_overrides_the_model_default(runtime):
    low_score_image = draw_markers([(0.5, 0.5)], redness=100)
    assert Detector(runtime).detect(low_score_image).is_confident.sum() == 0
    assert Detector(runtime, threshold=0.2).detect(low_score_image).is_confident.sum() == 1


def test_detections_in_ignore_regions_are_removed(runtime):
    poster_region = [(0.1, 0.1), (0.3, 0.1), (0.3, 0.3), (0.1, 0.3)]
    mirror_region = [(0.7, 0.0), (1.0, 0.0), (1.0, 1.0)]
    image = draw_markers([(0.2, 0.25), (0.5, 0.2), (0.9, 0.2)])
    detections = Detector(runtime, ignore_regions=[poster_region, mirror_region]).detect(image)
    np.testing.assert_allclose(get_head_centers(detections), [(0.5, 0.2)], atol=0.01)
