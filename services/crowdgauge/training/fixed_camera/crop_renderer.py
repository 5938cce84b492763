"""Resampling of planned crops and their backgrounds from an `ImageStore`, on its device."""

from typing import NamedTuple

import torch
from torch import Tensor

from crowdgauge.vision.resize import PAD_VALUE

TILE_COLUMN_COUNT = 16


class CropPlan(NamedTuple):
    """A batch of crops, each a mosaic of up to four tiles in row-major order.

    Attributes:
        splits: (batch, 2). The (x, y) at which the tiles meet.
        tiles: (batch, 4, 16). The matrix (4) and translation (2) from crop to image; the image's
            size (2); the background's shift (2); whether there is a background (1); a box in the
            crop (4) and the fraction of the frame that the background has absorbed in it (1).
        offsets: (batch, 4, 2). Where the image and the background start in the store.
    """

    splits: Tensor
    tiles: Tensor
    offsets: Tensor


class Crops(NamedTuple):
    """RGB from 0 to 255, (batch, size, size, 3), and a mask, (batch, size, size, 1)."""

    frames: Tensor
    backgrounds: Tensor
    has_background: Tensor


def render_crops(pixels: Tensor, plan: CropPlan, size: int) -> Crops:
    """Render `plan` from `pixels`, the store's tensor, as squares of `size`."""
    coordinates = torch.arange(size, device=pixels.device) + 0.5
    x, y = coordinates.view(1, 1, -1), coordinates.view(1, -1, 1)
    is_right, is_lower = x > plan.splits[:, 0, None, None], y > plan.splits[:, 1, None, None]

    def select_tile(values: Tensor) -> Tensor:
        first, second, third, fourth = values[:, :, None, None].unbind(1)
        upper, lower = torch.where(is_right, second, first), torch.where(is_right, fourth, third)
        return torch.where(is_lower, lower, upper)

    xx, xy, yx, yy, tx, ty, width, height, shift_x, shift_y, has_background, *stationary = map(
        select_tile, plan.tiles.unbind(2)
    )
    image_offset, background_offset = map(select_tile, plan.offsets.unbind(2))
    source_x, source_y = xx * x + xy * y + tx, yx * x + yy * y + ty
    is_inside = (source_x >= 0) & (source_x < width) & (source_y >= 0) & (source_y < height)
    frames = _sample_bilinear(pixels, image_offset, source_x, source_y, width, height)
    backgrounds = _sample_bilinear(
        pixels, background_offset, source_x + shift_x, source_y + shift_y, width, height
    )
    left, top, right, bottom, absorbed = stationary
    absorbed = absorbed * ((x > left) & (x < right) & (y > top) & (y < bottom))
    backgrounds = torch.lerp(backgrounds, frames, absorbed[..., None])
    return Crops(
        torch.where(is_inside[..., None], frames, PAD_VALUE),
        torch.where(is_inside[..., None], backgrounds, PAD_VALUE),
        (has_background * is_inside)[..., None],
    )


def _sample_bilinear(
    pixels: Tensor, offset: Tensor, x: Tensor, y: Tensor, width: Tensor, height: Tensor
) -> Tensor:
    """Return RGB at (`x`, `y`), measured from the image's corner. Edges are replicated."""
    last_x, last_y = (width - 1).clamp(min=0), (height - 1).clamp(min=0)
    x, y = (x - 0.5).clamp(min=0).minimum(last_x), (y - 0.5).clamp(min=0).minimum(last_y)
    left, right = x.floor().long(), x.ceil().long()
    upper, lower = (
        torch.lerp(pixels[start + left].float(), pixels[start + right].float(), x.frac()[..., None])
        for start in (offset + row.long() * width.long() for row in (y.floor(), y.ceil()))
    )
    return torch.lerp(upper, lower, y.frac()[..., None])
