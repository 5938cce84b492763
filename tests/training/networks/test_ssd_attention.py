import math

import pytest
import torch

from crowdgauge.training.networks.ssd_attention import (
    EfficientCoordinateAttention,
    compute_ecoa_kernel_size,
)


def sigmoid(value):
    return 1 / (1 + math.exp(-value))


# log2(C) / 2 + 1/2 is 2.5, 3.58, 3.95, 4, 4.95, 5.45 and 6.5.
@pytest.mark.parametrize(
    ("channels", "kernel"), [(16, 3), (72, 3), (120, 3), (128, 5), (480, 5), (960, 5), (4096, 7)]
)
def test_kernel_size_is_nearest_odd_number(channels, kernel):
    assert compute_ecoa_kernel_size(channels) == kernel


def test_ecoa_output_matches_formula():
    attention = EfficientCoordinateAttention(8)
    attention.mix.weight.data = torch.tensor([0.5, -1.0, 0.25]).view(1, 1, 3, 1)
    features = torch.zeros(1, 8, 2, 3)
    features[0, 0] = torch.tensor([[1.0, 2, 3], [4, 5, 6]])  # Rows 2, 5; columns 2.5, 3.5, 4.5.
    features[0, 1] = torch.tensor([[0.0, 6, 0], [2, 2, -4]])  # Rows 2, 0; columns 1, 4, -2.
    features[0, 2] = 4.0

    result = attention(features)[0].detach()

    # Channel 0 has padding before it: -1 * own + 0.25 * next.
    assert result[0, 0, 0] == pytest.approx(1 * sigmoid(-2 + 0.5) * sigmoid(-2.5 + 0.25))
    assert result[0, 1, 2] == pytest.approx(6 * sigmoid(-5 + 0) * sigmoid(-4.5 - 0.5))
    assert result[1, 0, 1] == pytest.approx(6 * sigmoid(1 - 2 + 1) * sigmoid(1.75 - 4 + 1))
    assert result[1, 1, 2] == pytest.approx(-4 * sigmoid(2.5 - 0 + 1) * sigmoid(2.25 + 2 + 1))


def test_ecoa_parameter_count_equals_kernel_size():
    assert sum(p.numel() for p in EfficientCoordinateAttention(960).parameters()) == 5
