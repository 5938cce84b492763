"""INT8 quantization with symmetric Q/DQ pairs: every zero point is 0.

Only convolution inputs and weights are quantized. The last convolutions' outputs and the box
decoding stay in floating point, which preserves the resolution of scores and boxes. A non-negative
tensor is unsigned, which gains one bit and saves a quarter of the CPU time;
`with_signed_activations` converts the result for TensorRT.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from crowdgauge.detection.runtimes.openvino_network import CORE
from crowdgauge.training.export.gptq import GptqQuantizer

CLIPPING_QUANTILE = 0.99999
PIXEL_RANGE = 255.05
"""Preserves every pixel level. At a scale of exactly 1, OpenVINO would convolve in FP32."""
PASS_THROUGH_OPS = {"Concat", "MaxPool", "Resize", "Reshape", "Unsqueeze"}
"""These only move values, so they run in INT8 if their inputs share their output's scale."""


def quantize_model(model: onnx.ModelProto, images: Iterable[NDArray[np.uint8]]) -> None:
    """Quantize `model` in place, with ranges calibrated on `images`, each a model input."""
    graph = model.graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    convs = [
        node for node in graph.node if node.op_type == "Conv" and constants[node.input[1]].ndim == 4
    ]
    groups = _group_tensors_by_scale(graph, [conv.input[0] for conv in convs])
    quantizers = [_create_quantizer(conv, constants[conv.input[1]]) for conv in convs]
    image_ranges = []
    for tensors in _infer_activations(model, list(groups), images):
        image_ranges.append([_measure_range(tensors[name]) for name in groups])
        for conv, quantizer in zip(convs, quantizers, strict=True):
            quantizer.observe_input(tensors[conv.input[0]])
    magnitudes, signs = np.transpose(image_ranges, (2, 0, 1))
    typical_ranges = zip(np.quantile(magnitudes, 0.95, axis=0), signs.any(0), strict=True)
    ranges = dict(zip(groups, typical_ranges, strict=True))
    ranges[convs[0].input[0]] = (PIXEL_RANGE, False)

    nodes = [
        _quantize_conv_weights(graph, conv, quantizer, constants)
        for conv, quantizer in zip(convs, quantizers, strict=True)
    ]
    for node in graph.node:
        nodes.append(node)
        if (name := node.output[0]) in groups:
            max_magnitude, is_signed = np.max([ranges[member] for member in groups[name]], axis=0)
            dtype = np.int8 if is_signed else np.uint8
            scale = _add_scale(
                graph, name, np.array(max(max_magnitude, 1e-6) / np.iinfo(dtype).max), dtype
            )
            node.output[0] = f"{name}.float"
            nodes += [
                helper.make_node("QuantizeLinear", [f"{name}.float", *scale], [f"{name}.int8"]),
                helper.make_node("DequantizeLinear", [f"{name}.int8", *scale], [name]),
            ]
    graph.ClearField("node")
    graph.node.extend(nodes)
    input_names = {name for node in nodes for name in node.input}
    used_initializers = [tensor for tensor in graph.initializer if tensor.name in input_names]
    graph.ClearField("initializer")
    graph.initializer.extend(used_initializers)


def _create_quantizer(conv: onnx.NodeProto, weight: NDArray[np.float32]) -> GptqQuantizer:
    attributes = {
        attribute.name: helper.get_attribute_value(attribute) for attribute in conv.attribute
    }
    return GptqQuantizer(weight, attributes["group"], tuple(attributes["pads"][:2]))


def _quantize_conv_weights(
    graph: onnx.GraphProto,
    conv: onnx.NodeProto,
    quantizer: GptqQuantizer,
    constants: dict[str, NDArray[np.float32]],
) -> onnx.NodeProto:
    """Give `conv` INT8 weights and a corrected bias. Return the node that dequantizes them."""
    levels, scales, bias_corrections = quantizer.quantize_weights()
    weight, bias = f"{conv.name}.weight", f"{conv.name}.bias"
    bias_corrections += sum(constants[name] for name in conv.input[2:])
    conv.input[1:] = weight, bias
    graph.initializer.append(numpy_helper.from_array(levels, f"{weight}.int8"))
    graph.initializer.append(numpy_helper.from_array(bias_corrections, bias))
    inputs = [f"{weight}.int8", *_add_scale(graph, weight, scales, np.int8)]
    return helper.make_node("DequantizeLinear", inputs, [weight], axis=0)


def _group_tensors_by_scale(graph: onnx.GraphProto, input_names: list[str]) -> dict[str, set[str]]:
    """Map each tensor to quantize to all those that must share its scale."""
    groups = {name: {name} for name in input_names}
    for node in reversed(graph.node):
        if node.op_type in PASS_THROUGH_OPS and node.output[0] in groups:
            passed_inputs = node.input if node.op_type == "Concat" else node.input[:1]
            merged_group = groups[node.output[0]].union(
                *(groups.get(name, {name}) for name in passed_inputs)
            )
            groups |= dict.fromkeys(sorted(merged_group), merged_group)
    return groups


def _infer_activations(
    model: onnx.ModelProto, names: list[str], images: Iterable[NDArray[np.uint8]]
) -> Iterator[dict[str, NDArray[np.float32]]]:
    """Yield the intermediate tensors `names` for each image."""
    graph = CORE.read_model(model.SerializeToString())
    graph.add_outputs(names)
    compiled_model = CORE.compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    for image in images:
        outputs = compiled_model(image[None])
        yield {name: outputs[name] for name in names}


def _measure_range(tensor: NDArray[np.float32]) -> tuple[float, bool]:
    """Return the `CLIPPING_QUANTILE` of the magnitudes, and whether any value is negative."""
    return float(np.quantile(np.abs(tensor), CLIPPING_QUANTILE)), bool(tensor.min() < 0)


def _add_scale(
    graph: onnx.GraphProto, name: str, scale: NDArray[np.floating], dtype: type[np.integer]
) -> list[str]:
    constants = {
        f"{name}.scale": scale.astype(np.float32),
        f"{name}.zero": np.zeros(scale.shape, dtype),
    }
    graph.initializer.extend(
        numpy_helper.from_array(value, key) for key, value in constants.items()
    )
    return list(constants)
