import numpy as np
import pytest

from crowdgauge.training.evaluation.matching import ImageComparison
from crowdgauge.training.evaluation.metrics import compute_box_metrics


def make_comparison(predicted, ground_truth, ignored=(), scores=None):
    boxes = [
        np.array(box_list, np.float32).reshape(-1, 4)
        for box_list in (predicted, ground_truth, ignored)
    ]
    scores = np.linspace(0.9, 0.6, len(predicted)) if scores is None else scores
    return ImageComparison(boxes[0], np.array(scores, np.float32), *boxes[1:])


def make_square(x, y=0, side=10):
    return [x, y, x + side, y + side]


def test_metrics_match_manual_calculation():
    # A true positive, a duplicate, a true positive at IoU 0.67 and a low-score false positive. Two
    # labels are missed.
    predicted = [make_square(0), make_square(1), make_square(22), make_square(90)]
    ground_truth = [make_square(0), make_square(20), make_square(40), make_square(60)]
    metrics = compute_box_metrics(
        [make_comparison(predicted, ground_truth, scores=[0.9, 0.8, 0.7, 0.1])], threshold=0.5
    )
    ap_at_low_iou, ap_at_high_iou = (26 + 25 * 2 / 3) / 101, 26 / 101
    assert metrics.to_summary() == pytest.approx(
        {
            "ap50": ap_at_low_iou,
            "ap50_95": (4 * ap_at_low_iou + 6 * ap_at_high_iou) / 10,
            "precision": 2 / 3,
            "recall": 1 / 2,
            "mean_count": 4,
            "count_mae": 1,
            "count_rmse": 1,
            "count_bias": -1,
        }
    )


def test_1500_detections_are_not_capped():
    crowd = [make_square(20 * x, 20 * y) for x in range(50) for y in range(30)]
    metrics = compute_box_metrics([make_comparison(crowd, crowd)], 0.5)
    assert (metrics.ap50, metrics.ap50_95, metrics.recall) == pytest.approx((1, 1, 1))


def test_ignore_region_drops_false_positives_but_keeps_labels():
    comparison = make_comparison(
        [make_square(50), make_square(70), make_square(0)],
        [make_square(0)],
        [make_square(0, side=100)],
    )
    metrics = compute_box_metrics([comparison], 0.5)
    assert (metrics.ap50, metrics.precision, metrics.counts.mae) == pytest.approx((1, 1, 0))


def test_head_point_matches_one_enclosing_box_and_has_no_ap():
    points = [[9, 5, 9, 5], [5, 5, 5, 5], [50, 5, 50, 5]]
    metrics = compute_box_metrics(
        [make_comparison([make_square(0), make_square(7), make_square(1)], points)], 0.5
    )
    assert (metrics.ap50, metrics.precision, metrics.recall) == (None, 2 / 3, 2 / 3)


def test_undefined_metrics_are_none():
    no_detections = compute_box_metrics([make_comparison([], [make_square(0)])], 0.5)
    assert (no_detections.ap50, no_detections.precision, no_detections.recall) == (0, None, 0)
    no_labels = compute_box_metrics([make_comparison([make_square(0)], [])], 0.5)
    assert (no_labels.ap50, no_labels.precision, no_labels.recall) == (None, 0, None)


@pytest.mark.parametrize("seed", range(10))
def test_curve_area_equals_library_ap50(seed):
    generator = np.random.default_rng(seed)
    comparisons = []
    for person_count in generator.integers(0, 40, 6):
        ground_truth = np.tile(generator.uniform(0, 80, (person_count, 2)), 2) + make_square(
            0, side=12
        )
        predicted = np.repeat(ground_truth, 2, axis=0) + generator.uniform(
            -3, 3, (2 * person_count, 4)
        )
        confidences = np.sort(generator.random(len(predicted)))[::-1]
        comparisons.append(
            make_comparison(predicted, ground_truth[2:], [make_square(0, side=30)], confidences)
        )
    metrics = compute_box_metrics(comparisons, 0.5)
    _, precision, recall = metrics.curve.T
    area = np.mean(
        [
            precision[recall >= recall_level].max(initial=0)
            for recall_level in np.linspace(0, 1, 101)
        ]
    )
    assert metrics.ap50 == pytest.approx(area)
