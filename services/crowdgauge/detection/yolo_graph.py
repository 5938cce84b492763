"""Wraps a YOLO detector's graph so that it has the tensors that `detection.metadata` describes.

Every runtime and every Triton backend can then run it unchanged. The wrapper shares the
detector's opset, so it uses only operators whose semantics are the same from opset 11 on.
"""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from crowdgauge.detection.metadata import CANDIDATE_FIELD_COUNT, INPUT_NAME, OUTPUT_NAME
from crowdgauge.detection.yolo_layout import YoloLayout
from crowdgauge.vision.resize import PAD_VALUE

_NAME_PREFIX = "yolo/"


class _GraphBuilder:
    """Collects nodes in order. Each method adds one and returns the name of its output."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []

    def add_node(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def add_floats(self, *values: float) -> str:
        return self.add_node(
            "Constant", value=numpy_helper.from_array(np.array(values, np.float32))
        )

    def add_integers(self, *values: int) -> str:
        return self.add_node("Constant", value=numpy_helper.from_array(np.array(values, np.int64)))

    def add_gather(self, tensor: str, *indices: int, axis: int = 1) -> str:
        return self.add_node("Gather", tensor, self.add_integers(*indices), axis=axis)


def wrap_yolo(model: onnx.ModelProto, layout: YoloLayout) -> onnx.ModelProto:
    """Return `model` with preprocessing before its input and conversion after its output."""
    inner_model = onnx.compose.add_prefix(model, _NAME_PREFIX)
    builder = _GraphBuilder()
    add_node = builder.add_node
    images = add_node("Cast", INPUT_NAME, to=TensorProto.FLOAT)
    images = add_node("Transpose", images, perm=(0, 3, 1, 2))
    if layout.static_size:
        images, scale = _add_letterbox(builder, images, layout.static_size)
    else:
        scale = builder.add_floats(1)
    images = add_node("Mul", images, builder.add_floats(1 / 255))
    add_node("Cast", images, to=layout.input_type, output=_NAME_PREFIX + layout.input_name)
    builder.nodes.extend(inner_model.graph.node)
    _add_output_conversion(builder, inner_model.graph.output[0].name, scale, layout)
    input_shape = ("batch", "height", "width", 3)
    output_shape = ("batch", CANDIDATE_FIELD_COUNT, "candidates")
    graph = helper.make_graph(
        builder.nodes,
        "wrapped_yolo",
        [helper.make_tensor_value_info(INPUT_NAME, TensorProto.UINT8, input_shape)],
        [helper.make_tensor_value_info(OUTPUT_NAME, TensorProto.FLOAT, output_shape)],
        inner_model.graph.initializer,
    )
    return helper.make_model(
        graph,
        opset_imports=inner_model.opset_import,
        ir_version=inner_model.ir_version,
        functions=inner_model.functions,
    )


def _add_letterbox(builder: _GraphBuilder, images: str, size: tuple[int, int]) -> tuple[str, str]:
    """Scale and pad NCHW `images` to `size`, (height, width). Return the result and the scale."""
    add_node, add_gather, add_floats = builder.add_node, builder.add_gather, builder.add_floats
    shape = add_node("Shape", images)
    image_size = add_node("Cast", add_gather(shape, 2, 3, axis=0), to=TensorProto.FLOAT)
    ratios = add_node("Div", add_floats(*size), image_size)
    scale = add_node("Min", add_gather(ratios, 0, axis=0), add_gather(ratios, 1, axis=0))
    scaled_size = add_node("Add", add_node("Mul", image_size, scale), add_floats(0.5))
    scaled_size = add_node("Cast", scaled_size, to=TensorProto.INT64)
    scaled_shape = add_node("Concat", add_gather(shape, 0, 1, axis=0), scaled_size, axis=0)
    images = add_node("Resize", images, add_floats(), add_floats(), scaled_shape, mode="linear")
    zero_pads = builder.add_integers(*[0] * 6)
    end_pads = add_node("Sub", builder.add_integers(*size), scaled_size)
    pads = add_node("Concat", zero_pads, end_pads, axis=0)
    pad_value = add_node("Constant", value=numpy_helper.from_array(np.array(PAD_VALUE, np.float32)))
    return add_node("Pad", images, pads, pad_value), scale


def _add_output_conversion(
    builder: _GraphBuilder, output: str, scale: str, layout: YoloLayout
) -> None:
    add_node, add_gather, add_floats = builder.add_node, builder.add_gather, builder.add_floats
    rows = add_node("Cast", output, to=TensorProto.FLOAT)
    if layout.family != "v8":
        rows = add_node("Transpose", rows, perm=(0, 2, 1))
    if layout.family == "end-to-end":
        boxes = add_gather(rows, 0, 1, 2, 3)
    else:
        centers = add_gather(rows, 0, 1)
        half_sizes = add_node("Mul", add_gather(rows, 2, 3), add_floats(0.5))
        corners = add_node("Sub", centers, half_sizes), add_node("Add", centers, half_sizes)
        boxes = add_node("Concat", *corners, axis=1)
    boxes = add_node("Div", boxes, scale)
    zeros = add_node("Mul", add_gather(rows, 4), add_floats(0))
    candidate_blocks = []
    for kind, class_ids in layout.class_ids.items():
        class_scores = [_add_class_score(builder, rows, class_id, layout) for class_id in class_ids]
        scores = add_node("Max", zeros, *class_scores)
        is_body = add_node("Add", zeros, add_floats(kind == "body"))
        candidate_blocks.append(add_node("Concat", scores, is_body, boxes, *[zeros] * 4, axis=1))
    add_node("Concat", *candidate_blocks, axis=2, output=OUTPUT_NAME)


def _add_class_score(builder: _GraphBuilder, rows: str, class_id: int, layout: YoloLayout) -> str:
    add_node, add_gather = builder.add_node, builder.add_gather
    if layout.family == "v8":
        return add_gather(rows, 4 + class_id)
    if layout.family == "v5":
        return add_node("Mul", add_gather(rows, 4), add_gather(rows, 5 + class_id))
    is_class = add_node("Equal", add_gather(rows, 5), builder.add_floats(class_id))
    return add_node("Mul", add_gather(rows, 4), add_node("Cast", is_class, to=TensorProto.FLOAT))
