"""A camera's zones, lines and calibration as a single resource."""

import numpy as np
from pydantic import Field, ValidationError

from crowdgauge.analytics.zones import ZoneMap
from crowdgauge.api.context import CallContext
from crowdgauge.api.errors import ApiError
from crowdgauge.api.fields import Revision
from crowdgauge.api.operation import Document, define_operation
from crowdgauge.api.operations.cameras import CAMERA_EDITOR, CAMERA_PATH, Camera
from crowdgauge.api.operations.site import create_site_document
from crowdgauge.api.resource_editor import create_in_use_error
from crowdgauge.config import Calibration, Line, Site, Zone, validate_model
from crowdgauge.config import Camera as CameraConfig
from crowdgauge.config.fields import ConfigModel, Id, Polygon
from crowdgauge.config.validation import SiteError
from crowdgauge.schemas.base import ResponseModel

_DRAWING_PATH = f"{CAMERA_PATH}/drawing"


class IgnoredRegions(ConfigModel):
    """The value of a camera's `ignore`. In gRPC, only a message can be both present and empty."""

    polygons: tuple[Polygon, ...] = Field(default=(), max_length=64, fail_fast=True)


class Drawing(ConfigModel):
    """A camera's zones, lines and calibration. Omitted items are deleted."""

    zones: tuple[Zone, ...] = Field(default=(), max_length=64, fail_fast=True)
    lines: tuple[Line, ...] = Field(default=(), max_length=64, fail_fast=True)
    calibration: Calibration | None = None
    ignored_regions: IgnoredRegions | None = None
    """If it is omitted, the camera's ignored regions are kept."""


class Floor(ResponseModel):
    """The ground-plane measurements that follow from a camera's calibration and zones."""

    calibration_error_m: float | None
    """The residual of the fit. Four points always fit exactly, so it requires five or more."""
    areas_m2: dict[str, float]
    """By zone id. Zones of unknown area are omitted."""
    to_picture: list[float]
    """The 3x3 homography from metres to fractions of the frame, row-major. Empty if unknown."""
    distortion: list[float]
    """[kx, ky] if the calibration shows radial distortion, otherwise empty. `to_picture` then gives
    undistorted coordinates: an offset (dx, dy) from the centre, divided by 1 + kx dx² + ky dy²."""


@define_operation(f"GET {CAMERA_PATH}/floor", "viewer")
def get_floor(call: CallContext, camera_id: Id) -> Floor:
    """Read a camera's calibration error and zone areas."""
    return _measure_floor(call.get_camera(call.cache.read_config(), camera_id))


@define_operation(f"PUT {_DRAWING_PATH}", "operator", body_field="drawing", invalidates_cache=True)
def update_drawing(
    call: CallContext, camera_id: Id, drawing: Drawing, revision: Revision = None
) -> Camera:
    """Replace a camera's zones, lines and calibration atomically. Its totals are kept."""
    with CAMERA_EDITOR.lock_resource(call, camera_id, revision) as (connection, config):
        new_camera = _apply_drawing(call.get_camera(config, camera_id), drawing)
        return CAMERA_EDITOR.save_resource(call, connection, config, new_camera)


@define_operation(f"POST {_DRAWING_PATH}/check", "operator", body_field="drawing")
def check_drawing(call: CallContext, camera_id: Id, drawing: Drawing) -> Floor:
    """Validate and measure a drawing, also for a read-only camera. Nothing is saved."""
    camera = call.get_camera(call.cache.read_config(), camera_id)
    return _measure_floor(_apply_drawing(camera, drawing))


@define_operation(
    f"POST {_DRAWING_PATH}/site.yaml",
    "operator",
    requires_site_scope=True,
    body_field="drawing",
    media_type="application/yaml",
    is_cpu_intensive=True,
)
def export_drawing(call: CallContext, camera_id: Id, drawing: Drawing) -> Document:
    """Export the site with a drawing applied, also to a read-only camera. Nothing is saved."""
    config = call.cache.read_config()
    new_camera = _apply_drawing(call.get_camera(config, camera_id), drawing)
    cameras = [new_camera if camera.id == camera_id else camera for camera in config.site.cameras]
    try:
        new_site = validate_model(Site, vars(config.site) | {"cameras": cameras})
    except SiteError as error:
        raise create_in_use_error(error) from None
    return create_site_document(call, new_site)


def _apply_drawing(camera: CameraConfig, drawing: Drawing) -> CameraConfig:
    changes = dict(vars(drawing))
    if ignored_regions := changes.pop("ignored_regions"):
        changes["ignore"] = ignored_regions.polygons
    try:
        return CameraConfig.model_validate(vars(camera) | changes)
    except ValidationError as error:
        raise ApiError.from_validation_error(error, "drawing") from None


def _measure_floor(camera: CameraConfig) -> Floor:
    zone_map = ZoneMap(camera)
    ground_plane = zone_map.ground_plane
    distortion = ground_plane and ground_plane.distortion
    return Floor(
        calibration_error_m=ground_plane.error_m if ground_plane else None,
        areas_m2={zone_id: area_m2 for zone_id, area_m2 in zone_map.areas_m2.items() if area_m2},
        to_picture=np.linalg.inv(ground_plane.matrix).ravel().tolist() if ground_plane else [],
        distortion=list(distortion.coefficients) if distortion else [],
    )
