"""The DETR ResNet-50 teacher (Carion et al. 2020, Apache 2.0), for clearly visible bodies.

The published weights are loaded into this package's ResNet, because the reference loader requires
torchvision.
"""

import math
import re
from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from crowdgauge.errors import UserError
from crowdgauge.training.labels.pairing import suppress_duplicates
from crowdgauge.training.labels.pseudo_labels import MIN_PSEUDO_LABEL_SCORE, PseudoLabels
from crowdgauge.training.networks.ancestry import Ancestry
from crowdgauge.training.networks.backbone import Backbone
from crowdgauge.training.networks.iou import to_corner_boxes
from crowdgauge.training.networks.yolo_config import YoloConfig

DETR_REPOSITORY = "facebook/detr-resnet-50"
RESNET_50 = YoloConfig(
    stem_width=64,
    stem_kernel=7,
    stages=("resnet",) * 4,
    widths=(256, 512, 1024, 2048),
    depths=(3, 4, 6, 3),
)
LAYER_COUNT, ATTENTION_HEADS, HIDDEN_SIZE = 6, 8, 256
PERSON_CLASS = 1
MEAN_OFFSETS = (9.7, 2.3, -10.5)
"""ImageNet's mean RGB, minus the gray level that `Stem` subtracts."""
TILING_MIN_DETECTIONS = 10
"""DETR was trained with at most about a dozen person boxes per image, and misses any more."""
SCORE_EXPONENT = 4
"""DETR is overconfident. This exponent maps a score of 0.84 to 0.5."""


class DetrTeacher:
    """Predicts body pseudo-labels for a batch of images."""

    input_size = 960
    ancestry = Ancestry(cleared=frozenset({"facebook/detr-resnet-50"}))
    """Cleared by the licence of its published weights."""

    def __init__(self, device: torch.device) -> None:
        self._weights = {
            key: weight.float().to(device) for key, weight in _download_weights().items()
        }
        backbone = Backbone(RESNET_50, nn.ReLU)
        load_pretrained_backbone(backbone)
        self._resnet = nn.Sequential(backbone.stem, *backbone.stages).eval()
        self._resnet.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __call__(self, pixels: Tensor) -> list[PseudoLabels]:
        pseudo_labels = []
        for image, rows in zip(pixels, self._detect_bodies(pixels), strict=True):
            if np.count_nonzero(rows[:, 4] > 0.3) >= TILING_MIN_DETECTIONS:
                rows = suppress_duplicates(np.vstack((rows, *self._detect_in_tiles(image))))
            pseudo_labels.append(PseudoLabels(None, rows))
        return pseudo_labels

    def _detect_in_tiles(self, image: Tensor) -> Iterator[NDArray[np.float32]]:
        """Detect in nine overlapping half-size tiles, dropping boxes cut by an inner tile edge."""
        height, width = image.shape[1] // 2, image.shape[2] // 2
        tile_offsets = list(product((0, 0.5, 1), repeat=2))
        tiles = [image[:, int(y * height) :, int(x * width) :] for x, y in tile_offsets]
        tile_rows = self._detect_bodies(torch.stack([tile[:, :height, :width] for tile in tiles]))
        for tile_offset, rows in zip(np.array(tile_offsets), tile_rows, strict=True):
            is_truncated = (rows[:, :2] < 0.02) & (tile_offset > 0) | (rows[:, 2:4] > 0.98) & (
                tile_offset < 1
            )
            rows[:, :4] = (rows[:, :4] + np.tile(tile_offset, 2)) / 2
            yield rows[~is_truncated.any(1)]

    def _detect_bodies(self, pixels: Tensor) -> list[NDArray[np.float32]]:
        # Boxes are normalized to the image size, which needs more precision than bfloat16 has.
        with torch.autocast("cuda", torch.float16, enabled=pixels.is_cuda):
            features = self._resnet(pixels - pixels.new_tensor(MEAN_OFFSETS).view(3, 1, 1))
            queries = self._run_transformer(features).float()
        scores = self._apply_linear("class_labels_classifier", queries).softmax(2)[
            ..., PERSON_CLASS, None
        ]
        hidden = self._apply_linear("bbox_predictor.layers.0", queries).relu()
        hidden = self._apply_linear("bbox_predictor.layers.1", hidden).relu()
        boxes = self._apply_linear("bbox_predictor.layers.2", hidden).sigmoid()
        boxes = to_corner_boxes(*torch.split(boxes.transpose(1, 2), 2, 1)).transpose(1, 2)
        rows = torch.cat((boxes, (scores**SCORE_EXPONENT).clamp(max=0.99)), 2).cpu().numpy()
        return [image_rows[image_rows[:, 4] >= MIN_PSEUDO_LABEL_SCORE / 4] for image_rows in rows]

    def _run_transformer(self, features: Tensor) -> Tensor:
        positions = _encode_positions(*features.shape[2:], features.device)
        memory = self._apply_linear("model.input_projection", features.flatten(2).transpose(1, 2))
        for index in range(LAYER_COUNT):
            layer = f"model.encoder.layers.{index}"
            memory = self._apply_attention(
                f"{layer}.self_attn", memory, positions, memory, positions
            )
            memory = self._apply_feed_forward(layer, memory)
        query_positions = self._weights["model.query_position_embeddings.weight"]
        queries = query_positions.new_zeros(len(features), *query_positions.shape)
        for index in range(LAYER_COUNT):
            layer = f"model.decoder.layers.{index}"
            queries = self._apply_attention(
                f"{layer}.self_attn", queries, query_positions, queries, query_positions
            )
            queries = self._apply_attention(
                f"{layer}.encoder_attn", queries, query_positions, memory, positions
            )
            queries = self._apply_feed_forward(layer, queries)
        return self._apply_layer_norm("model.decoder.layernorm", queries)

    def _apply_attention(
        self,
        name: str,
        queries: Tensor,
        query_positions: Tensor,
        keys: Tensor,
        key_positions: Tensor,
    ) -> Tensor:
        query, key, value = (
            self._apply_linear(f"{name}.{projection}_proj", tokens)
            .view(len(tokens), -1, ATTENTION_HEADS, HIDDEN_SIZE // ATTENTION_HEADS)
            .transpose(1, 2)
            for projection, tokens in (
                ("q", queries + query_positions),
                ("k", keys + key_positions),
                ("v", keys),
            )
        )
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2)
        attended = self._apply_linear(f"{name}.out_proj", attended.flatten(2))
        return self._apply_layer_norm(f"{name}_layer_norm", queries + attended)

    def _apply_feed_forward(self, layer: str, tokens: Tensor) -> Tensor:
        residual = self._apply_linear(
            f"{layer}.fc2", self._apply_linear(f"{layer}.fc1", tokens).relu()
        )
        return self._apply_layer_norm(f"{layer}.final_layer_norm", tokens + residual)

    def _apply_linear(self, name: str, tokens: Tensor) -> Tensor:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return functional.linear(tokens, weight.flatten(1), bias)

    def _apply_layer_norm(self, name: str, tokens: Tensor) -> Tensor:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return functional.layer_norm(tokens, [HIDDEN_SIZE], weight, bias)


