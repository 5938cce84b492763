"""The event model, which is identical in API responses, webhooks and MQTT messages."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import Field

from crowdgauge.config import Camera
from crowdgauge.config.event_types import EventType
from crowdgauge.schemas import event_payloads as payloads
from crowdgauge.schemas.base import ResponseModel
from crowdgauge.store import events
from crowdgauge.store.configuration import Config, ResourceKind

_OMIT_IF_NULL = Field(exclude_if=lambda payload: payload is None)


def format_event_cursor(epoch: str, event_number: int) -> str:
    return f"{epoch}-{event_number}"


def get_payload_field_name(event_type: str) -> str:
    return event_type.replace(".", "_")


class DisplayNames(ResponseModel):
    """The current `name` of each resource of an event, or its id if it has none or was deleted."""

    site: str
    camera: str | None
    space: str | None
    zone: str | None
    line: str | None
    rule: str | None


class Event(ResponseModel):
    """A committed entry of the event log. The field that is named for `type` has `data`, typed."""

    id: str
    """Identical in every delivery, so it can be used for deduplication."""
    type: EventType
    timestamp: datetime
    site_id: str
    camera_id: str | None
    space_id: str | None
    names: DisplayNames
    labels: dict[str, str]
    """The labels of the camera or space, then of the line or zone, then of the alert rule."""
    data: dict[str, Any]
    """The payload, whose keys depend on `type`."""
    cursor: str
    """The cursor that resumes after this event."""
    line_crossed: Annotated[payloads.LineCrossedPayload | None, _OMIT_IF_NULL] = None
    zone_entered: Annotated[payloads.ZonePayload | None, _OMIT_IF_NULL] = None
    zone_exited: Annotated[payloads.ZonePayload | None, _OMIT_IF_NULL] = None
    camera_status: Annotated[payloads.CameraStatusPayload | None, _OMIT_IF_NULL] = None
    alert_fired: Annotated[payloads.AlertPayload | None, _OMIT_IF_NULL] = None
    alert_cleared: Annotated[payloads.AlertPayload | None, _OMIT_IF_NULL] = None
    alert_acknowledged: Annotated[payloads.AlertAcknowledgedPayload | None, _OMIT_IF_NULL] = None
    space_correction_requested: Annotated[payloads.CorrectionPayload | None, _OMIT_IF_NULL] = None
    space_corrected: Annotated[payloads.CorrectionPayload | None, _OMIT_IF_NULL] = None
    space_reset: Annotated[payloads.SpaceResetPayload | None, _OMIT_IF_NULL] = None
    site_resumed: Annotated[payloads.SiteResumedPayload | None, _OMIT_IF_NULL] = None

    @classmethod
    def from_stored_event(cls, event: events.Event, config: Config, epoch: str) -> Self:
        data = {
            key: _format_rfc3339(value) if key.endswith("_at") and value is not None else value
            for key, value in event.data.items()
        }
        return cls.model_validate(
            {
                "id": event.id,
                "type": event.type,
                "timestamp": event.time,
                "site_id": config.site.site.id,
                "camera_id": event.camera_id,
                "space_id": event.space_id,
                "names": _get_display_names(event, config),
                "labels": event.labels,
                "data": data,
                "cursor": format_event_cursor(epoch, event.number),
                get_payload_field_name(event.type): data,
            }
        )


def _get_display_names(event: events.Event, config: Config) -> Mapping[str, str | None]:
    def find_resource(kind: ResourceKind, resource_id: str | None) -> object:
        entry = config.entries.get((kind, resource_id or ""))
        return entry.resource if entry else None

    camera = find_resource("camera", event.camera_id)
    zone_id, line_id, rule_id = map(event.data.get, ("zone", "line", "rule"))
    zones, lines = (camera.zones, camera.lines) if isinstance(camera, Camera) else ((), ())
    zone = next((zone for zone in zones if zone.id == zone_id), None)
    line = next((line for line in lines if line.id == line_id), None)
    return {
        "site": config.site.site.name or config.site.site.id,
        "camera": _get_name(camera, event.camera_id),
        "space": _get_name(find_resource("space", event.space_id), event.space_id),
        "zone": _get_name(zone, zone_id),
        "line": _get_name(line, line_id),
        "rule": _get_name(find_resource("alert", rule_id), rule_id),
    }


def _get_name(resource: object, resource_id: str | None) -> str | None:
    return getattr(resource, "name", None) or resource_id


def _format_rfc3339(unix_time: float) -> str:
    return datetime.fromtimestamp(unix_time, UTC).isoformat().replace("+00:00", "Z")
