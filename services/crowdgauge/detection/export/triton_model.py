"""The model that Triton's Python backend loads, as `model.py` in the repository.

It runs in Triton's own Python, which has numpy and OpenVINO but not this package.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import triton_python_backend_utils as backend
from metadata import INPUT_NAME, OUTPUT_NAME, SCORE_INDEX
from openvino_network import OpenVinoNetwork

MIN_SCORE = 0.005
"""Almost all candidates score less. With them, a response would be half the size of its image."""


class TritonPythonModel:
    """Distributes the requests of each dynamic batch over the cores."""

    def initialize(self, arguments: dict[str, str]) -> None:
        self._network = OpenVinoNetwork(Path(__file__).with_name("model.onnx").read_bytes())
        self._executor = ThreadPoolExecutor(self._network.core_count)

    def execute(self, requests: list[Any]) -> list[Any]:
        inputs = [backend.get_input_tensor_by_name(request, INPUT_NAME) for request in requests]
        # A single request runs on this thread, to avoid a context switch.
        map_inputs = self._executor.map if len(inputs) > 1 else map
        outputs = map_inputs(self._infer_candidates, [tensor.as_numpy() for tensor in inputs])
        return [
            backend.InferenceResponse([backend.Tensor(OUTPUT_NAME, candidates)])
            for candidates in outputs
        ]

    def finalize(self) -> None:
        self._executor.shutdown()

    def _infer_candidates(self, images: Any) -> Any:
        candidates = self._network.infer(images)
        return candidates.compress((candidates[:, SCORE_INDEX] >= MIN_SCORE).any(axis=0), axis=2)