def load_pretrained_backbone(backbone: nn.Module) -> None:
    """Load DETR's backbone weights into a ResNet-50 `Backbone`."""
    weights = {
        name: weight
        for key, weight in _download_weights().items()
        if (name := _convert_weight_name(key.removeprefix("model.backbone.conv_encoder.model.")))
    }
    try:
        unmatched_keys = backbone.load_state_dict(weights, strict=False).unexpected_keys
    except RuntimeError:
        unmatched_keys = list(weights)
    if unmatched_keys:
        raise UserError("pretrained_backbone needs the ResNet-50 of the bundled recipe `teacher`")


@cache
def _encode_positions(height: int, width: int, device: torch.device) -> Tensor:
    """Return sinusoidal position encodings, (height * width, HIDDEN_SIZE): y, then x."""
    periods = 10000 ** (torch.arange(HIDDEN_SIZE // 4) / (HIDDEN_SIZE // 4))
    rows, columns = (torch.arange(1, size + 1) / size * 2 * math.pi for size in (height, width))
    angles = torch.cartesian_prod(rows, columns)[..., None] / periods
    return torch.stack((angles.sin(), angles.cos()), 3).flatten(1).to(device)


def _convert_weight_name(key: str) -> str | None:
    if stem := re.fullmatch(r"(conv|bn)1\.(\w+)", key):
        return f"stem.{'conv' if stem[1] == 'conv' else 'norm'}.{stem[2]}"
    match = re.fullmatch(r"layer(\d)\.(\d)\.(?:(conv|bn)(\d)|downsample\.(\d))\.(\w+)", key)
    if not match:
        return None
    stage, block, kind, layer_number, shortcut, field = match.groups()
    block = "0.1" if (stage, block) == ("1", "0") else block  # It follows the pooling.
    layer = "conv" if kind == "conv" or shortcut == "0" else "norm"
    branch = f"branch.{int(layer_number) - 1}" if kind else "shortcut"
    return f"stages.{int(stage) - 1}.{block}.{branch}.{layer}.{field}"


def _download_weights() -> dict[str, Tensor]:
    try:
        return load_file(hf_hub_download(DETR_REPOSITORY, "model.safetensors"))
    except OSError:
        raise UserError(f"cannot download {DETR_REPOSITORY} from huggingface.co") from None
