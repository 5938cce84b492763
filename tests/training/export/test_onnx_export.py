import json
import os
import pickle

import numpy as np
import onnx
import pytest
import torch

from crowdgauge.demo.scene import Lobby
from crowdgauge.detection.detector import Detector
from crowdgauge.detection.export.signed_activations import convert_to_signed_activations
from crowdgauge.detection.models import DEFAULT_MODEL, list_bundled_models, load_model
from crowdgauge.detection.postprocess import postprocess
from crowdgauge.detection.runtimes.openvino_network import OpenVinoNetwork
from crowdgauge.errors import UserError
from crowdgauge.training.evaluation.torch_runtime import NetworkRuntime
from crowdgauge.training.export.onnx_export import export_onnx
from crowdgauge.training.networks.checkpoint import find_checkpoint, load_checkpoint
from crowdgauge.vision.background import build_input
from crowdgauge.vision.resize import letterbox

PIXELS = Lobby(3).render(12).pixels


def detect_people(
    onnx_bytes, infer=lambda onnx_bytes, batch: OpenVinoNetwork(onnx_bytes, 1).infer(batch)
):
    image, size = letterbox(build_input(PIXELS, None), 640)
    return postprocess(infer(onnx_bytes, image[None])[0], size, 16 / 9, 0.4)


def infer_with_onnxruntime(onnx_bytes, batch):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime.InferenceSession(onnx_bytes).run(None, {"images": batch})[0]


def assert_same_people(actual, expected, tolerance):
    actual, expected = (people.heads[people.is_confident] for people in (actual, expected))
    assert len(actual) == len(expected) >= 3
    assert abs(actual[:, None] - expected).max(2).min(1).max() < tolerance


@pytest.fixture(scope="module")
def default_model():
    spec, network = load_checkpoint(find_checkpoint(DEFAULT_MODEL))
    return spec, network, Detector(NetworkRuntime(spec, network)).detect(PIXELS)


@pytest.mark.parametrize("name", list_bundled_models())
def test_onnx_output_matches_torch_at_any_batch_and_size(name):
    spec, network = load_checkpoint(find_checkpoint(name))
    pixels = build_input(PIXELS, PIXELS[::-1]) if network.uses_background else PIXELS
    batch = np.stack([pixels[:300, left : left + 300] for left in (0, 150, 300)])
    batch = batch if network.fixed_input_size else np.ascontiguousarray(batch[:, 100:260, :224])
    actual = infer_with_onnxruntime(export_onnx(spec, network, "fp32"), batch)
    expected = NetworkRuntime(spec, network).infer(batch)
    # On flat background, rounding decides ties between peaks; those scores are near zero.
    assert abs(actual[:, 0] - expected[:, 0]).max() < 0.01
    np.testing.assert_allclose(actual[:, 1:], expected[:, 1:], rtol=1e-3, atol=0.05)
    assert load_model(name).metadata.threshold == spec.threshold


@pytest.mark.parametrize(("precision", "tolerance"), [("fp16", 0.002), ("int8", 0.01)])
def test_reduced_precision_preserves_detections(default_model, precision, tolerance):
    spec, network, expected = default_model
    onnx_bytes = export_onnx(spec, network, precision, [Lobby(4).render(9).pixels])
    (metadata_entry,) = onnx.load_from_string(onnx_bytes).metadata_props
    assert json.loads(metadata_entry.value)["precision"] == precision
    assert len(onnx_bytes) < {"fp16": 4.5e6, "int8": 2.4e6}[precision]
    assert_same_people(detect_people(onnx_bytes), expected, tolerance)


def test_bundled_model_and_signed_variant_match_checkpoint(default_model):
    bundled = load_model().onnx_bytes
    signed = convert_to_signed_activations(bundled)
    graph = onnx.load_from_string(signed).graph
    zero_points = {node.input[2] for node in graph.node if node.op_type.endswith("uantizeLinear")}
    values = [
        onnx.numpy_helper.to_array(tensor)
        for tensor in graph.initializer
        if tensor.name in zero_points
    ]
    assert len(values) > 50
    assert all(value.dtype == np.int8 and not value.any() for value in values)
    assert_same_people(detect_people(bundled), default_model[2], 0.01)
    assert_same_people(detect_people(signed, infer_with_onnxruntime), default_model[2], 0.01)


class FileCreatingPickle:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize(
    "dump", [torch.save, lambda payload, path: path.write_bytes(pickle.dumps(payload))]
)
def test_pickle_is_rejected_without_execution(tmp_path, dump):
    dump(FileCreatingPickle(tmp_path / "executed"), tmp_path / "model.safetensors")
    with pytest.raises(UserError, match="not a safetensors file"):
        load_checkpoint(tmp_path / "model.safetensors")
    assert not (tmp_path / "executed").exists()
