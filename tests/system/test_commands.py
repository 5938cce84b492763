"""The startup and shutdown of `demo`, `run` and the deployed services."""

import json
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import psutil
import pytest

from crowdgauge.app.data_directory import open_existing_database
from tests.aggregator import records
from tests.support.waiting import wait_until
from tests.system.faults import assert_history_consistent
from tests.system.services import WALKER_COUNT, Service, make_camera, write_footage


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    directory = write_footage(tmp_path_factory.mktemp("footage"))
    cameras = [
        make_camera("hall", "walk.mp4", name="[red]Hall"),
        make_camera("bad", "markers.onnx"),
    ]
    (directory / "site.yaml").write_text(json.dumps({"cameras": cameras}))
    return directory


@pytest.fixture
def create_run(footage, tmp_path):
    """A factory of unstarted `run` services for the test site."""
    with ExitStack() as stack:

        def create_service(*arguments, **settings):
            defaults = {"config": footage / "site.yaml", "model": footage / "markers.onnx"}
            service = Service("run", *arguments, **defaults | {"data_dir": tmp_path} | settings)
            stack.callback(service.close)
            return service

        yield create_service


def count_crossings(service, **key):
    return sum(service.get_camera_state("hall", **key).get("lines", {}).get("door", {}).values())


def read_startup_error(service):
    """Start `service`, and return the single line with which it exits."""
    service.is_ready = lambda: True
    assert service.start().wait(120) == 1
    [line] = service.output.splitlines()
    return line


def test_demo_prints_counts_and_working_request_and_stops_on_sigint():
    with Service("demo", api_key="") as demo:
        demo.stop_signal = signal.SIGINT
        wait_until(lambda: re.search(r"simulated\): online; people \d", demo.output), 120)
        key, path = re.search(rf'curl -H ".* Bearer (\S+)" {demo.url}(\S+)', demo.output).groups()
        assert "door" in demo.get(path, key).json()["lines"]
        assert demo.stop() == 0
        assert "Traceback" not in demo.output
        assert [path.name for path in demo.directory.rglob("*.db")] == []


def test_run_prints_key_once_locks_directory_and_survives_sigkill(create_run, tmp_path):
    service = create_run(api_key="").start()
    key = wait_until(lambda: re.search(r"Key +(cg_\S+)", service.output))[1]
    wait_until(
        lambda: (
            count_crossings(service, key=key)
            and service.get_camera_state("hall", key)["count"] == WALKER_COUNT
        )
    )
    assert service.get_camera_state("bad", key)["status"] == "offline"
    assert "another crowdgauge is running" in read_startup_error(create_run())

    with closing(open_existing_database(tmp_path, None)) as database:
        events_before, crossing_count = (
            records.list_events(database),
            count_crossings(service, key=key),
        )
        service.restart()
        assert wait_until(lambda: count_crossings(service, key=key)) >= crossing_count
        wait_until(lambda: count_crossings(service, key=key) > crossing_count + 1)
        assert service.stop() == 0
        assert records.list_events(database)[: len(events_before)] == events_before
        assert records.list_gaps(database, "hall")
        assert_history_consistent(database, "hall")
    assert service.output.count("shown only once") == 1
    assert "[red]Hall: online" in service.output
    assert "Traceback" not in service.output


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux only")
def test_run_counts_during_full_disk_and_commits_afterwards(create_run, tmp_path):
    service = create_run().start()
    wait_until(lambda: count_crossings(service))
    process = psutil.Process(service.pid)
    original_limits = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (0, original_limits[1]))
    wait_until(lambda: "database" in service.get_failed_checks())
    frame_count, disk_full_time = service.get_metric("crowdgauge_frames_counted_total"), time.time()
    wait_until(lambda: service.get_metric("crowdgauge_frames_counted_total") > frame_count + 30)
    assert service.get_camera_state("hall")["status"] == "online"
    disk_freed_time = time.time()
    process.rlimit(psutil.RLIMIT_FSIZE, original_limits)
    with closing(open_existing_database(tmp_path, None)) as database:
        wait_until(lambda: records.read_summary(database, "hall")["seen_time"] > disk_freed_time)
        assert any(
            disk_full_time < time < disk_freed_time
            for time, *_ in records.read_committed_timeline(database, "hall")
        )
        assert_history_consistent(database, "hall")
    wait_until(lambda: not service.get_failed_checks())


@pytest.mark.parametrize("flag", ["port", "grpc_port"])
def test_port_in_use_gives_one_line_error(create_run, flag):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        line = read_startup_error(create_run(**{flag: port}))
    assert str(port) in line
    assert f"--{flag.replace('_', '-')}" in line


def test_missing_server_urls_error_names_variable():
    with closing(Service("ingest")) as ingest:
        assert "CROWDGAUGE_REDIS_URL" in read_startup_error(ingest)


def test_services_without_secret_key_share_key_file(footage, tmp_path, redis_server, rtsp_server):
    source = rtsp_server.serve_recording("hall", footage / "walk.mp4")
    (tmp_path / "site.yaml").write_text(json.dumps({"cameras": [make_camera("hall", source)]}))
    server_settings = {
        "redis_url": redis_server.url,
        "database_url": f"sqlite:///{tmp_path}/site.db",
    }
    aggregator_settings = {"config": tmp_path / "site.yaml", "model": footage / "markers.onnx"}
    with (
        Service("aggregator", **server_settings, **aggregator_settings) as aggregator,
        Service("ingest", **server_settings) as ingest,
    ):
        wait_until(
            lambda: (
                "CROWDGAUGE_SECRET_KEY" in (aggregator.get_camera_state("hall").get("cause") or "")
            )
        )
        ingest.stop()
        ingest.env |= {name: aggregator.env[name] for name in ("HOME", "XDG_DATA_HOME")}
        ingest.start()
        wait_until(lambda: aggregator.get_camera_state("hall")["count"] == WALKER_COUNT)
        database_bytes = b"".join(file.read_bytes() for file in tmp_path.glob("site.db*"))
        assert rtsp_server.password.encode() not in database_bytes


def test_shutdown_does_not_wait_for_blocked_thread():
    script = (
        "import threading; from crowdgauge.app.supervisor import run_until_stopped\n"
        "def block_forever(_): print('blocked', flush=True); threading.Event().wait()\n"
        "run_until_stopped(lambda supervisor: supervisor.start_thread('job', block_forever))"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(60) == 0
