"""Cameras, and their zones and lines."""

from typing import Literal

from pydantic import ValidationError

from crowdgauge.api.auth.address_policy import check_camera_policy
from crowdgauge.api.context import CallContext
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.fields import Revision, create_example_config
from crowdgauge.api.merge_patch import MergePatch, patch_resource
from crowdgauge.api.operation import Operation, define_operation
from crowdgauge.api.pagination import DEFAULT_PAGE_SIZE, Cursor, PagedResponse, PageSize
from crowdgauge.api.resource_editor import (
    ResourceEditor,
    ResourceMetadata,
    check_id_unchanged,
    create_duplicate_id_error,
)
from crowdgauge.config import Camera as CameraConfig
from crowdgauge.config import Line, Zone, describe_validation_error
from crowdgauge.config.fields import Id
from crowdgauge.config.label_selector import LabelTerms
from crowdgauge.store.reference_views import reset_reference_view


class Camera(ResourceMetadata, CameraConfig):
    """A video source with its zones and lines, in the format of the site file."""

    model_config = create_example_config(
        id="entrance",
        source="rtsp://user:password@192.0.2.10/main",
        zones=[{"id": "mat", "polygon": [[0.1, 0.5], [0.9, 0.5], [0.9, 1], [0.1, 1]]}],
        lines=[{"id": "door", "start": [0.1, 0.5], "end": [0.9, 0.5]}],
    )


class ListCamerasResponse(PagedResponse):
    """Cameras, sorted by id."""

    cameras: list[Camera]


CAMERA_EDITOR = ResourceEditor("camera", "camera", CameraConfig, Camera)
CAMERA_PATH = "/v1/cameras/{camera_id}"
_ZONE_PATH = CAMERA_PATH + "/zones/{zone_id}"
_LINE_PATH = CAMERA_PATH + "/lines/{line_id}"


@define_operation("GET /v1/cameras", "viewer")
def list_cameras(
    call: CallContext,
    label: LabelTerms = (),
    limit: PageSize = DEFAULT_PAGE_SIZE,
    cursor: Cursor = None,
) -> ListCamerasResponse:
    """List the cameras."""
    cameras, next_cursor = CAMERA_EDITOR.list_resources(call, cursor, limit, label)
    return ListCamerasResponse.model_construct(cameras=cameras, next_cursor=next_cursor)


@define_operation(f"GET {CAMERA_PATH}", "viewer")
def get_camera(call: CallContext, camera_id: Id) -> Camera:
    """Read a camera. The secrets in `source` are masked."""
    return CAMERA_EDITOR.get_resource(call, camera_id)


@define_operation(
    "POST /v1/cameras", "admin", body_field="camera", success_status=201, invalidates_cache=True
)
def create_camera(call: CallContext, camera: Camera) -> Camera:
    """Create a camera. `source` must be an rtsp:// or rtsps:// URL."""
    check_camera_policy(call, call.cache.read_config(), camera, "camera")
    return CAMERA_EDITOR.create_resource(call, camera)


@define_operation(f"PUT {CAMERA_PATH}", "admin", body_field="camera", invalidates_cache=True)
def update_camera(
    call: CallContext, camera_id: Id, camera: Camera, revision: Revision = None
) -> Camera:
    """Replace a camera. Its totals are kept, as is its secret if `source` is left masked."""
    config = call.cache.read_config()
    # The scope is checked first: comparing sources would leak another camera's to a limited key.
    call.get_camera(config, camera_id)
    check_id_unchanged(camera.id, camera_id, "camera")
    check_camera_policy(call, config, camera, "camera")
    return CAMERA_EDITOR.update_resource(call, camera_id, camera, revision)


@define_operation(f"PATCH {CAMERA_PATH}", "admin", body_field="patch", invalidates_cache=True)
def patch_camera(
    call: CallContext, camera_id: Id, patch: MergePatch, revision: Revision = None
) -> Camera:
    """Change some fields of a camera."""
    return CAMERA_EDITOR.patch_resource(call, camera_id, update_camera)


@define_operation(f"DELETE {CAMERA_PATH}", "admin", invalidates_cache=True)
def delete_camera(call: CallContext, camera_id: Id, revision: Revision = None) -> None:
    """Delete a camera that no space or alert rule references. Its events are kept."""
    CAMERA_EDITOR.delete_resource(call, camera_id, revision)


@define_operation(f"POST {CAMERA_PATH}/confirm-view", "operator", invalidates_cache=True)
def confirm_view(call: CallContext, camera_id: Id) -> None:
    """Confirm that a camera's zones and lines match its current view, which clears `moved`."""
    call.get_camera(call.cache.read_config(), camera_id)
    with call.open_audited_transaction() as connection:
        reset_reference_view(connection, camera_id)


