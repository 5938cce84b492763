"""Exports a network to ONNX: uint8 pixels in, candidate boxes out, with embedded metadata."""

import copy
import io
import json
import warnings
from collections.abc import Iterable
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from typing import Literal

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from crowdgauge.detection.metadata import (
    CANDIDATE_FIELD_COUNT,
    INPUT_NAME,
    METADATA_KEY,
    OUTPUT_NAME,
    ModelMetadata,
)
from crowdgauge.training.data.formats.reader import read_labelled_images
from crowdgauge.training.export.quantization import quantize_model
from crowdgauge.training.networks.base import Network
from crowdgauge.training.networks.checkpoint import ModelSpec
from crowdgauge.video.sources.images import decode_image
from crowdgauge.vision.background import build_input
from crowdgauge.vision.resize import letterbox

Precision = Literal["fp32", "fp16", "int8"]

MAX_CALIBRATION_IMAGES = 64
OPSET = 17
"""The newest opset that TensorRT 8.5, on JetPack 5, supports."""


class ExportWrapper(nn.Module):
    """A copy of `network` with the input and output that `detection.metadata` specifies."""

    def __init__(self, network: Network, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).eval()
        self.network.fold_normalization()
        self.dtype = dtype
        for layer in self.network.modules():
            # Anchors and decoding stay in FP32: FP16 cannot distinguish pixel 1100 from 1100.5.
            if isinstance(layer, nn.Conv1d | nn.Conv2d | nn.BatchNorm2d):
                layer.to(dtype)

    def forward(self, images: Tensor) -> Tensor:
        outputs = self.network(images.to(self.dtype).permute(0, 3, 1, 2))
        return self.network.decode([output.float() for output in outputs])


def export_onnx(
    spec: ModelSpec,
    network: Network,
    precision: Precision,
    calibration: Iterable[NDArray[np.uint8]] = (),
) -> bytes:
    """Return the serialized ONNX model.

    Args:
        calibration: Representative images, for INT8: RGB, or with the difference appended.
    """
    is_fixed_size = network.fixed_input_size is not None
    model = _trace_network(network, torch.float16 if precision == "fp16" else torch.float32)
    if precision == "int8":
        if network.uses_background:
            calibration = map(_ensure_difference, calibration)
        quantize_model(
            model, (letterbox(image, spec.side, stretch=is_fixed_size)[0] for image in calibration)
        )
    version = sha256(model.SerializeToString()).hexdigest()[:12]
    metadata = ModelMetadata(
        spec.name,
        version,
        precision,
        network.detected_kinds,
        spec.threshold,
        spec.side,
        is_fixed_size,
        network.uses_background,
    )
    model.metadata_props.add(key=METADATA_KEY, value=json.dumps(asdict(metadata)))
    onnx.checker.check_model(model)
    serialized: bytes = model.SerializeToString()
    return serialized


def load_calibration_images(directory: Path) -> Iterable[NDArray[np.uint8]]:
    """Return up to `MAX_CALIBRATION_IMAGES` images, sampled evenly from under `directory`."""
    paths = [image.path for image in read_labelled_images("unlabelled", directory)]
    stride = -(-len(paths) // MAX_CALIBRATION_IMAGES)
    return (decode_image(path, str(path)) for path in paths[::stride])


def _ensure_difference(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Give an RGB image a background that differs in its left half, so that ranges cover motion."""
    if image.shape[2] == 4:
        return image
    half_width = image.shape[1] // 2
    return build_input(image, np.hstack((image[::-1, :half_width], image[:, half_width:])))


def _trace_network(network: Network, dtype: torch.dtype) -> onnx.ModelProto:
    input_size = network.fixed_input_size
    dynamic_axes = {0: "batch"} if input_size else {0: "batch", 1: "height", 2: "width"}
    input_shape = 2, input_size or 64, input_size or 96, 3 + network.uses_background
    example_input = torch.zeros(input_shape, dtype=torch.uint8)
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # The dynamo exporter cannot write this opset, and the legacy one emits many warnings.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            ExportWrapper(network, dtype).eval(),
            (example_input,),
            buffer,  # type: ignore[arg-type]
            input_names=[INPUT_NAME],
            output_names=[OUTPUT_NAME],
            dynamic_axes={INPUT_NAME: dynamic_axes, OUTPUT_NAME: {0: "batch", 2: "count"}},
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = CANDIDATE_FIELD_COUNT
    return model
