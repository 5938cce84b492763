"""Merge patches, and the label filters of resources."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.clients import RestClient
from tests.api.test_webhooks import WEBHOOK, read_decrypted_secrets

SOURCE = "rtsp://cam:hunter2@192.0.2.7/main"
CAMERA = {
    "id": "lift",
    "source": SOURCE,
    "fps": 5,
    "labels": {"floor": "2", "wing": "east"},
    "lines": [{"id": "gate", "start": [0, 0.5], "end": [1, 0.5]}],
}


def test_patch_changes_only_its_fields_and_keeps_secrets(api, store):
    camera = api.CreateCamera(camera=CAMERA)

    patch = {"name": "Lift", "fps": None, "max_side": 640, "labels": {"wing": None, "desk": "a"}}
    patched = api.PatchCamera(camera_id="lift", patch=patch)

    expected_fields = {
        "name": "Lift",
        "fps": 10,
        "max_side": 640,
        "revision": camera["revision"] + 1,
    }
    assert patched == camera | expected_fields | {"labels": {"floor": "2", "desk": "a"}}
    assert store.read_config().entries["camera", "lift"].resource.source.password == "hunter2"
    api.PatchCamera(camera_id="lift", patch={"source": SOURCE.replace("hunter2", "hunter3")})
    assert "hunter" not in str(api.ListAuditRecords())
    api.CreateWebhook(webhook=WEBHOOK)
    assert api.PatchWebhook(webhook_id="desk", patch={"name": "Desk"})["name"] == "Desk"
    assert read_decrypted_secrets(store)[0] == WEBHOOK["url"]


def test_invalid_patch_is_rejected(api):
    revision = api.CreateCamera(camera=CAMERA)["revision"]
    for fields, expected_error in [
        ({"patch": {"fsp": 1}}, ("invalid", ["camera.fsp"])),
        ({"patch": {"fsp": None}}, ("invalid", ["camera.fsp"])),
        ({"patch": {"source": None}}, ("invalid", ["camera.source"])),
        ({"patch": {"id": "other"}}, ("invalid", ["camera.id"])),
        ({"patch": {"transport": "udp"}}, ("invalid", ["camera.transport"])),
        ({"patch": {"fps": 1}, "revision": revision - 1}, ("stale", ["revision"])),
        ({"patch": {"fps": 1, "revision": revision - 1}}, ("stale", ["revision"])),
        ({"patch": {"fps": 1}, "camera_id": "door"}, ("read_only", ["camera_id"])),
    ]:
        error = api.expect_error("PatchCamera", **{"camera_id": "lift", **fields})
        assert (error.reason, error.fields) == expected_error, fields
    error = api.expect_error("PatchLine", camera_id="lift", line_id="other", patch={"name": "a"})
    assert error.reason == "not_found"
    assert api.GetCamera(camera_id="lift")["revision"] == revision


def test_concurrent_patches_all_take_effect(server):
    api, keys = server.create_client(RestClient), [f"key{index}" for index in range(12)]
    api.CreateCamera(camera=CAMERA)

    def add_label(key):
        api.PatchLine(camera_id="lift", line_id="gate", patch={"labels": {key: "1"}})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_label, keys))
    assert api.GetCamera(camera_id="lift")["lines"][0]["labels"] == dict.fromkeys(keys, "1")


@pytest.mark.parametrize("protocol", [RestClient])
def test_lists_and_state_stream_filter_by_label(api, store):
    api.CreateCamera(camera=CAMERA)
    space = {"id": "car", "doors": [{"camera": "lift", "line": "gate"}], "labels": {"floor": "2"}}
    api.CreateSpace(space=space)
    store.fire_alert()
    stream = api.WatchStates(label="floor=2")
    stream.close()

    assert [item["id"] for item in api.ListCameras(label="floor=2")["cameras"]] == ["lift"]
    assert [item["id"] for item in api.ListSpaces(label="floor=2")["spaces"]] == ["car"]
    for states in (api.ListStates(label="floor=2"), stream.first_message):
        assert [item["camera_id"] for item in states["cameras"]] == ["lift"]
        assert [item["space_id"] for item in states["spaces"]] == ["car"]
    for term, expected_count in (("desk=north", 1), ("desk=south", 0)):
        assert len(api.ListAlerts(label=term)["alerts"]) == expected_count
        assert len(api.ListAlertRules(label=term)["rules"]) == expected_count
