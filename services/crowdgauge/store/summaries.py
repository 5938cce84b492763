"""The schema of each role's checkpoint summary: the JSON column that other services read.

Replicas of different releases read it without decoding the state, so a key is never renamed or
removed. A missing key has its default, and an unknown key is ignored.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np

from crowdgauge.analytics.space_sampler import FloorReading
from crowdgauge.analytics.zone_overlaps import ZoneOverlap
from crowdgauge.store.gaps import Gap


@dataclass(frozen=True, slots=True)
class SpaceState:
    """A space's state in the site's latest checkpoint.

    Attributes:
        time: The Unix time up to which it is counted. If it is stale, no aggregator is running.
        occupancy: None if it is unknown: the space is new, or all its cameras are blind.
        blind_cameras: The cameras that did not observe `time`, so may have missed people.
        blind_seconds: For how long a door has been unobserved since the last reset or correction.
        unmatched_exits: Exits from an already empty space since then: a measure of its drift.
        floor_reading: None unless the space lies wholly on floors.
        overlapping_cameras: The pairs of its cameras whose zones seem to overlap.
        unseen_spaces: The floor spaces, of itself and those in it, that no camera's view reaches.
    """

    time: float | None = None
    occupancy: int | None = None
    blind_cameras: Collection[str] = ()
    blind_seconds: float = 0.0
    unmatched_exits: int = 0
    floor_reading: FloorReading | None = None
    overlapping_cameras: Collection[tuple[str, str]] = ()
    unseen_spaces: Collection[str] = ()


@dataclass(frozen=True, slots=True)
class FloorSummary:
    """A floor's fused people at Unix time `time`.

    Attributes:
        people: Each is an id, x and y in metres, and the local density in persons/m².
        working_cameras: The cameras that observed `time`.
        delays_seconds: By camera id, relative to the floor's mean.
    """

    time: float
    people: list[list[float]]
    working_cameras: list[str]
    delays_seconds: dict[str, float]


class _Summary(msgspec.Struct):
    @classmethod
    def from_dict(cls, summary: Mapping[str, Any]) -> Self:
        return msgspec.convert(summary, cls)

    def to_dict(self) -> dict[str, Any]:
        summary: dict[str, Any] = msgspec.to_builtins(self, enc_hook=np.generic.item)
        return summary


class CameraSummary(_Summary):
    """The summary of the `owner` role.

    Attributes:
        line_totals: Lifetime totals, by line id and direction.
        zone_counts: The last frame's counts, by zone id. Empty while the camera is blind.
        zone_overlaps: The people of that frame who are in several zones.
        quality_reasons: The result of `QualityMonitor.get_reasons`.
        offset: The fields of the last processed frame's `StreamOffset`.
        last_observed_time: The time of the last counted frame.
        gap: The gap that is still open.
    """

    line_totals: dict[str, dict[str, int]] = msgspec.field(default_factory=dict, name="lines")
    zone_counts: dict[str, int] = msgspec.field(default_factory=dict, name="zones")
    zone_overlaps: list[ZoneOverlap] = msgspec.field(default_factory=list)
    status: str = "connecting"
    cause: str | None = None
    quality_reasons: dict[str, str] = msgspec.field(default_factory=dict)
    model_version: str | None = None
    offset: list[int] = msgspec.field(default_factory=lambda: [0, 0], name="position")
    last_observed_time: float | None = msgspec.field(default=None, name="seen_time")
    gap: Gap | None = None


class SiteSummary(_Summary):
    """The summary of the `site` role.

    Attributes:
        cursor: The number of the last event that the spaces have received.
        spaces: By space id.
        floors: By floor id, for each floor that has a camera.
        history_watermark: The Unix time before which all history is complete.
    """

    cursor: int = 0
    spaces: dict[str, SpaceState] = msgspec.field(default_factory=dict)
    history_watermark: int = 0
    floors: dict[str, FloorSummary] = msgspec.field(default_factory=dict)


class ReaderSummary(_Summary):
    """The summary of the `reader` role.

    Attributes:
        geometry: Checksums of the zones and lines that were drawn for the reference view.
        source: The masked source that the reference view was read from.
    """

    is_moved: bool = False
    geometry: list[int] = msgspec.field(default_factory=list)
    source: str | None = None
