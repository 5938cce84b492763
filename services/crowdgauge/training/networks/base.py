"""The network interface used by training and export."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Targets(NamedTuple):
    """The training targets of a batch. Boxes are (x1, y1, x2, y2) in input pixels.

    Attributes:
        heads: (n, 10): image index, box, whether the box size is known (0 for a head point, whose
            size is estimated), and the full-body box (NaN if unknown).
        bodies: (m, 9): image index, box, and the head box (NaN if unknown).
        loss_mask: Bool (batch, 2, height / 4, width / 4), for heads and then bodies. False in
            ignore regions and where that kind is not labelled.
    """

    heads: Tensor
    bodies: Tensor
    loss_mask: Tensor


def compute_image_weights(image_indices: Tensor, batch_size: int) -> Tensor:
    """Return per-image loss weights, (batch_size,), from each label's image index.

    Sparse images weigh more, because one error is a large relative count error there. Unweighted, a
    few crowd images would hold most of the labels and dominate the loss.
    """
    label_counts = torch.zeros(batch_size, device=image_indices.device)
    label_counts.index_add_(
        0, image_indices, torch.ones_like(image_indices, dtype=label_counts.dtype)
    )
    return (0.25 + label_counts / 8).rsqrt()


class Network(nn.Module, ABC):
    """A detector. `forward` takes float RGB from 0 to 255, (batch, 3, height, width)."""

    detected_kinds: list[str]
    """The kinds of box that the network outputs: `head`, `body` or both."""
    fixed_input_size: int | None = None
    """The side length in pixels of the square input, or None if any size is accepted."""
    uses_background: bool = False
    """Whether the input may have a fourth channel, as in `vision.background`."""

    @abstractmethod
    def forward(self, pixels: Tensor) -> list[Tensor]:
        """Return the raw output maps."""

    @abstractmethod
    def decode(self, outputs: list[Tensor]) -> Tensor:
        """Decode raw maps into (batch, 10, candidates), in the layout of `detection.metadata`."""

    @abstractmethod
    def compute_losses(
        self, outputs: list[Tensor], targets: Targets, progress: float
    ) -> dict[str, Tensor]:
        """Return weighted scalar losses by name. `progress` is the completed ratio, 0 to 1."""

    @abstractmethod
    def fold_normalization(self) -> None:
        """Fold the input normalization into the first convolution, for export."""
