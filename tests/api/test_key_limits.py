"""Keys that expire, and keys that are limited to spaces."""

import time
from contextlib import closing

import pytest
from sqlalchemy import update

from crowdgauge.api.auth.scope import SPACE_SCOPED_OPERATIONS
from crowdgauge.errors import UserError
from crowdgauge.store import access_tables, keys
from crowdgauge.store.database import Database, update_schema
from tests.api.clients import OPERATIONS_BY_NAME, ApiCallError, RestClient
from tests.api.test_every_operation import call_every_operation, normalize_response

DOOR = {"camera": "door", "line": "sill"}


def test_space_key_reads_nothing_else_through_any_operation(server, store):
    admin = server.create_client(RestClient)
    tenant = server.create_client(RestClient, store.create_key("admin", spaces=["hall"]))
    store.append_crossings([1])
    successful_names = set()

    for name, fields in call_every_operation(store):
        operation = OPERATIONS_BY_NAME[name]
        unfiltered_requests = (
            [{}] if operation.method == "GET" and "{" not in operation.path else []
        )
        for request in [dict(fields), *unfiltered_requests]:
            try:
                response = str(normalize_response(tenant.call(operation, request)))
            except ApiCallError as error:
                assert error.reason == "forbidden" or (not request and error.reason == "invalid"), (
                    name
                )
                continue
            successful_names.add(name)
            assert operation.method == "GET", name
            for other_id in ("yard", "lift", "car", "busy", "night", "mat", "line.crossed"):
                assert repr(other_id) not in response, name
        normalize_response(admin.call(operation, dict(fields)))

    assert {"ListStates", "GetHistory"} < successful_names < SPACE_SCOPED_OPERATIONS
    assert SPACE_SCOPED_OPERATIONS.issubset(OPERATIONS_BY_NAME)


def test_space_key_operates_its_space_but_cannot_change_its_members(server, api, protocol):
    space = {"id": "shop", "doors": [DOOR]}
    api.CreateSpace(space=space)
    secret = api.CreateKey(key={"id": "tenant", "role": "operator", "spaces": ["shop"]})["secret"]
    tenant = server.create_client(protocol, secret)

    states = tenant.ListStates()
    assert (states["cameras"], len(states["spaces"])) == ([], 1)
    assert tenant.UpdateSpace(space_id="shop", space=space | {"capacity": 9})["capacity"] == 9
    tenant.CorrectSpace(space_id="shop", correction={"occupancy": 3})
    tenant.CreateAlertRule(rule={"id": "full", "kind": "capacity", "space": "shop"})
    assert [rule["id"] for rule in tenant.ListAlertRules()["rules"]] == ["full"]

    other_members = {"id": "shop", "zones": [{"camera": "door", "zone": "mat"}]}
    errors = [
        tenant.expect_error("UpdateSpace", space_id="shop", space=other_members),
        tenant.expect_error("GetSpaceState", space_id="hall"),
        tenant.expect_error("GetSpaceState", space_id="nowhere"),
        tenant.expect_error("GetSnapshot", camera_id="door"),
        tenant.expect_error("ListEvents", camera_id="door"),
    ]
    assert {error.reason for error in errors} == {"forbidden"}


def test_key_with_cameras_and_spaces_covers_both(server, store):
    client = server.create_client(RestClient, store.create_key("viewer", ["yard"], ["hall"]))
    assert client.GetCameraState(camera_id="yard")
    assert client.GetSpaceState(space_id="hall")["capacity"] == 50
    assert client.expect_error("GetCameraState", camera_id="door").reason == "forbidden"


def test_expiry_ends_calls_and_streams(server, api, store, protocol):
    secret = api.CreateKey(key={"id": "guest", "expires_at": "2099-07-01T00:00:00Z"})["secret"]
    guest = server.create_client(protocol, secret)
    assert guest.GetOwnKey()["expires_at"] == "2099-07-01T00:00:00Z"
    stream = guest.WatchEvents()

    with store.database.write() as connection:
        connection.execute(update(access_tables.keys).values(expires_at=time.time()))

    with pytest.raises(ApiCallError, match="'guest' has expired"):
        list(stream)
    assert guest.expect_error("GetSite").reason == "unauthenticated"


def test_invalid_limits_name_their_field(server):
    api = server.create_client(RestClient)
    for field_name, value in (("expires_at", "2020-01-01"), ("spaces", ["hal"])):
        error = api.expect_error("CreateKey", key={"id": "guest", field_name: value})
        assert error.fields == [f"key.{field_name}"]
    api.CreateKey(key={"id": "guest", "expires_at": "2099-01-01T00:00"})
    assert api.ListKeys()["keys"][0]["expires_at"] == "2099-01-01T00:00:00Z"


def test_released_schema_rejects_limits_that_it_cannot_store(tmp_path):
    update_schema(url := f"sqlite:///{tmp_path}/site.db", "initial")
    with closing(Database(url)) as database, database.write() as connection:
        with pytest.raises(UserError, match="upgrade the site"):
            keys.create_key(connection, "guest", "viewer", expires_at=time.time() + 60)
        assert keys.read_keys(connection) == []
