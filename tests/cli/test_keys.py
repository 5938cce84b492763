from contextlib import closing

import pytest
from typer.testing import CliRunner

from crowdgauge.cli.app import app
from crowdgauge.errors import UserError
from crowdgauge.store.keys import read_keys
from tests.api.clients import RestClient
from tests.api.harness import ApiServer, SeededStore
from tests.support.waiting import wait_until


@pytest.fixture
def store(tmp_path):
    with closing(SeededStore(f"sqlite:///{tmp_path / 'crowdgauge.db'}")) as store:
        yield store


@pytest.fixture
def run_keys(store, tmp_path):
    def run_keys(*arguments):
        command = ["keys", *arguments, "--data-dir", str(tmp_path)]
        return CliRunner().invoke(app, command, catch_exceptions=False).stdout

    return run_keys


def test_key_is_created_listed_and_revoked_while_server_runs(store, run_keys):
    with ApiServer(store) as server:
        secret = run_keys("create", "front desk", "--role", "operator", "--camera", "door").strip()
        client = server.create_client(RestClient, secret)

        assert [camera["id"] for camera in client.ListCameras()["cameras"]] == ["door"]
        assert "front desk  operator  door" in run_keys("list")
        assert secret not in run_keys("list")

        run_keys("revoke", "front desk")
        wait_until(lambda: client.http.get("/v1/site").status_code == 401)
        records = server.create_client(RestClient).ListAuditRecords()["records"]
        assert [(record["actor"], record["operation"]) for record in records] == [
            ("(command)", "RevokeKey"),
            ("(command)", "CreateKey"),
        ]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["create", "desk"], "taken"),
        (["create", "a", "--camera", "dor"], "did you mean 'door'"),
        (["create", "[red]"], "an id is"),
        (["revoke", "x"], "no key"),
    ],
)
def test_invalid_argument_raises_user_error(run_keys, arguments, expected_message):
    run_keys("create", "desk")
    with pytest.raises(UserError, match=expected_message):
        run_keys(*arguments)


def test_key_with_space_and_lifetime_is_stored(store, run_keys):
    run_keys("create", "tenant", "--space", "hall", "--expires-in-days", "2")
    with store.database.read() as connection:
        (key,) = read_keys(connection)
    assert (key.spaces, key.cameras) == (["hall"], [])
    assert key.expires_at - key.created_at == pytest.approx(2 * 86_400, abs=60)
    assert "hall" in run_keys("list")
