"""YOLOv5 anchor-based output layers for bodies, at strides 8, 16 and 32."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from crowdgauge.training.networks.base import Targets, compute_image_weights
from crowdgauge.training.networks.iou import (
    compute_ciou_loss,
    compute_iou,
    compute_siou_loss,
    get_box_centers,
    get_box_sizes,
    to_corner_boxes,
)
from crowdgauge.training.networks.partners import compute_partner_loss, decode_size, make_cell_grid
from crowdgauge.training.networks.yolo_config import YoloConfig

STRIDES = (8, 16, 32)
MAX_ANCHOR_RATIO = 4.0
"""An anchor matches a body if their widths and heights differ by less than this factor."""
BOX_WEIGHT = 3.0
PARTNER_WEIGHT = 0.3


class BodyAnchors(nn.Module):
    """Predicts a score and a body box per anchor, plus a head box if heads are enabled."""

    anchors: Tensor

    def __init__(self, config: YoloConfig) -> None:
        super().__init__()
        self.predicts_head = "head" in config.finds
        self.values_per_anchor = 9 if self.predicts_head else 5
        self.box_loss = compute_siou_loss if config.box_loss == "siou" else compute_ciou_loss
        self.register_buffer("anchors", torch.tensor(config.anchors).float(), persistent=False)
        self.outputs = nn.ModuleList()
        for width in config.neck_widths:
            conv = nn.Conv2d(width, len(config.anchors[0]) * self.values_per_anchor, 1)
            conv.bias = nn.Parameter(torch.zeros(conv.out_channels))
            conv.bias.data[:: self.values_per_anchor] = -5
            self.outputs.append(conv)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        return [conv(level) for conv, level in zip(self.outputs, features, strict=True)]

    def decode(self, outputs: list[Tensor]) -> Tensor:
        """Return (batch, 10, candidates), ordered by level, anchor and cell."""
        # Flatten before slicing: CPU runtimes use a channels-last layout, in which slicing channels
        # is slow.
        raw_chunks: list[Tensor] = []
        anchor_grids = []
        for level, stride, anchors in zip(outputs, STRIDES, self.anchors, strict=True):
            cell = make_cell_grid(level)
            ones = torch.ones_like(cell)
            raw_chunks += torch.split(level.flatten(2), self.values_per_anchor, 1)
            anchor_grids += [
                torch.cat((cell, ones * anchor[:, None], ones * stride), 1) for anchor in anchors
            ]
        raw, anchor_grid = torch.cat(raw_chunks, 2), torch.cat(anchor_grids, 2)
        center, size = _decode_box(raw[:, 1:5], *torch.split(anchor_grid, 2, 1))
        box, score = to_corner_boxes(center, size), raw[:, :1].sigmoid()
        head = box * 0
        if self.predicts_head:
            head = to_corner_boxes(center + raw[:, 5:7] * size, decode_size(raw[:, 7:]))
        return torch.cat((score, torch.ones_like(score), box, head), 1)

    def compute_losses(self, outputs: list[Tensor], targets: Targets) -> dict[str, Tensor]:
        """Process all levels at once. Masks replace boolean indexing to avoid GPU syncs."""
        batch_size, anchors_per_cell = len(targets.loss_mask), self.anchors.shape[1]
        by_cell = torch.cat([level.flatten(2).transpose(1, 2) for level in outputs], 1)
        raw = by_cell.reshape(-1, self.values_per_anchor)
        levels = _get_level_geometry(tuple(level.shape[2:] for level in outputs), raw.device)
        cell, is_assigned = _assign_anchors(targets.bodies[:, 1:5], self.anchors, levels)

        def expand_to_matches(values: Tensor) -> Tensor:
            return values.expand(*is_assigned.shape, values.shape[-1]).flatten(0, 3)

        image_indices = targets.bodies[:, 0].long()
        first_cell = image_indices.view(-1, 1, 1, 1) * by_cell.shape[1] + levels.first_cell
        anchor_indices = (
            first_cell + cell[..., 1] * levels.size[..., 0] + cell[..., 0]
        ) * anchors_per_cell
        anchor_indices = (
            anchor_indices + torch.arange(anchors_per_cell, device=raw.device)[:, None]
        ).flatten()
        matched_raw = raw.index_select(0, anchor_indices)
        rows = expand_to_matches(targets.bodies[:, None, None, None])
        body, head = rows[:, 1:5], rows[:, 5:]
        anchor = expand_to_matches(self.anchors[:, :, None])
        stride = expand_to_matches(levels.stride)
        predicted_boxes = to_corner_boxes(
            *_decode_box(matched_raw[:, 1:5], expand_to_matches(cell), anchor, stride)
        )

        target_scores = raw.new_zeros(len(raw))
        target_scores.scatter_reduce_(
            0,
            anchor_indices,
            compute_iou(predicted_boxes.detach(), body) * is_assigned.flatten(),
            "amax",
        )
        target_scores = target_scores.view(batch_size, -1, anchors_per_cell)
        mask_strides = [stride // 4 for stride in STRIDES]
        level_masks = [
            targets.loss_mask[:, 1, step // 2 :: step, step // 2 :: step].flatten(1)
            for step in mask_strides
        ]
        anchor_mask = torch.cat(level_masks, 1)[..., None] | (target_scores > 0)
        weights = compute_image_weights(image_indices, batch_size)
        score_loss = functional.binary_cross_entropy_with_logits(
            raw[:, 0].view_as(target_scores),
            target_scores,
            anchor_mask * weights[:, None, None],
            reduction="sum",
        )
        match_weights = (is_assigned * weights[image_indices].view(-1, 1, 1, 1)).flatten()
        normalizer = match_weights.sum().clamp(min=batch_size)
        losses = {
            "body_score": score_loss / normalizer,
            "body_box": self.box_loss(predicted_boxes, body)
            @ match_weights
            * BOX_WEIGHT
            / normalizer,
        }
        if self.predicts_head:
            partner_errors = compute_partner_loss(matched_raw[:, 5:], head, body, head)
            losses["body_to_head"] = partner_errors @ match_weights * PARTNER_WEIGHT / normalizer
        return losses


class _LevelGeometry(NamedTuple):
    """Each level's stride, (width, height) and first cell, shaped (level, 1, 1, ...)."""

    stride: Tensor
    size: Tensor
    first_cell: Tensor


