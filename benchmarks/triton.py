"""The CPU overhead of Triton per detection, for the client and the server together.

python -m benchmarks.triton
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil

from benchmarks.processes import get_data_directory, print_table
from crowdgauge.detection.detector import Detector
from crowdgauge.detection.export.triton_repository import write_repository
from crowdgauge.detection.models import load_model
from crowdgauge.detection.runtimes.in_process import InProcessRuntimeProvider
from crowdgauge.detection.runtimes.triton import TritonRuntimeProvider
from crowdgauge.video.sources.recording import open_recording
from tests.support.triton import Triton


def measure_cpu_ms(provider, images, camera_count, servers=()):
    """Return the CPU milliseconds per image of this process, and of the `servers`."""

    def read_cpu_times():
        return time.process_time(), sum(sum(server.cpu_times()[:2]) for server in servers)

    detector = Detector(provider.get_runtime())
    with ThreadPoolExecutor(camera_count) as executor:
        list(executor.map(detector.detect, images[:50]))
        start_times = read_cpu_times()
        list(executor.map(detector.detect, images))
        return [
            1e3 * (end - start) / len(images)
            for start, end in zip(start_times, read_cpu_times(), strict=True)
        ]


def main():
    images = [
        frame.to_frame().pixels
        for frame in open_recording(get_data_directory() / "mot16-09/sub.mp4")
    ]
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        write_repository(Path(directory), [load_model()])
        with Triton(directory) as server, closing(TritonRuntimeProvider(server.url)) as triton:
            servers = [psutil.Process(server.pid), *psutil.Process(server.pid).children(True)]
            for camera_count in (1, 8):
                in_process_ms, _ = measure_cpu_ms(InProcessRuntimeProvider(), images, camera_count)
                client_ms, server_ms = measure_cpu_ms(triton, images, camera_count, servers)
                values = (
                    in_process_ms,
                    client_ms,
                    server_ms,
                    (client_ms + server_ms) / in_process_ms,
                )
                rows.append([camera_count, *(f"{value:.2f}" for value in values)])
    print_table(["Cameras", "In-process, CPU ms", "Client", "Triton", "Together, times"], rows)


if __name__ == "__main__":
    main()
