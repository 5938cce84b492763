"""A head heatmap at stride 4, in which each head is one local maximum.

It is computed at stride 8 with four scores per cell, at a quarter of the cost. The loss scores
local maxima, as inference does, so a peak's value is the probability of a head and the count is
insensitive to the threshold.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from crowdgauge.training.networks.base import Targets, compute_image_weights
from crowdgauge.training.networks.blocks import Activation, ConvBlock
from crowdgauge.training.networks.iou import get_box_centers, get_box_sizes, to_corner_boxes
from crowdgauge.training.networks.partners import (
    compute_partner_loss,
    decode_size,
    encode_size,
    make_cell_grid,
)
from crowdgauge.training.networks.yolo_config import YoloConfig

STRIDE = 4
LOGITS, SHIFTS, SIZE, BODY = slice(0, 4), slice(4, 12), slice(12, 14), slice(14, 18)

MATCH_RADIUS_RATIO = 0.3
"""A peak matches a head within this ratio of the head's size from its center."""
MIN_MATCH_RADIUS_CELLS = 1.3
"""The minimum match radius, which tolerates imprecise labels on small heads."""
NON_PEAK_WEIGHT = 0.1
"""The loss weight of background cells that are not local maxima, and so are never counted."""
PARTNER_WEIGHT = 0.3


