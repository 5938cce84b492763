"""The unit of a commit: a checkpoint and the results that lead up to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo

from sqlalchemy import Connection

from crowdgauge.analytics.floors.observations import FloorSample
from crowdgauge.analytics.rollups import Rollup
from crowdgauge.store.alerts import AlertTransition, record_alerts, record_peaks
from crowdgauge.store.checkpoints import Checkpoint, advance_checkpoints
from crowdgauge.store.events import NewEvent, append_events
from crowdgauge.store.floors import add_floor_samples
from crowdgauge.store.gaps import Gap, record_gaps
from crowdgauge.store.heatmaps import Grid, add_heatmaps
from crowdgauge.store.history import add_rollups
from crowdgauge.telemetry.tracing import Span


@dataclass(frozen=True, slots=True)
class Batch:
    """The results of one camera, or of the site, between two checkpoints.

    Attributes:
        peaks: The open alerts that fired or reached a new peak.
    """

    checkpoint: Checkpoint
    events: Sequence[NewEvent | AlertTransition]
    rollups: Sequence[Rollup]
    gaps: Sequence[Gap] = ()
    heatmaps: Mapping[int, Grid] = field(default_factory=dict)
    traces: Sequence[Span] = ()
    peaks: Sequence[AlertTransition] = ()
    floor_samples: Sequence[FloorSample] = ()


def write_batches(connection: Connection, batches: Sequence[Batch], timezone: tzinfo) -> set[str]:
    """Write the batches that succeed their stored checkpoints, and return the checkpoint names.

    Each batch is written atomically and at most once.
    """
    accepted_names = advance_checkpoints(connection, (batch.checkpoint for batch in batches))
    events: list[NewEvent] = []
    rollups: dict[str, Sequence[Rollup]] = {}
    floor_samples: dict[str, Sequence[FloorSample]] = {}
    gaps: list[Gap] = []
    grids: dict[tuple[str, int], Grid] = {}
    for batch in batches:
        if batch.checkpoint.name not in accepted_names:
            continue
        camera_id = batch.checkpoint.name if batch.checkpoint.role == "owner" else ""
        rollups[camera_id] = batch.rollups
        floor_samples[camera_id] = batch.floor_samples
        gaps += batch.gaps
        grids |= {(camera_id, start): grid for start, grid in batch.heatmaps.items()}
        for event in batch.events:
            events += [event] if isinstance(event, NewEvent) else record_alerts(connection, [event])
        record_peaks(connection, batch.peaks)
    add_rollups(connection, rollups, timezone)
    add_heatmaps(connection, grids)
    add_floor_samples(connection, floor_samples)
    record_gaps(connection, gaps)
    append_events(connection, events)
    return accepted_names
