import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from crowdgauge.detection.runtimes import openvino_network
from crowdgauge.detection.runtimes.openvino_network import MAX_STATIC_SHAPES, OpenVinoNetwork
from tests.detection.markers import write_marker_model

# The audit hook logs and blocks network access, so this test sends nothing even when it fails.
_NETWORK_AUDIT_SCRIPT = """
import os, sys
def block_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "urllib.Request"):
        os.write(1, event.encode())
        raise OSError(event)
sys.addaudithook(block_network)
import numpy
from crowdgauge.detection.detector import Detector
from crowdgauge.detection.runtimes.in_process import InProcessRuntimeProvider
Detector(InProcessRuntimeProvider().get_runtime()).detect(numpy.zeros((64, 64, 3), numpy.uint8))
print([name for name in sys.modules if name in ("openvino_telemetry", "torch")])
"""


def test_openvino_sends_no_telemetry(tmp_path):
    # OpenVINO disables its telemetry if CI is set, which would mask a regression.
    environment = {**os.environ, "CI": "", "HOME": str(tmp_path)}
    result = subprocess.run(
        [sys.executable, "-c", _NETWORK_AUDIT_SCRIPT],
        env=environment,
        capture_output=True,
        check=True,
    )
    assert result.stdout.strip() == b"[]"
    assert not list(tmp_path.iterdir())


def test_shapes_are_compiled_once_and_evicted_only_when_stale(tmp_path, monkeypatch):
    network = OpenVinoNetwork(write_marker_model(tmp_path / "m.onnx").read_bytes())
    compile_model, compiled_shapes = network._compile_model, []
    monkeypatch.setattr(
        network,
        "_compile_model",
        lambda shape: compiled_shapes.append(shape) or compile_model(shape),
    )
    monkeypatch.setattr(openvino_network, "STALE_AFTER_CALLS", 20)
    images = [np.zeros((1, 32, 32 * multiple, 3), np.uint8) for multiple in range(1, 11)]
    for image in images * 3:
        network.infer(image)
    assert len(compiled_shapes) == MAX_STATIC_SHAPES + 1

    for _ in range(40):
        network.infer(images[-1])
    assert len(compiled_shapes) == MAX_STATIC_SHAPES + 2
    assert len(network._static_entries) <= MAX_STATIC_SHAPES


# Each thread holds the GIL, in C, until the other requests it, and only then calls OpenVINO.
_CONCURRENT_FIRST_CALLS_SCRIPT = """
import functools, operator, threading
from crowdgauge.detection.runtimes.openvino_network import openvino
steps = [functools.partial(sum, range(5_000_000)), openvino.Type.u8.to_dtype]
for _ in range(2):
    threading.Thread(target=list, args=[map(operator.call, steps)]).start()
"""


def test_concurrent_first_calls_do_not_deadlock():
    command = [sys.executable, "-c", _CONCURRENT_FIRST_CALLS_SCRIPT]
    for _ in range(4):
        assert subprocess.run(command, capture_output=True, timeout=60).stderr == b""


def test_signal_is_handled_after_networks_are_destroyed():
    script = """
import signal
import numpy as np
from crowdgauge.detection.models import load_model
from crowdgauge.detection.runtimes.openvino_network import OpenVinoNetwork

networks = [OpenVinoNetwork(load_model().onnx_bytes, 1) for _ in range(2)]
for index in range(2):
    networks[index].infer(np.zeros((1, 64, 64, 4), np.uint8))
while networks:
    networks.pop(0)
signal.signal(signal.SIGINT, lambda *_: print("handled"))
signal.raise_signal(signal.SIGINT)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "handled\n"


def test_compilation_does_not_block_other_shapes(tmp_path, monkeypatch):
    network = OpenVinoNetwork(write_marker_model(tmp_path / "m.onnx").read_bytes())
    cached_shape_image, new_shape_image = (
        np.zeros((1, 32, width, 3), np.uint8) for width in (32, 64)
    )
    network.infer(cached_shape_image)
    compile_model, compile_started, inference_finished = (
        network._compile_model,
        threading.Event(),
        threading.Event(),
    )

    def compile_blocking(shape):
        compile_started.set()
        assert inference_finished.wait(20)
        return compile_model(shape)

    monkeypatch.setattr(network, "_compile_model", compile_blocking)
    with ThreadPoolExecutor() as executor:
        future = executor.submit(network.infer, new_shape_image)
        compile_started.wait()
        network.infer(cached_shape_image)
        inference_finished.set()
        assert len(future.result()) == 1
