"""Every operation, over both protocols, on both databases, with every kind of key."""

import io
from contextlib import closing
from zipfile import ZipFile

import pytest
from PIL import Image

from crowdgauge.api.operations import OPERATIONS, onvif
from crowdgauge.store.keys import ROLES
from crowdgauge.store.receivers import add_dead_letter
from crowdgauge.video.onvif.streams import list_streams
from tests.api.clients import OPERATIONS_BY_NAME, GrpcClient, MessageStream, RestClient
from tests.api.floor_calls import call_floor_operations
from tests.api.harness import SITE_YAML, ApiServer, SeededStore
from tests.api.recordings import call_recording_operations
from tests.detection.markers import draw_markers
from tests.support.onvif import PASSWORD, USER, serve_onvif_device

ZONE = {"id": "queue", "polygon": [[0, 0], [1, 0], [1, 1]], "kind": "queue"}
LINE = {"id": "gate", "start": [0, 0.5], "end": [1, 0.5]}
CAMERA = {
    "id": "lift",
    "source": "rtsp://cam:secret@192.0.2.7/main",
    "ignore": [[[0, 0], [0.1, 0], [0, 0.1]]],
    "labels": {"floor": "2"},
    "calibration": {
        "points": [{"image": [x, y], "floor": [4 * x, 3 * y]} for x in (0, 1) for y in (0, 1)]
    },
}
SPACE = {"id": "car", "doors": [{"camera": "lift", "line": "gate"}], "reset_at": "03:00"}
RULE = {
    "id": "night",
    "kind": "out_of_hours",
    "space": "car",
    "hours": [{"days": ["mon"], "open": "08:00", "close": "18:00"}],
    "clear_seconds": 0,
}
WEBHOOK = {"id": "desk", "url": "https://desk.test/hook?token=secret", "types": ["alert.fired"]}
TIME_RANGE = {"since": "2026-03-28T00:00:00Z", "until": "2026-03-31T00:00:00Z"}

# These differ from run to run.
VOLATILE_FIELDS = {
    "address",
    "time",
    "age_seconds",
    "cursor",
    "next_cursor",
    "secret",
    "since",
    "until",
    "timestamp",
}
VOLATILE_FIELDS |= {"created_at", "acknowledged_at", "parked_at", "committed_at"}
VOLATILE_FIELDS |= {"started_at", "ends_at", "completed_at", "uploaded_at"}


def call_every_operation(store):
    """Yield the name and request fields of each operation, in an order in which all succeed."""
    camera_field, pixels = {"camera_id": "lift"}, draw_markers([(0.25, 0.5), (0.75, 0.5)])
    png_buffer = io.BytesIO()
    Image.fromarray(pixels).save(png_buffer, "PNG")
    alert_field = {"alert_id": store.fire_alert()}
    yield "CreateCamera", {"camera": CAMERA}
    yield "UpdateCamera", {**camera_field, "camera": CAMERA | {"fps": 5}}
    yield "CreateZone", {**camera_field, "zone": ZONE}
    yield "UpdateZone", {**camera_field, "zone_id": "queue", "zone": ZONE | {"area_m2": 3}}
    yield "CreateLine", {**camera_field, "line": LINE}
    yield "UpdateLine", {**camera_field, "line_id": "gate", "line": LINE | {"name": "Tür 一"}}
    yield "PatchCamera", {**camera_field, "patch": {"labels": {"wing": "east"}}}
    yield "PatchZone", {**camera_field, "zone_id": "queue", "patch": {"area_m2": None}}
    yield "PatchLine", {**camera_field, "line_id": "gate", "patch": {"end": [1, 0.25]}}
    yield "GetCamera", camera_field
    yield "ConfirmView", camera_field
    drawing = {"zones": [ZONE], "lines": [LINE], "calibration": CAMERA["calibration"]}
    for name in ("CheckDrawing", "ExportDrawing", "UpdateDrawing"):
        yield name, {**camera_field, "drawing": drawing}
    yield "GetFloor", camera_field
    yield "ListCameras", {}
    with serve_onvif_device() as address, pytest.MonkeyPatch.context() as monkeypatch:
        # The mock is on loopback, which this server does not allow.
        monkeypatch.setattr(onvif, "list_streams", lambda *args: list_streams(*args[:2], True))
        yield "DiscoverOnvifDevices", {}
        yield (
            "ListOnvifStreams",
            {"device": {"address": address, "user": USER, "password": PASSWORD}},
        )
    yield "CreateSpace", {"space": SPACE}
    yield "UpdateSpace", {"space_id": "car", "space": SPACE | {"capacity": 8}}
    yield "PatchSpace", {"space_id": "car", "patch": {"capacity": 9}}
    yield "GetSpace", {"space_id": "car"}
    yield "ListSpaces", {}
    yield from call_floor_operations(png_buffer.getvalue())
    yield "CreateAlertRule", {"rule": RULE}
    yield "UpdateAlertRule", {"rule_id": "night", "rule": RULE | {"severity": "critical"}}
    yield "PatchAlertRule", {"rule_id": "night", "patch": {"name": "Night"}}
    yield "GetAlertRule", {"rule_id": "night"}
    yield "ListAlertRules", {}
    yield "GetCameraState", camera_field
    yield "GetSpaceState", {"space_id": "car"}
    yield "ListStates", {}
    yield "WatchStates", {}
    yield "CorrectSpace", {"space_id": "car", "correction": {"occupancy": 0}}
    yield "AcknowledgeAlert", {**alert_field, "acknowledgement": {"note": "Seen"}}
    yield "ListAlertSnapshots", alert_field
    yield "GetAlert", alert_field
    yield "ListAlerts", {"open": True}
    yield "ListEvents", {}
    yield "WatchEvents", {}
    yield "GetHistory", {**camera_field, **TIME_RANGE, "interval": "day"}
    yield "ExportHistory", {**camera_field, **TIME_RANGE, "interval": "day"}
    yield "GetReport", {**camera_field, **TIME_RANGE, "interval": "week", "compare": True}
    yield "ExportReport", {**camera_field, **TIME_RANGE, "interval": "day"}
    yield "ListSeries", {}
    yield "ListGaps", camera_field
    yield "GetHeatmap", camera_field
    yield "RenderHeatmap", camera_field
    store.publish_frame(pixels, "lift")
    yield "GetSnapshot", camera_field
    store.publish_frame(pixels, "lift")
    yield "GetView", camera_field
    yield "CountPicture", {**camera_field, "picture": png_buffer.getvalue()}
    yield from call_recording_operations(store, "lift")
    yield "CreateWebhook", {"webhook": WEBHOOK}
    yield "UpdateWebhook", {"webhook_id": "desk", "webhook": WEBHOOK | {"minute_rollups": True}}
    yield "PatchWebhook", {"webhook_id": "desk", "patch": {"name": "Desk"}}
    # The fake resolver knows no desk.test, so nothing is sent.
    yield "TestWebhook", {"webhook_id": "desk"}
    yield "GetWebhook", {"webhook_id": "desk"}
    yield "ListWebhooks", {}
    with store.database.write() as connection:
        add_dead_letter(
            connection,
            "webhook:desk",
            "m1",
            '{"type": "alert.fired"}',
            "the receiver returned HTTP 400",
        )
    yield "ResendParkedMessages", {"receiver_id": "webhook:desk"}
    yield "ListParkedMessages", {"receiver_id": "webhook:desk"}
    yield "ListReceivers", {}
    yield "DeleteWebhook", {"webhook_id": "desk"}
    yield "CreateKey", {"key": {"id": "wall", "cameras": ["lift"]}}
    yield "ListKeys", {}
    yield "GetOwnKey", {}
    yield "RevokeKey", {"key_id": "wall"}
    yield "GetSite", {}
    store.set_site(SITE_YAML.replace("site: {id: mall, timezone: Europe/London}", ""))
    yield "UpdateSite", {"site": {"name": "Mall"}}
    yield "ExportSite", {}
    yield "ApplySite", {"yaml": b"cameras: []", "dry_run": True}
    yield "DeleteAlertRule", {"rule_id": "night"}
    yield "DeleteSpace", {"space_id": "car"}
    yield "DeleteLine", {**camera_field, "line_id": "gate"}
    yield "DeleteZone", {**camera_field, "zone_id": "queue"}
    yield "DeleteCamera", camera_field
    yield "ListAuditRecords", {}


