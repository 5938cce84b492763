"""YOLO neck (PANet): a top-down path to stride 8, then a bottom-up path to stride 32."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from crowdgauge.training.networks.blocks import Activation, ConvBlock
from crowdgauge.training.networks.yolo_blocks import (
    GsConv,
    build_csp_block,
    build_plain_block,
    build_vov_gscsp_block,
)
from crowdgauge.training.networks.yolo_config import YoloConfig


class Neck(nn.Module):
    """Fuses feature maps at strides 8, 16 and 32."""

    def __init__(self, config: YoloConfig, activation: Activation) -> None:
        super().__init__()
        build_conv = GsConv if config.neck == "gs" else ConvBlock
        build_block = {
            "csp": build_csp_block,
            "gs": build_vov_gscsp_block,
            "plain": build_plain_block,
        }[config.neck]
        _, in_channels_8, in_channels_16, in_channels_32 = config.widths
        channels_8, channels_16, channels_32 = config.neck_widths
        self.narrow_32 = build_conv(in_channels_32, channels_16, activation=activation)
        self.down_16 = build_block(
            channels_16 + in_channels_16, channels_16, config.neck_depth, activation
        )
        self.narrow_16 = build_conv(channels_16, channels_8, activation=activation)
        self.down_8 = build_block(
            channels_8 + in_channels_8, channels_8, config.neck_depth, activation
        )
        self.halve_8 = build_conv(channels_8, channels_8, 3, 2, activation=activation)
        self.up_16 = build_block(channels_8 * 2, channels_16, config.neck_depth, activation)
        self.halve_16 = build_conv(channels_16, channels_16, 3, 2, activation=activation)
        self.up_32 = build_block(channels_16 * 2, channels_32, config.neck_depth, activation)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        lateral_32 = self.narrow_32(features[2])
        lateral_16 = self.narrow_16(
            self.down_16(_concatenate_channels(_upsample_features(lateral_32), features[1]))
        )
        output_8 = self.down_8(_concatenate_channels(_upsample_features(lateral_16), features[0]))
        output_16 = self.up_16(_concatenate_channels(self.halve_8(output_8), lateral_16))
        return [
            output_8,
            output_16,
            self.up_32(_concatenate_channels(self.halve_16(output_16), lateral_32)),
        ]


def _upsample_features(features: Tensor) -> Tensor:
    # Autocast would otherwise promote this copy, and the concatenation after it, to float32.
    with torch.autocast(features.device.type, enabled=False):
        return functional.interpolate(features, scale_factor=2.0)


def _concatenate_channels(first: Tensor, second: Tensor) -> Tensor:
    return torch.cat((first, second), 1)
