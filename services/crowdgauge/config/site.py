"""The site model, and the validation of references between its resources."""

from collections.abc import Iterable
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)

from crowdgauge.config.alerts import DENSITY_KINDS, AlertRule, OpeningHours
from crowdgauge.config.camera import Camera
from crowdgauge.config.fields import (
    ConfigModel,
    Id,
    Text,
    create_field_error,
    require_unique_ids,
    suggest_choice,
)
from crowdgauge.config.floors import Floor
from crowdgauge.config.space_members import SpaceMembers, SpaceResolver
from crowdgauge.config.spaces import Space
from crowdgauge.config.webhook import MAX_WEBHOOKS, Webhook


class SiteInfo(ConfigModel):
    """The site's id, name, time zone and opening hours."""

    id: Id = "site"
    name: Text = ""
    timezone: Text = "UTC"
    """An IANA name, such as Europe/London. Resets, opening hours and history's days follow it."""
    opening_hours: tuple[OpeningHours, ...] = Field(default=(), max_length=32, fail_fast=True)
    """When the site is open. A report can be limited to these hours."""

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str) -> str:
        try:
            return ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            timezones = {zone.lower(): zone for zone in sorted(available_timezones())}
        if name.lower() in timezones:
            return timezones[name.lower()]
        raise create_field_error(
            "no such time zone; use an IANA name, such as Europe/London or Asia/Tokyo"
        )


class Retention(ConfigModel):
    """For how many days each kind of record is kept."""

    events_days: int = Field(default=30, ge=1, le=36_500)
    minutes_days: int = Field(default=35, ge=1, le=36_500)
    """History by the minute."""
    hours_days: int = Field(default=800, ge=1, le=36_500)
    """History by the hour and by the day."""
    heatmaps_days: int = Field(default=90, ge=1, le=36_500)


