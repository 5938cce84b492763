"""Floors, their live state, and their plans."""

import time
from dataclasses import asdict
from datetime import datetime
from typing import Annotated

from pydantic import Field

from crowdgauge.analytics.floors.coverage import compute_coverage, list_rings
from crowdgauge.api.context import CallContext
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.fields import Revision, create_example_config
from crowdgauge.api.operation import MEGABYTE, Document, define_operation
from crowdgauge.api.pagination import DEFAULT_PAGE_SIZE, Cursor, PagedResponse, PageSize
from crowdgauge.api.resource_editor import ResourceEditor, ResourceMetadata
from crowdgauge.config import Camera, Floor
from crowdgauge.config.fields import Id, Metres
from crowdgauge.errors import UserError
from crowdgauge.rendering.floor_plan import PLAN_MEDIA_TYPE, encode_plan
from crowdgauge.schemas.base import ResponseModel
from crowdgauge.schemas.floors import FloorState
from crowdgauge.store import floors
from crowdgauge.store.configuration import Config
from crowdgauge.video.sources.images import decode_image

MAX_PLAN_PIXELS = 50_000_000


class SiteFloor(ResourceMetadata, Floor):
    """A floor. Its cameras share its coordinates, and count each person once."""

    model_config = create_example_config(id="ground", name="Ground floor")


class ListFloorsResponse(PagedResponse):
    """Floors, sorted by id."""

    floors: list[SiteFloor]


class PlanImage(ResponseModel):
    """The rectangle that a plan's image shows, in metres. x runs right in it, and y up."""

    left_m: float
    bottom_m: float
    width_m: float
    height_m: float
    uploaded_at: datetime


class Outline(ResponseModel):
    """A closed ring of [x, y] in metres. A ring inside another is a hole."""

    corners: list[tuple[float, float]]


class CameraCoverage(ResponseModel):
    """The floor that a camera sees, if no wall is in the way."""

    camera_id: str
    outlines: list[Outline]


class FloorPlan(ResponseModel):
    """What a live plan draws beneath the people."""

    image: PlanImage | None
    cameras: list[CameraCoverage]


_FLOOR_EDITOR = ResourceEditor("floor", "floor", Floor, SiteFloor)
_FLOOR_PATH = "/v1/floors/{floor_id}"
_IMAGE_PATH = f"{_FLOOR_PATH}/plan/image"


@define_operation(f"GET {_FLOOR_PATH}/state", "viewer", requires_site_scope=True)
async def get_floor_state(call: CallContext, floor_id: Id) -> FloorState:
    """Read the position of everyone on a floor."""
    config = await call.cache.config.get_value()
    if ("floor", floor_id) not in config.entries:
        config = await call.cache.config.refresh()
    cameras = _list_floor_cameras(call, config, floor_id)
    return (await call.cache.get_state_builder(config)).get_floor_state(floor_id, cameras)


@define_operation("GET /v1/floors", "viewer", requires_site_scope=True)
def list_floors(
    call: CallContext, limit: PageSize = DEFAULT_PAGE_SIZE, cursor: Cursor = None
) -> ListFloorsResponse:
    """List the floors."""
    page, next_cursor = _FLOOR_EDITOR.list_resources(call, cursor, limit)
    return ListFloorsResponse(floors=page, next_cursor=next_cursor)


@define_operation(f"GET {_FLOOR_PATH}", "viewer", requires_site_scope=True)
def get_site_floor(call: CallContext, floor_id: Id) -> SiteFloor:
    """Read a floor."""
    return _FLOOR_EDITOR.get_resource(call, floor_id)


@define_operation(
    "POST /v1/floors",
    "operator",
    requires_site_scope=True,
    body_field="floor",
    success_status=201,
    invalidates_cache=True,
)
def create_floor(call: CallContext, floor: SiteFloor) -> SiteFloor:
    """Create a floor."""
    return _FLOOR_EDITOR.create_resource(call, floor)


@define_operation(
    f"PUT {_FLOOR_PATH}",
    "operator",
    requires_site_scope=True,
    body_field="floor",
    invalidates_cache=True,
)
def update_floor(
    call: CallContext, floor_id: Id, floor: SiteFloor, revision: Revision = None
) -> SiteFloor:
    """Replace a floor. Its plan is kept."""
    return _FLOOR_EDITOR.update_resource(call, floor_id, floor, revision)


