"""Random lighting, infrared, blur, noise and compression, and then the difference channel."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from crowdgauge.training.fixed_camera.crop_renderer import Crops
from crowdgauge.vision.background import CELL_SIZE

LUMA_WEIGHTS = (0.299, 0.587, 0.114)
GRAY_PROBABILITY = 0.12
DARK_PROBABILITY = 0.1
BLUR_PROBABILITY = 0.25
LIGHT_SWITCH_PROBABILITY = 0.08
COMPRESSED_RATIO = 0.2
BLOCK_SIZE = 8


class Photometry(NamedTuple):
    """Each crop's random parameters, shaped (batch, 1, 1, 1 or 3). Levels run from 0 to 255."""

    mixing_weights: Tensor
    saturation: Tensor
    gamma: Tensor
    gain: Tensor
    bias: Tensor
    background_gain: Tensor
    noise_deviation: Tensor
    blur_x: Tensor
    blur_y: Tensor


def sample_photometry(batch_size: int, device: torch.device) -> Photometry:
    uniform = iter(torch.rand(32, batch_size, 1, 1, 3, device=device).unbind())

    def sample_uniform() -> Tensor:
        return next(uniform)[..., :1]

    def sample_triangular(width: float, channel_count: int = 1) -> Tensor:
        return (next(uniform) - next(uniform))[..., :channel_count] * width

    is_gray = sample_uniform() < GRAY_PROBABILITY
    # Near infrared does not follow visible luminance, so gray crops mix the channels at random.
    mixing_weights = next(uniform) * is_gray * 2 + 0.3
    darkening = (sample_uniform() < DARK_PROBABILITY) * sample_uniform()
    gain = (sample_triangular(0.45) + sample_triangular(0.15, 3) * ~is_gray).exp()
    lighting = torch.where(sample_uniform() < LIGHT_SWITCH_PROBABILITY, 1.2, 0.06)
    is_blurred = sample_uniform() < BLUR_PROBABILITY
    return Photometry(
        mixing_weights=mixing_weights / mixing_weights.sum(3, keepdim=True),
        saturation=(1 + sample_triangular(0.8)) * ~is_gray,
        gamma=(sample_triangular(0.5) + darkening * 0.4).exp(),
        gain=gain * (1 - darkening * 0.65),
        bias=(sample_triangular(30) - (gain - 1) * 50) * (1 - darkening),
        background_gain=(
            (sample_triangular(1) + sample_triangular(0.2, 3) * ~is_gray) * lighting
        ).exp(),
        noise_deviation=sample_uniform() ** 5 * 9 + 0.3,
        blur_x=sample_uniform() * is_blurred / 3,
        blur_y=sample_uniform() * is_blurred / 3,
    )


def adjust_colors(crops: Crops, photometry: Photometry) -> Crops:
    """Apply one colour transform to frames and backgrounds, and a lighting change between them."""

    def adjust(images: Tensor) -> Tensor:
        gray = (images * photometry.mixing_weights).sum(3, keepdim=True)
        images = (torch.lerp(gray, images, photometry.saturation) / 255).clamp(1e-3, 1)
        return images.pow(photometry.gamma) * photometry.gain * 255 + photometry.bias

    backgrounds = adjust(crops.backgrounds) * photometry.background_gain
    return Crops(adjust(crops.frames), backgrounds, crops.has_background)


def compress_frames(frames: Tensor) -> None:
    """Quantize the 8x8 DCT of the luma of the first `COMPRESSED_RATIO` of `frames`, in place."""
    frames = frames[: math.ceil(len(frames) * COMPRESSED_RATIO)]
    count, height, width, _ = frames.shape
    frequencies = torch.arange(BLOCK_SIZE, device=frames.device)[:, None]
    basis = torch.cos((frequencies.T + 0.5) * frequencies * math.pi / BLOCK_SIZE)
    basis = functional.normalize(basis, dim=1)
    transform = torch.kron(basis, basis)
    luma = torch.stack([frames[..., i] * weight for i, weight in enumerate(LUMA_WEIGHTS)]).sum(0)
    blocks = functional.pixel_unshuffle(luma[:, None], BLOCK_SIZE).flatten(2)
    strength = torch.rand(count, 1, 1, device=frames.device) * 16 + 3
    steps = strength * (1 + (frequencies + frequencies.T).view(-1, 1) * 0.4)
    error = transform.T @ ((transform @ blocks / steps).round() * steps) - blocks
    error = error.view(count, BLOCK_SIZE**2, height // BLOCK_SIZE, width // BLOCK_SIZE)
    frames += functional.pixel_shuffle(error, BLOCK_SIZE).permute(0, 2, 3, 1)


def build_inputs(crops: Crops, photometry: Photometry) -> Tensor:
    """Return (batch, size, size, 4) as `background.build_input`, after blur and noise."""
    frames, backgrounds = (
        _blur(_blur(images, photometry.blur_x, 2), photometry.blur_y, 1)
        for images in (crops.frames, crops.backgrounds)
    )
    noise = torch.randn_like(crops.has_background) * photometry.noise_deviation
    frames = (frames + noise).clamp(0, 255).round()
    residuals = ((frames - backgrounds.clamp(0, 255)) * crops.has_background).permute(0, 3, 1, 2)
    cells = functional.avg_pool2d(residuals, CELL_SIZE).abs().sum(1, keepdim=True).clamp(max=255)
    difference = functional.interpolate(cells, scale_factor=CELL_SIZE, mode="bilinear")
    return torch.cat((frames, difference.permute(0, 2, 3, 1)), 3)


def _blur(images: Tensor, side_weight: Tensor, dimension: int) -> Tensor:
    neighbors = images.roll(1, dimension) + images.roll(-1, dimension)
    return images + (neighbors - 2 * images) * side_weight