def _skip_if_validated(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
    """Each edit rebuilds the site, mostly from resources that are already validated."""
    return value if isinstance(value, ConfigModel) else handler(value)


_SkipIfValidated = WrapValidator(_skip_if_validated)


class Site(ConfigModel):
    """A crowdgauge site file."""

    site: SiteInfo = Field(default_factory=SiteInfo)
    floors: tuple[Annotated[Floor, _SkipIfValidated], ...] = Field(
        default=(), max_length=1000, fail_fast=True
    )
    cameras: tuple[Annotated[Camera, _SkipIfValidated], ...] = Field(
        default=(), max_length=5000, fail_fast=True
    )
    spaces: tuple[Annotated[Space, _SkipIfValidated], ...] = Field(
        default=(), max_length=5000, fail_fast=True
    )
    alerts: tuple[Annotated[AlertRule, _SkipIfValidated], ...] = Field(
        default=(), max_length=20_000, fail_fast=True
    )
    webhooks: tuple[Webhook, ...] = Field(default=(), max_length=MAX_WEBHOOKS, fail_fast=True)
    retention: Retention = Field(default_factory=Retention)

    @property
    def timezone(self) -> ZoneInfo:
        return ZoneInfo(self.site.timezone)

    def resolve_space_members(self) -> dict[str, SpaceMembers]:
        """Return the members of every space, by space id."""
        resolver = SpaceResolver(self.cameras, self.spaces)
        return {space.id: resolver.resolve_members(space) for space in self.spaces}

    @model_validator(mode="after")
    def _check_floors(self) -> Self:
        require_unique_ids("floors", (floor.id for floor in self.floors))
        floors = {floor.id: floor for floor in self.floors}
        references = {
            "cameras": [camera.floor for camera in self.cameras],
            "spaces": [space.floor for space in self.spaces],
        }
        for key, floor_ids in references.items():
            for index, floor_id in enumerate(floor_ids):
                if floor_id:
                    _require_reference("floor", floor_id, floors, (key, index))
        return self

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        require_unique_ids("cameras", (camera.id for camera in self.cameras))
        require_unique_ids("spaces", (space.id for space in self.spaces))
        require_unique_ids("webhooks", (webhook.id for webhook in self.webhooks))
        require_unique_ids("alerts", (rule.id for rule in self.alerts))
        cameras = {camera.id: camera for camera in self.cameras}
        spaces = {space.id: space for space in self.spaces}
        resolver = SpaceResolver(self.cameras, self.spaces)
        for index, space in enumerate(self.spaces):
            if space.spaces:
                _require_children(space, spaces, index)
                resolver.check_nesting(space, "spaces", index, "spaces")
            for entry_index, door in enumerate(space.doors):
                field_path = ("spaces", index, "doors", entry_index)
                _require_geometry(cameras, door.camera, None, door.line, field_path)
            for entry_index, space_zone in enumerate(space.zones):
                field_path = ("spaces", index, "zones", entry_index)
                _require_geometry(cameras, space_zone.camera, space_zone.zone, None, field_path)
        for index, rule in enumerate(self.alerts):
            if rule.camera:
                _require_geometry(cameras, rule.camera, rule.zone, rule.line, ("alerts", index))
                _require_floor_area(rule, cameras[rule.camera], index)
                _require_queue(rule, cameras[rule.camera], index)
            elif rule.space:
                _require_reference("space", rule.space, spaces, ("alerts", index))
                if rule.kind == "capacity" and spaces[rule.space].capacity is None:
                    raise create_field_error(
                        "the space has no capacity; give it one", "alerts", index, "space"
                    )
                if rule.kind in DENSITY_KINDS:
                    _require_floor(resolver.resolve_members(spaces[rule.space]), cameras, index)
        return self


def _require_reference(
    key: str, referenced_id: str, known_ids: Iterable[str], field_path: tuple[str | int, ...]
) -> None:
    if referenced_id not in known_ids:
        raise create_field_error(
            f"there is no {key} {referenced_id!r}; {suggest_choice(referenced_id, known_ids)}",
            *field_path,
            key,
        )


def _require_children(space: Space, spaces: dict[str, Space], index: int) -> None:
    for entry_index, child_id in enumerate(space.spaces):
        if child_id not in spaces:
            message = f"there is no space {child_id!r}; {suggest_choice(child_id, spaces)}"
            raise create_field_error(message, "spaces", index, "spaces", entry_index)


def _require_floor(members: SpaceMembers, cameras: dict[str, Camera], index: int) -> None:
    """Reject a space's density rule that could never fire, because the space has no floor area."""
    if members.door_spaces or not all(cameras[zone.camera].floor for zone in members.zones):
        raise create_field_error(
            "the space has no density; it must be on a floor, or have zones of cameras on a floor",
            *("alerts", index, "space"),
        )


def _require_geometry(
    cameras: dict[str, Camera],
    camera: str,
    zone: str | None,
    line: str | None,
    field_path: tuple[str | int, ...],
) -> None:
    _require_reference("camera", camera, cameras, field_path)
    if zone:
        _require_reference(
            "zone", zone, [geometry.id for geometry in cameras[camera].zones], field_path
        )
    if line:
        _require_reference(
            "line", line, [geometry.id for geometry in cameras[camera].lines], field_path
        )


def _require_queue(rule: AlertRule, camera: Camera, index: int) -> None:
    if rule.kind == "wait" and not any(
        zone.id == rule.zone and zone.kind == "queue" for zone in camera.zones
    ):
        message = "only a queue has a waiting time; set the zone's kind to queue"
        raise create_field_error(message, "alerts", index, "zone")


def _require_floor_area(rule: AlertRule, camera: Camera, index: int) -> None:
    """Reject a density rule that could never fire, because no floor area is known."""
    if camera.calibration:
        return
    if rule.kind == "peak_density":
        raise create_field_error(
            "peak_density needs a calibration; calibrate the camera", "alerts", index, "kind"
        )
    if rule.kind == "density" and not any(
        zone.id == rule.zone and zone.area_m2 for zone in camera.zones
    ):
        message = "the zone has no area; give it area_m2 or calibrate the camera"
        raise create_field_error(message, "alerts", index, "zone")
