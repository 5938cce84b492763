"""The attention modules available to GhostNet-SSD's bottlenecks."""

import math

from torch import Tensor, nn


def compute_ecoa_kernel_size(channels: int) -> int:
    """Return the odd number nearest log2(channels) / 2 + 1/2; the larger one in a tie."""
    return 2 * math.floor((math.log2(channels) + 1) / 4) + 1


class EfficientCoordinateAttention(nn.Module):
    """ECoA: gates each channel by row and column, from the means of neighboring channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        kernel_size = compute_ecoa_kernel_size(channels)
        self.mix = nn.Conv2d(1, 1, (kernel_size, 1), padding=(kernel_size // 2, 0), bias=False)

    def forward(self, features: Tensor) -> Tensor:
        # The paper concatenates both pooled tensors, convolves and splits them. The kernel spans
        # channels only, so sharing it gives the same result without the copies.
        row_gate = self._compute_gate(features.mean(3))
        column_gate = self._compute_gate(features.mean(2))
        return features * row_gate.unsqueeze(3) * column_gate.unsqueeze(2)

    def _compute_gate(self, pooled: Tensor) -> Tensor:
        mixed: Tensor = self.mix(pooled.unsqueeze(1))
        return mixed.flatten(1, 2).sigmoid()


class SqueezeExcite(nn.Module):
    """GhostNet's squeeze-and-excitation: a per-channel gate with a reduction ratio of 4."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        squeezed_channels = max(4, channels // 4)
        self.gate = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(channels, squeezed_channels, 1),
            nn.ReLU(),
            nn.Conv2d(squeezed_channels, channels, 1),
            nn.Hardsigmoid(),
        )

    def forward(self, features: Tensor) -> Tensor:
        gated: Tensor = features * self.gate(features)
        return gated
