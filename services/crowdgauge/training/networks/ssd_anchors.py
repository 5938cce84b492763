"""GhostNet-SSD anchors: generation, box encoding and matching."""

import math

import torch
from torch import Tensor, nn

from crowdgauge.training.networks.ssd_config import STRIDES, SsdConfig

# SSD's "variances": the units of the predicted center and size offsets.
_CENTER_VARIANCE, _SIZE_VARIANCE = 0.1, 0.2
_MAX_LOG_SCALE = 4.0
_MATCH_IOU = 0.5
# An 8-pixel head rarely reaches _MATCH_IOU, so each head is always matched to its best anchors.
_FORCED_ANCHOR_COUNT = 3
_PRIORITY_SCALE = 1 << 20


def compute_anchor_shapes(config: SsdConfig) -> list[list[tuple[float, float]]]:
    """Return the (width, height) of a cell's anchors, for each map."""
    shapes_by_level = []
    for level, size in enumerate(config.anchor_sizes):
        if config.anchors == "fitted":
            ratios = sorted(config.aspect_ratios)
            extra_shape = (size * 2**config.sigma, ratios[len(ratios) // 2])
        else:
            ratios = [1, 2, 1 / 2, 3, 1 / 3] if level in (1, 2, 3) else [1, 2, 1 / 2]
            extra_shape = (math.sqrt(size * (*config.anchor_sizes, config.side)[level + 1]), 1)
        shapes = [*((size, ratio) for ratio in ratios), extra_shape]
        shapes_by_level.append([(side * ratio**0.5, side / ratio**0.5) for side, ratio in shapes])
    return shapes_by_level


class Anchors(nn.Module):
    """Every anchor, ordered by map, shape, row and column.

    Attributes:
        centers: (2, anchors) of x and y, in pixels.
        sizes: (2, anchors) of width and height.
    """

    centers: Tensor
    sizes: Tensor
    _layers: Tensor
    _neighbor_offsets: Tensor

    def __init__(self, config: SsdConfig) -> None:
        super().__init__()
        centers, sizes, layers = [], [], []
        first_index = 0
        for stride, shapes in zip(STRIDES, compute_anchor_shapes(config), strict=True):
            grid_size = math.ceil(config.side / stride)
            # A spacing of side / grid_size would drift half a cell from each receptive field's
            # center.
            margin = (config.side - (grid_size - 1) * stride) / 2
            coordinates = torch.arange(grid_size) * stride + margin
            for shape in shapes:
                centers.append(
                    torch.stack(torch.meshgrid(coordinates, coordinates, indexing="xy")).flatten(1)
                )
                sizes.append(torch.tensor(shape)[:, None].expand(2, grid_size * grid_size))
                layers.append((first_index, grid_size, stride, margin))
                first_index += grid_size * grid_size
        neighbor_offsets = torch.cartesian_prod(torch.arange(-1, 2), torch.arange(-1, 2))
        self.register_buffer("centers", torch.cat(centers, 1), persistent=False)
        self.register_buffer("sizes", torch.cat(sizes, 1), persistent=False)
        self.register_buffer("_layers", torch.tensor(layers).long(), persistent=False)
        self.register_buffer("_neighbor_offsets", neighbor_offsets, persistent=False)

    def decode(self, offsets: Tensor) -> Tensor:
        """Decode `offsets`, (batch, 4, anchors), into (x1, y1, x2, y2) of the same shape."""
        centers = self.centers + offsets[:, :2] * (self.sizes * _CENTER_VARIANCE)
        scale = (offsets[:, 2:] * _SIZE_VARIANCE).clamp(max=_MAX_LOG_SCALE).exp()
        half_sizes = scale * (self.sizes / 2)
        return torch.cat([centers - half_sizes, centers + half_sizes], 1)

    def encode(self, boxes: Tensor) -> Tensor:
        """Invert `decode`."""
        centers = (boxes[:, :2] + boxes[:, 2:]) / 2
        sizes = (boxes[:, 2:] - boxes[:, :2]).clamp(min=1)
        shift = (centers - self.centers) / (self.sizes * _CENTER_VARIANCE)
        return torch.cat([shift, (sizes / self.sizes).log() / _SIZE_VARIANCE], 1)

    def match_boxes(self, image_indices: Tensor, boxes: Tensor, batch_size: int) -> Tensor:
        """Assign anchors to head boxes without a GPU sync.

        Args:
            image_indices: (n,), the image of each head.
            boxes: (n, 4) as (x1, y1, x2, y2), in pixels.

        Returns:
            (batch_size, anchors): the index of each anchor's head, or -1.
        """
        box_count, anchor_count = len(boxes), self.centers.shape[1]
        keys = torch.full((batch_size * anchor_count,), -1, device=boxes.device)
        if box_count == 0:
            return keys.view(batch_size, anchor_count)
        centers, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
        candidates, is_in_bounds = self._find_nearby_anchors(centers)
        iou, distance = self._compute_iou_and_distance(
            centers.T[..., None], sizes.T[..., None], candidates
        )

        # Distance breaks the ties among anchors that all contain a tiny head.
        match_quality = torch.where(is_in_bounds, (iou + (1 - distance) / 1000) / 2, -1)
        best_candidates = match_quality.topk(_FORCED_ANCHOR_COUNT, dim=1).indices
        # A forced match outranks an IoU match, and a head's best anchor outranks its second, so
        # that a head in a crowd does not lose every anchor to its neighbors.
        ranks = torch.arange(_FORCED_ANCHOR_COUNT, 0, -1, device=boxes.device).expand_as(
            best_candidates
        )
        forced_ranks = torch.zeros_like(candidates).scatter_(1, best_candidates, ranks)
        is_match = is_in_bounds & ((forced_ranks > 0) | (iou >= _MATCH_IOU))

        # Pack the priority and the head index into one integer, so that one amax selects both.
        priorities = ((forced_ranks + match_quality) * _PRIORITY_SCALE).long() * box_count
        priorities = priorities + torch.arange(box_count, device=boxes.device)[:, None]
        flat_indices = image_indices[:, None] * anchor_count + candidates
        keys.scatter_reduce_(
            0, flat_indices.flatten(), priorities.where(is_match, -1).flatten(), "amax"
        )
        return torch.where(keys >= 0, keys % box_count, -1).view(batch_size, anchor_count)

    def _find_nearby_anchors(self, centers: Tensor) -> tuple[Tensor, Tensor]:
        """Return the anchor indices in the 3x3 cells around each center, and an in-bounds mask."""
        first_index, grid_size, stride, margin = self._layers.T[..., None]
        nearest = ((centers[:, None] - margin) / stride).round().long()
        nearest = nearest.clamp(min=0).minimum(grid_size - 1)
        column, row = (nearest[:, :, None] + self._neighbor_offsets).unbind(3)
        is_in_bounds = (column >= 0) & (column < grid_size) & (row >= 0) & (row < grid_size)
        return (first_index + (row * grid_size + column) * is_in_bounds).flatten(
            1
        ), is_in_bounds.flatten(1)

    def _compute_iou_and_distance(
        self, centers: Tensor, sizes: Tensor, candidates: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the IoU, and the center distance normalized to the range 0 to 1."""
        anchor_sizes = self.sizes[:, candidates]
        center_offsets = (self.centers[:, candidates] - centers).abs()
        intersection_size = ((sizes + anchor_sizes) / 2 - center_offsets).minimum(
            sizes.minimum(anchor_sizes)
        )
        intersection = intersection_size[0].clamp(min=0) * intersection_size[1].clamp(min=0)
        union = sizes[0] * sizes[1] + anchor_sizes[0] * anchor_sizes[1] - intersection
        distance = center_offsets[0].hypot(center_offsets[1])
        return intersection / union, distance / (distance + sizes[0] + sizes[1] + 1)
