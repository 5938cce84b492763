"""Building blocks shared by the YOLO and SSD networks."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from crowdgauge.vision.resize import PAD_VALUE

Activation = Callable[[], nn.Module]

PIXEL_MEAN = float(PAD_VALUE)
PIXEL_STD = 58.0


class ConvBlock(nn.Sequential):
    """Convolution with "same" padding, batch normalization and activation."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 1,
        stride: int = 1,
        *,
        groups: int = 1,
        activation: Activation = nn.ReLU,
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(
            in_channels, out_channels, kernel_size, stride, kernel_size // 2, 1, groups, bias=False
        )
        self.norm = nn.BatchNorm2d(out_channels)
        self.activation = activation()


class Stem(ConvBlock):
    """The first convolution. It takes pixels from 0 to 255 and normalizes them.

    If it has four input channels and is given RGB, the fourth is 0, as for any single image.
    """

    def __init__(
        self,
        out_channels: int,
        kernel_size: int = 3,
        stride: int = 2,
        *,
        in_channels: int = 3,
        activation: Activation = nn.ReLU,
    ) -> None:
        super().__init__(in_channels, out_channels, kernel_size, stride, activation=activation)
        self.padding_pixels = (kernel_size - stride + 1) // 2
        self.conv.padding = (self.padding_pixels, self.padding_pixels)
        self.is_folded = False

    def forward(self, pixels: Tensor) -> Tensor:
        if pixels.shape[1] < self.conv.in_channels:
            pixels = functional.pad(pixels, (0, 0, 0, 0, 0, 1))
        if not self.is_folded:
            pixels = (pixels - PIXEL_MEAN) / PIXEL_STD
        elif self.padding_pixels:
            # A normalized value of 0 is PIXEL_MEAN in raw pixels. Zero padding after folding would
            # add a black border that the network was not trained on.
            pixels = functional.pad(pixels, [self.padding_pixels] * 4, value=PIXEL_MEAN)
        features: Tensor = self.activation(self.norm(self.conv(pixels)))
        return features

    @torch.no_grad()
    def fold_normalization(self) -> None:
        """Fold the normalization into the weight and bias without changing the output."""
        self.conv.weight /= PIXEL_STD
        self.conv.bias = nn.Parameter(-PIXEL_MEAN * self.conv.weight.sum((1, 2, 3)))
        self.conv.padding = (0, 0)
        self.is_folded = True


class GhostModule(nn.Module):
    """Computes half the channels by 1x1 convolution, and the rest from those, depthwise."""

    def __init__(
        self, in_channels: int, out_channels: int, *, activation: Activation = nn.ReLU
    ) -> None:
        super().__init__()
        half_channels = out_channels // 2
        self.primary = ConvBlock(in_channels, half_channels, activation=activation)
        self.cheap = ConvBlock(
            half_channels, half_channels, 3, groups=half_channels, activation=activation
        )

    def forward(self, features: Tensor) -> Tensor:
        primary = self.primary(features)
        return torch.cat((primary, self.cheap(primary)), 1)


class GhostBottleneck(nn.Module):
    """Two Ghost modules, expanding to `hidden_channels` and projecting back, with a shortcut.

    `attention` builds a layer from a channel count. It is applied to the expanded features.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        kernel_size: int = 3,
        stride: int = 1,
        *,
        attention: Callable[[int], nn.Module] | None = None,
        activation: Activation = nn.ReLU,
    ) -> None:
        super().__init__()

        def build_depthwise(channels: int) -> ConvBlock:
            return ConvBlock(
                channels, channels, kernel_size, stride, groups=channels, activation=nn.Identity
            )

        self.branch = nn.Sequential(
            GhostModule(in_channels, hidden_channels, activation=activation),
            build_depthwise(hidden_channels) if stride > 1 else nn.Identity(),
            attention(hidden_channels) if attention else nn.Identity(),
            GhostModule(hidden_channels, out_channels, activation=nn.Identity),
        )
        self.shortcut: nn.Module = nn.Identity()
        if stride > 1 or in_channels != out_channels:
            self.shortcut = nn.Sequential(
                build_depthwise(in_channels),
                ConvBlock(in_channels, out_channels, activation=nn.Identity),
            )

    def forward(self, features: Tensor) -> Tensor:
        output: Tensor = self.branch(features) + self.shortcut(features)
        return output
