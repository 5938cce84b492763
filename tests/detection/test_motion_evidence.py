import numpy as np
import pytest

from crowdgauge.detection.motion_evidence import apply_motion_evidence
from crowdgauge.vision.detections import Detections

THRESHOLD = 0.4
LEFT_BODY, RIGHT_BODY = (0.1, 0.2, 0.2, 0.6), (0.7, 0.2, 0.8, 0.6)
BAG = (0.11, 0.3, 0.2, 0.6)


def create_detections(bodies, scores, is_body_detected=True):
    bodies, scores = np.float32(bodies), np.float32(scores)
    flags = np.full(len(scores), is_body_detected)
    return Detections(bodies, bodies, scores, scores >= THRESHOLD, flags, 1.0)


def draw_difference(*boxes):
    difference = np.zeros((100, 100), np.uint8)
    for left, top, right, bottom in np.round(np.reshape(boxes, (-1, 4)) * 100).astype(int):
        difference[top:bottom, left:right] = 200
    return difference


def test_weak_detection_counts_only_on_foreground():
    detections = create_detections([RIGHT_BODY, LEFT_BODY], [0.3, 0.25])
    result = apply_motion_evidence(detections, draw_difference(LEFT_BODY), THRESHOLD)
    np.testing.assert_allclose(result.bodies, [LEFT_BODY, RIGHT_BODY])
    assert result.is_confident.tolist() == [True, False]
    assert result.scores[1] == pytest.approx(0.3)


def test_motionless_scene_is_counted_like_an_image():
    detections = create_detections([LEFT_BODY, BAG], [0.9, 0.5])
    assert apply_motion_evidence(detections, draw_difference(), THRESHOLD) is detections


def test_second_detection_on_a_moving_body_is_removed():
    detections = create_detections([LEFT_BODY, BAG], [0.9, 0.5])
    result = apply_motion_evidence(detections, draw_difference(LEFT_BODY), THRESHOLD)
    np.testing.assert_allclose(result.bodies, [LEFT_BODY])


@pytest.mark.parametrize(("second_score", "is_body_detected"), [(0.9, True), (0.5, False)])
def test_overlapping_people_stay_counted(second_score, is_body_detected):
    detections = create_detections([LEFT_BODY, BAG], [0.95, second_score], is_body_detected)
    result = apply_motion_evidence(detections, draw_difference(LEFT_BODY), THRESHOLD)
    assert result.is_confident.tolist() == [True, True]


@pytest.mark.parametrize("seed", range(10))
def test_result_is_sorted_and_consistent_for_any_boxes(seed):
    random = np.random.default_rng(seed)
    corners = random.uniform(-0.3, 1.1, (40, 2))
    bodies = np.hstack((corners, corners + random.uniform(0, 0.3, (40, 2))))
    detections = create_detections(bodies, np.linspace(1, 0.08, 40))
    difference = random.integers(0, 90, (45, 80), np.uint8)
    result = apply_motion_evidence(detections, difference, THRESHOLD)
    assert result.scores.dtype == np.float32
    assert result.scores[0] == 1
    assert (np.diff(result.scores) <= 0).all()
    assert (result.scores > 0).all()
    assert (result.is_confident == (result.scores >= THRESHOLD)).all()
