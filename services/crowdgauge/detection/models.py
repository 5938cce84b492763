"""Loads the bundled models and ONNX files."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from crowdgauge.detection.metadata import METADATA_KEY, ModelMetadata
from crowdgauge.errors import UserError

DEFAULT_MODEL = "gs-yolov5-crowd"
WEIGHTS_DIRECTORY = Path(__file__).parent / "weights"
MAX_MODEL_BYTES = 1 << 30


@dataclass(frozen=True, slots=True)
class Model:
    """A serialized ONNX graph with the tensors that `detection.metadata` describes.

    Attributes:
        supports_batching: False if the graph's batch size is fixed at 1.
    """

    metadata: ModelMetadata
    onnx_bytes: bytes = field(repr=False)
    supports_batching: bool = True


def list_bundled_models() -> dict[str, Path]:
    """Return the paths of the models in the package, by name."""
    return {path.stem: path for path in sorted(WEIGHTS_DIRECTORY.glob("*.onnx"))}


def load_model(model: str | Path | None = None) -> Model:
    """Load a bundled model by its name, or an ONNX file by its path. None is the default model.

    The file is either one that `export` wrote, or a YOLO detector. The model's name is the file's
    stem, by which a site file and Triton refer to it.
    """
    path = _resolve_model_path(str(model or DEFAULT_MODEL))
    onnx_model = _read_onnx_model(path)
    properties = {entry.key: entry.value for entry in onnx_model.metadata_props}
    if METADATA_KEY not in properties:
        return _load_yolo_model(path, onnx_model)
    try:
        metadata = ModelMetadata(**json.loads(properties[METADATA_KEY]))
    except (TypeError, ValueError):
        raise UserError(f"the metadata in {path} is invalid: export the model again") from None
    return Model(replace(metadata, name=path.stem), onnx_model.SerializeToString())


def _resolve_model_path(model: str) -> Path:
    bundled_paths = list_bundled_models()
    if model in bundled_paths:
        return bundled_paths[model]
    if not model.lower().endswith(".onnx"):
        raise UserError(
            f"there is no model named {model}: use {', '.join(bundled_paths)}, or an .onnx file"
        )
    if not Path(model).is_file():
        raise UserError(f"the model file {model} does not exist")
    return Path(model)


def _read_onnx_model(path: Path) -> onnx.ModelProto:
    invalid_file_error = UserError(f"{path} is not an ONNX model, or is truncated")
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise UserError(f"{path} exceeds the model size limit of {MAX_MODEL_BYTES >> 20} MiB")
        onnx_model = onnx.load(path, format="protobuf")
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except DecodeError:
        raise invalid_file_error from None
    except onnx.checker.ValidationError:
        raise UserError(f"{path} refers to an external weights file, which is missing") from None
    if not onnx_model.graph.output:
        raise invalid_file_error
    return onnx_model


def _load_yolo_model(path: Path, onnx_model: onnx.ModelProto) -> Model:
    # Imported here: inspecting a third-party model needs OpenVINO, and a Triton client does not.
    from crowdgauge.detection.yolo_graph import wrap_yolo
    from crowdgauge.detection.yolo_layout import create_yolo_metadata, inspect_yolo

    try:
        layout = inspect_yolo(onnx_model)
    except UserError as error:
        raise UserError(f"cannot use {path} as a YOLO detector: {error}") from None
    onnx_bytes = wrap_yolo(onnx_model, layout).SerializeToString()
    metadata = create_yolo_metadata(path.stem, onnx_model, layout)
    return Model(metadata, onnx_bytes, layout.supports_batching)
