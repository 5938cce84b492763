"""The client's wheel without the server, the examples in its docs, and a third-party generator."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from crowdgauge.api.operations import OPERATIONS
from crowdgauge.api.rest.openapi import build_openapi
from tests.api.harness import ADMIN_KEY
from tests.api.test_docs import extract_examples
from tests.support.process import Process
from tests.support.waiting import wait_until
from tests.system.services import API_KEY, Service, write_footage

CLIENT_DIRECTORY = Path(__file__).parents[2] / "clients" / "python"
PROXY_BYPASS = dict.fromkeys(["no_proxy", "NO_PROXY"], "127.0.0.1")
BUILDING_EXAMPLE, ASYNC_EXAMPLE = extract_examples("client.md", "python")


def create_environment(directory, requirement):
    """Return the interpreter of a new virtual environment that has only `requirement`."""
    for arguments in (
        ["venv", "--python", sys.executable, "venv"],
        ["pip", "install", "--python=venv", requirement],
    ):
        subprocess.run([find_uv_bin(), "--quiet", *arguments], cwd=directory, check=True)
    return directory / "venv" / "bin" / "python"


@pytest.fixture(scope="module")
def client_python(tmp_path_factory):
    return create_environment(tmp_path_factory.mktemp("client"), CLIENT_DIRECTORY)


def test_example_provisions_building_and_misses_no_event_across_kills(
    client_python, rtsp_server, tmp_path
):
    write_footage(tmp_path)
    camera_url = rtsp_server.serve_recording("door", tmp_path / "walk.mp4")
    settings = {"data_dir": tmp_path / "data", "model": tmp_path / "markers.onnx"}
    with Service("run", allow_loopback=1, **settings) as service:
        env = {"URL": service.url, "KEY": API_KEY, "CAMERA": camera_url, **PROXY_BYPASS}

        def list_stored_ids():
            return [event["id"] for event in service.get("/v1/events", limit=1000).json()["events"]]

        with Process([client_python, "-c", BUILDING_EXAMPLE], env) as program:
            wait_until(lambda: "line.crossed" in program.output)
            service.restart()
            wait_until(lambda: "site.resumed" in program.output)
            program.kill()
            missed_index = len(list_stored_ids())
            service_ids = wait_until(lambda: list_stored_ids()[missed_index:] and list_stored_ids())
            program.start()
            wait_until(lambda: service_ids[-1] in program.output)
            lines = [line for line in program.output.splitlines() if not line.startswith("Retry")]
        building = service.get("/v1/spaces/building").json()

    printed_ids = [line.split()[0] for line in lines]
    assert list(dict.fromkeys(printed_ids))[: len(service_ids)] == service_ids
    assert len(printed_ids) - len(set(printed_ids)) <= 1
    assert building["capacity"] == 200
    assert len(BUILDING_EXAMPLE.splitlines()) < 20


def test_async_example_runs(client_python, server):
    env = {"URL": server.url, "KEY": ADMIN_KEY, **PROXY_BYPASS}
    with Process([client_python, "-c", ASYNC_EXAMPLE], env) as program:
        assert (program.wait(), program.output) == (0, "door 10.0\nlift 10.0\nyard 10.0\n")


def test_openapi_generator_skips_no_operation(tmp_path):
    # It has its own environment, because it requires an older httpx than the tests do.
    python = create_environment(tmp_path, "openapi-python-client>=0.29")
    (tmp_path / "openapi.json").write_text(json.dumps(build_openapi()))
    (tmp_path / "config.yaml").write_text("post_hooks: []")
    options = ["--path=openapi.json", "--config=config.yaml", "--meta=none", "--output-path=out"]
    command = [python, "-m", "openapi_python_client", "generate", "--fail-on-warning", *options]

    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert result.returncode == 0, result.stdout + result.stderr
    assert len(list(tmp_path.glob("out/api/*/[a-z]*.py"))) == len(OPERATIONS)
