"""The latest state of a camera, as its owner publishes it and the API reads it."""

from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from pydantic import TypeAdapter
from pydantic_core import to_json

from crowdgauge.analytics.results import LineReading, ZoneReading

Status = Literal[
    "connecting",
    "online",
    "offline",
    "unauthorized",
    "covered",
    "frozen",
    "moved",
    "delayed",
    "paused",
]

STATE_TTL_SECONDS = 5.0
"""How long a published state is valid. Owners republish each state at least once a second."""


@dataclass(frozen=True, slots=True)
class CameraState:
    """A camera's current status and counts. Read it through `decode`, which checks its age.

    Attributes:
        status: `delayed` means that the camera works but its frames wait to be counted.
            `moved` has a count but no zones, which no longer match the view.
        cause: One line without secrets, unless the status is `online`.
        time: Unix time of the last frame counted.
        count: None, with `zones` and `lines` empty, when it is unknown.
        lines: Only for the rates. Their totals may be uncommitted, so show the stored totals.
        quality_reasons: The result of `QualityMonitor.get_reasons`.
    """

    published_time: float
    status: Status
    cause: str | None = None
    time: float | None = None
    count: int | None = None
    saturated: bool = False
    zones: dict[str, ZoneReading] = field(default_factory=dict)
    lines: dict[str, LineReading] = field(default_factory=dict)
    quality_reasons: dict[str, str] = field(default_factory=dict)

    def encode(self) -> bytes:
        return to_json(self)

    @classmethod
    def decode(cls, body: bytes | None, now: float) -> CameraState:
        """Decode a published state. A missing or stale one has an unknown count."""
        if body is None:
            return cls(now, "connecting", "no aggregator is counting this camera yet")
        state = _get_type_adapter().validate_json(body)
        if now - state.published_time > STATE_TTL_SECONDS:
            return cls(now, "offline", "no aggregator is counting this camera", state.time)
        return state


@cache
def _get_type_adapter() -> TypeAdapter[CameraState]:
    return TypeAdapter(CameraState)
