"""The public state of a floor. An unknown value is null, never 0."""

from datetime import datetime
from typing import Literal, Self

from crowdgauge.config import Camera
from crowdgauge.schemas.base import ResponseModel
from crowdgauge.store.spaces import get_max_age
from crowdgauge.store.summaries import FloorSummary


class FloorPerson(ResponseModel):
    """One person, at a position in metres."""

    id: int
    """It lasts while a camera keeps the person in view, and identifies nobody."""
    x: float
    y: float
    density: float
    """Persons/m² within 1 m."""


class FloorCameraState(ResponseModel):
    """One camera's part in a floor."""

    camera_id: str
    is_working: bool
    """Its people are included. The floor that only other cameras cover is unknown."""
    delay_seconds: float | None
    """The estimate of how much later its frames arrive than those of the earliest camera."""


class FloorState(ResponseModel):
    """The people on a floor, each counted once."""

    floor_id: str
    status: Literal["online", "blind", "offline"]
    """`blind` while a camera is not working; `offline` without cameras, or while stale."""
    time: datetime | None
    count: int | None
    people: list[FloorPerson]
    cameras: list[FloorCameraState]

    @classmethod
    def from_summary(
        cls, floor_id: str, cameras: list[Camera], summary: FloorSummary | None, now: float
    ) -> Self:
        max_age_seconds = get_max_age(camera.fps for camera in cameras)
        time = summary.time if summary else None
        if summary and now - summary.time > max_age_seconds:
            summary = None
        working_ids = set(summary.working_cameras if summary else ())
        delays = summary.delays_seconds if summary else {}
        min_delay = min(delays.values(), default=0.0)
        camera_states = [
            FloorCameraState(
                camera_id=camera.id,
                is_working=camera.id in working_ids,
                delay_seconds=round(delays[camera.id] - min_delay, 2)
                if camera.id in working_ids
                else None,
            )
            for camera in cameras
        ]
        is_blind = not all(camera.is_working for camera in camera_states)
        people = summary.people if summary else []
        return cls.model_validate(
            {
                "floor_id": floor_id,
                "status": ("blind" if is_blind else "online") if summary else "offline",
                "time": time,
                "count": len(people) if working_ids else None,
                "people": [
                    dict(zip(("id", "x", "y", "density"), row, strict=True)) for row in people
                ],
                "cameras": camera_states,
            }
        )
