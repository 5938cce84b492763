import numpy as np
import onnx
import pytest

from crowdgauge.detection.detector import Detector
from crowdgauge.detection.models import load_model
from crowdgauge.detection.runtimes.in_process import OpenVinoRuntime
from crowdgauge.errors import UserError
from tests.detection.markers import draw_markers, get_head_centers
from tests.detection.yolo_models import write_yolo

POSITIONS = [(0.2, 0.3), (0.5, 0.6), (0.8, 0.4)]


def detect_markers(path, size=(640, 360), input_size=None):
    detector = Detector(OpenVinoRuntime(load_model(path)))
    return detector.detect(draw_markers(POSITIONS, size), input_size)


def get_body_centers(detections):
    bodies = detections.bodies[detections.is_confident]
    return sorted(map(tuple, (bodies[:, :2] + bodies[:, 2:]) / 2))


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("v5", {"opset": 12}),
        ("v8", {"opset": 11}),
        ("v8", {"opset": 20, "is_fp16": True}),
        ("v8", {"shape": "batch, 3, height, width"}),
        ("v8", {"shape": "1, 3, 320, 320"}),
        ("v8", {"names": '["dog", "Person"]'}),
        ("end-to-end", {}),
    ],
)
def test_bodies_are_detected_at_marker_positions(tmp_path, family, options):
    detections = detect_markers(write_yolo(tmp_path / "third-party.onnx", family, **options))
    np.testing.assert_allclose(get_body_centers(detections), POSITIONS, atol=0.03)
    assert detections.is_body_detected.all()


@pytest.mark.parametrize(("size", "input_size"), [((360, 640), None), ((1920, 1080), 1280)])
def test_image_is_letterboxed_to_a_static_input_shape(tmp_path, size, input_size):
    path = write_yolo(tmp_path / "wide.onnx", "v8", shape="1, 3, 384, 640")
    np.testing.assert_allclose(
        get_body_centers(detect_markers(path, size, input_size)), POSITIONS, atol=0.03
    )


def test_head_class_is_mapped_to_heads(tmp_path):
    path = write_yolo(tmp_path / "heads.onnx", "v5", names="{0: 'person', 1: 'head'}")
    assert load_model(path).metadata.finds == ["head", "body"]
    np.testing.assert_allclose(get_head_centers(detect_markers(path)), POSITIONS, atol=0.03)


@pytest.mark.parametrize("family", ["v5", "v8", "end-to-end"])
def test_other_classes_are_ignored(tmp_path, family):
    assert len(detect_markers(write_yolo(tmp_path / "coco.onnx", family, names=None))) == 0


def test_wrapped_graph_is_valid_onnx(tmp_path):
    model = load_model(write_yolo(tmp_path / "third-party.onnx", "v5", opset=12))
    onnx.checker.check_model(model.onnx_bytes, full_check=True)
    assert (model.metadata.name, model.metadata.side) == ("third-party", 640)
    assert model.supports_batching is False


@pytest.mark.parametrize(
    ("family", "options", "cause"),
    [
        ("classifier", {}, r"its output is \(1, 25600\)"),
        ("v8", {"shape": "1, 640, 640, 3"}, r"its input is \(1, 640, 640, 3\)"),
        ("v8", {"shape": "4, 3, 640, 640"}, r"not \(1, 3, height, width\)"),
        ("v8", {"names": "{0: 'car', 1: 'bus'}"}, "none of its classes is person.*car"),
        ("v8", {"names": "['a', 'b', 'person']"}, "names 3 classes, but scores 2"),
        ("v8", {"names": "person; head"}, "`names` property"),
        ("v8", {"coordinate_scale": 0.001}, "not in pixels"),
        ("v8", {"opset": 9}, "opset 11"),
    ],
)
def test_unsupported_model_is_rejected_with_a_one_line_error(tmp_path, family, options, cause):
    with pytest.raises(UserError, match=f"invalid.onnx.*{cause}") as error_info:
        load_model(write_yolo(tmp_path / "invalid.onnx", family, **options))
    assert "\n" not in str(error_info.value)


def test_unsupported_operator_is_named_in_the_error(tmp_path):
    path = write_yolo(tmp_path / "plugin.onnx", "v8")
    model = onnx.load(path)
    model.graph.node[3].op_type = "EfficientNMS_TRT"
    onnx.save(model, path)
    with pytest.raises(UserError, match=r"OpenVINO cannot run it.*EfficientNMS_TRT"):
        load_model(path)
