"""Writes the files, besides the ONNX model, with which a node builds and validates an engine."""

import shutil
from pathlib import Path

import numpy as np
import onnx
from PIL import Image

from crowdgauge.detection.models import Model
from crowdgauge.detection.runtimes.openvino_network import OpenVinoNetwork
from crowdgauge.vision.background import CELL_SIZE, build_input
from crowdgauge.vision.resize import letterbox

REFERENCE_IMAGE_PATH = Path(__file__).with_name("reference.jpg")
"""A frame of the simulated lobby."""
BUILD_SCRIPT_PATH = Path(__file__).with_name("build_engines.py")


def write_engine_inputs(version_directory: Path, model: Model, max_batch_size: int) -> None:
    """Write the CPU's reference output into `version_directory`, and the script into the root."""
    with Image.open(REFERENCE_IMAGE_PATH) as reference_image:
        pixels = np.array(reference_image)
    if model.metadata.uses_background:
        pixels = build_input(pixels, np.roll(pixels, CELL_SIZE, axis=1))
    # The mirrored image exposes an engine that mixes up the images of a batch.
    batch = [pixels, pixels[:, ::-1].copy()][:max_batch_size]
    input_size, stretch = model.metadata.side, model.metadata.fixed_size
    images = np.stack([letterbox(image, input_size, stretch=stretch)[0] for image in batch])
    dimensions = onnx.load_from_string(model.onnx_bytes).graph.input[0].type.tensor_type.shape.dim
    np.savez(
        version_directory / "reference.npz",
        images=images,
        candidates=OpenVinoNetwork(model.onnx_bytes, core_count=1).infer(images),
        input_shape=[dimension.dim_value for dimension in dimensions],  # 0 if dynamic.
        max_batch=max_batch_size,
    )
    shutil.copyfile(BUILD_SCRIPT_PATH, version_directory.parents[1] / BUILD_SCRIPT_PATH.name)
