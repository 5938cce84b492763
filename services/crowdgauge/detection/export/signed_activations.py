"""Converts an INT8 model for TensorRT, which accepts only signed Q/DQ pairs.

The exported model has unsigned activations, which are faster on CPUs.
"""

import numpy as np
import onnx
from onnx import numpy_helper


def convert_to_signed_activations(onnx_bytes: bytes) -> bytes:
    """Requantize each unsigned activation from 0..255 to 0..127, over the same real range."""
    model = onnx.load_from_string(onnx_bytes)
    initializers = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type != "QuantizeLinear" or not initializers.keys() >= set(node.input[1:]):
            continue
        scale, zero_point = (initializers[node.input[index]] for index in (1, -1))
        is_unsigned = zero_point.data_type == onnx.TensorProto.UINT8
        if is_unsigned and not numpy_helper.to_array(zero_point).any():
            signed_scale = np.asarray(numpy_helper.to_array(scale) * (255 / 127), np.float32)
            signed_zero_point = np.zeros(signed_scale.shape, np.int8)
            scale.CopyFrom(numpy_helper.from_array(signed_scale, scale.name))
            zero_point.CopyFrom(numpy_helper.from_array(signed_zero_point, zero_point.name))
    serialized_model: bytes = model.SerializeToString()
    return serialized_model
