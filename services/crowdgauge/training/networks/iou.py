"""IoU losses between paired boxes, each (n, 4) as (x1, y1, x2, y2)."""

import math

import torch
from torch import Tensor

EPSILON = 1e-7
SHAPE_COST_EXPONENT = 4
"""SIoU's theta."""


def get_box_centers(boxes: Tensor) -> Tensor:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def get_box_sizes(boxes: Tensor) -> Tensor:
    return boxes[:, 2:] - boxes[:, :2]


def to_corner_boxes(center: Tensor, size: Tensor) -> Tensor:
    """Convert `center` and `size`, with (x, y) on axis 1, to (x1, y1, x2, y2)."""
    return torch.cat((center - size / 2, center + size / 2), 1)


def compute_iou(predicted: Tensor, target: Tensor) -> Tensor:
    extents = torch.minimum(predicted[:, 2:], target[:, 2:]) - torch.maximum(
        predicted[:, :2], target[:, :2]
    )
    intersection = _compute_area(extents.clamp(min=0))
    return intersection / (
        _compute_area(get_box_sizes(predicted))
        + _compute_area(get_box_sizes(target))
        - intersection
        + EPSILON
    )


def compute_siou_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """Return 1 - IoU, plus the mean of the angle-aware distance cost and the shape cost."""
    shift = get_box_centers(target) - get_box_centers(predicted)
    # 1 - 2 sin^2(alpha - pi/4) equals sin(2 alpha), which avoids arcsine's infinite gradient.
    angle = 2 * _compute_area(shift.abs()) / (shift.square().sum(1) + EPSILON)
    relative_shift_squared = (shift / _compute_enclosing_size(predicted, target)).square()
    distance = (1 - torch.exp(-(2 - angle[:, None]) * relative_shift_squared)).sum(1)
    size_error = (get_box_sizes(predicted) - get_box_sizes(target)).abs() / torch.maximum(
        get_box_sizes(predicted), get_box_sizes(target)
    )
    shape = (1 - torch.exp(-size_error)).pow(SHAPE_COST_EXPONENT).sum(1)
    loss: Tensor = 1 - compute_iou(predicted, target) + (distance + shape) / 2
    return loss


def compute_ciou_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """Return 1 - IoU, plus the center distance and aspect ratio penalties."""
    iou_loss: Tensor = 1 - compute_iou(predicted, target)
    shift = get_box_centers(target) - get_box_centers(predicted)
    distance = shift.square().sum(1) / _compute_enclosing_size(predicted, target).square().sum(1)
    angle_difference = torch.atan2(*get_box_sizes(target).unbind(1)) - torch.atan2(
        *get_box_sizes(predicted).unbind(1)
    )
    aspect = 4 / math.pi**2 * angle_difference.square()
    return iou_loss + distance + aspect * (aspect / (iou_loss + aspect + EPSILON)).detach()


def _compute_area(extents: Tensor) -> Tensor:
    return extents[:, 0] * extents[:, 1]


def _compute_enclosing_size(predicted: Tensor, target: Tensor) -> Tensor:
    bottom_right = torch.maximum(predicted[:, 2:], target[:, 2:])
    return bottom_right - torch.minimum(predicted[:, :2], target[:, :2]) + EPSILON
