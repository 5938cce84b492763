"""GS-YOLOv5, its YOLOv5 baseline and the intermediate ablations."""

import torch
from torch import Tensor, nn

from crowdgauge.training.networks.backbone import Backbone
from crowdgauge.training.networks.base import Network, Targets
from crowdgauge.training.networks.body_anchors import BodyAnchors
from crowdgauge.training.networks.head_map import HeadMap
from crowdgauge.training.networks.neck import Neck
from crowdgauge.training.networks.yolo_config import YoloConfig


class Yolo(Network):
    """Outputs three body maps if bodies are enabled, then one head map if heads are."""

    def __init__(self, config: YoloConfig) -> None:
        super().__init__()
        activation = nn.SiLU if config.activation == "silu" else nn.ReLU
        self.detected_kinds = list(config.finds)
        self.uses_background = config.uses_background
        self.backbone = Backbone(config, activation)
        self.neck = Neck(config, activation)
        self.bodies = BodyAnchors(config) if "body" in config.finds else None
        self.heads = HeadMap(config, activation) if "head" in config.finds else None

    def forward(self, pixels: Tensor) -> list[Tensor]:
        features = self.neck(self.backbone(pixels))
        outputs: list[Tensor] = self.bodies(features) if self.bodies else []
        return [*outputs, self.heads(features[0])] if self.heads else outputs

    def decode(self, outputs: list[Tensor]) -> Tensor:
        decoded = [self.bodies.decode(outputs[:3])] if self.bodies else []
        if self.heads:
            decoded.append(self.heads.decode(outputs[-1]))
        return torch.cat(decoded, 2)

    def compute_losses(
        self, outputs: list[Tensor], targets: Targets, progress: float
    ) -> dict[str, Tensor]:
        outputs = [output.float() for output in outputs]
        losses = self.bodies.compute_losses(outputs[:3], targets) if self.bodies else {}
        return losses | self.heads.compute_losses(outputs[-1], targets) if self.heads else losses

    def fold_normalization(self) -> None:
        self.backbone.stem.fold_normalization()
