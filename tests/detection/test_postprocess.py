import numpy as np
import pytest

from crowdgauge.detection.postprocess import postprocess


def create_candidates(x, y, head_score=0.95, body_score=0.7, head_size=10):
    """Return the head row and the body row of a person whose head's top left is (x, y)."""
    head_box = [x, y, x + head_size, y + head_size]
    body_box = [x - head_size, y, x + 2 * head_size, y + 7 * head_size]
    return [[head_score, 0, *head_box, *body_box], [body_score, 1, *body_box, *head_box]]


def postprocess_rows(rows, content_size=(1000, 1000)):
    return postprocess(np.float32(rows).reshape(-1, 10).T, content_size, 1.0, 0.4)


def count_people(rows):
    return postprocess_rows(rows).is_confident.sum()


def test_no_candidates_give_no_detections():
    assert len(postprocess_rows([])) == 0


@pytest.mark.parametrize("seed", range(5))
def test_shuffled_duplicate_candidates_count_once(seed):
    rng = np.random.default_rng(seed)
    positions = rng.permutation([(x, y) for x in range(30, 900, 45) for y in range(10, 900, 90)])
    rows = np.float32([row for x, y in positions[:80] for row in create_candidates(x, y)])
    rows = rows.repeat(3, 0)
    rows[:, 2:] += rng.uniform(-1, 1, (len(rows), 8))
    detections = postprocess_rows(rng.permutation(rows))
    assert detections.is_confident.sum() == 80
    assert detections.is_body_detected[detections.is_confident].all()


def test_undetected_body_is_estimated_from_the_head():
    detections = postprocess_rows(create_candidates(500, 100, body_score=0))
    assert detections.is_confident.tolist() == [True]
    assert not detections.is_body_detected[0]
    assert detections.bodies[0, 3] == pytest.approx(0.17)


def test_body_with_occluded_legs_is_extended():
    rows = create_candidates(500, 100)
    rows[1][5] = 130
    assert postprocess_rows(rows).bodies[0, 3] == pytest.approx(0.17)


def test_body_box_inside_another_is_a_duplicate():
    inner_body = [0.75, 1, 492, 130, 518, 168, 500, 130, 510, 140]
    assert count_people([*create_candidates(500, 100), inner_body]) == 1


def test_two_heads_over_one_body_count_as_two():
    rows = create_candidates(500, 100) + create_candidates(509, 102, body_score=0)
    assert count_people(rows) == 2


def test_close_body_with_truncated_head_counts_once():
    assert count_people([[0.7, 1, 300, 0, 700, 1000, 400, -300, 600, -50]]) == 1


def test_very_large_head_counts_once():
    rows = create_candidates(250, 100, head_size=500, body_score=0)
    rows += create_candidates(270, 120, head_size=480, body_score=0)
    assert count_people(rows) == 1


def test_ambiguous_head_counts_only_in_a_crowd():
    ambiguous_rows = create_candidates(10, 900, head_score=0.45, body_score=0.2)
    crowd_rows = [
        row for x in range(30, 930, 30) for y in (10, 110) for row in create_candidates(x, y)
    ]
    assert (count_people(ambiguous_rows), count_people(ambiguous_rows + crowd_rows)) == (0, 61)
    assert len(postprocess_rows(ambiguous_rows)) == 1


def test_candidates_in_padding_are_removed():
    assert len(postprocess_rows(create_candidates(500, 700), (1000, 600))) == 0


@pytest.mark.parametrize("class_id", [0, 1])
def test_single_class_model_keeps_its_scores(class_id):
    row = np.float32(create_candidates(500, 100)[class_id])
    row[6:] = 0
    detections = postprocess_rows(row)
    assert detections.scores.tolist() == [row[0]]
    assert detections.heads[0] == pytest.approx([0.5, 0.1, 0.51, 0.11], abs=0.002)


def test_count_saturates_only_at_max_detections(monkeypatch):
    positions = [(x, y) for x in range(10, 990, 12) for y in range(0, 950, 38)][:2000]
    rows = [row for x, y in positions for row in create_candidates(x, y, head_size=4)]
    detections = postprocess_rows(rows)
    assert (detections.is_confident.sum(), detections.is_saturated) == (2000, False)
    monkeypatch.setattr("crowdgauge.detection.postprocess.MAX_DETECTIONS", 1500)
    detections = postprocess_rows(rows)
    assert (detections.is_confident.sum(), detections.is_saturated) == (1500, True)


def test_low_confidence_limit_does_not_affect_the_count():
    corners = np.indices((70, 70)).reshape(2, -1) * 10
    candidates = np.zeros((10, 4900), np.float32)
    candidates[0] = np.linspace(0.1, 0.3, 4900)
    candidates[0, :30] = 0.5
    candidates[2:6] = *corners, *(corners + 8)
    detections = postprocess(candidates, (700, 700), 1, 0.4)
    assert detections.is_confident.sum() == 30
    assert 500 < len(detections) < 1000
    assert detections.scores.min() > 0.25
