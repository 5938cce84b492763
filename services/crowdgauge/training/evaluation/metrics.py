"""Count and detection metrics over a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster  # type: ignore[import-untyped]
from numpy.typing import NDArray

from crowdgauge.training.evaluation.matching import Boxes, ImageComparison


@dataclass(frozen=True, slots=True)
class Counts:
    """The expected and the predicted count of each image."""

    expected: NDArray[np.int64]
    predicted: NDArray[np.int64]

    @property
    def mae(self) -> float:
        """The mean absolute error."""
        return float(np.abs(self.predicted - self.expected).mean())

    def to_summary(self) -> dict[str, float | None]:
        """Return the metrics by name. A positive bias is an overcount."""
        errors = self.predicted - self.expected
        return {
            "mean_count": float(self.expected.mean()),
            "count_mae": self.mae,
            "count_rmse": float(np.sqrt(np.square(errors).mean())),
            "count_bias": float(errors.mean()),
        }


@dataclass(frozen=True, slots=True)
class BoxMetrics:
    """Detection metrics for heads or for bodies. An undefined metric is None.

    Attributes:
        ap50: Average precision at an IoU of 0.5. Head points have none.
        ap50_95: Its mean over the IoUs from 0.5 to 0.95.
        precision: At the threshold, as are `recall` and `counts`.
        curve: (n, 3) of score, precision and recall, by descending score.
    """

    ap50: float | None
    ap50_95: float | None
    precision: float | None
    recall: float | None
    counts: Counts
    curve: NDArray[np.float64]

    def to_summary(self) -> dict[str, float | None]:
        """Return the metrics by name."""
        rates = {name: getattr(self, name) for name in ("ap50", "ap50_95", "precision", "recall")}
        return rates | self.counts.to_summary()


def compute_box_metrics(comparisons: Sequence[ImageComparison], threshold: float) -> BoxMetrics:
    """Compute the metrics of one kind of box over one or more images."""
    scores, true_positive_masks = [], []
    for comparison in comparisons:
        is_true_positive, is_counted = comparison.match_boxes()
        scores.append(comparison.scores[is_counted])
        true_positive_masks.append(is_true_positive[is_counted])
    counts = Counts(
        expected=np.array([len(comparison.ground_truth) for comparison in comparisons]),
        predicted=np.array([(image_scores >= threshold).sum() for image_scores in scores]),
    )
    label_count, predicted_count = int(counts.expected.sum()), int(counts.predicted.sum())

    all_scores = np.concatenate(scores)
    order = np.argsort(-all_scores, kind="stable")
    cumulative_true_positives = np.concatenate(true_positive_masks)[order].cumsum()
    curve = (
        all_scores[order],
        cumulative_true_positives / np.arange(1, len(cumulative_true_positives) + 1),
        cumulative_true_positives / max(label_count, 1),
    )
    true_positive_count = (
        int(cumulative_true_positives[predicted_count - 1]) if predicted_count else 0
    )

    has_ap = label_count > 0 and not any(comparison.is_point.any() for comparison in comparisons)
    ap50, ap50_95 = _compute_average_precision(comparisons) if has_ap else (None, None)
    return BoxMetrics(
        ap50=ap50,
        ap50_95=ap50_95,
        precision=true_positive_count / predicted_count if predicted_count else None,
        recall=true_positive_count / label_count if label_count else None,
        counts=counts,
        curve=np.stack(curve, axis=1),
    )


def _compute_average_precision(comparisons: Sequence[ImageComparison]) -> tuple[float, float]:
    ground_truth: list[dict[str, Any]] = []
    predicted: list[dict[str, Any]] = []
    for image_id, comparison in enumerate(comparisons):
        ground_truth += _build_annotations(
            image_id, comparison.ground_truth, "iscrowd", [0] * len(comparison.ground_truth)
        )
        ground_truth += _build_annotations(
            image_id, comparison.ignored, "iscrowd", [1] * len(comparison.ignored)
        )
        predicted += _build_annotations(
            image_id, comparison.predicted, "score", comparison.scores.tolist()
        )
    if not predicted:
        return 0.0, 0.0
    evaluator = COCOeval_faster(
        *(
            _build_coco_dataset(len(comparisons), annotations)
            for annotations in (ground_truth, predicted)
        ),
        "bbox",
    )
    # COCO's default of 100 detections per image would cap the recall on crowds.
    evaluator.params.maxDets = [max(len(comparison.predicted) for comparison in comparisons)]
    evaluator.params.areaRng, evaluator.params.areaRngLbl = [[0, np.inf]], ["all"]
    evaluator.evaluate()
    evaluator.accumulate()
    precision_by_iou = evaluator.eval["precision"]
    return float(precision_by_iou[0].mean()), float(precision_by_iou.mean())


def _build_annotations(
    image_id: int, boxes: Boxes, key: str, values: list[Any]
) -> list[dict[str, Any]]:
    xywh_boxes = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).tolist()
    return [
        {"image_id": image_id, "category_id": 1, "bbox": box, "area": box[2] * box[3], key: value}
        for box, value in zip(xywh_boxes, values, strict=True)
    ]


def _build_coco_dataset(image_count: int, annotations: list[dict[str, Any]]) -> COCO:
    for annotation_id, annotation in enumerate(annotations, 1):
        annotation["id"] = annotation_id
    images = [{"id": image_id} for image_id in range(image_count)]
    return COCO({"images": images, "categories": [{"id": 1}], "annotations": annotations})
