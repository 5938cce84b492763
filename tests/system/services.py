"""Runs crowdgauge commands as child processes, on footage with exact ground truth."""

import sys

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from tests.detection.markers import draw_markers, write_marker_model
from tests.pipeline.scenes import WALK_SECONDS, get_walker_positions
from tests.support.footage import write_video
from tests.support.ports import allocate_port, is_listening
from tests.support.process import Process

API_KEY = "a-key-for-the-system-tests"
CROWDGAUGE = (sys.executable, "-m", "crowdgauge")
WALKER_COUNT = 4


def write_footage(directory):
    """Write `walk.mp4`, with two entries and one exit, and `markers.onnx`, which detects them."""
    frames = [draw_markers(get_walker_positions(index / 10)) for index in range(10 * WALK_SECONDS)]
    # A tiled floor, because a live camera that shows only markers may be flagged as moved.
    tiles = (np.indices(frames[0].shape[:2]) // 40).sum(axis=0, keepdims=True).transpose(1, 2, 0)
    floor = (150 + 50 * (tiles % 2)).astype(np.uint8)
    write_video(
        directory / "walk.mp4",
        [np.where(pixels == pixels[0, 0], floor, pixels) for pixels in frames],
    )
    write_marker_model(directory / "markers.onnx")
    return directory


def make_camera(name, source, /, **settings):
    return {
        "id": name,
        "source": str(source),
        "fps": 5,
        "zones": [{"id": "left", "polygon": [[0, 0], [0.5, 0], [0.5, 1], [0, 1]], "area_m2": 10}],
        "lines": [{"id": "door", "start": [0.5, 1], "end": [0.5, 0]}],
        **settings,
    }


class Service(Process):
    """Ready once its port is open. All settings are passed as CROWDGAUGE_* variables."""

    def __init__(self, *arguments, program=CROWDGAUGE, **settings):
        self.port, self.grpc_port = allocate_port(), allocate_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.grpc_target = f"127.0.0.1:{self.grpc_port}"
        ports = {"port": self.port, "metrics_port": self.port, "grpc_port": self.grpc_port}
        self.settings = {"api_key": API_KEY, **ports, **settings}
        env = {f"CROWDGAUGE_{name.upper()}": value for name, value in self.settings.items()}
        super().__init__([*program, *arguments], env, ready=lambda: is_listening(self.port))
        # Isolates the test from the user's data directory.
        self.env |= dict.fromkeys(["HOME", "XDG_DATA_HOME"], self.directory)

    def get(self, path, key=API_KEY, **query):
        headers = {"authorization": f"Bearer {key}"}
        url = self.url + path
        return httpx.get(
            url, params=query, headers=headers, timeout=60, trust_env=False, verify=False
        )

    def get_camera_state(self, camera_id, key=API_KEY):
        """Return an empty dict until the camera is configured."""
        response = self.get(f"/v1/cameras/{camera_id}/state", key)
        return response.json() if response.is_success else {}

    def get_failed_checks(self):
        """Return the names of the checks that /readyz reports as failed."""
        response = self.get("/readyz")
        failed_checks = {
            name for name, result in response.json()["checks"].items() if result != "ok"
        }
        assert response.status_code == (503 if failed_checks else 200)
        return failed_checks

    def get_metric(self, name):
        """Return the metric's sum over all labels."""
        families = text_string_to_metric_families(self.get("/metrics").text)
        return sum(
            sample.value for family in families for sample in family.samples if sample.name == name
        )
