"""Random brightness, color and noise, applied to a whole batch on the training device."""

import torch
from torch import Tensor

from crowdgauge.training.recipe import Augmentation

LUMA_WEIGHTS = (0.299, 0.587, 0.114)


def apply_color_jitter(pixels: Tensor, config: Augmentation, seed: int) -> Tensor:
    """Jitter uint8 (batch, height, width, 3) into float (batch, 3, height, width), 0 to 255."""
    device, batch_size = pixels.device, len(pixels)
    generator = torch.Generator(device).manual_seed(seed)

    def sample_mask(probability: float) -> Tensor:
        return torch.rand(batch_size, 1, 1, 1, device=device, generator=generator) < probability

    def sample_jitter(amplitude: float, channels: int = 1) -> Tensor:
        """Sample a triangular distribution around 0, so that most crops change little."""
        uniform = torch.rand(2, batch_size, channels, 1, 1, device=device, generator=generator)
        return (uniform[0] - uniform[1]) * amplitude * config.colour

    image = pixels.permute(0, 3, 1, 2) / 255
    gray = (
        image[:, :1] * LUMA_WEIGHTS[0]
        + image[:, 1:2] * LUMA_WEIGHTS[1]
        + image[:, 2:] * LUMA_WEIGHTS[2]
    )
    is_gray = sample_mask(config.grey)
    image = torch.lerp(gray, image, (1 + sample_jitter(0.8)).clamp(min=0) * ~is_gray)
    image = image.clamp_(1e-3, 1).pow_(sample_jitter(0.5).exp())
    gain = (sample_jitter(0.45) + sample_jitter(0.15, 3) * ~is_gray).exp()
    image = image.mul_(gain * 255).add_(sample_jitter(30) - (gain - 1) * 50)
    noise = torch.randn(gray.shape, device=device, generator=generator)
    return image.addcmul_(noise, sample_jitter(16) * sample_mask(0.3)).clamp_(0, 255)
