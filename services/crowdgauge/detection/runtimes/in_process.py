"""Runs models in this process, on OpenVINO."""

import threading

import numpy as np
from numpy.typing import NDArray

from crowdgauge.detection.models import DEFAULT_MODEL, Model, load_model
from crowdgauge.detection.runtimes.openvino_network import OpenVinoNetwork


class OpenVinoRuntime:
    """A `Runtime` that runs up to `core_count` images concurrently. The default is all cores."""

    def __init__(self, model: Model, core_count: int | None = None) -> None:
        self.metadata = model.metadata
        self._network = OpenVinoNetwork(model.onnx_bytes, core_count)

    def infer(self, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        return self._network.infer(images)


class InProcessRuntimeProvider:
    """A `RuntimeProvider` for bundled models and ONNX files, each loaded on first use."""

    def __init__(self, core_count: int | None = None) -> None:
        self._core_count = core_count
        self._runtimes: dict[str, OpenVinoRuntime] = {}
        self._lock = threading.Lock()

    def get_runtime(self, model: str | None = None) -> OpenVinoRuntime:
        model = model or DEFAULT_MODEL
        with self._lock:
            if model not in self._runtimes:
                self._runtimes[model] = OpenVinoRuntime(load_model(model), self._core_count)
            return self._runtimes[model]

    def check_readiness(self) -> str | None:
        return None

    def close(self) -> None:
        self._runtimes.clear()
