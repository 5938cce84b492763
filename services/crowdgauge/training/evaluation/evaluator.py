"""Evaluates a model on labelled images, with the same preprocessing and NMS as counting."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdgauge.detection.detector import Detector, RawOutput
from crowdgauge.detection.metadata import BOX_SLICE, SCORE_INDEX
from crowdgauge.detection.postprocess import (
    LOW_CONFIDENCE_RATIO,
    MAX_DETECTIONS,
    CandidateRows,
    select_candidates,
)
from crowdgauge.detection.runtimes.base import Runtime
from crowdgauge.detection.runtimes.in_process import InProcessRuntimeProvider
from crowdgauge.errors import UserError
from crowdgauge.pipeline.image import detect_image
from crowdgauge.training.evaluation.matching import Boxes, ImageComparison
from crowdgauge.training.evaluation.metrics import BoxMetrics, Counts, compute_box_metrics
from crowdgauge.training.labels.ground_truth import LabelledImage, Labels
from crowdgauge.video.sources.images import decode_image
from crowdgauge.vision.detections import Detections

MIN_SCORE = 0.01
"""The minimum score of the detections included in average precision."""


@dataclass(frozen=True, slots=True)
class EvaluationResult:
    """A model's results on a dataset.

    Attributes:
        people: The fused head and body count, as `analyze` reports it.
        heads: None unless the model detects heads and the dataset labels them; `bodies` likewise.
    """

    model: str
    threshold: float
    people: Counts
    heads: BoxMetrics | None
    bodies: BoxMetrics | None

    def to_summary(self) -> dict[str, Any]:
        """Return the metrics as JSON-serializable values."""
        return {
            "model": self.model,
            "pictures": len(self.people.expected),
            "threshold": self.threshold,
            "people": self.people.to_summary(),
            "heads": self.heads.to_summary() if self.heads else None,
            "bodies": self.bodies.to_summary() if self.bodies else None,
        }


def open_runtime(model: str | None) -> Runtime:
    """Open a `.safetensors` checkpoint, an ONNX file or a bundled model. None is the default."""
    if not (model and model.lower().endswith(".safetensors")):
        return InProcessRuntimeProvider().get_runtime(model)
    # Importing torch takes seconds, and an ONNX model does not need it.
    import torch

    from crowdgauge.training.evaluation.torch_runtime import NetworkRuntime
    from crowdgauge.training.networks.checkpoint import load_checkpoint

    spec, network = load_checkpoint(Path(model))
    return NetworkRuntime(spec, network.cuda() if torch.cuda.is_available() else network)


def evaluate_model(
    runtime: Runtime,
    images: Iterable[LabelledImage],
    *,
    input_size: int | None = None,
    threshold: float | None = None,
) -> EvaluationResult:
    """Run a model on each image that has labels, and compute its metrics.

    Args:
        input_size: A fixed long side in pixels. By default it adapts to each image.
        threshold: The minimum score of a counted detection. The default is the model's.
    """
    threshold = runtime.metadata.threshold if threshold is None else threshold
    detector = _RecordingDetector(runtime, threshold=threshold)
    counts: list[tuple[int, int]] = []
    comparisons_by_kind: dict[str, list[ImageComparison]] = {"head": [], "body": []}
    for image in images:
        labels = image.labels
        if not labels.is_labelled:
            continue
        pixels = decode_image(image.path, str(image.path))
        pixel_scale = np.array(pixels.shape[1::-1] * 2, np.float32)
        counts.append(
            _count_people(detect_image(detector, pixels, input_size), labels, pixel_scale)
        )
        heads, bodies = detector.last_boxes
        for kind, rows, ground_truth in (
            ("head", heads, labels.heads),
            ("body", bodies, labels.bodies),
        ):
            if ground_truth is not None and kind in runtime.metadata.finds:
                predicted = _to_pixel_boxes(rows[:, BOX_SLICE], pixel_scale)
                scores = rows[:, SCORE_INDEX].copy()
                comparisons_by_kind[kind].append(
                    ImageComparison(predicted, scores, ground_truth, labels.ignored)
                )
    if not counts:
        raise UserError("none of these images has labels to evaluate the model on")
    head_metrics, body_metrics = (
        compute_box_metrics(comparisons, threshold) if comparisons else None
        for comparisons in comparisons_by_kind.values()
    )
    people_counts = Counts(*np.array(counts).T)
    return EvaluationResult(
        runtime.metadata.name, threshold, people_counts, head_metrics, body_metrics
    )


def _count_people(
    detections: Detections, labels: Labels, pixel_scale: NDArray[np.float32]
) -> tuple[int, int]:
    """Return the expected and predicted counts, excluding unmatched boxes in ignore regions."""
    kinds = ((labels.heads, detections.heads), (labels.bodies, detections.bodies))
    # If both kinds are labelled, use the longer list: some people show only a head or a body.
    ground_truth, boxes = max(
        ((true_boxes, detected) for true_boxes, detected in kinds if true_boxes is not None),
        key=lambda pair: len(pair[0]),
    )
    predicted = _to_pixel_boxes(boxes[detections.is_confident], pixel_scale)
    scores = detections.scores[detections.is_confident]
    _, is_counted = ImageComparison(predicted, scores, ground_truth, labels.ignored).match_boxes()
    return len(ground_truth), int(is_counted.sum())


def _to_pixel_boxes(normalized_boxes: Boxes, pixel_scale: NDArray[np.float32]) -> Boxes:
    """Scale normalized boxes to pixels, clipped to the image as the labels are."""
    return np.asarray(normalized_boxes.clip(0, 1) * pixel_scale, np.float32)


class _RecordingDetector(Detector):
    """A `Detector` that also records its low-confidence boxes, without a second inference.

    Attributes:
        last_boxes: The head and body rows of the last inference, normalized to the image size.
    """

    last_boxes: list[CandidateRows]

    def postprocess(self, raw_output: RawOutput) -> Detections:
        candidates, size, _, threshold, _ = raw_output
        min_score = min(MIN_SCORE, threshold)
        # NMS dominates the time for a poorly trained model, so only its output is passed on.
        kinds = select_candidates(
            candidates, size, min(min_score, threshold * LOW_CONFIDENCE_RATIO)
        )
        self.last_boxes = [
            rows[rows[:, SCORE_INDEX] >= min_score][:MAX_DETECTIONS] for rows in kinds
        ]
        for rows in self.last_boxes:
            rows[:, BOX_SLICE] /= size * 2
        return super().postprocess(raw_output._replace(candidates=np.concatenate(kinds).T))
