"""Adapts a torch network to the runtime interface, so it is evaluated like an exported model."""

import numpy as np
import torch
from numpy.typing import NDArray

from crowdgauge.detection.metadata import ModelMetadata
from crowdgauge.training.networks.base import Network
from crowdgauge.training.networks.checkpoint import ModelSpec


class NetworkRuntime:
    """A `Runtime` for a network, on the device that holds it. It sets evaluation mode."""

    def __init__(self, spec: ModelSpec, network: Network) -> None:
        self._network = network.eval()
        self.metadata = ModelMetadata(
            name=spec.name,
            version="checkpoint",
            precision="fp32",
            finds=network.detected_kinds,
            threshold=spec.threshold,
            side=network.fixed_input_size or spec.side,
            fixed_size=network.fixed_input_size is not None,
            uses_background=network.uses_background,
        )

    def infer(self, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        device = next(self._network.parameters()).device
        with torch.inference_mode():
            pixels = torch.tensor(images, device=device).permute(0, 3, 1, 2).float()
            return self._network.decode(self._network(pixels)).float().cpu().numpy()
