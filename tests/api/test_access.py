"""API keys, their scopes, and the audit log."""

import pytest

from crowdgauge.store.keys import revoke_key
from tests.api.clients import ApiCallError
from tests.api.harness import ApiServer


def test_no_default_key_exists(store, protocol):
    with ApiServer(store, api_key=" ") as server:
        for key in (None, "None", "environment", "test-admin-key"):
            assert (
                server.create_client(protocol, key).expect_error("GetSite").reason
                == "unauthenticated"
            )


def test_key_secret_is_returned_once_and_stored_as_digest(server, api, protocol, tmp_path):
    secret = api.CreateKey(key={"id": "wall"})["secret"]

    assert server.create_client(protocol, secret).GetSite()["id"] == "mall"
    assert secret not in str([api.ListKeys(), api.ListAuditRecords()])
    assert all(secret.encode() not in file.read_bytes() for file in tmp_path.glob("site.db*"))
    for existing_id in ("wall", "environment"):
        assert api.expect_error("CreateKey", key={"id": existing_id}).fields == ["key.id"]


@pytest.mark.parametrize("operation", ["WatchStates", "WatchEvents"])
def test_revoking_key_in_database_closes_its_streams(server, store, protocol, operation):
    viewer = server.create_client(protocol, store.create_key("viewer"))
    stream = getattr(viewer, operation)()

    with store.database.write() as connection:
        revoke_key(connection, "viewer")

    with pytest.raises(ApiCallError, match="unauthenticated"):
        list(stream)
    assert viewer.expect_error("GetSite").reason == "unauthenticated"


def test_revoked_key_is_rejected_immediately_on_same_replica(server, api, store, protocol):
    viewer = server.create_client(protocol, store.create_key("viewer"))
    viewer.GetSite()
    api.RevokeKey(key_id="viewer")
    assert viewer.expect_error("GetSite").reason == "unauthenticated"


def test_limited_key_reads_only_its_cameras(server, store, protocol):
    store.append_crossings([1], "door")
    store.append_crossings([2], "yard")
    store.fire_alert()
    yard_client = server.create_client(protocol, store.create_key("viewer", ["yard"]))
    start_cursor = yard_client.ListEvents()["events"][0]["cursor"].rpartition("-")[0] + "-0"

    responses = [
        yard_client.ListCameras(),
        yard_client.ListSpaces(),
        yard_client.ListAlertRules(),
        yard_client.ListAlerts(),
    ]
    responses += [
        yard_client.ListStates(),
        yard_client.WatchStates().first_message,
        yard_client.ListEvents(),
        yard_client.GetHistory(),
    ]
    responses += [
        yard_client.ExportHistory(),
        next(iter(yard_client.WatchEvents(cursor=start_cursor))),
    ]

    assert [name for name in ("door", "hall", "busy") if name in str(responses)] == []
    assert str(responses).count("'camera_id': 'yard'") == 5
    for camera_id in ("door", "nowhere"):
        assert yard_client.expect_error("GetCameraState", camera_id=camera_id).reason == "forbidden"
    assert yard_client.expect_error("ListEvents", space_id="hall").reason == "forbidden"


def test_limited_key_covers_only_spaces_and_rules_of_its_cameras(server, store, protocol):
    door_client = server.create_client(protocol, store.create_key("operator", ["door"]))
    rule = {"id": "full", "kind": "capacity", "space": "hall"}

    assert door_client.GetOwnKey() == {
        "id": "operator-door",
        "role": "operator",
        "cameras": ["door"],
        "spaces": [],
        "expires_at": None,
    }
    assert door_client.GetSpaceState(space_id="hall")["capacity"] == 50
    assert door_client.CreateAlertRule(rule=rule)["id"] == "full"
    other_camera_rule = {"id": "full", "kind": "camera", "camera": "yard"}
    assert (
        door_client.expect_error("UpdateAlertRule", rule_id="full", rule=other_camera_rule).reason
        == "forbidden"
    )


def test_audit_log_records_changes_but_not_reads(api):
    api.CreateKey(key={"id": "wall", "role": "operator"})
    api.ListKeys()
    api.RevokeKey(key_id="wall")

    first_page = api.ListAuditRecords(limit=1)
    second_page = api.ListAuditRecords(limit=1, cursor=first_page["next_cursor"])

    assert [
        (record["actor"], record["operation"], record["request"])
        for record in first_page["records"] + second_page["records"]
    ] == [
        ("environment", "RevokeKey", {"key_id": "wall"}),
        ("environment", "CreateKey", {"key": {"id": "wall", "role": "operator"}}),
    ]
    assert second_page["next_cursor"] is None


def test_key_for_unknown_camera_is_rejected(api):
    assert api.expect_error("CreateKey", key={"id": "wall", "cameras": ["dor"]}).reason == "invalid"
    assert api.ListAuditRecords()["records"] == []


def test_misspelled_camera_in_key_or_webhook_gets_suggestion(api):
    for name, field, extra_fields in (
        ("CreateKey", "key", {}),
        ("CreateWebhook", "webhook", {"url": "https://192.0.2.9/hooks"}),
    ):
        error = api.expect_error(
            name, **{field: {"id": "desk", "cameras": ["dor"], **extra_fields}}
        )
        assert error.fields == [f"{field}.cameras"]
        assert "did you mean 'door'" in error.detail
