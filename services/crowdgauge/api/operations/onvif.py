"""Finds ONVIF cameras, and lists their streams."""

from typing import Annotated

from pydantic import Field

from crowdgauge.api.context import CallContext
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.operation import define_operation
from crowdgauge.errors import UserError
from crowdgauge.schemas.base import ResponseModel
from crowdgauge.video.onvif.device import OnvifDevice
from crowdgauge.video.onvif.discovery import discover_devices
from crowdgauge.video.onvif.selection import DEFAULT_MIN_SIDE
from crowdgauge.video.onvif.streams import list_streams
from crowdgauge.video.sources.camera_errors import UnauthorizedError


class DiscoveredDevice(ResponseModel):
    """A camera or recorder, as it describes itself."""

    address: str
    """The URL of its device service."""
    name: str
    model: str


class DiscoverOnvifDevicesResponse(ResponseModel):
    """The devices that answered, sorted by address."""

    devices: list[DiscoveredDevice]


class DeviceStream(ResponseModel):
    """One video stream of a device."""

    name: str
    channel: str
    """The video source. A recorder has one for each camera."""
    source: str
    """A camera's `source`, once each *** is replaced with the percent-encoded password."""
    codec: str
    width: int | None
    height: int | None
    fps: int | None
    recommended: bool
    """The channel's cheapest stream to decode that reaches `min_side`, or else its largest."""


class ListOnvifStreamsResponse(ResponseModel):
    """A device's streams, in its own order."""

    streams: list[DeviceStream]


@define_operation("POST /v1/onvif/discover", "admin", requires_site_scope=True)
async def discover_onvif_devices(call: CallContext) -> DiscoverOnvifDevicesResponse:
    """Find ONVIF devices on the server's own networks, by multicast. It takes 3 s."""
    devices = await discover_devices()
    return DiscoverOnvifDevicesResponse(devices=list(map(DiscoveredDevice.model_validate, devices)))


@define_operation("POST /v1/onvif/streams", "admin", requires_site_scope=True, body_field="device")
async def list_onvif_streams(
    call: CallContext,
    device: OnvifDevice,
    min_side: Annotated[
        int, Field(ge=64, le=16384, description="The long side, in pixels, that is large enough.")
    ] = DEFAULT_MIN_SIDE,
) -> ListOnvifStreamsResponse:
    """List an ONVIF device's streams, and recommend one for each channel. Nothing is stored."""
    try:
        streams = await list_streams(device, min_side, call.settings.allow_loopback)
    except UserError as error:
        field_name = "password" if isinstance(error, UnauthorizedError) else "address"
        raise ApiError(ErrorReason.INVALID, str(error), "device", field_name) from None
    return ListOnvifStreamsResponse(streams=list(map(DeviceStream.model_validate, streams)))
