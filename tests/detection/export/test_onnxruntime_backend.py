"""`config.pbtxt` against the load-time checks of Triton's ONNX Runtime backend.

The test server lacks that backend. The checks are those of its `ValidateInputs`, `ValidateOutputs`
and `CompareDimsSupported`, applied to the tensors that a real ONNX Runtime session reports.
"""

import numpy as np
import onnx
import onnxruntime
import pytest
from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import DataType, ModelConfig

from crowdgauge.detection.export.triton_repository import write_repository
from crowdgauge.detection.models import list_bundled_models, load_model
from tests.detection.yolo_models import write_yolo

TRITON_TYPES = {"tensor(uint8)": "TYPE_UINT8", "tensor(float)": "TYPE_FP32"}


def assert_tensor_accepted(tensor, tensor_config, *, compare_exact):
    assert tensor.name == tensor_config.name
    assert TRITON_TYPES[tensor.type] == DataType.Name(tensor_config.data_type)
    shape = [size if isinstance(size, int) else -1 for size in tensor.shape]
    expected_shape = [-1, *tensor_config.dims]
    assert shape[0] == -1
    for size, expected_size in zip(shape, expected_shape, strict=True):
        assert size == expected_size or (size == -1 and not compare_exact), (shape, expected_shape)


def assert_backend_accepts(model, repository):
    write_repository(repository, [model], "onnxruntime")
    directory = repository / model.metadata.name
    config = text_format.Parse((directory / "config.pbtxt").read_text(), ModelConfig())
    session = onnxruntime.InferenceSession(directory / "1/model.onnx")
    assert config.max_batch_size > 0  # Clients always send a batch dimension.
    assert len(session.get_inputs()) == len(config.input) == len(config.output) == 1
    assert_tensor_accepted(session.get_inputs()[0], config.input[0], compare_exact=False)
    assert_tensor_accepted(session.get_outputs()[0], config.output[0], compare_exact=True)

    shape = [min(2, config.max_batch_size), *(96 if n == -1 else n for n in config.input[0].dims)]
    inputs = {"images": np.random.default_rng(0).integers(0, 256, shape, np.uint8)}
    (expected,) = onnxruntime.InferenceSession(model.onnx_bytes).run(None, inputs)
    np.testing.assert_array_equal(session.run(None, inputs)[0], expected, strict=True)


@pytest.mark.parametrize("name", list_bundled_models())
def test_bundled_model_is_accepted(tmp_path, name):
    assert_backend_accepts(load_model(name), tmp_path)


@pytest.mark.parametrize("family", ["v5", "v8", "end-to-end"])
@pytest.mark.parametrize("shape", ["1, 3, 640, 640", "1, 3, height, width"])
def test_batch_1_yolo_is_accepted(tmp_path, family, shape):
    path = write_yolo(tmp_path / "yolo.onnx", family, shape, opset=11)
    assert_backend_accepts(load_model(path), tmp_path / "repository")


def test_dynamic_batch_yolo_is_accepted(tmp_path):
    path = write_yolo(tmp_path / "yolo.onnx", "v8", "batch, 3, 640, 640")
    assert_backend_accepts(load_model(path), tmp_path / "repository")


def test_yolo_with_a_constant_reshape_is_accepted(tmp_path):
    """A static export writes the batch size and the candidate count into its last Reshape."""
    graph = onnx.load(path := write_yolo(tmp_path / "yolo.onnx", "v8"))
    (target_shape,) = [tensor for tensor in graph.graph.initializer if tensor.name == "flat"]
    target_shape.CopyFrom(onnx.numpy_helper.from_array(np.array([1, 6, 160 * 160]), "flat"))
    onnx.save(graph, path)
    assert_backend_accepts(load_model(path), tmp_path / "repository")
