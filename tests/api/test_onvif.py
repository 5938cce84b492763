"""ONVIF through the API and the CLI, against a mock device on loopback."""

import json

import pytest
from typer.testing import CliRunner

from crowdgauge.cli.app import app
from crowdgauge.errors import UserError
from tests.api.harness import ApiServer
from tests.support.cameras import FakeServer
from tests.support.onvif import PASSWORD, USER, serve_onvif_device


@pytest.fixture(scope="module", autouse=True)
def _serve_device():
    with serve_onvif_device():
        yield


def test_discovered_device_lists_streams(store, protocol):
    with ApiServer(store, allow_loopback=True) as server:
        api = server.create_client(protocol)
        [device] = api.DiscoverOnvifDevices()["devices"]
        assert (device["name"], device["model"]) == ("Lobby dome", "D-100")
        login = {"address": device["address"], "user": USER, "password": PASSWORD}
        streams = api.ListOnvifStreams(device=login, min_side=1280)["streams"]
        error = api.expect_error("ListOnvifStreams", device=login | {"password": "wrong"})
    assert [stream["source"] for stream in streams if stream["recommended"]] == [
        "rtsp://viewer:***@127.0.0.1:8554/main"
    ]
    assert error.reason == "invalid"
    assert "rejected the user name or password" in str(error)


def test_address_guard_rejects_loopback_without_connecting(api, dns_records):
    dns_records["camera.test"] = ["127.0.0.1"]
    with FakeServer() as device:
        for host in ("127.0.0.1", "camera.test"):
            error = api.expect_error(
                "ListOnvifStreams", device={"address": f"{host}:{device.port}"}
            )
            assert "--allow-loopback" in str(error)
        assert device.connection_count == 0


def test_cli_discovers_device_and_lists_streams():
    def run_command(*arguments):
        environment = {"CROWDGAUGE_ONVIF_PASSWORD": PASSWORD}
        return (
            CliRunner()
            .invoke(app, ["onvif", *arguments], env=environment, catch_exceptions=False)
            .stdout
        )

    [device] = json.loads(run_command("discover", "--interface", "127.0.0.1", "--json"))
    table = run_command("streams", device["address"], "--user", USER)
    [recommended_row] = [row.split() for row in table.splitlines() if "yes" in row]
    assert recommended_row[:3] == ["sub", "ch1", "rtsp://viewer:***@127.0.0.1:8554/sub"]
    with pytest.raises(UserError, match="not an IPv4 address of this machine"):
        run_command("discover", "--interface", "eth0")
