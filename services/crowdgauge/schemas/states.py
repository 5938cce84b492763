"""The public state models of cameras and spaces. An unknown value is null, never 0."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from crowdgauge.schemas.base import ProtoOption, ResponseModel
from crowdgauge.transport.state import Status

_CrossingTotal = Annotated[int, ProtoOption.UNSIGNED, ProtoOption.ALWAYS_SET]


class ZoneState(ResponseModel):
    """The measurements of one zone in the latest frame."""

    count: int | None = None
    density: float | None = None
    """Persons/m². Requires an area."""
    level_of_service: str | None = None
    """Fruin's grade of `density`, from A (free) to F (jammed)."""
    peak_density: float | None = None
    """The maximum local density in persons/m². Requires a calibration."""
    peak_at: tuple[float, float] | None = None
    """The position of `peak_density`, [x, y] in fractions of the frame."""
    speed_mps: float | None = None
    mean_dwell_seconds: float | None = None
    max_dwell_seconds: float | None = None
    wait_seconds: float | None = None
    """For a queue, the expected waiting time of a person who joins now."""


class LineTotals(ResponseModel):
    """The committed crossings of a line since it was created. Both fields are always set."""

    total_in: Annotated[_CrossingTotal, Field(alias="in")] = 0
    total_out: Annotated[_CrossingTotal, Field(alias="out")] = 0


class LineFlow(ResponseModel):
    """The crossings of a line in the last minute."""

    in_per_minute: int | None = None
    out_per_minute: int | None = None


class QualityReason(ResponseModel):
    """A reason to doubt a camera's counts."""

    code: str
    """Such as `unexplained_motion`, `small_people`, `broken_tracks` or `low_frame_rate`."""
    detail: str
    """What is wrong, and what to change."""


class Quality(ResponseModel):
    """Whether a working camera's counts can be trusted."""

    status: Literal["ok", "degraded"]
    reasons: list[QualityReason]


class CameraState(ResponseModel):
    """The current state of a camera."""

    camera_id: str
    status: Status
    """`online` while the counts are up to date."""
    cause: str | None
    """Why `status` is not `online`."""
    time: datetime | None
    """The capture time of the last counted frame."""
    age_seconds: float | None
    count: int | None
    """The number of people in view."""
    saturated: bool
    """The detector's limit was reached, so the counts are lower bounds."""
    quality: Quality | None = None
    """Null while `count` is."""
    zones: dict[str, ZoneState]
    lines: dict[str, LineTotals]
    """Also present while the camera is offline."""
    flow: dict[str, LineFlow]
    recording_until: datetime | None = None
    """Set while an admin records this camera's video, to check its accuracy."""
    labels: dict[str, str]


class SpaceWarning(ResponseModel):
    """A reason to doubt a space's occupancy."""

    code: Literal["overlap", "unseen"]
    """`overlap`: two cameras seem to count the same people. `unseen`: no camera faces a part."""
    detail: str
    """What to change."""
    cameras: list[str]


class SpaceState(ResponseModel):
    """The current state of a space."""

    space_id: str
    status: Literal["online", "blind", "offline"]
    """`blind` with `blind_cameras`, or if nothing is seen; `offline` while the state is stale."""
    time: datetime | None
    """The time up to which the occupancy is computed."""
    age_seconds: float | None
    occupancy: int | None
    capacity: int | None
    blind_cameras: list[str]
    """The cameras that are not counting, so that crossings may be missed."""
    blind_seconds: float | None
    """The time for which a door has been blind since the last reset or correction."""
    unmatched_exits: int | None
    """Exits at zero occupancy since the last reset or correction. A measure of drift."""
    labels: dict[str, str]
    coverage: float | None = None
    """The ratio of its area that working cameras see. It and the densities require a floor."""
    density: float | None = None
    """Persons/m² of the part that is seen."""
    level_of_service: str | None = None
    peak_density: float | None = None
    """The maximum local density in persons/m²."""
    peak_at: tuple[float, float] | None = None
    """The floor position of `peak_density`, [x, y] in metres."""
    warnings: list[SpaceWarning] = Field(default_factory=list)


class SiteState(ResponseModel):
    """The states of several cameras and spaces."""

    cameras: list[CameraState]
    spaces: list[SpaceState]
