"""The wheel, installed outside the checkout with freshly resolved dependencies and no Node.js."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from crowdgauge.demo.scene import Lobby
from tests.support.waiting import wait_until
from tests.system.services import Service

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def installed_program(tmp_path_factory):
    """The path of `crowdgauge` in an environment that ignores uv.lock."""
    directory = tmp_path_factory.mktemp("wheel")
    search_path = os.environ["PATH"].split(os.pathsep)
    paths_without_node = [path for path in search_path if not shutil.which("node", path=path)]

    def run_uv(*arguments):
        variables = os.environ | {"PATH": os.pathsep.join(paths_without_node)}
        subprocess.run([find_uv_bin(), *arguments], cwd=directory, env=variables, check=True)

    # The wheel is built from the source distribution, so the checkout's console is not rewritten.
    run_uv("build", "--quiet", "--python", sys.executable, "--out-dir=dist", ROOT)
    [wheel] = directory.glob("dist/*.whl")
    run_uv("venv", "--quiet", "--python", sys.executable, "venv")
    run_uv("pip", "install", "--quiet", "--upgrade", "--python=venv", wheel)
    return directory / "venv" / "bin" / "crowdgauge"


def test_wheel_counts_encoded_video(installed_program, lobby_mp4, tmp_path):
    command = [installed_program, "analyze", lobby_mp4, "--json"]
    output = subprocess.check_output(command, cwd=tmp_path, text=True)
    *frames, _summary = map(json.loads, output.splitlines())
    lobby = Lobby(0)
    expected_counts = [len(lobby.render(frame["time"]).heads) for frame in frames[::10]]
    count_errors = [
        abs(frame["count"] - count)
        for frame, count in zip(frames[::10], expected_counts, strict=True)
    ]
    assert sum(count_errors) < 0.25 * sum(expected_counts)


def test_wheel_counts_rtsp_stream_and_serves_console(
    installed_program, rtsp_server, lobby_mp4, tmp_path
):
    site_file = tmp_path / "site.yaml"
    camera = {"id": "lobby", "source": rtsp_server.serve_recording("lobby", lobby_mp4)}
    site_file.write_text(json.dumps({"cameras": [camera]}))
    with Service("run", program=[installed_program], config=site_file) as service:
        assert wait_until(lambda: service.get_camera_state("lobby").get("count"), 120) > 0
        assert service.get("/console/main.js").is_success
        assert service.stop() == 0
