"""`run`, restarted on one data directory with other arguments."""

import json

from tests.support.waiting import wait_until
from tests.system.services import Service, make_camera, write_footage


def test_run_without_config_keeps_counting_the_stored_site(tmp_path):
    write_footage(tmp_path)
    site = {
        "site": {"id": "tower", "timezone": "Asia/Kolkata"},
        "retention": {"events_days": 365},
        "cameras": [make_camera("hall", "walk.mp4")],
    }
    (tmp_path / "site.yaml").write_text(json.dumps(site))
    settings = {"data_dir": tmp_path / "data", "model": tmp_path / "markers.onnx"}
    responses = []
    for arguments in (["--config", tmp_path / "site.yaml"], []):
        with Service("run", *arguments, **settings) as service:
            wait_until(lambda: service.get_camera_state("hall").get("status") == "online")
            responses.append(service.get("/v1/site").json())
            assert service.stop() == 0
    assert responses[0]["retention"]["events_days"] == 365
    assert responses[1] == responses[0]
