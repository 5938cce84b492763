"""Runs an ONNX graph on OpenVINO's CPU plugin.

This file is copied into Triton repositories, so it imports nothing from the package.
"""

import os
import sys
import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Importing OpenVINO's model converter sends an analytics event. OpenVINO works without the
# converter if its import fails, and None here makes it fail.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino  # noqa: E402

__all__ = ["CORE", "OpenVinoNetwork", "count_usable_cores", "openvino"]

# OpenVINO's bindings initialize their table of numpy types on first use, under a C++ lock and with
# the GIL released. Two threads that do so concurrently deadlock, so initialize it at import.
openvino.Type.u8.to_dtype()

CORE = openvino.Core()
"""The only instance in the process. Each instance replaces its thread's signal stack. Destroying
two out of order leaves that stack in freed memory, and the next signal crashes the process."""

MAX_CORE_COUNT = 8
"""Each core uses memory, and one Python process cannot saturate more cores than this."""
MAX_STATIC_SHAPES = 4
STALE_AFTER_CALLS = 2000


def count_usable_cores() -> int:
    """Count the cores that this process may run on, up to `MAX_CORE_COUNT`."""
    if sys.platform == "linux":
        core_count = len(os.sched_getaffinity(0))
    else:
        core_count = os.cpu_count() or 1
    return min(core_count, MAX_CORE_COUNT)


@dataclass(slots=True)
class _CacheEntry:
    """Its first caller compiles `model` under `lock`, so only callers with this shape block."""

    shape: tuple[int, ...] | None
    model: openvino.CompiledModel | None = None
    last_call_number: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)
    idle_requests: list[openvino.InferRequest] = field(default_factory=list)


class OpenVinoNetwork:
    """Runs each image on one core. Calls from several threads run in parallel.

    A graph is fastest when compiled for a static shape, but each compilation costs memory and a
    few tenths of a second. So up to `MAX_STATIC_SHAPES` shapes are compiled statically, and the
    others share a dynamic-shape model. To prevent thrashing, a shape is evicted only after
    `STALE_AFTER_CALLS` calls without it.
    """

    def __init__(self, onnx_bytes: bytes, core_count: int | None = None) -> None:
        self.core_count = core_count or count_usable_cores()
        self._graph = CORE.read_model(onnx_bytes)
        self._compile_options: dict[str, Any] = {
            "NUM_STREAMS": self.core_count,
            "INFERENCE_NUM_THREADS": self.core_count,
            "ENABLE_CPU_PINNING": False,
            # The default is bfloat16 on CPUs that support it, which shifts boxes by whole pixels.
            "INFERENCE_PRECISION_HINT": "f32",
        }
        self._static_entries: dict[tuple[int, ...], _CacheEntry] = {}
        self._dynamic_entry = _CacheEntry(None)
        self._call_count = 0
        self._lock = threading.Lock()

    def infer(self, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Run a batch one image at a time, since batching is no faster on a CPU."""
        images = np.require(images, np.uint8, ["C_CONTIGUOUS", "WRITEABLE"])
        outputs = [self._infer_image(image[None]) for image in images]
        return outputs[0] if len(outputs) == 1 else np.concatenate(outputs)

    def _infer_image(self, image: NDArray[np.uint8]) -> NDArray[np.float32]:
        with self._lock:
            entry = self._get_cache_entry(image.shape)
        with entry.lock:
            entry.model = entry.model or self._compile_model(entry.shape)
            idle_requests = entry.idle_requests
            request = idle_requests.pop() if idle_requests else entry.model.create_infer_request()
        request.set_input_tensor(openvino.Tensor(image, shared_memory=True))
        request.start_async()
        request.wait()
        candidates: NDArray[np.float32] = request.get_output_tensor().data.copy()
        idle_requests.append(request)
        return candidates

    def _get_cache_entry(self, shape: tuple[int, ...]) -> _CacheEntry:
        self._call_count += 1
        if shape not in self._static_entries:
            self._static_entries = {
                cached_shape: entry
                for cached_shape, entry in self._static_entries.items()
                if self._call_count - entry.last_call_number < STALE_AFTER_CALLS
            }
            if len(self._static_entries) >= MAX_STATIC_SHAPES:
                return self._dynamic_entry
            self._static_entries[shape] = _CacheEntry(shape)
        self._static_entries[shape].last_call_number = self._call_count
        return self._static_entries[shape]

    def _compile_model(self, shape: tuple[int, ...] | None) -> openvino.CompiledModel:
        with self._lock:
            graph = self._graph.clone()
        if shape:
            graph.reshape(list(shape))
        return CORE.compile_model(graph, "CPU", self._compile_options)
