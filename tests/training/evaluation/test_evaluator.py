import cv2
import numpy as np
import pytest
from PIL import Image

from crowdgauge.demo.scene import Lobby
from crowdgauge.detection.detector import Detector
from crowdgauge.detection.metadata import ModelMetadata
from crowdgauge.errors import UserError
from crowdgauge.pipeline.image import detect_image
from crowdgauge.training.evaluation.evaluator import evaluate_model, open_runtime
from crowdgauge.training.labels.ground_truth import LabelledImage, Labels
from crowdgauge.vision import resize

HEADS = np.array([[100, 60, 140, 100], [600, 200, 660, 260]], np.float32)
BODIES = np.array([[60, 60, 180, 340]], np.float32)


class ColorPatchRuntime:
    """A fake runtime that detects red patches as heads and green patches as bodies."""

    def __init__(self, fixed_size=False, finds=("head", "body")):
        self.metadata = ModelMetadata("colours", "1", "fp32", list(finds), 0.5, 400, fixed_size)

    def infer(self, images):
        rows = []
        for is_body in range(len(self.metadata.finds)):
            patches = cv2.connectedComponentsWithStats(np.uint8(images[0, ..., is_body] > 127))[2]
            rows += [
                [0.9, is_body, x, y, x + w, y + h, 0, 0, 0, 0] for x, y, w, h, _ in patches[1:]
            ]
        return np.array(rows, np.float32).reshape(1, -1, 10).transpose(0, 2, 1)


def write_image(path, heads, bodies=(), size=(400, 800)):
    pixels = np.zeros((*size, 3), np.uint8)
    for channel, boxes in ((2, heads), (1, bodies)):
        for x1, y1, x2, y2 in np.int32(boxes):
            pixels[y1:y2, x1:x2, channel] = 255
    cv2.imwrite(path, pixels)
    return path


@pytest.fixture
def scene_path(tmp_path):
    return write_image(tmp_path / "scene.png", HEADS, BODIES)


@pytest.mark.parametrize(("fixed_size", "side"), [(False, None), (False, 200), (True, None)])
def test_perfect_model_has_ap_1_at_any_input_size(scene_path, fixed_size, side):
    images = [LabelledImage(scene_path, Labels(HEADS, BODIES))]
    result = evaluate_model(ColorPatchRuntime(fixed_size), images, input_size=side)
    assert (result.heads.ap50_95, result.bodies.ap50_95) == pytest.approx((1, 1))
    assert result.people.predicted.tolist() == result.people.expected.tolist() == [2]


def test_adaptive_input_size_improves_ap_on_small_heads(tmp_path):
    corners = np.array([[x, y] for x in range(21, 1500, 60) for y in range(21, 500, 60)])
    heads = np.float32(np.hstack([corners, corners + 10]))
    images = [
        LabelledImage(write_image(tmp_path / "far.png", heads, size=(800, 1600)), Labels(heads))
    ]
    adaptive, fixed = (
        evaluate_model(ColorPatchRuntime(), images, input_size=side) for side in (None, 400)
    )
    assert adaptive.heads.recall == 1
    assert adaptive.heads.ap50_95 > fixed.heads.ap50_95


def test_kind_is_scored_only_if_labelled_and_detected(scene_path):
    result = evaluate_model(
        ColorPatchRuntime(finds=["head"]), [LabelledImage(scene_path, Labels(None, BODIES))]
    )
    assert (result.heads, result.bodies) == (None, None)
    assert result.people.to_summary()["count_bias"] == 1


def test_detections_in_ignore_region_are_not_counted(scene_path):
    labels = Labels(HEADS[:1], ignored=np.float32([[500, 0, 800, 400]]))
    result = evaluate_model(ColorPatchRuntime(), [LabelledImage(scene_path, labels)])
    assert (result.people.mae, result.heads.precision) == (0, 1)


def test_threshold_changes_count_but_not_ap(scene_path):
    result = evaluate_model(
        ColorPatchRuntime(), [LabelledImage(scene_path, Labels(HEADS))], threshold=0.99
    )
    assert (result.heads.ap50, result.heads.recall, result.people.mae) == pytest.approx((1, 0, 2))


def test_unlabelled_images_are_rejected(scene_path):
    with pytest.raises(UserError, match="none of these images has labels"):
        evaluate_model(ColorPatchRuntime(), [LabelledImage(scene_path, Labels())])


def test_inference_resizes_image_once(scene_path, monkeypatch):
    resize_calls, original_resize = [], resize.resize_image
    monkeypatch.setattr(
        resize, "resize_image", lambda *args: resize_calls.append(1) or original_resize(*args)
    )
    evaluate_model(ColorPatchRuntime(), [LabelledImage(scene_path, Labels(HEADS))], input_size=400)
    assert len(resize_calls) == 1


def test_count_equals_detector_count_on_same_image(tmp_path):
    pixels = Lobby(3).render(12).pixels
    Image.fromarray(pixels).save(path := tmp_path / "lobby.png")
    result = evaluate_model(runtime := open_runtime(None), [LabelledImage(path, Labels(HEADS))])
    assert (
        result.people.predicted[0] == detect_image(Detector(runtime), pixels).is_confident.sum() > 0
    )
