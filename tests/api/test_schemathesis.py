"""Fuzzes a server that opens no camera and delivers no webhook."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.api.clients import RestClient
from tests.api.harness import ADMIN_KEY

MAX_EXAMPLES = os.environ.get("CROWDGAUGE_FUZZ_EXAMPLES", "5")
CHECKS = "not_a_server_error,content_type_conformance,response_schema_conformance,ignored_auth"


@pytest.mark.parametrize("id_source", ["generated", "existing"])
def test_schemathesis_finds_no_server_error(server, store, tmp_path, id_source):
    api = server.create_client(RestClient)
    api.CreateCamera(camera={"id": "lift", "source": "rtsp://192.0.2.7/main"})
    api.CreateWebhook(webhook={"id": "desk", "url": "https://192.0.2.9/hook"})
    store.append_crossings([1], "lift")
    store.publish_state("lift", count=1)
    # A long run also covers the boundary values of every field.
    phases = "examples,fuzzing" + ",coverage" * ("CROWDGAUGE_FUZZ_EXAMPLES" in os.environ)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {ADMIN_KEY}", "--checks", CHECKS]
    command += ["--max-examples", MAX_EXAMPLES, "--phases", phases, "--seed", "1"]
    # An ONVIF operation would connect to the generated address.
    command += ["--exclude-path-regex", "/stream$|/onvif/", "--suppress-health-check", "all"]
    command += ["--exclude-operation-id", "TestWebhook"]  # It would post to a generated URL.
    if id_source == "existing":
        existing_ids = {
            "camera_id": "lift",
            "space_id": "hall",
            "rule_id": "busy",
            "webhook_id": "desk",
        }
        existing_ids |= {"alert_id": store.fire_alert(), "receiver_id": "webhook:desk"}
        lines = [f'"path.{name}" = "{value}"' for name, value in existing_ids.items()]
        (tmp_path / "schemathesis.toml").write_text("\n".join(["[parameters]", *lines]))
        command += ["--exclude-method", "DELETE", "--exclude-operation-id", "ApplySite"]

    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert result.returncode == 0, result.stdout + result.stderr
