"""The analytics results of one frame. Times are frame times, in seconds."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from crowdgauge.config.alerts import AlertKind, Severity

Direction = Literal["in", "out"]


@dataclass(frozen=True, slots=True)
class Crossing:
    """One person crossed a line.

    Attributes:
        time: The time of the frame that confirmed the crossing, so event times are monotonic.
        position: The normalized (x, y) on the line that was nearest to the person at `time`.
    """

    time: float
    line: str
    direction: Direction
    track: int
    position: tuple[float, float] | None = None

    def to_dict(self) -> dict[str, object]:
        """Return the fields that `analyze` and the `line.crossed` event share."""
        return {
            "line": self.line,
            "direction": self.direction,
            "track": self.track,
            "position": self.position and list(self.position),
        }


@dataclass(frozen=True, slots=True)
class ZoneChange:
    """One person entered or left a zone. `dwell_seconds` is None for an entry."""

    zone: str
    track: int
    dwell_seconds: float | None = None

    @property
    def event_type(self) -> Literal["zone.entered", "zone.exited"]:
        return "zone.entered" if self.dwell_seconds is None else "zone.exited"

    def to_event_data(self) -> dict[str, str | float]:
        dwell = {} if self.dwell_seconds is None else {"dwell_seconds": self.dwell_seconds}
        return {"zone": self.zone, "track": self.track, **dwell}


@dataclass(frozen=True, slots=True)
class AlertChange:
    """An alert fired or cleared. `rule` and `fired_at` identify it within its camera or space.

    Attributes:
        value: The rule's value at `time`, or None if the rule was removed. A count is an integer.
        met_at: When the condition was first met, one hold time before `fired_at`.
        detail: For a camera alert, the camera's status.
        threshold: The rule's firing threshold at `fired_at`. None for a camera alert.
        is_below: It fired under `threshold`.
        peak: The value furthest past `threshold` since `fired_at`, first reached at `peak_at`.
            None for a camera alert, and for one that an earlier release opened.
    """

    time: float
    rule: str
    state: Literal["fired", "cleared"]
    kind: AlertKind
    severity: Severity
    value: int | float | None
    met_at: float
    fired_at: float
    detail: str = ""
    threshold: float | None = None
    is_below: bool = False
    peak: int | float | None = None
    peak_at: float | None = None


@dataclass(frozen=True, slots=True)
class ZoneReading:
    """One zone in one frame. None means that the value is unknown.

    Attributes:
        density: Persons/m². It requires an area.
        level_of_service: Fruin's level for `density`, from A (free flow) to F (congested).
        peak_density: The zone's maximum local density, in persons/m². It requires a calibration.
        peak_at: The normalized (x, y) position of `peak_density`.
        speed_mps: The mean speed of the people inside. It requires a calibration.
        mean_dwell_seconds: The mean dwell time of the people inside.
        max_dwell_seconds: The maximum dwell time of the people inside.
        wait_seconds: For a queue, the expected wait time of a person who joins now.
    """

    count: int
    density: float | None = None
    level_of_service: str | None = None
    peak_density: float | None = None
    peak_at: tuple[float, float] | None = None
    speed_mps: float | None = None
    mean_dwell_seconds: float | None = None
    max_dwell_seconds: float | None = None
    wait_seconds: float | None = None


@dataclass(frozen=True, slots=True)
class LineReading:
    """One line's lifetime totals, and its crossings in the last minute."""

    total_in: int = 0
    total_out: int = 0
    in_per_minute: int = 0
    out_per_minute: int = 0


@dataclass(frozen=True, slots=True)
class TrackMotion:
    """What the tracker knows about the people of a video frame.

    Attributes:
        anchor_points: (n, 2), of the detection where it has a body, since the filtered position
            lags and mixes people at a low frame rate. They may be outside the frame.
        velocities: (n, 2), of the positions, per second. NaN for a track with one detection.
        is_detected: (n,). False where the position is only predicted.
        is_body_detected: (n,). False where the body is estimated from the head.
    """

    anchor_points: NDArray[np.float64]
    velocities: NDArray[np.float64]
    is_detected: NDArray[np.bool_]
    is_body_detected: NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Tracks:
    """The people counted in one frame, in normalized coordinates.

    Attributes:
        ids: (n,), from 1. For a single image they are only row numbers.
        bodies: (n, 4), as x1, y1, x2, y2.
        heads: (n, 4).
        positions: (n, 2), the feet, or the head in an overhead view.
        scores: (n,), of the latest detection.
        motion: Only for the video of a camera on a floor, and None while it has no track.
    """

    ids: NDArray[np.int64]
    bodies: NDArray[np.float64]
    heads: NDArray[np.float64]
    positions: NDArray[np.float64]
    scores: NDArray[np.float64]
    motion: TrackMotion | None = None

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True, slots=True)
class Counts:
    """The result of one frame.

    Attributes:
        count: The number of people in view, which is `len(tracks)`.
        crossings: The crossings that this frame confirmed.
        alerts: The alerts that this frame fired or cleared.
        is_saturated: The detector reached its detection limit, so counts are lower bounds.
        is_sparse: The time since the previous frame was too long to count the camera's lines.
        zone_changes: The entries and exits that this frame confirmed, in zones with `events`.
        zone_membership: (zones, n), whether each of `tracks` is in each zone. None without tracks.
        lost_track_count: The tracks that ended in this frame, just before they reached a line.
    """

    time: float
    count: int
    zones: dict[str, ZoneReading]
    lines: dict[str, LineReading]
    tracks: Tracks
    crossings: tuple[Crossing, ...] = ()
    alerts: tuple[AlertChange, ...] = ()
    is_saturated: bool = False
    is_sparse: bool = False
    zone_changes: tuple[ZoneChange, ...] = ()
    zone_membership: NDArray[np.bool_] | None = None
    lost_track_count: int = 0
