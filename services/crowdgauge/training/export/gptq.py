"""GPTQ weight quantization (Frantar et al. 2022), which minimizes a layer's output error.

Round-to-nearest causes most of the INT8 accuracy loss. GPTQ rounds one weight at a time and adjusts
the remaining weights to compensate, using the covariance of their inputs. The bias absorbs the mean
residual error.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

MAX_WEIGHT_LEVEL = 63
"""Seven bits. With eight, a CPU without VNNI saturates its accumulators and changes the counts."""
PATCHES_PER_IMAGE = 512
DAMPING_RATIO = 0.001
"""This ratio of the mean variance is added to the diagonal, to avoid overfitting few images."""

Floats = NDArray[np.float32]


class GptqQuantizer:
    """Accumulates one convolution's input statistics, then quantizes its weights.

    Args:
        weight: (out_channels, in_channels / groups, height, width).
        padding: (vertical, horizontal).
    """

    def __init__(self, weight: Floats, groups: int, padding: tuple[int, int]) -> None:
        self._shape, self._padding = weight.shape, padding
        self._weight = torch.tensor(weight).view(groups, len(weight) // groups, -1)
        patch_length = self._weight.shape[2]
        self._patch_count = 0
        self._sums = torch.zeros(groups, patch_length, 1)
        self._products = torch.zeros(groups, patch_length, patch_length)

    def observe_input(self, features: Floats) -> None:
        """Add `features`, (1, in_channels, height, width), to the statistics."""
        patches = functional.unfold(torch.from_numpy(features), self._shape[2:], 1, self._padding)
        step = patches.shape[2] // PATCHES_PER_IMAGE | 1  # Odd, so that the sampled column varies.
        patches = patches[0, :, ::step].reshape(*self._sums.shape[:2], -1)
        self._patch_count += patches.shape[2]
        self._sums += patches.sum(2, keepdim=True)
        self._products.baddbmm_(patches, patches.mT)

    def quantize_weights(self) -> tuple[NDArray[np.int8], Floats, Floats]:
        """Return the INT8 weights, and each output channel's scale and bias correction."""
        mean = self._sums.double() / self._patch_count
        moments = self._products.double() / self._patch_count
        # Outweighs the float32 accumulation error when the input is constant.
        moments.diagonal(dim1=1, dim2=2).mul_(1 + 1e-4)
        scales = self._weight.abs().amax(2, keepdim=True).clamp(min=1e-8) / MAX_WEIGHT_LEVEL
        levels = _round_sequentially(self._weight / scales, moments - mean @ mean.mT)
        bias_corrections = (self._weight - levels * scales) @ mean.float()
        int8_levels = levels.view(self._shape).to(torch.int8)
        return int8_levels.numpy(), scales.flatten().numpy(), bias_corrections.flatten().numpy()


def _round_sequentially(levels: Tensor, covariance: Tensor) -> Tensor:
    variances = covariance.diagonal(dim1=1, dim2=2)
    variances += DAMPING_RATIO * variances.mean(1, keepdim=True) + 1e-6
    # Row i holds the adjustments of the later weights per unit of error in weight i.
    compensation = torch.linalg.cholesky(torch.linalg.inv(covariance), upper=True)
    compensation = (compensation / compensation.diagonal(dim1=1, dim2=2)[..., None]).float()
    for index in range(levels.shape[2]):
        unrounded = levels[..., index : index + 1]
        error = unrounded - unrounded.round().clamp(-MAX_WEIGHT_LEVEL, MAX_WEIGHT_LEVEL)
        levels[..., index:].addcmul_(error, compensation[:, None, index, index:], value=-1)
    return levels.round()