class HeadMap(nn.Module):
    """Predicts four scores with center offsets, a head size and a full-body box per cell."""

    probe_offsets: Tensor
    subcell_centers: Tensor

    def __init__(self, config: YoloConfig, activation: Activation) -> None:
        super().__init__()
        width = config.neck_widths[0]
        self.count_weight = config.count_weight
        self.predicts_body = "body" in config.finds
        self.tower = ConvBlock(width, width, 3, activation=activation)
        self.output = nn.Conv2d(width, BODY.stop, 1)
        self.output.bias = nn.Parameter(torch.zeros(BODY.stop))
        self.output.bias.data[LOGITS] = -6
        steps = torch.arange(-2.0, 3.0)
        self.register_buffer("probe_offsets", torch.cartesian_prod(steps, steps), persistent=False)
        subcell_centers = torch.tensor([[0.5, 1.5, 0.5, 1.5], [0.5, 0.5, 1.5, 1.5]]) * STRIDE
        self.register_buffer("subcell_centers", subcell_centers.view(2, 4, 1), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        raw: Tensor = self.output(self.tower(features))
        return raw

    def decode(self, raw: Tensor) -> Tensor:
        """Return (batch, 10, cells): one candidate per cell, whose 2x2 scores hold one peak."""
        logits = functional.pixel_shuffle(raw[:, LOGITS], 2)
        score = functional.max_pool2d(logits + (_find_peaks(logits) - 1) * 1e4, 2)
        score, cell, raw = score.flatten(2).sigmoid(), make_cell_grid(raw), raw.flatten(2)
        subcell_weights = (raw[:, LOGITS] * 16).softmax(1)
        size = decode_size(raw[:, SIZE])
        shifts = torch.split(raw[:, SHIFTS], 4, 1)
        cell_offsets = [
            (
                subcell_weights
                * (self.subcell_centers[axis] + shifts[axis] * size[:, axis : axis + 1])
            ).sum(1, True)
            for axis in range(2)
        ]
        center = torch.cat(cell_offsets, 1) + cell * (2 * STRIDE)
        body_size = decode_size(raw[:, BODY][:, 2:])
        body = to_corner_boxes(center - raw[:, BODY][:, :2] * body_size, body_size)
        body = body if self.predicts_body else body * 0
        return torch.cat((score, torch.zeros_like(score), to_corner_boxes(center, size), body), 1)

    def compute_losses(self, raw: Tensor, targets: Targets) -> dict[str, Tensor]:
        logits = functional.pixel_shuffle(raw[:, LOGITS], 2)[:, 0]
        image_indices, boxes = targets.heads[:, 0].long(), targets.heads[:, 1:5]
        radius = (get_box_sizes(boxes) * MATCH_RADIUS_RATIO / STRIDE).clamp(
            min=MIN_MATCH_RADIUS_CELLS
        )
        center = get_box_centers(boxes) / STRIDE
        cells = (
            (center[:, None] + self.probe_offsets * (radius[:, None] / 2).clamp(min=1))
            .floor()
            .long()
        )
        x = cells[..., 0].clamp(0, logits.shape[2] - 1)
        y = cells[..., 1].clamp(0, logits.shape[1] - 1)
        distance_squared = (
            ((torch.stack((x, y), 2) + 0.5 - center[:, None]) / radius[:, None]).square().sum(2)
        )

        # Each head is assigned its highest-scoring cell. The distance penalty breaks ties early in
        # training.
        flat_indices = (image_indices[:, None] * logits.shape[1] + y) * logits.shape[2] + x
        ranking = (logits.detach().take(flat_indices) - 2 * distance_squared).masked_fill(
            distance_squared > 1, -1e4
        )
        best_indices = flat_indices.gather(1, ranking.argmax(1, keepdim=True))[:, 0]
        weights = compute_image_weights(image_indices, len(logits))
        head_weights = weights[image_indices]
        false_negative_loss = (
            functional.softplus(-logits.flatten().index_select(0, best_indices)) @ head_weights
        )

        peaks = _find_peaks(logits.detach()[:, None])[:, 0]
        is_background = targets.loss_mask[:, 0] & ~_mask_match_areas(
            logits.shape, image_indices, center, radius
        )
        negative_weights = is_background * (NON_PEAK_WEIGHT + (1 - NON_PEAK_WEIGHT) * peaks)
        false_positive_loss = (functional.softplus(logits) * negative_weights).sum((1, 2)) @ weights

        is_counted = (
            is_background.flatten().index_fill(0, best_indices, True).view_as(is_background)
        )
        counts = ((2 * logits).sigmoid() * peaks * is_counted).sum((1, 2))
        count_errors = counts.index_add(0, image_indices, torch.ones_like(head_weights), alpha=-1)
        count_loss = (
            functional.smooth_l1_loss(
                count_errors, torch.zeros_like(count_errors), reduction="none", beta=2
            )
            @ weights
        )

        probe_weights = (distance_squared <= 1) * torch.exp(-2 * distance_squared)
        probe_weights = (
            probe_weights
            / probe_weights.sum(1, keepdim=True).clamp(min=1e-6)
            * head_weights[:, None]
        )
        box_loss, body_loss = _compute_box_losses(raw, targets.heads, x, y, probe_weights)
        normalizer = head_weights.sum().clamp(min=len(logits))
        return {
            "head_score": (false_negative_loss + false_positive_loss) / normalizer,
            "head_count": count_loss * self.count_weight / normalizer,
            "head_box": box_loss / normalizer,
            "head_to_body": body_loss * PARTNER_WEIGHT / normalizer,
        }


def _find_peaks(logits: Tensor) -> Tensor:
    return (logits >= functional.max_pool2d(logits, 3, 1, 1)).float()


def _mask_match_areas(
    shape: torch.Size, image_indices: Tensor, center: Tensor, radius: Tensor
) -> Tensor:
    """Mask the cells within `radius` of any `center`, by a 2D prefix sum over box corners."""
    batch_size, height, width = shape
    first, last = (center - radius - 0.5).ceil().long(), (center + radius + 0.5).floor().long()
    corner_table = center.new_zeros(batch_size * (height + 1) * (width + 1))
    for x, y, sign in ((first, first, 1), (last, first, -1), (first, last, -1), (last, last, 1)):
        row = image_indices * (height + 1) + y[:, 1].clamp(0, height)
        flat_indices = row * (width + 1) + x[:, 0].clamp(0, width)
        corner_table.index_add_(0, flat_indices, torch.full_like(center[:, 0], sign))
    return (
        corner_table.view(batch_size, height + 1, width + 1).cumsum(1).cumsum(2)[:, :-1, :-1] > 0.5
    )


def _compute_box_losses(
    raw: Tensor, heads: Tensor, x: Tensor, y: Tensor, probe_weights: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the head and body box losses on every cell near a head, so NMS merges duplicates."""
    rows, x, y = heads.repeat_interleave(x.shape[1], 0), x.flatten(), y.flatten()
    box, is_size_known, body = rows[:, 1:5], rows[:, 5], rows[:, 6:]
    _, channels, height, width = raw.shape
    flat_indices = (rows[:, 0].long() * height + y // 2) * width + x // 2
    values = raw.permute(0, 2, 3, 1).reshape(-1, channels).index_select(0, flat_indices)
    subcell = (y % 2 * 2 + x % 2)[:, None]
    shift = values[:, SHIFTS].gather(1, torch.cat((subcell, subcell + 4), 1))
    size = decode_size(values[:, SIZE]).detach()
    center = (torch.stack((x, y), 1) + 0.5) * STRIDE + shift * size
    center_error = (
        (center - get_box_centers(box)).abs() / torch.maximum(size, get_box_sizes(box))
    ).sum(1)
    size_error = (values[:, SIZE] - encode_size(get_box_sizes(box))).abs().sum(1) * is_size_known
    return (
        ((2 * center_error + size_error) * probe_weights.flatten()).sum(),
        (compute_partner_loss(values[:, BODY], box, body, body) * probe_weights.flatten()).sum(),
    )
