"""Changing cameras, drawings, spaces, rules and the whole site."""

import pytest

from crowdgauge.config import parse_site
from tests.api.clients import RestClient
from tests.api.harness import ApiServer

LIFT_CAMERA = {"id": "lift", "source": "rtsp://cam:p@ss/w#rd@192.0.2.7/main?token=abc123"}
LINE = {"id": "gate", "start": [0, 0.5], "end": [1, 0.5]}
ZONE = {"id": "queue", "polygon": [[0, 0], [1, 0], [1, 1]]}


def read_stored_source(store):
    return store.read_config().entries["camera", "lift"].resource.source


def test_camera_secret_is_stored_encrypted_and_never_returned(api, store, tmp_path):
    created = api.CreateCamera(camera=LIFT_CAMERA)
    assert created["source"] == "rtsp://cam:***@192.0.2.7/main?***"

    updated = api.UpdateCamera(camera_id="lift", camera=created | {"name": "Lift 2"})

    assert updated["name"] == "Lift 2"
    assert read_stored_source(store).password == "p@ss/w#rd"
    responses = [api.ListCameras(), api.ExportSite(), api.ListAuditRecords(), api.ListStates()]
    responses.append(api.expect_error("CreateCamera", camera=LIFT_CAMERA | {"fps": -1}))
    database_bytes = b"".join(file.read_bytes() for file in tmp_path.glob("site.db*"))
    for secret in ("w#rd", "w%23rd", "abc123", "file-secret"):
        assert secret not in str(responses)
        assert secret.encode() not in database_bytes


@pytest.mark.parametrize(
    "old_text, new_text", [("2.7", "2.8"), ("2.7", "2.7:8554"), ("rtsp:", "rtsps:")]
)
def test_changed_url_requires_password_again(api, store, old_text, new_text):
    created = api.CreateCamera(camera=LIFT_CAMERA)
    moved_camera = created | {"source": created["source"].replace(old_text, new_text)}

    error = api.expect_error("UpdateCamera", camera_id="lift", camera=moved_camera)

    assert error.fields == ["camera.source"]
    assert "secret again" in error.detail
    assert read_stored_source(store).host == "192.0.2.7"


def test_changed_certificate_requires_password_again(api):
    tls_camera = LIFT_CAMERA | {"source": LIFT_CAMERA["source"].replace("rtsp:", "rtsps:")}
    created = api.CreateCamera(
        camera=tls_camera | {"certificate": "sha256 Fingerprint=" + "AB:" * 31 + "CD"}
    )
    assert created["certificate"] == "ab" * 31 + "cd"
    assert created["certificate"] in str(api.ExportSite())

    unchecked_certificate = {"certificate": "unchecked"}
    error = api.expect_error(
        "UpdateCamera", camera_id="lift", camera=created | unchecked_certificate
    )

    assert "secret again" in error.detail
    assert (
        api.UpdateCamera(camera_id="lift", camera=tls_camera | unchecked_certificate)["certificate"]
        == "unchecked"
    )


@pytest.mark.parametrize(
    "change, field",
    [
        ({"certificate": "ab" * 20}, "camera.certificate"),
        ({"certificate": "ab" * 32}, "camera.certificate"),
        ({"source": "/recordings/yard.mp4"}, "camera.source"),
        ({"source": "file:///recordings/yard.mp4"}, "camera.source"),
        ({"source": "webcam"}, "camera.source"),
        ({"source": "demo:lobby"}, "camera.source"),
        ({"source": "rtsp://localhost/main"}, "camera.source"),
        ({"model": "/models/mine.onnx"}, "camera.model"),
        ({"transport": "udp"}, "camera.transport"),
        ({"id": "a/b"}, "camera.id"),
        ({"id": "=cmd"}, "camera.id"),
        ({"name": "one\ntwo"}, "camera.name"),
        ({"fps": 0}, "camera.fps"),
        (
            {"zones": [ZONE | {"polygon": [[0, 0], [640, 0], [1, 1]]}]},
            "camera.zones[0].polygon[1][0]",
        ),
    ],
)
def test_invalid_camera_error_names_field(api, change, field):
    error = api.expect_error("CreateCamera", camera=LIFT_CAMERA | change)

    assert (error.reason, error.fields) == ("invalid", [field])
    assert api.expect_error("GetCamera", camera_id="lift").reason == "not_found"
    assert api.ListAuditRecords()["records"] == []


def test_allow_loopback_permits_loopback_source(store):
    with ApiServer(store, allow_loopback=True) as server:
        camera = {"id": "own", "source": f"rtsp://127.0.0.1:{server.port}/main"}
        assert server.create_client(RestClient).CreateCamera(camera=camera)["origin"] == "api"


def test_stale_write_is_rejected(api):
    first_response = api.CreateCamera(camera=LIFT_CAMERA)
    second_response = api.CreateLine(
        camera_id="lift", line=LINE, revision=first_response["revision"]
    )

    stale_fields = {"camera_id": "lift", "revision": first_response["revision"]}
    assert (
        api.expect_error("UpdateCamera", camera_id="lift", camera=first_response).reason == "stale"
    )
    assert api.expect_error("CreateZone", zone=ZONE, **stale_fields).reason == "stale"
    assert api.expect_error("DeleteCamera", **stale_fields).reason == "stale"
    assert api.GetCamera(camera_id="lift") == second_response


