"""The teacher models that predict pseudo-labels."""

from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crowdgauge.detection import metadata
from crowdgauge.detection.postprocess import select_candidates
from crowdgauge.errors import UserError
from crowdgauge.training.device import enable_mixed_precision, select_device
from crowdgauge.training.labels.detr import DetrTeacher
from crowdgauge.training.labels.pseudo_labels import (
    MIN_PSEUDO_LABEL_SCORE,
    PseudoLabels,
)
from crowdgauge.training.networks.ancestry import UNKNOWN_ANCESTRY, Ancestry
from crowdgauge.training.networks.base import Network
from crowdgauge.training.networks.checkpoint import find_checkpoint, load_checkpoint, read_ancestry


class Teacher(Protocol):
    """Labels float RGB images, (batch, 3, height, width), whose long side is `input_size`."""

    input_size: int
    ancestry: Ancestry

    def __call__(self, pixels: Tensor) -> list[PseudoLabels]: ...


class NetworkTeacher:
    """A crowdgauge network used as a teacher."""

    def __init__(
        self, network: Network, input_size: int, ancestry: Ancestry = UNKNOWN_ANCESTRY
    ) -> None:
        self.input_size = input_size
        self.ancestry = ancestry
        self._network = network.to(select_device(), memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    def __call__(self, pixels: Tensor) -> list[PseudoLabels]:
        with enable_mixed_precision(pixels.device):
            outputs = self._network(pixels)
        candidates = self._network.decode([output.float() for output in outputs])
        size = pixels.shape[3], pixels.shape[2]

        def normalize_rows(detections: NDArray[np.float32]) -> NDArray[np.float32]:
            boxes = detections[:, metadata.BOX_SLICE] / np.array(size * 2, np.float32)
            return np.column_stack((boxes, detections[:, metadata.SCORE_INDEX].clip(max=0.99)))

        pseudo_labels = []
        for image_candidates in candidates.cpu().numpy():
            heads, bodies = select_candidates(image_candidates, size, MIN_PSEUDO_LABEL_SCORE)
            pseudo_labels.append(PseudoLabels(normalize_rows(heads), normalize_rows(bodies)))
        return pseudo_labels


def load_teacher(name: str) -> Teacher:
    """Load `name`: `detr`, a bundled model or a checkpoint path."""
    if name == "detr":
        return DetrTeacher(select_device())
    spec, network = load_checkpoint(checkpoint := find_checkpoint(name))
    if network.fixed_input_size or len(network.detected_kinds) < 2:
        raise UserError(f"this needs a YOLO that detects both heads and bodies, not {spec.name}")
    return NetworkTeacher(network, spec.side, read_ancestry(checkpoint))
