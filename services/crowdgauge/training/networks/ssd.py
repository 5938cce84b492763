"""GhostNet-SSD: a lightweight head detector. Each of the paper's changes is configurable."""

import math

import torch
from torch import Tensor, nn

from crowdgauge.training.networks.base import Network, Targets
from crowdgauge.training.networks.blocks import ConvBlock, GhostBottleneck, Stem
from crowdgauge.training.networks.ssd_anchors import Anchors, compute_anchor_shapes
from crowdgauge.training.networks.ssd_attention import EfficientCoordinateAttention, SqueezeExcite
from crowdgauge.training.networks.ssd_config import SsdConfig
from crowdgauge.training.networks.ssd_loss import compute_multibox_losses, get_loss_weights

# GhostNet, split at SSD's feature maps. Each row: kernel size, hidden channels, output channels,
# attention, stride.
_BOTTLENECKS = (
    (
        (3, 16, 16, False, 1),
        (3, 48, 24, False, 2),
        (3, 72, 24, False, 1),
        (5, 72, 40, True, 2),
        (5, 120, 40, True, 1),
    ),
    (
        (3, 240, 80, False, 2),
        (3, 200, 80, False, 1),
        (3, 184, 80, False, 1),
        (3, 184, 80, False, 1),
        (3, 480, 112, True, 1),
        (3, 672, 112, True, 1),
    ),
    (
        (5, 672, 160, True, 2),
        (5, 960, 160, False, 1),
        (5, 960, 160, True, 1),
        (5, 960, 160, False, 1),
        (5, 960, 160, True, 1),
    ),
)
_STEM_CHANNELS = 16
_LAST_CHANNELS = 960
# The stride-8 map detects most heads, and its bottleneck's 40 linear channels are too few.
_FINEST_CHANNELS = 120
_AUXILIARY_CHANNELS = (512, 256, 256)
_VALUES_PER_ANCHOR = 5
_PRIOR_PROBABILITY = 0.02


class GhostNetSsd(Network):
    """Detects heads on six feature maps, at strides 8 to 256."""

    def __init__(self, config: SsdConfig) -> None:
        super().__init__()
        self.config = config
        self.detected_kinds = ["head"]
        self.fixed_input_size = config.side
        self.anchors = Anchors(config)
        self.stem = Stem(self._scale_channels(_STEM_CHANNELS))
        stages, widths = self._build_backbone()
        for channels in map(self._scale_channels, _AUXILIARY_CHANNELS):
            stages.append(self._build_auxiliary_stage(widths[-1], channels))
            widths.append(channels)
        self.stages = nn.ModuleList(stages)
        self.widen_finest = ConvBlock(widths[0], self._scale_channels(_FINEST_CHANNELS))
        widths[0] = self._scale_channels(_FINEST_CHANNELS)
        self.predictors = nn.ModuleList(
            _build_predictor(channels, len(shapes))
            for channels, shapes in zip(widths, compute_anchor_shapes(config), strict=True)
        )

    def forward(self, pixels: Tensor) -> list[Tensor]:
        """Return six maps of (batch, 5 * anchors in a cell, rows, columns)."""
        features = self.stem(pixels)
        feature_maps = []
        for stage in self.stages:
            features = stage(features)
            feature_maps.append(features)
        feature_maps[0] = self.widen_finest(feature_maps[0])
        return [
            predictor(features)
            for predictor, features in zip(self.predictors, feature_maps, strict=True)
        ]

    def decode(self, outputs: list[Tensor]) -> Tensor:
        predictions = _flatten_outputs(outputs)
        scores = predictions[:, :1].sigmoid()
        zeros = torch.zeros_like(scores)
        boxes = self.anchors.decode(predictions[:, 1:])
        return torch.cat([scores, zeros, boxes, zeros, zeros, zeros, zeros], 1)

    def compute_losses(
        self, outputs: list[Tensor], targets: Targets, progress: float
    ) -> dict[str, Tensor]:
        with torch.autocast(outputs[0].device.type, enabled=False):
            confidence, position = compute_multibox_losses(
                _flatten_outputs(outputs), targets, self.anchors, self.config.side
            )
        confidence_weight, position_weight = get_loss_weights(self.config, progress)
        return {
            "head_score": confidence_weight * confidence,
            "head_box": position_weight * position,
        }

    def fold_normalization(self) -> None:
        self.stem.fold_normalization()

    def _scale_channels(self, channels: int) -> int:
        return max(8, 4 * round(channels * self.config.width / 4))

    def _build_backbone(self) -> tuple[list[nn.Sequential], list[int]]:
        attention_class = (
            EfficientCoordinateAttention if self.config.attention == "ecoa" else SqueezeExcite
        )
        channels = self._scale_channels(_STEM_CHANNELS)
        stages, widths = [], []
        for rows in _BOTTLENECKS:
            stage = nn.Sequential()
            for kernel_size, hidden_channels, out_channels, has_attention, stride in rows:
                arguments = (
                    channels,
                    self._scale_channels(hidden_channels),
                    self._scale_channels(out_channels),
                    kernel_size,
                    stride,
                )
                stage.append(
                    GhostBottleneck(
                        *arguments, attention=attention_class if has_attention else None
                    )
                )
                channels = self._scale_channels(out_channels)
            stages.append(stage)
            widths.append(channels)
        widths[-1] = self._scale_channels(_LAST_CHANNELS)
        stages[-1].append(ConvBlock(channels, widths[-1]))
        return stages, widths

    def _build_auxiliary_stage(self, in_channels: int, out_channels: int) -> nn.Sequential:
        half_channels = out_channels // 2
        if self.config.auxiliary == "plain":
            return nn.Sequential(
                ConvBlock(in_channels, half_channels), ConvBlock(half_channels, out_channels, 3, 2)
            )
        return nn.Sequential(
            ConvBlock(in_channels, half_channels),
            ConvBlock(half_channels, half_channels, 3, 2, groups=half_channels),
            ConvBlock(half_channels, out_channels),
        )


def _build_predictor(channels: int, anchor_count: int) -> nn.Conv2d:
    layer = nn.Conv2d(channels, _VALUES_PER_ANCHOR * anchor_count, 3, padding=1)
    nn.init.normal_(layer.weight, std=0.01)
    bias = torch.zeros(layer.out_channels)
    bias[:anchor_count] = math.log(_PRIOR_PROBABILITY / (1 - _PRIOR_PROBABILITY))
    layer.bias = nn.Parameter(bias)
    return layer


def _flatten_outputs(outputs: list[Tensor]) -> Tensor:
    """Concatenate the output maps into float32 (batch, 5, anchors)."""
    rows = [output.reshape(output.shape[0], _VALUES_PER_ANCHOR, -1) for output in outputs]
    return torch.cat(rows, 2).float()
