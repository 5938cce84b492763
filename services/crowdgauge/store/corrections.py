"""Requests to correct a space's occupancy."""

from sqlalchemy import Connection

from crowdgauge.analytics.occupancy import Correction
from crowdgauge.config import Space
from crowdgauge.errors import UserError
from crowdgauge.store.events import NewEvent, append_events


def request_correction(connection: Connection, space: Space, correction: Correction) -> None:
    """Append a correction, which the leader applies once the doors are counted up to its time."""
    if not space.doors:
        raise UserError("only a space that is counted by its doors takes a correction")
    data = {
        "occupancy": correction.occupancy,
        "difference": correction.difference,
        "by": correction.actor,
        "reason": correction.reason,
    }
    event = NewEvent(
        "space.correction_requested", correction.time, data, None, space.id, space.labels
    )
    append_events(connection, [event])
