"""The 4-value encoding of a partner box: the body of a head, or the head of a body.

Two values are the head center's offset from the body center, in body widths and heights. Two are
the logarithm of the partner's width and height.
"""

import torch
from torch import Tensor

from crowdgauge.training.networks.iou import get_box_centers, get_box_sizes

SIZE_UNIT_PIXELS = 16.0


def decode_size(log_size: Tensor) -> Tensor:
    return log_size.clamp(max=6).exp() * SIZE_UNIT_PIXELS


def encode_size(size: Tensor) -> Tensor:
    return (size / SIZE_UNIT_PIXELS).log()


def compute_partner_loss(raw: Tensor, heads: Tensor, bodies: Tensor, partners: Tensor) -> Tensor:
    """Return the L1 loss of each row of `raw`, (n, 4). It is 0 where the partner is NaN."""
    shift = (get_box_centers(heads) - get_box_centers(bodies)) / get_box_sizes(bodies)
    target = torch.cat((shift, encode_size(get_box_sizes(partners))), 1)
    error = (raw - target.nan_to_num()).abs() * target.isfinite()
    # Pairing depends on the offset, whose unit is a whole body, so it gets more weight.
    return 2 * error[:, 0] + 4 * error[:, 1] + error[:, 2:].sum(1)


def make_cell_grid(raw: Tensor) -> Tensor:
    """Return each cell's (x, y) index, shaped (1, 2, cells) to match a flattened raw map."""
    columns = torch.arange(raw.shape[-1], device=raw.device)
    rows = torch.arange(raw.shape[-2], device=raw.device)
    grid = torch.stack((columns + 0 * rows[:, None], rows[:, None] + 0 * columns))
    return grid.flatten(1)[None].float()