def normalize_response(value):
    if isinstance(value, MessageStream):
        value.close()
        return normalize_response(value.first_message)
    if isinstance(value, list):
        return [normalize_response(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "delivered" in value:
        assert value.pop("body")  # It has a random id.
    if value.get("content_type") == "application/zip":
        return ZipFile(io.BytesIO(value["data"])).namelist()
    if value.get("status") == "recording":
        value |= {"id": None, "expires_at": None}
    if "url" in value:
        assert value.pop("secret", None) is None
    if "names" in value:  # REST omits an event's unset payload fields.
        value = {key: item for key, item in value.items() if item is not None}
    volatile_fields = VOLATILE_FIELDS | ({"id"} if "timestamp" in value else set())
    return {
        key: item is None if key in volatile_fields else normalize_response(item)
        for key, item in value.items()
    }


def collect_responses(url, model, protocol):
    with closing(SeededStore(url)) as store, ApiServer(store, model, store.media) as server:
        api = server.create_client(protocol)
        return {
            name: normalize_response(api.call(OPERATIONS_BY_NAME[name], dict(fields)))
            for name, fields in call_every_operation(store)
        }


def test_protocols_and_databases_return_identical_responses(tmp_path, postgres_server, model):
    rest_responses = collect_responses(f"sqlite:///{tmp_path}/rest.db", model, RestClient)
    grpc_responses = collect_responses(f"sqlite:///{tmp_path}/grpc.db", model, GrpcClient)
    postgres_responses = collect_responses(postgres_server.url, model, RestClient)

    assert rest_responses.keys() == OPERATIONS_BY_NAME.keys()
    for name, response in rest_responses.items():
        assert grpc_responses[name] == response, name
        assert postgres_responses[name] == response, name
    assert "secret@" not in str(rest_responses)
    assert "token=" not in str(rest_responses)


def test_every_operation_enforces_role_and_scope(server, store, protocol):
    clients = {role: server.create_client(protocol, store.create_key(role)) for role in ROLES}
    limited_client = server.create_client(protocol, store.create_key("admin", ["yard"]))
    unauthenticated_clients = [
        server.create_client(protocol, key) for key in (None, "cg_not-a-key")
    ]

    for name, fields in call_every_operation(store):
        operation = OPERATIONS_BY_NAME[name]
        for client in unauthenticated_clients:
            assert client.expect_error(name, **fields).reason == "unauthenticated", name
        for role in ROLES[: ROLES.index(operation.role)]:
            assert clients[role].expect_error(name, **fields).reason == "forbidden", name
        names_other_cameras = fields.keys() - {"open"}
        if operation.requires_site_scope or names_other_cameras:
            assert limited_client.expect_error(name, **fields).reason == "forbidden", name
        normalize_response(clients[operation.role].call(operation, dict(fields)))


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.name)
def test_viewer_role_is_read_only(operation):
    assert operation.method == "GET" or operation.role != "viewer"
