"""Tests build_engines.py against a fake trtexec, in a Python like that of NVIDIA's image."""

import os
import pickle
import subprocess

import numpy as np
import onnx
import pytest

from crowdgauge.detection.export.triton_repository import write_repository
from crowdgauge.detection.models import list_bundled_models, load_model
from tests.deploy.containers import get_triton_environment
from tests.detection.markers import write_marker_model
from tests.detection.yolo_models import write_yolo


class Node:
    """Each `start` emulates a new pod, with a new repository and the same engine cache."""

    def __init__(self, directory):
        self.directory, self.repository = directory, directory / "models"
        # The model detects red, which the lobby's clothing contains.
        self.model = write_marker_model(directory / "markers.onnx", side=320)

    def start(self, *flags, **variables):
        write_repository(self.repository, [load_model(self.model)], "tensorrt")
        build_command = [
            self.repository / "build_engines.py",
            f"--cache={self.directory / 'cache'}",
            *flags,
        ]
        result = subprocess.run(
            ["python3", *build_command, "--", "echo", "serving"],
            env=os.environ | get_triton_environment() | variables,
            capture_output=True,
            text=True,
        )
        output = result.stdout + result.stderr
        assert "Traceback" not in output
        is_serving = output.endswith("serving\n")
        assert is_serving == (result.returncode == 0) == any(self.repository.rglob("model.plan"))
        return output

    def list_cached_engines(self):
        return [path for path in (self.directory / "cache").rglob("*") if path.is_file()]

    def read_profile(self):
        (plan,) = self.repository.rglob("model.plan")
        return np.array(pickle.loads(plan.read_bytes())[2]).tolist()


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


def test_engine_is_built_once_per_gpu_version_profile_and_model(node):
    assert "building an engine for NVIDIA L4 sm8.9 x58 TensorRT 10.5.0" in node.start()
    assert node.read_profile() == [[1, 32, 32, 3], [4, 384, 640, 3], [8, 1280, 1280, 3]]
    assert "the new engine agrees" in node.start(GPU="Orin")
    assert "the new engine agrees" in node.start(TENSORRT="11.1.0")
    assert "the new engine agrees" in node.start("--max-side=1900")
    assert node.read_profile()[2] == [8, 1920, 1920, 3]
    assert "building" not in node.start()
    write_marker_model(node.model, head_pixels=20, side=320)
    assert "the new engine agrees" in node.start()
    assert len(node.list_cached_engines()) == 5


def test_incompatible_or_truncated_cached_engine_is_rebuilt(node):
    node.start(GPU="Orin")
    (other_gpu_engine,) = node.list_cached_engines()
    node.start()
    (engine_path,) = set(node.list_cached_engines()) - {other_gpu_engine}
    valid_bytes = engine_path.read_bytes()
    for invalid_bytes, expected_message in [
        (other_gpu_engine.read_bytes(), "incompatible"),
        (valid_bytes[:99], "deserialization"),
    ]:
        engine_path.write_bytes(invalid_bytes)
        output = node.start()
        assert expected_message in output
        assert "the new engine agrees" in output
        assert engine_path.read_bytes() == valid_bytes


@pytest.mark.parametrize(
    ("variables", "expected_message"),
    [
        ({"FAULT": "zero_output"}, "agrees only 0%"),
        ({"FAULT": "low_scores"}, "agrees only"),
        ({"FAULT": "shifted_boxes"}, "agrees only"),
        ({"FAULT": "repeated_batch_item"}, "agrees only"),
        ({"FAULT": "nan"}, "not finite"),
        ({"FAULT": "out_of_memory"}, "OutOfMemory"),
        ({"GPU": ""}, "finds no GPU: Cuda failure"),
    ],
)
def test_invalid_engine_is_neither_served_nor_cached(node, variables, expected_message):
    last_line = node.start(**variables).splitlines()[-1]
    assert "no engine is served" in last_line
    assert expected_message in last_line
    assert not node.list_cached_engines()


def test_static_batch_yolo_keeps_batch_size_one(node):
    node.model = write_yolo(node.directory / "yolo.onnx", "v8")
    assert "the new engine agrees" in node.start()
    assert [bound[0] for bound in node.read_profile()] == [1, 1, 1]


@pytest.mark.parametrize("name", list_bundled_models())
def test_shipped_model_passes_validation_and_is_tensorrt_compatible(node, name):
    node.model = name
    assert "the new engine agrees" in node.start()
    graph = onnx.load(node.repository / name / "1/model.onnx").graph
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    constants = weights.keys() | {
        graph_node.output[0] for graph_node in graph.node if graph_node.op_type == "Constant"
    }
    axes_input_indexes = {"Slice": 3, "ReduceSum": 1, "Unsqueeze": 1, "Squeeze": 1}
    for graph_node in graph.node:
        if "images" in graph_node.input:
            assert graph_node.op_type in ("Cast", "Shape")  # No arithmetic in uint8.
        if graph_node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            zero_point = weights[graph_node.input[2]]
            assert (zero_point.dtype, zero_point.any()) == (np.int8, False)
        if input_index := axes_input_indexes.get(graph_node.op_type):
            assert set(graph_node.input[input_index : input_index + 1]) <= constants
