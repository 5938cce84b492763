"""Validation recordings on the whole system, through the command line."""

import json
import re
import sys
import zipfile

import pytest
from typer.testing import CliRunner

from crowdgauge.cli.app import app
from crowdgauge.errors import UserError
from tests.support.ports import allocate_port
from tests.support.waiting import wait_until
from tests.system.services import API_KEY, Service, make_camera, write_footage

JPEG_MARKER = b"JFIF"
FREQUENT_EXPIRY = (
    sys.executable,
    "-c",
    "from crowdgauge.store import media; media.EXPIRY_INTERVAL_SECONDS = 0.5; "
    "from crowdgauge.cli.main import main; main()",
)


@pytest.fixture(scope="module")
def site_path(tmp_path_factory):
    directory = write_footage(tmp_path_factory.mktemp("site"))
    camera = make_camera("door", directory / "walk.mp4", model=str(directory / "markers.onnx"))
    (path := directory / "site.yaml").write_text(json.dumps({"cameras": [camera]}))
    return path


def run_command(*arguments, url=None, key=API_KEY):
    env = {"CROWDGAUGE_URL": url, "CROWDGAUGE_API_KEY": key}
    result = CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def list_files(directory):
    return [path for path in directory.rglob("*") if path.is_file()]


def wait_for_counting(service):
    wait_until(lambda: service.get_camera_state("door").get("status") == "online")


def test_no_frame_reaches_disk_without_storage(site_path, tmp_path):
    service = Service("run", "--config", site_path)
    service.env["TMPDIR"] = service.directory
    with service:
        wait_for_counting(service)
        with pytest.raises(UserError, match="--media-dir"):
            run_command("recordings", "start", "door", url=service.url)
        assert JPEG_MARKER in service.get("/v1/cameras/door/snapshot", blur=False).content
        wait_until(lambda: service.get_camera_state("door")["lines"]["door"]["in"])
        files = list_files(service.directory)
        expected_name = r"crowdgauge\.db(-wal|-shm|\.lock)?|run\.lock|.*\.log"
        assert [path for path in files if not re.fullmatch(expected_name, path.name)] == []
        assert not any(JPEG_MARKER in path.read_bytes() for path in files)


def test_command_records_reports_and_exports(site_path, tmp_path):
    media_directory, tally_path = tmp_path / "media", tmp_path / "tally.csv"
    with Service("run", "--config", site_path, media_dir=media_directory) as service:

        def run_recordings(*arguments):
            return run_command("recordings", *arguments, url=service.url)

        wait_for_counting(service)
        recording_id = run_recordings("start", "door").strip()
        route = f"/v1/recordings/{recording_id}"
        wait_until(lambda: (service.get(route).json()["duration_seconds"] or 0) > 4.5)
        run_recordings("stop", recording_id)
        files = list_files(media_directory)
        assert files
        assert not any(JPEG_MARKER in path.read_bytes() for path in files)

        tally_path.write_text("time;line;direction\n" + "2,1;Door;OUT\n" * 4)
        assert "missed" in run_recordings("tally", recording_id, tally_path)
        report = json.loads(run_recordings("report", recording_id, "--json"))
        assert report["total"]["expected"] == 4
        assert re.match(rf"{recording_id}  door .*tally complete", run_recordings("list"))
        assert "needs 10 tallied" in run_recordings("improve", recording_id, "--apply")
        run_recordings("export", recording_id, tmp_path / "export.zip")
        frame_count = len(service.get(f"{route}/timeline").json()["frame_times"])
        run_recordings("delete", recording_id)
        assert (run_recordings("list"), list_files(media_directory)) == ("", [])

    zipfile.ZipFile(tmp_path / "export.zip").extractall(tmp_path)
    arguments = [tmp_path / "footage.mkv", "--config", tmp_path / "site.yaml", "--json"]
    summary = json.loads(run_command("analyze", *arguments).splitlines()[-1])
    assert summary["frames"] == pytest.approx(frame_count, rel=0.2)
    audit = json.loads(run_command("audit", *arguments, "--tally", tally_path))
    assert audit["lines"]["door"]["out"]["expected"] == 4


def test_expired_recording_is_gone_from_storage(site_path, tmp_path):
    media_directory = tmp_path / "media"
    settings = {"media_dir": media_directory, "recording_days": 5 / 86_400}
    with Service("run", "--config", site_path, program=FREQUENT_EXPIRY, **settings) as service:
        wait_for_counting(service)
        run_command("recordings", "start", "door", "--minutes", 0.05, url=service.url)
        wait_until(lambda: list_files(media_directory))
        wait_until(lambda: not list(media_directory.iterdir()))
        assert all(
            recording["status"] == "deleted"
            for recording in service.get("/v1/recordings").json()["recordings"]
        )


@pytest.mark.parametrize(
    ("url", "key", "expected_message"),
    [
        ("http://127.0.0.1:{port}", API_KEY, "cannot reach"),
        ("127.0.0.1:{port}", API_KEY, "must start with http"),
        ("http://127.0.0.1:{port}", None, "CROWDGAUGE_API_KEY"),
    ],
)
def test_bad_connection_option_is_named(url, key, expected_message):
    with pytest.raises(UserError, match=expected_message):
        run_command("recordings", "list", url=url.format(port=allocate_port()), key=key)
