"""The state that the site's checkpoint stores."""

import msgspec

from crowdgauge.analytics.floors.fusion import FloorFuserState
from crowdgauge.analytics.occupancy import SpaceCounterState
from crowdgauge.analytics.overlap_detector import OverlapState
from crowdgauge.analytics.results import Direction
from crowdgauge.serialization import StateStruct, deserialize_state
from crowdgauge.serialization.format_1 import migrate_site_state


class UnfoldedEvent(StateStruct):
    """A crossing or, without `line_id`, a `Correction` that is later than its space's watermark."""

    time: float
    camera_id: str = ""
    line_id: str = ""
    direction: Direction = "in"
    occupancy: int | None = None
    difference: int | None = None
    actor: str | None = None
    reason: str = ""


class SpaceProcessorState(StateStruct):
    counter: SpaceCounterState
    unfolded_events: list[UnfoldedEvent]
    overlap: OverlapState | None = None


class SiteState(StateStruct):
    """Everything that an `OccupancyProcessor` needs to resume. Both mappings are by id."""

    spaces: dict[str, SpaceProcessorState]
    floors: dict[str, FloorFuserState] = msgspec.field(default_factory=dict)


def load_site_state(checkpoint: bytes | None) -> SiteState:
    """Decode `checkpoint` in any supported format, or return the initial state for None."""
    if not checkpoint:
        return SiteState({})
    return deserialize_state(checkpoint, SiteState, migrate_site_state)
