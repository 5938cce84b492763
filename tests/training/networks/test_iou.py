import math

import pytest
import torch

from crowdgauge.training.networks.iou import compute_ciou_loss, compute_iou, compute_siou_loss

PREDICTED = torch.tensor([[0.0, 0, 4, 2]])
TARGET = torch.tensor([[2.0, 0, 8, 4]])
"""Centers (2, 1) and (5, 2); intersection 4, union 28; the enclosing box is 8 by 4."""


def make_random_boxes(seed):
    corner, size = torch.rand(2, 200, 2, generator=torch.Generator().manual_seed(seed)) * 50
    return torch.cat((corner, corner + size + 1), 1)


def test_siou_matches_paper_formula():
    angle = 1 - 2 * math.sin(math.asin(1 / math.hypot(3, 1)) - math.pi / 4) ** 2
    gamma = 2 - angle
    distance = 2 - math.exp(-gamma * (3 / 8) ** 2) - math.exp(-gamma * (1 / 4) ** 2)
    shape = (1 - math.exp(-2 / 6)) ** 4 + (1 - math.exp(-2 / 4)) ** 4
    expected = 1 - 4 / 28 + (distance + shape) / 2
    assert compute_siou_loss(PREDICTED, TARGET).item() == pytest.approx(expected, abs=1e-6)


def test_ciou_matches_formula():
    aspect = 4 / math.pi**2 * (math.atan(6 / 4) - math.atan(4 / 2)) ** 2
    expected = 1 - 4 / 28 + 10 / 80 + aspect**2 / (1 - 4 / 28 + aspect)
    assert compute_ciou_loss(PREDICTED, TARGET).item() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("loss", [compute_siou_loss, compute_ciou_loss])
def test_identical_boxes_have_zero_loss_and_finite_gradient(loss):
    boxes = make_random_boxes(0).requires_grad_()
    losses = loss(boxes, boxes.detach())
    losses.sum().backward()
    assert losses.abs().max() < 1e-5
    assert boxes.grad.isfinite().all()


@pytest.mark.parametrize("loss", [compute_siou_loss, compute_ciou_loss])
def test_loss_bounds_iou_loss_and_is_scale_and_shift_invariant(loss):
    predicted, target = make_random_boxes(1), make_random_boxes(2)
    assert (loss(predicted, target) >= 1 - compute_iou(predicted, target) - 1e-6).all()
    assert torch.allclose(
        loss(predicted * 3 + 7, target * 3 + 7), loss(predicted, target), atol=1e-4
    )
