"""YOLOv5 blocks and their GS-YOLOv5 replacements."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from crowdgauge.training.networks.blocks import Activation, ConvBlock


class Residual(nn.Module):
    """The sum of a branch and a shortcut, then an activation."""

    def __init__(
        self,
        branch: nn.Module,
        shortcut: nn.Module | None = None,
        activation: Activation = nn.Identity,
    ) -> None:
        super().__init__()
        self.branch = branch
        self.shortcut = shortcut or nn.Identity()
        self.activation = activation()

    def forward(self, features: Tensor) -> Tensor:
        output: Tensor = self.activation(self.branch(features) + self.shortcut(features))
        return output


class CrossStage(nn.Module):
    """CSP block: two half-width 1x1 branches, one through `inner_layers`, fused by a 1x1."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        inner_layers: list[nn.Module],
        activation: Activation,
    ) -> None:
        super().__init__()
        self.deep = nn.Sequential(
            ConvBlock(in_channels, out_channels // 2, activation=activation), *inner_layers
        )
        self.direct = ConvBlock(in_channels, out_channels // 2, activation=activation)
        self.join = ConvBlock(out_channels, out_channels, activation=activation)

    def forward(self, features: Tensor) -> Tensor:
        output: Tensor = self.join(torch.cat((self.deep(features), self.direct(features)), 1))
        return output


class Sppf(nn.Module):
    """Three sequential 5x5 max poolings, equivalent to kernel sizes 5, 9 and 13."""

    def __init__(self, channels: int, activation: Activation) -> None:
        super().__init__()
        self.narrow = ConvBlock(channels, channels // 2, activation=activation)
        self.join = ConvBlock(channels * 2, channels, activation=activation)

    def forward(self, features: Tensor) -> Tensor:
        pooled = [self.narrow(features)]
        for _ in range(3):
            pooled.append(functional.max_pool2d(pooled[-1], 5, 1, 2))
        output: Tensor = self.join(torch.cat(pooled, 1))
        return output


class GsConv(nn.Module):
    """GSConv: a half-width convolution and a depthwise one of its output, interleaved."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 1,
        stride: int = 1,
        *,
        activation: Activation,
    ) -> None:
        super().__init__()
        half_channels = out_channels // 2
        self.dense = ConvBlock(
            in_channels, half_channels, kernel_size, stride, activation=activation
        )
        self.depthwise = ConvBlock(
            half_channels, half_channels, 5, groups=half_channels, activation=activation
        )

    def forward(self, features: Tensor) -> Tensor:
        dense = self.dense(features)
        return torch.stack((dense, self.depthwise(dense)), 2).flatten(1, 2)


def build_csp_block(
    in_channels: int,
    out_channels: int,
    depth: int,
    activation: Activation,
    *,
    has_shortcuts: bool = False,
) -> nn.Module:
    """Build YOLOv5's C3 block. `has_shortcuts` is true in the backbone and false in the neck."""
    half_channels = out_channels // 2

    def build_bottleneck() -> nn.Module:
        branch = nn.Sequential(
            ConvBlock(half_channels, half_channels, activation=activation),
            ConvBlock(half_channels, half_channels, 3, activation=activation),
        )
        return Residual(branch) if has_shortcuts else branch

    return CrossStage(
        in_channels, out_channels, [build_bottleneck() for _ in range(depth)], activation
    )


def build_vov_gscsp_block(
    in_channels: int, out_channels: int, depth: int, activation: Activation
) -> nn.Module:
    half_channels = out_channels // 2

    def build_gs_bottleneck() -> nn.Module:
        branch = nn.Sequential(
            GsConv(half_channels, half_channels, activation=activation),
            GsConv(half_channels, half_channels, 3, activation=nn.Identity),
        )
        return Residual(branch, ConvBlock(half_channels, half_channels, activation=nn.Identity))

    return CrossStage(
        in_channels, out_channels, [build_gs_bottleneck() for _ in range(depth)], activation
    )


def build_plain_block(
    in_channels: int, out_channels: int, depth: int, activation: Activation
) -> nn.Module:
    """Build a 1x1 and `depth` 3x3 convolutions: more FLOPs than the others, but lower latency."""
    return nn.Sequential(
        ConvBlock(in_channels, out_channels, activation=activation),
        *(ConvBlock(out_channels, out_channels, 3, activation=activation) for _ in range(depth)),
    )
