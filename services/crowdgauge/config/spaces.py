"""Rooms, floors, lifts and buildings."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from crowdgauge.config.camera import ZoneKind
from crowdgauge.config.fields import (
    CaseInsensitive,
    ConfigModel,
    FloorPolygon,
    Id,
    Labels,
    Text,
    TimeOfDay,
    create_field_error,
)


class Door(ConfigModel):
    """A line whose `in` crossings enter the space."""

    camera: Id
    line: Id
    reverse: bool = False
    """The line's `in` leaves this space, as at a door between two rooms."""


class SpaceZone(ConfigModel):
    """A zone that covers part of the space."""

    camera: Id
    zone: Id


class Space(ConfigModel):
    """An area whose occupancy comes from its doors, its zones, a floor, or other spaces."""

    id: Id
    name: Text = ""
    doors: tuple[Door, ...] = Field(default=(), max_length=256, fail_fast=True)
    zones: tuple[SpaceZone, ...] = Field(default=(), max_length=256, fail_fast=True)
    floor: Id | None = None
    """The space holds everyone whom this floor's cameras see, or those inside `polygon`."""
    polygon: FloorPolygon = ()
    """The corners of a zone on `floor`, in order, each [x, y] in metres."""
    spaces: tuple[Id, ...] = Field(default=(), max_length=256, fail_fast=True)
    """The spaces that it contains, such as a building's floors."""
    kind: Annotated[ZoneKind, CaseInsensitive] | None = None
    """Which of Fruin's scales grades its density on a floor. Default: `walkway`."""
    capacity: int | None = Field(default=None, ge=1, le=10_000_000)
    """The maximum number of people allowed."""
    reset_at: TimeOfDay | None = None
    """The site time at which the space is empty each day. Its door count then resets to 0."""
    labels: Labels = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_members(self) -> Self:
        if self.polygon and not self.floor:
            raise create_field_error("a polygon lies on a floor; name the floor", "floor")
        keys = [key for key in ("doors", "zones", "floor", "spaces") if getattr(self, key)]
        if len(keys) != 1:
            raise create_field_error("give exactly one of doors, zones, floor and spaces")
        if self.reset_at and not self.doors:
            raise create_field_error("only a door count is reset; remove reset_at", "reset_at")
        members: list[object] = [(door.camera, door.line) for door in self.doors]
        members += [*((member.camera, member.zone) for member in self.zones), *self.spaces]
        for index, member in enumerate(members):
            if member in members[:index]:
                raise create_field_error(
                    "it is listed twice and would count twice; remove one", keys[0], index
                )
        return self