def test_revision_is_usable_as_etag(http):
    etag = http.post("/v1/cameras", json=LIFT_CAMERA).headers["etag"]

    def put_camera(name):
        return http.put(
            "/v1/cameras/lift", json=LIFT_CAMERA | {"name": name}, headers={"if-match": etag}
        )

    assert [put_camera("first").status_code, put_camera("second").status_code] == [200, 412]


def test_ids_are_caller_defined_and_unique(api):
    camera = LIFT_CAMERA | {"id": "Tür 一.2"}
    api.CreateCamera(camera=camera)
    api.CreateLine(camera_id="Tür 一.2", line=LINE)

    assert api.GetCameraState(camera_id="Tür 一.2")["lines"] == {"gate": {"in": 0, "out": 0}}
    assert api.expect_error("CreateCamera", camera=camera).reason == "exists"
    assert api.expect_error("CreateLine", camera_id="Tür 一.2", line=LINE).reason == "exists"
    assert api.expect_error("UpdateCamera", camera_id="Tür 一.2", camera=LIFT_CAMERA).fields == [
        "camera.id"
    ]
    assert api.expect_error("DeleteZone", camera_id="Tür 一.2", zone_id="no").fields == ["zone_id"]


def test_site_file_resources_are_read_only(api):
    door_camera = api.GetCamera(camera_id="door")

    assert door_camera["origin"] == "file"
    assert (
        api.expect_error("UpdateCamera", camera_id="door", camera=door_camera).reason == "read_only"
    )
    assert api.expect_error("CreateZone", camera_id="door", zone=ZONE).reason == "read_only"
    assert api.expect_error("DeleteSpace", space_id="hall").reason == "read_only"


def test_referential_integrity_is_enforced(api):
    api.CreateCamera(camera=LIFT_CAMERA | {"lines": [LINE]})
    space = {"id": "car", "doors": [{"camera": "lift", "line": "gaet"}]}

    error = api.expect_error("CreateSpace", space=space)
    assert error.fields == ["space.doors[0].line"]
    assert "did you mean 'gate'" in error.detail

    api.CreateSpace(space=space | {"doors": [{"camera": "lift", "line": "gate"}]})
    assert api.expect_error("DeleteLine", camera_id="lift", line_id="gate").reason == "in_use"
    assert "'car'" in api.expect_error("DeleteCamera", camera_id="lift").detail


def test_camera_list_is_paginated(api):
    for index in range(3):
        api.CreateCamera(camera=LIFT_CAMERA | {"id": f"c{index}"})

    first_response = api.ListCameras(limit=3)
    second_response = api.ListCameras(limit=3, cursor=first_response["next_cursor"])

    ids = [camera["id"] for camera in first_response["cameras"] + second_response["cameras"]]
    assert (ids, second_response["next_cursor"]) == (["c0", "c1", "c2", "door", "yard"], None)
    assert api.expect_error("ListCameras", limit=0).fields == ["limit"]


def test_applying_exported_site_changes_nothing(api, store):
    api.CreateCamera(camera=LIFT_CAMERA | {"name": "${HOME}"})
    exported_yaml = api.ExportSite()["data"]

    assert [camera.id for camera in parse_site(exported_yaml.decode()).cameras] == [
        "door",
        "lift",
        "yard",
    ]
    assert api.ApplySite(yaml=exported_yaml)["changes"] == []
    assert read_stored_source(store).password == "p@ss/w#rd"


def test_apply_site_is_idempotent_and_dry_run_saves_nothing(api, store, monkeypatch):
    monkeypatch.setenv("PRIVATE", "the server's own")
    api.CreateCamera(camera=LIFT_CAMERA)
    yaml = b"\xef\xbb\xbfcameras:\r\n- {id: 7, source: 'rtsp://192.0.2.8/a', name: '${PRIVATE}'}"
    changes = [
        {"action": "create", "kind": "camera", "id": "7"},
        {"action": "delete", "kind": "camera", "id": "lift"},
    ]
    original_config = store.read_config()

    dry_run = api.ApplySite(yaml=yaml, dry_run=True)
    assert (dry_run["changes"], store.read_config()) == (changes, original_config)

    assert api.ApplySite(yaml=yaml, revision=dry_run["revision"])["changes"] == changes
    assert api.ApplySite(yaml=yaml)["changes"] == []
    assert api.expect_error("ApplySite", yaml=yaml, revision=dry_run["revision"]).reason == "stale"
    assert api.GetCamera(camera_id="7")["name"] == "${PRIVATE}"
    assert [record["operation"] for record in api.ListAuditRecords()["records"]] == [
        "ApplySite",
        "CreateCamera",
    ]


@pytest.mark.parametrize(
    "yaml, reason, fields",
    [
        (b"cameras: [{id: a, source: /recordings/a.mp4}]", "invalid", ["cameras[0].source"]),
        (b"cameras: [{id: yard, source: /recordings/other.mp4}]", "read_only", []),
        (b"camreas: []", "invalid", ["yaml"]),
        (b"\xff\xfe", "invalid", ["yaml"]),
    ],
)
def test_invalid_site_changes_nothing(api, store, yaml, reason, fields):
    original_config = store.read_config()
    error = api.expect_error("ApplySite", yaml=yaml)
    assert (error.reason, error.fields, store.read_config()) == (reason, fields, original_config)
