import pytest

from crowdgauge.app.site_arguments import parse_site_arguments
from crowdgauge.app.site_update import plan_site_update
from crowdgauge.errors import UserError

STREAM_URL = "rtsp://admin:hunter2@camera.invalid/token-s3cret"


def plan_cameras(config_path, source_texts):
    return plan_site_update(parse_site_arguments(config_path, source_texts), {}, {}).resources


def test_camera_ids_from_sources_contain_no_secret(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "-大厅 (1).mp4").touch()
    cameras = plan_cameras(None, [STREAM_URL, STREAM_URL, "./-大厅 (1).mp4", "webcam:1"])
    expected_ids = ["camera.invalid", "camera.invalid-2", "大厅-1", "webcam-1"]
    assert [camera.id for camera in cameras] == expected_ids
    assert cameras[2].source.path == str(tmp_path / "-大厅 (1).mp4")


def test_single_source_replaces_source_of_only_camera(tmp_path):
    (path := tmp_path / "site.yaml").write_text("cameras: [{id: hall, source: a.mp4, fps: 3}]")
    [camera] = plan_cameras(path, [STREAM_URL])
    assert (camera.id, camera.fps, camera.source.format_unmasked()) == ("hall", 3, STREAM_URL)
    assert len(plan_cameras(path, [STREAM_URL, "webcam"])) == 3


def test_missing_file_is_rejected_unless_another_source_is_given(tmp_path):
    missing_path = str(tmp_path / "none.mp4")
    with pytest.raises(UserError, match="no such file"):
        plan_cameras(None, [missing_path])
    assert len(plan_cameras(None, [missing_path, STREAM_URL])) == 2


@pytest.mark.parametrize("text", ["192.0.2.10", "192.0.2.10:554/live", "192.0.2.10/live"])
def test_address_without_scheme_gives_scheme_error(text):
    with pytest.raises(UserError, match="needs its scheme"):
        plan_cameras(None, [text])


def test_site_file_as_source_suggests_config_flag(tmp_path):
    (path := tmp_path / "site.yaml").touch()
    with pytest.raises(UserError, match="give it after --config"):
        plan_cameras(None, [str(path)])


def test_file_name_may_start_with_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "~lobby.mp4").touch()
    assert plan_cameras(None, [path.name])[0].source.path == str(path)
