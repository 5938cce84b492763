"""Determines a third-party YOLO detector's input and output layout by running it once."""

import ast
import hashlib
from dataclasses import dataclass
from typing import Literal

import numpy as np
import onnx
from numpy.typing import NDArray

from crowdgauge.detection.metadata import THIRD_PARTY_VERSION_PREFIX, ModelMetadata
from crowdgauge.detection.runtimes.openvino_network import CORE, openvino
from crowdgauge.errors import UserError
from crowdgauge.vision.resize import PAD_VALUE, SIZE_MULTIPLE

YoloFamily = Literal["v5", "v8", "end-to-end"]

CLASS_NAMES = {
    "head": ("head", "heads"),
    "body": ("person", "people", "pedestrian", "human", "body"),
}
DEFAULT_INPUT_SIZE = 640
DEFAULT_THRESHOLD = 0.25
MIN_OPSET = 11
FLOAT_TYPES = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16)


@dataclass(frozen=True, slots=True)
class YoloLayout:
    """The parameters of `yolo_graph.wrap_yolo`.

    Attributes:
        family: `v5` outputs (batch, n, 5 + classes): center, size, objectness and class scores.
            `v8` outputs (batch, 4 + classes, n): center, size and class scores. `end-to-end`
            outputs (batch, n, 6): corners, score and class id.
        static_size: The (height, width) that the graph requires, or None if it accepts any.
        class_ids: The ids that map to `head` and to `body`. A kind without ids is omitted.
    """

    family: YoloFamily
    input_name: str
    input_type: int
    static_size: tuple[int, int] | None
    supports_batching: bool
    class_ids: dict[str, list[int]]


def inspect_yolo(model: onnx.ModelProto) -> YoloLayout:
    """Return the layout, or raise `UserError` with a clause that says why it is unsupported."""
    if any(opset.domain == "" and opset.version < MIN_OPSET for opset in model.opset_import):
        raise UserError(f"export it with opset {MIN_OPSET} or later")
    image_input = _get_image_input(model)
    batch_size, _, height, width = _get_tensor_shape(image_input)
    properties = {entry.key: entry.value for entry in model.metadata_props}
    # Images are padded to a multiple of 32, which is insufficient for a stride of 64.
    is_dynamic = not (height or width) and properties.get("stride") != str(2 * SIZE_MULTIPLE)
    size = (height or DEFAULT_INPUT_SIZE, width or DEFAULT_INPUT_SIZE)
    family, rows = _identify_family(_infer_blank_image(model, size), size)
    class_names = _parse_class_names(properties.get("names"))
    _validate_output(family, rows, len(class_names))
    return YoloLayout(
        family=family,
        input_name=image_input.name,
        input_type=image_input.type.tensor_type.elem_type,
        static_size=None if is_dynamic else size,
        supports_batching=not batch_size,
        class_ids=_select_person_classes(class_names),
    )


def create_yolo_metadata(name: str, model: onnx.ModelProto, layout: YoloLayout) -> ModelMetadata:
    """Return the metadata that `export` would have stored in the model."""
    precision = "fp16" if layout.input_type == onnx.TensorProto.FLOAT16 else "fp32"
    if any(node.op_type == "DequantizeLinear" for node in model.graph.node):
        precision = "int8"
    digest = hashlib.sha256(model.SerializeToString()).hexdigest()[:12]
    return ModelMetadata(
        name=name,
        version=THIRD_PARTY_VERSION_PREFIX + digest,
        precision=precision,
        finds=list(layout.class_ids),
        threshold=DEFAULT_THRESHOLD,
        side=max(layout.static_size) if layout.static_size else DEFAULT_INPUT_SIZE,
        fixed_size=False,
    )


def _get_tensor_shape(tensor: onnx.ValueInfoProto) -> list[int]:
    """A dynamic dimension is 0."""
    return [max(0, dimension.dim_value) for dimension in tensor.type.tensor_type.shape.dim]


def _get_image_input(model: onnx.ModelProto) -> onnx.ValueInfoProto:
    weight_names = {tensor.name for tensor in model.graph.initializer}
    inputs: list[onnx.ValueInfoProto] = [
        tensor for tensor in model.graph.input if tensor.name not in weight_names
    ]
    if len(inputs) != 1:
        raise UserError(f"it has {len(inputs)} inputs, not one image input")
    shape = _get_tensor_shape(inputs[0])
    if len(shape) != 4 or shape[0] > 1 or shape[1] != 3:
        raise UserError(f"its input is {tuple(shape)}, not (1, 3, height, width)")
    if inputs[0].type.tensor_type.elem_type not in FLOAT_TYPES:
        raise UserError("its input is neither float32 nor float16")
    return inputs[0]


def _infer_blank_image(model: onnx.ModelProto, size: tuple[int, int]) -> NDArray[np.float32]:
    """Return the model's first output for a gray image of `size`, which is (height, width)."""
    try:
        compiled_model = CORE.compile_model(CORE.read_model(model.SerializeToString()), "CPU")
        return np.asarray(compiled_model(np.full((1, 3, *size), PAD_VALUE / 255))[0], np.float32)
    except (RuntimeError, openvino.frontend.OpConversionFailure) as error:
        cause = str(error).strip().splitlines()[-1].strip()
        raise UserError(f"OpenVINO cannot run it ({cause})") from None


def _identify_family(
    output: NDArray[np.float32], size: tuple[int, int]
) -> tuple[YoloFamily, NDArray[np.float32]]:
    """Return the family, and the output as (fields, candidates)."""
    if output.ndim == 3:
        _, row_count, column_count = output.shape
        # A dense output has at least one candidate per cell of 8 by 8 pixels.
        cell_count = size[0] * size[1] // 64
        if 5 <= row_count < column_count and column_count >= cell_count:
            return "v8", output[0]
        if 6 <= column_count < row_count and row_count >= 3 * cell_count:
            return "v5", output[0].T
        if column_count == 6:
            return "end-to-end", output[0].T
    raise UserError(
        f"its output is {output.shape}, not (1, 4 + classes, n) as in YOLOv8, "
        "(1, n, 5 + classes) as in YOLOv5, or (1, n, 6)"
    )


def _validate_output(family: YoloFamily, rows: NDArray[np.float32], class_count: int) -> None:
    if family != "end-to-end":
        score_count = len(rows) - (5 if family == "v5" else 4)
        if class_count > score_count:
            raise UserError(f"it names {class_count} classes, but scores {score_count}")
        if rows[:2].max() <= 2:
            raise UserError("its boxes are not in pixels")
    if not ((rows[4] >= 0) & (rows[4] <= 1)).all():
        raise UserError("its scores are not between 0 and 1")


def _parse_class_names(text: str | None) -> dict[int, str]:
    """Parse the `names` property. Without it, class 0 is a person, as in COCO."""
    if text is None:
        return {0: "person"}
    try:
        names = ast.literal_eval(text)
        items = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(class_id): str(name).strip().lower() for class_id, name in items}
    except SyntaxError, TypeError, ValueError:
        raise UserError("its `names` property is not a list or a map of class names") from None


def _select_person_classes(class_names: dict[int, str]) -> dict[str, list[int]]:
    ids_by_kind = {
        kind: class_ids
        for kind, aliases in CLASS_NAMES.items()
        if (class_ids := [class_id for class_id, name in class_names.items() if name in aliases])
    }
    if not ids_by_kind:
        raise UserError(f"none of its classes is person or head: {list(class_names.values())[:8]}")
    return ids_by_kind
