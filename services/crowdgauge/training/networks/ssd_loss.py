"""The SSD multibox loss, with hard negative mining and GhostNet-SSD's staged weights."""

from bisect import bisect_right

import torch
from torch import Tensor
from torch.nn import functional

from crowdgauge.training.networks.base import Targets
from crowdgauge.training.networks.ssd_anchors import Anchors
from crowdgauge.training.networks.ssd_config import SsdConfig

_STAGE_RATIOS = ((100, 1), (1, 500), (50, 1))
_NEGATIVES_PER_POSITIVE = 3
# Standard SSD takes no negatives from an empty image, but a people counter must learn from them.
_MIN_NEGATIVES = 16


def get_loss_weights(config: SsdConfig, progress: float) -> tuple[float, float]:
    """Return the confidence and position weights. They sum to 2, so one learning rate fits."""
    if not config.staged_loss:
        return 1.0, 1.0
    confidence, position = _STAGE_RATIOS[bisect_right(config.stage_ends, progress)]
    return 2 * confidence / (confidence + position), 2 * position / (confidence + position)


def compute_multibox_losses(
    predictions: Tensor, targets: Targets, anchors: Anchors, input_size: int
) -> tuple[Tensor, Tensor]:
    """Return the confidence and position losses, each averaged over the matched anchors.

    Args:
        predictions: Float32 (batch, 5, anchors): a logit and four offsets.
    """
    heads = targets.heads.float()
    matched_heads = anchors.match_boxes(heads[:, 0].long(), heads[:, 1:5], len(predictions))
    is_positive = matched_heads >= 0
    # Unmatched anchors have index -1, which selects the padding row.
    matched_targets = functional.pad(heads[:, 1:6], (0, 0, 0, 1))[matched_heads].transpose(1, 2)

    errors = functional.smooth_l1_loss(
        predictions[:, 1:], anchors.encode(matched_targets[:, :4]), reduction="none"
    )
    position = (errors[:, :2].sum(1) + errors[:, 2:].sum(1) * matched_targets[:, 4]) * is_positive

    cross_entropy = functional.binary_cross_entropy_with_logits(
        predictions[:, 0], is_positive.float(), reduction="none"
    )
    column, row = (anchors.centers * (targets.loss_mask.shape[-1] / input_size)).long()
    is_negative = targets.loss_mask[:, 0, row, column] & ~is_positive
    sorted_negative_losses = (cross_entropy * is_negative).sort(dim=1, descending=True).values
    negative_count = (is_positive.sum(1, keepdim=True) * _NEGATIVES_PER_POSITIVE).clamp(
        _MIN_NEGATIVES
    )
    is_hard = (
        torch.arange(sorted_negative_losses.shape[1], device=sorted_negative_losses.device)
        < negative_count
    )

    positive_count = is_positive.sum().clamp(min=len(predictions))
    confidence = (cross_entropy * is_positive).sum() + (sorted_negative_losses * is_hard).sum()
    return confidence / positive_count, position.sum() / positive_count
