"""Snapshots, and counting in an uploaded image. Images are never written to disk."""

import base64
import time
from typing import Annotated

from pydantic import Field

from crowdgauge.analytics.counter import CameraCounter
from crowdgauge.analytics.results import Tracks
from crowdgauge.api.context import CallContext
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.operation import MEGABYTE, Document, define_operation
from crowdgauge.config import Camera, Source
from crowdgauge.config.fields import Id
from crowdgauge.errors import UserError
from crowdgauge.pipeline.camera import create_camera_detector
from crowdgauge.pipeline.image import detect_image
from crowdgauge.rendering.blur import blur_frame
from crowdgauge.rendering.jpeg import encode_jpeg
from crowdgauge.schemas.base import ResponseModel
from crowdgauge.schemas.states import ZoneState
from crowdgauge.transport.state import STATE_TTL_SECONDS
from crowdgauge.video.sources.images import decode_image
from crowdgauge.vision.detections import Detections
from crowdgauge.vision.frame import Pixels

MAX_IMAGE_PIXELS = 50_000_000


class Box(ResponseModel):
    """A bounding box in fractions of the image, from the top left."""

    left: float
    top: float
    right: float
    bottom: float


class Person(ResponseModel):
    """A detected person. An occluded head or body is estimated from the other."""

    head: Box
    body: Box
    score: float


class GetViewResponse(ResponseModel):
    """One blurred frame, and the people that the camera's settings detect in it."""

    jpeg_base64: str
    people: list[Person]


class CountPictureResponse(ResponseModel):
    """The people in one image."""

    count: int
    saturated: bool
    """The detector's limit was reached, so `count` is a lower bound."""
    zones: dict[str, ZoneState]
    people: list[Person]


@define_operation(
    "GET /v1/cameras/{camera_id}/snapshot", "viewer", media_type="image/jpeg", is_cpu_intensive=True
)
def get_snapshot(
    call: CallContext,
    camera_id: Id,
    blur: Annotated[
        bool, Field(description="False requires the admin role, and is audited.")
    ] = True,
) -> Document:
    """Read a camera's latest frame as a JPEG. The whole frame is blurred."""
    camera = call.get_camera(call.cache.read_config(), camera_id)
    if not blur and call.key.role != "admin":
        raise ApiError(ErrorReason.FORBIDDEN, "blur=false requires the admin role", "blur")
    pixels = _get_latest_pixels(call, camera)
    if blur:
        pixels = blur_frame(pixels, _detect_unfiltered(call, camera, pixels).heads)
    else:
        with call.backend.database.write() as connection:
            call.record_audit_entry(connection, {"camera_id": camera_id, "blur": False})
    return Document(content_type="image/jpeg", data=encode_jpeg(pixels))


@define_operation("GET /v1/cameras/{camera_id}/view", "viewer", is_cpu_intensive=True)
def get_view(call: CallContext, camera_id: Id) -> GetViewResponse:
    """Read a camera's blurred snapshot together with the people in the same frame."""
    camera = call.get_camera(call.cache.read_config(), camera_id)
    pixels = _get_latest_pixels(call, camera)
    all_detections = _detect_unfiltered(call, camera, pixels)
    has_custom_settings = camera.ignore or camera.threshold or camera.max_side
    detections = _detect_for_camera(call, camera, pixels) if has_custom_settings else all_detections
    jpeg = encode_jpeg(blur_frame(pixels, all_detections.heads))
    return GetViewResponse(
        jpeg_base64=base64.b64encode(jpeg).decode(),
        people=_build_people(CameraCounter(camera).count_image(detections).tracks),
    )


@define_operation(
    "POST /v1/count",
    "operator",
    body_field="picture",
    media_type="application/octet-stream",
    max_bytes=25 * MEGABYTE,
    is_cpu_intensive=True,
)
def count_picture(
    call: CallContext,
    picture: bytes,
    camera_id: Annotated[
        Id | None, Field(description="Use this camera's zones, calibration and model.")
    ] = None,
) -> CountPictureResponse:
    """Count the people in one image. Nothing is stored."""
    camera = Camera(id="picture", source=Source.parse("picture"))
    if camera_id:
        camera = call.get_camera(call.cache.read_config(), camera_id)
    if picture.startswith(b"--"):
        raise ApiError(
            ErrorReason.INVALID, "send the file itself as the body, not a form", "picture"
        )
    try:
        pixels = decode_image(picture, "the upload", MAX_IMAGE_PIXELS)
    except UserError as error:
        raise ApiError(ErrorReason.INVALID, str(error), "picture") from None
    counts = CameraCounter(camera).count_image(_detect_for_camera(call, camera, pixels))
    return CountPictureResponse(
        count=counts.count,
        saturated=counts.is_saturated,
        zones={zone_id: ZoneState.model_validate(zone) for zone_id, zone in counts.zones.items()},
        people=_build_people(counts.tracks),
    )


def _get_latest_pixels(call: CallContext, camera: Camera) -> Pixels:
    message = call.backend.transport.get_latest_frame(camera.id)
    max_age_seconds = STATE_TTL_SECONDS + 2 / camera.fps
    if message is None or time.time() - message.received_time > max_age_seconds:
        raise ApiError(
            ErrorReason.NO_PICTURE, "the camera has no recent frame; its state has the cause"
        )
    return message.frame.pixels


def _detect_for_camera(call: CallContext, camera: Camera, pixels: Pixels) -> Detections:
    detector = create_camera_detector(camera, call.backend.runtimes, call.backend.model)
    return detect_image(detector, pixels, camera.max_side)


def _detect_unfiltered(call: CallContext, camera: Camera, pixels: Pixels) -> Detections:
    """Detect without the camera's threshold and ignore regions, which would leave heads sharp."""
    defaults = {"threshold": None, "ignore": (), "max_side": None}
    return _detect_for_camera(call, camera.model_copy(update=defaults), pixels)


def _build_people(tracks: Tracks) -> list[Person]:
    rows = zip(tracks.heads.round(4), tracks.bodies.round(4), tracks.scores.round(3), strict=True)
    return [
        Person(head=_build_box(*head), body=_build_box(*body), score=score)
        for head, body, score in rows
    ]


def _build_box(left: float, top: float, right: float, bottom: float) -> Box:
    return Box(left=left, top=top, right=right, bottom=bottom)
