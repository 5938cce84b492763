"""YOLO backbone: a stem and four stages with configurable block types."""

from torch import Tensor, nn

from crowdgauge.training.networks.blocks import Activation, ConvBlock, GhostBottleneck, Stem
from crowdgauge.training.networks.yolo_blocks import Residual, Sppf, build_csp_block
from crowdgauge.training.networks.yolo_config import YoloConfig


class Backbone(nn.Module):
    """Outputs feature maps at strides 8, 16 and 32."""

    def __init__(self, config: YoloConfig, activation: Activation) -> None:
        super().__init__()
        self.stem = Stem(
            config.stem_width,
            config.stem_kernel,
            in_channels=3 + config.uses_background,
            activation=activation,
        )
        self.stages = nn.ModuleList(
            nn.Sequential(*_build_stage(config, index, activation)) for index in range(4)
        )
        self.pooling = Sppf(config.widths[-1], activation)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        features = [self.stem(pixels)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return [features[2], features[3], self.pooling(features[4])]


def _build_stage(config: YoloConfig, index: int, activation: Activation) -> list[nn.Module]:
    in_channels = (config.stem_width, *config.widths)[index]
    width, depth = config.widths[index], config.depths[index]
    match config.stages[index]:
        case "csp":
            return [
                ConvBlock(in_channels, width, 3, 2, activation=activation),
                build_csp_block(width, width, depth, activation, has_shortcuts=True),
            ]
        case "ghost":
            hidden_channels = round(width * config.ghost_expansion / 2) * 2
            return [
                GhostBottleneck(channels, hidden_channels, width, 3, stride, activation=activation)
                for channels, stride in [(in_channels, 2)] + [(width, 1)] * (depth - 1)
            ]
        case "plain":
            return [
                ConvBlock(in_channels, width, 3, 2, activation=activation),
                *(ConvBlock(width, width, 3, activation=activation) for _ in range(depth % 2)),
                *(_build_residual_block(width, activation) for _ in range(depth // 2)),
            ]
        case "resnet":
            return [
                _build_resnet_block(in_channels, width, 2)
                if index
                else _build_pooled_resnet_block(in_channels, width),
                *(_build_resnet_block(width, width, 1) for _ in range(depth - 1)),
            ]


def _build_residual_block(width: int, activation: Activation) -> nn.Module:
    branch = nn.Sequential(
        ConvBlock(width, width, 3, activation=activation),
        ConvBlock(width, width, 3, activation=nn.Identity),
    )
    return Residual(branch, activation=activation)


def _build_resnet_block(in_channels: int, width: int, stride: int) -> nn.Module:
    """Build a ResNet-50 bottleneck, so that a teacher can load pretrained weights."""
    branch = nn.Sequential(
        ConvBlock(in_channels, width // 4),
        ConvBlock(width // 4, width // 4, 3, stride),
        ConvBlock(width // 4, width, activation=nn.Identity),
    )
    if in_channels == width:
        return Residual(branch, activation=nn.ReLU)
    return Residual(
        branch, ConvBlock(in_channels, width, 1, stride, activation=nn.Identity), nn.ReLU
    )


def _build_pooled_resnet_block(in_channels: int, width: int) -> nn.Module:
    return nn.Sequential(nn.MaxPool2d(3, 2, 1), _build_resnet_block(in_channels, width, 1))