@cache
def _get_level_geometry(shapes: tuple[torch.Size, ...], device: torch.device) -> _LevelGeometry:
    size = torch.tensor(shapes, device=device).flip(1).view(-1, 1, 1, 2)
    cells = size.prod(3)
    stride = torch.tensor(STRIDES, device=device).view(-1, 1, 1, 1)
    return _LevelGeometry(stride, size, cells.cumsum(0) - cells)


def _decode_box(raw: Tensor, cell: Tensor, anchor: Tensor, stride: Tensor) -> tuple[Tensor, Tensor]:
    scaled = raw.sigmoid() * 2
    return (scaled[:, :2] + (cell - 0.5)) * stride, scaled[:, 2:] * scaled[:, 2:] * anchor


def _assign_anchors(
    bodies: Tensor, anchors: Tensor, levels: _LevelGeometry
) -> tuple[Tensor, Tensor]:
    """Assign each body its cell and the two nearest cells, for every anchor of similar size.

    Returns:
        The (x, y) cell indices, (body, level, 1, 3, 2), and a mask of the valid assignments, (body,
            level, anchor, 3).
    """
    ratio = get_box_sizes(bodies).view(-1, 1, 1, 1, 2) / anchors[:, :, None]
    is_similar_size = torch.maximum(ratio, 1 / ratio).amax(4) < MAX_ANCHOR_RATIO
    center = get_box_centers(bodies).view(-1, 1, 1, 1, 2) / levels.stride
    neighbor_offsets = torch.eye(3, 2, dtype=torch.long, device=bodies.device)
    cells = center.long() + neighbor_offsets * ((center.frac() >= 0.5) * 2 - 1)
    clamped_cells = torch.minimum(cells.clamp(min=0), levels.size - 1)
    return clamped_cells, is_similar_size & (clamped_cells == cells).all(4)
