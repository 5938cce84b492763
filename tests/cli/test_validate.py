import socket
import subprocess

import pytest

from crowdgauge.app.validate import validate_site_file
from crowdgauge.errors import UserError
from tests.system.services import CROWDGAUGE

SITE_YAML = """
site: {id: tower, timezone: "${TEST_ZONE:-UTC}"}
cameras:
  - {id: door, source: "rtsps://cam:${TEST_PASSWORD}@camera.test:${TEST_PORT}/main", fps: 5}
  - {id: yard, source: "${TEST_SOURCE}", certificate: unchecked, model: ghostnet-ssd}
webhooks:
  - id: desk
    url: ${TEST_URL}
    secret: ${TEST_SECRET}
    cameras: [door]
    headers: {x-token: "${TEST_TOKEN}"}
    template: '{"text": {{ summary }}}'
"""


def test_valid_file_needs_no_secret_and_no_network(tmp_path, monkeypatch):
    (tmp_path / "site.yaml").write_text(SITE_YAML)
    monkeypatch.setenv("TEST_PORT", "322")
    for name in ("socket", "getaddrinfo"):
        monkeypatch.setattr(socket, name, None)

    result = validate_site_file(tmp_path / "site.yaml")

    names = ["PASSWORD", "SECRET", "SOURCE", "TOKEN", "URL"]
    assert result.unset_variables == [f"TEST_{name}" for name in names]
    assert result.site.cameras[0].source.port == 322


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_message"),
    [
        ("fps", "fsp", "line 4: camera 'door', fsp: unknown key; did you mean 'fps'"),
        (":-UTC", "", "line 2: the variable TEST_ZONE is not set"),
        ("ghostnet-ssd", "gostnet-ssd", "did you mean 'ghostnet-ssd'"),
        ("[door]", "[dor]", "webhook 'desk', cameras: there is no camera 'dor'"),
        ("summary", "sumary", "line 12: webhook 'desk', template: unknown variable 'sumary'"),
    ],
)
def test_error_names_its_location(tmp_path, old_text, new_text, expected_message):
    (tmp_path / "site.yaml").write_text(SITE_YAML.replace(old_text, new_text))
    with pytest.raises(UserError) as error:
        validate_site_file(tmp_path / "site.yaml")
    assert expected_message in str(error.value)


def test_command_reports_every_file(tmp_path):
    (tmp_path / "site.yaml").write_text(SITE_YAML)
    command = [*CROWDGAUGE, "validate", "absent.yaml", "site.yaml"]

    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert result.returncode == 1
    assert result.stderr.startswith("crowdgauge: absent.yaml: cannot read the site file")
    assert result.stdout.startswith("site.yaml: valid (cameras 2, ")
    assert "not checked: TEST_PASSWORD" in result.stdout
