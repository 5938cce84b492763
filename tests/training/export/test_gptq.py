import numpy as np
import pytest
import torch
from torch.nn import functional

from crowdgauge.training.export.gptq import MAX_WEIGHT_LEVEL, GptqQuantizer


@pytest.mark.parametrize(("groups", "kernel"), [(1, 1), (1, 3), (16, 5)])
def test_output_error_is_below_tenth_of_round_to_nearest(groups, kernel):
    generator = torch.Generator().manual_seed(0)
    weight = torch.randn(16, 16 // groups, kernel, kernel, generator=generator)

    def make_features():
        """Return features that are smooth and correlated across channels, like a network's."""
        coarse = torch.rand(1, 4, 8, 8, generator=generator).repeat(1, 4, 1, 1)
        return functional.interpolate(coarse, (40, 40), mode="bilinear") + 1

    quantizer = GptqQuantizer(weight.numpy(), groups, (0, 0))
    for _ in range(4):
        quantizer.observe_input(make_features().numpy())
    levels, scales, bias_corrections = quantizer.quantize_weights()
    assert np.abs(levels).max() <= MAX_WEIGHT_LEVEL

    test_features, scales = make_features(), torch.from_numpy(scales).view(-1, 1, 1, 1)

    def measure_error(levels, bias=None):
        return (
            functional.conv2d(test_features, levels * scales - weight, bias, groups=groups)
            .abs()
            .mean()
        )

    nearest = (weight / scales).round()
    assert (
        measure_error(torch.from_numpy(levels), torch.from_numpy(bias_corrections))
        < measure_error(nearest) / 10
    )


@pytest.mark.parametrize("level", [0, 0.1, 77.7, 114.3, 255])
def test_constant_input_keeps_weights_near_original(level):
    weight = np.random.default_rng(0).normal(size=(4, 8, 1, 1)).astype(np.float32)
    quantizer = GptqQuantizer(weight, 1, (0, 0))
    quantizer.observe_input(np.full((1, 8, 30, 30), level, np.float32))
    levels, scales, _ = quantizer.quantize_weights()
    assert np.abs(levels - weight / scales[:, None, None, None]).max() < 2