@define_operation(
    f"POST {CAMERA_PATH}/zones",
    "operator",
    body_field="zone",
    success_status=201,
    invalidates_cache=True,
)
def create_zone(call: CallContext, camera_id: Id, zone: Zone, revision: Revision = None) -> Camera:
    """Add a zone to a camera."""
    return _replace_shape(call, camera_id, revision, "zone", None, zone)


@define_operation(f"PUT {_ZONE_PATH}", "operator", body_field="zone", invalidates_cache=True)
def update_zone(
    call: CallContext, camera_id: Id, zone_id: Id, zone: Zone, revision: Revision = None
) -> Camera:
    """Replace a zone."""
    return _replace_shape(call, camera_id, revision, "zone", zone_id, zone)


@define_operation(f"PATCH {_ZONE_PATH}", "operator", body_field="patch", invalidates_cache=True)
def patch_zone(
    call: CallContext, camera_id: Id, zone_id: Id, patch: MergePatch, revision: Revision = None
) -> Camera:
    """Change some fields of a zone."""
    return _patch_shape(call, camera_id, "zone", zone_id, update_zone)


@define_operation(f"DELETE {_ZONE_PATH}", "operator", invalidates_cache=True)
def delete_zone(call: CallContext, camera_id: Id, zone_id: Id, revision: Revision = None) -> Camera:
    """Delete a zone that no space or alert rule references."""
    return _replace_shape(call, camera_id, revision, "zone", zone_id, None)


@define_operation(
    f"POST {CAMERA_PATH}/lines",
    "operator",
    body_field="line",
    success_status=201,
    invalidates_cache=True,
)
def create_line(call: CallContext, camera_id: Id, line: Line, revision: Revision = None) -> Camera:
    """Add a counting line to a camera."""
    return _replace_shape(call, camera_id, revision, "line", None, line)


@define_operation(f"PUT {_LINE_PATH}", "operator", body_field="line", invalidates_cache=True)
def update_line(
    call: CallContext, camera_id: Id, line_id: Id, line: Line, revision: Revision = None
) -> Camera:
    """Replace a line. Its totals are kept."""
    return _replace_shape(call, camera_id, revision, "line", line_id, line)


@define_operation(f"PATCH {_LINE_PATH}", "operator", body_field="patch", invalidates_cache=True)
def patch_line(
    call: CallContext, camera_id: Id, line_id: Id, patch: MergePatch, revision: Revision = None
) -> Camera:
    """Change some fields of a line."""
    return _patch_shape(call, camera_id, "line", line_id, update_line)


@define_operation(f"DELETE {_LINE_PATH}", "operator", invalidates_cache=True)
def delete_line(call: CallContext, camera_id: Id, line_id: Id, revision: Revision = None) -> Camera:
    """Delete a line that no space or alert rule references."""
    return _replace_shape(call, camera_id, revision, "line", line_id, None)


def _patch_shape(
    call: CallContext,
    camera_id: str,
    kind: Literal["zone", "line"],
    shape_id: str,
    update_operation: Operation,
) -> Camera:
    patched: Camera = patch_resource(
        call,
        update_operation,
        lambda: CAMERA_EDITOR.get_resource(call, camera_id),
        lambda camera: _index_shapes(camera, kind, shape_id)[shape_id],
    )
    return patched


def _index_shapes(
    camera: CameraConfig, kind: str, required_id: str | None
) -> dict[str | None, Zone | Line]:
    """Return the zones or lines by id. Raise `ApiError` if `required_id` is set and is missing."""
    shapes = {shape.id: shape for shape in getattr(camera, f"{kind}s")}
    if required_id is not None and required_id not in shapes:
        raise ApiError(ErrorReason.NOT_FOUND, f"there is no {kind} {required_id!r}", f"{kind}_id")
    return shapes


def _replace_shape(
    call: CallContext,
    camera_id: str,
    revision: int | None,
    kind: Literal["zone", "line"],
    old_id: str | None,
    new_shape: Zone | Line | None,
) -> Camera:
    """Replace the shape `old_id`. If `old_id` is None, add; if `new_shape` is None, delete."""
    with CAMERA_EDITOR.lock_resource(call, camera_id, revision) as (connection, config):
        camera = call.get_camera(config, camera_id)
        shapes = _index_shapes(camera, kind, old_id)
        if new_shape is None:
            del shapes[old_id]
        elif old_id is None and new_shape.id in shapes:
            raise create_duplicate_id_error(new_shape.id, kind)
        else:
            check_id_unchanged(new_shape.id, old_id or new_shape.id, kind)
            shapes[new_shape.id] = new_shape
        try:
            new_camera = CameraConfig.model_validate(
                vars(camera) | {f"{kind}s": [*shapes.values()]}
            )
        except ValidationError as error:
            field_path, message = describe_validation_error(error.errors()[0])
            raise ApiError(ErrorReason.INVALID, message, kind, *field_path[2:]) from None
        return CAMERA_EDITOR.save_resource(call, connection, config, new_camera)