@define_operation(
    f"DELETE {_FLOOR_PATH}", "operator", requires_site_scope=True, invalidates_cache=True
)
def delete_floor(call: CallContext, floor_id: Id, revision: Revision = None) -> None:
    """Delete a floor that no camera or space references, and its plan."""
    _FLOOR_EDITOR.delete_resource(call, floor_id, revision)
    with call.backend.database.write() as connection:
        floors.delete_plan(connection, floor_id)


@define_operation(
    f"GET {_FLOOR_PATH}/plan", "viewer", requires_site_scope=True, is_cpu_intensive=True
)
def get_floor_plan(call: CallContext, floor_id: Id) -> FloorPlan:
    """Read the scale of a floor's plan image, and each camera's coverage."""
    cameras = _list_floor_cameras(call, call.cache.read_config(), floor_id)
    with call.open_read_transaction() as connection:
        extent = floors.read_plan_extent(connection, floor_id)
    return FloorPlan(
        image=PlanImage.model_validate(extent) if extent else None,
        cameras=[_build_coverage(camera) for camera in cameras],
    )


@define_operation(
    f"GET {_IMAGE_PATH}", "viewer", requires_site_scope=True, media_type=PLAN_MEDIA_TYPE
)
def get_plan_image(call: CallContext, floor_id: Id) -> Document:
    """Read a floor's plan image."""
    _FLOOR_EDITOR.get_resource(call, floor_id)
    with call.open_read_transaction() as connection:
        image = floors.read_plan_image(connection, floor_id)
    if image is None:
        raise ApiError(ErrorReason.NOT_FOUND, f"floor {floor_id!r} has no plan image", "floor_id")
    return Document(content_type=PLAN_MEDIA_TYPE, data=image)


@define_operation(
    f"PUT {_IMAGE_PATH}",
    "operator",
    requires_site_scope=True,
    body_field="image",
    media_type="application/octet-stream",
    max_bytes=25 * MEGABYTE,
    is_cpu_intensive=True,
)
def update_plan_image(
    call: CallContext,
    floor_id: Id,
    image: bytes,
    width_m: Annotated[
        float, Field(ge=0.1, le=100_000, description="The distance across the whole image.")
    ],
    left_m: Annotated[Metres, Field(description="The x of the image's left edge.")] = 0,
    bottom_m: Annotated[Metres, Field(description="The y of the image's bottom edge.")] = 0,
) -> PlanImage:
    """Upload a plan image with its scale, also for a read-only floor."""
    _FLOOR_EDITOR.get_resource(call, floor_id)
    try:
        pixels = decode_image(image, "the plan", MAX_PLAN_PIXELS, background="white")
    except UserError as error:
        raise ApiError(ErrorReason.INVALID, str(error), "image") from None
    height_m = width_m * pixels.shape[0] / pixels.shape[1]
    encoded_image = encode_plan(pixels)
    extent = floors.PlanExtent(left_m, bottom_m, width_m, height_m, time.time())
    with call.backend.database.write() as connection:
        call.record_audit_entry(connection, {"floor_id": floor_id, **asdict(extent)})
        floors.write_plan(connection, floor_id, extent, encoded_image)
    return PlanImage.model_validate(extent)


@define_operation(f"DELETE {_IMAGE_PATH}", "operator", requires_site_scope=True)
def delete_plan_image(call: CallContext, floor_id: Id) -> None:
    """Delete a floor's plan image. Calibrations are kept."""
    _FLOOR_EDITOR.get_resource(call, floor_id)
    with call.open_audited_transaction() as connection:
        floors.delete_plan(connection, floor_id)


def _list_floor_cameras(call: CallContext, config: Config, floor_id: str) -> list[Camera]:
    call.get_resource_entry(config, "floor", floor_id, "floor_id")
    return [camera for camera in config.site.cameras if camera.floor == floor_id]


def _build_coverage(camera: Camera) -> CameraCoverage:
    rings = list_rings(compute_coverage(camera))
    outlines = [Outline(corners=ring.round(2).tolist()) for ring in rings]
    return CameraCoverage(camera_id=camera.id, outlines=outlines)
