"""Rewrites a model's output shape for Triton's ONNX Runtime backend."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from crowdgauge.detection.metadata import CANDIDATE_FIELD_COUNT, INPUT_NAME, OUTPUT_NAME

_PREFIX = "dynamic_output/"


def make_output_shape_dynamic(serialized_model: bytes) -> bytes:
    """Return an equivalent model whose output shape ONNX Runtime reports as (-1, 10, -1).

    The backend requires that shape to equal the one in `config.pbtxt`, and its batch dimension to
    be -1. Declaring it is not enough, since ONNX Runtime substitutes every size that it can infer.
    So the output passes through a Slice that keeps everything, with ends known only at run time.
    """
    model = onnx.load_from_string(serialized_model)
    graph = model.graph
    original, shape, ends, starts, axes, batch_indices, factors, batch_sizes = (
        _PREFIX + name
        for name in ("original", "shape", "ends", "starts", "axes", "indices", "factors", "sizes")
    )
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [original if name == OUTPUT_NAME else name for name in names]
    constants = {starts: [0, 0], axes: [0, 2], batch_indices: [0, 0], factors: [1, 1 << 24]}
    for name, values in constants.items():
        tensor = numpy_helper.from_array(np.array(values, np.int64))
        graph.node.append(helper.make_node("Constant", [], [name], value=tensor))
    graph.node.extend(
        [
            helper.make_node("Shape", [INPUT_NAME], [shape]),
            helper.make_node("Gather", [shape, batch_indices], [batch_sizes]),
            helper.make_node("Mul", [batch_sizes, factors], [ends]),
            helper.make_node("Slice", [original, starts, ends, axes], [OUTPUT_NAME]),
        ]
    )
    output_shape = ("batch", CANDIDATE_FIELD_COUNT, "count")
    graph.output[0].CopyFrom(
        helper.make_tensor_value_info(OUTPUT_NAME, onnx.TensorProto.FLOAT, output_shape)
    )
    serialized: bytes = model.SerializeToString()
    return serialized
