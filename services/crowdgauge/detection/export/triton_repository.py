"""Writes a Triton model repository."""

import json
import shutil
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig

from crowdgauge.detection.export.dynamic_output import make_output_shape_dynamic
from crowdgauge.detection.export.engine_inputs import write_engine_inputs
from crowdgauge.detection.export.signed_activations import convert_to_signed_activations
from crowdgauge.detection.metadata import (
    CANDIDATE_FIELD_COUNT,
    INPUT_NAME,
    METADATA_KEY,
    OUTPUT_NAME,
)
from crowdgauge.detection.models import Model
from crowdgauge.errors import UserError

Backend = Literal["openvino", "onnxruntime", "tensorrt"]

MAX_BATCH_SIZE = 8
MAX_QUEUE_SIZE = 256
GPU_QUEUE_DELAY_MICROSECONDS = 2000
_DETECTION_DIRECTORY = Path(__file__).parents[1]
PYTHON_BACKEND_FILES = {
    "model.py": _DETECTION_DIRECTORY / "export" / "triton_model.py",
    "metadata.py": _DETECTION_DIRECTORY / "metadata.py",
    "openvino_network.py": _DETECTION_DIRECTORY / "runtimes" / "openvino_network.py",
}


def write_repository(
    directory: Path, models: Iterable[Model], backend: Backend = "openvino"
) -> None:
    """Write each model into `directory` under its name. Other models there are preserved.

    A TensorRT engine is specific to its GPU, so a `tensorrt` repository is complete only after
    `model.plan` has been built beside `model.onnx`, on the node.
    """
    for model in models:
        version_directory = directory / model.metadata.name / "1"
        config = text_format.MessageToString(_build_model_config(model, backend))
        onnx_bytes = model.onnx_bytes
        if backend == "tensorrt":
            onnx_bytes = convert_to_signed_activations(onnx_bytes)
        elif backend == "onnxruntime":
            onnx_bytes = make_output_shape_dynamic(onnx_bytes)
        try:
            version_directory.mkdir(parents=True, exist_ok=True)
            # An existing engine was built from the previous weights.
            (version_directory / "model.plan").unlink(missing_ok=True)
            (version_directory / "model.onnx").write_bytes(onnx_bytes)
            if backend == "tensorrt":
                max_batch_size = MAX_BATCH_SIZE if model.supports_batching else 1
                write_engine_inputs(version_directory, model, max_batch_size)
            if backend == "openvino":
                for file_name, source_path in PYTHON_BACKEND_FILES.items():
                    shutil.copyfile(source_path, version_directory / file_name)
            (version_directory.parent / "config.pbtxt").write_text(config, encoding="utf-8")
        except OSError as error:
            raise UserError(f"cannot write to {directory}: {error.strerror}") from None


def _build_model_config(model: Model, backend: Backend) -> Any:
    """Return Triton's `ModelConfig` message, from which clients read the metadata."""
    metadata = model.metadata
    size = metadata.side if metadata.fixed_size else -1
    input_shape = [size, size, metadata.channel_count]
    return ModelConfig(
        name=metadata.name,
        backend="python" if backend == "openvino" else backend,
        max_batch_size=MAX_BATCH_SIZE if model.supports_batching or backend == "openvino" else 1,
        input=[{"name": INPUT_NAME, "data_type": "TYPE_UINT8", "dims": input_shape}],
        output=[
            {"name": OUTPUT_NAME, "data_type": "TYPE_FP32", "dims": [CANDIDATE_FIELD_COUNT, -1]}
        ],
        dynamic_batching={
            # A short delay for a larger batch raises a GPU's throughput, but not a CPU's.
            "max_queue_delay_microseconds": (
                0 if backend == "openvino" else GPU_QUEUE_DELAY_MICROSECONDS
            ),
            "default_queue_policy": {
                "allow_timeout_override": True,
                "max_queue_size": MAX_QUEUE_SIZE,
            },
        },
        instance_group=[
            {"kind": {"openvino": "KIND_CPU", "tensorrt": "KIND_GPU"}.get(backend, "KIND_AUTO")}
        ],
        parameters={METADATA_KEY: {"string_value": json.dumps(asdict(metadata))}},
    )
