"""The typed form of each event's `data`. A field that stored events may lack has a default."""

from datetime import datetime

from crowdgauge.analytics.results import Direction
from crowdgauge.config.alerts import AlertKind, Severity
from crowdgauge.schemas.base import ResponseModel
from crowdgauge.store.alerts import Comparison
from crowdgauge.transport.state import Status


class LineCrossedPayload(ResponseModel):
    """A person crossed a line."""

    line: str
    direction: Direction
    track: int
    """The person's id within the camera."""
    position: tuple[float, float] | None = None
    """The point on the line, [x, y] in fractions of the frame."""
    captured_at: datetime | None = None
    """The frame's time by the camera's own clock, if the camera reports one."""


class ZonePayload(ResponseModel):
    """A person entered or left a zone."""

    zone: str
    track: int
    """The person's id within the camera."""
    dwell_seconds: float | None = None
    """For an exit, the time since the entry."""


class CameraStatusPayload(ResponseModel):
    """A camera's status changed."""

    status: Status
    cause: str | None = None


class AlertPayload(ResponseModel):
    """An alert fired or cleared."""

    alert: str
    """The alert's id."""
    rule: str
    kind: AlertKind
    severity: Severity
    zone: str | None = None
    line: str | None = None
    value: float | None = None
    """The monitored value at the event's time."""
    occupancy: int | None = None
    """For a capacity alert, the number of people at the event's time."""
    capacity: int | None = None
    threshold: float | None = None
    comparison: Comparison = "above"
    peak: float | None = None
    """The highest value since `fired_at`, or the lowest if `comparison` is `below`."""
    peak_at: datetime | None = None
    detail: str = ""
    met_at: datetime
    fired_at: datetime
    received_at: datetime | None = None
    committed_at: datetime | None = None
    model_version: str | None = None
    trace_id: str | None = None


class AlertAcknowledgedPayload(ResponseModel):
    """An alert was acknowledged."""

    alert: str
    rule: str
    by: str
    note: str = ""
    trace_id: str | None = None


class CorrectionPayload(ResponseModel):
    """A correction of a space's occupancy was requested or applied."""

    occupancy: int | None = None
    occupancy_before: int | None = None
    """Null in a request."""
    difference: int | None = None
    """Set for a relative correction."""
    by: str = ""
    reason: str = ""


class SpaceResetPayload(ResponseModel):
    """A space's daily reset set its occupancy to 0."""

    occupancy_before: int


class SiteResumedPayload(ResponseModel):
    """The site was down from `down_at` to `resumed_at`."""

    down_at: datetime
    resumed_at: datetime
    duration_seconds: float
    cause: str
    """`stopped` if no aggregator was running, or `stalled` if none could write to the database."""
