"""The intervals in which a camera was not observed."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from typing import Literal

from sqlalchemy import Connection, select

from crowdgauge.store.database import build_upsert
from crowdgauge.store.tables import gaps

GapCause = Literal["offline", "lost", "overload", "sparse", "covered", "frozen", "moved", "paused"]


@dataclass(frozen=True, slots=True)
class Gap:
    """The interval between two counted frames. An open gap ends at the time of its last update.

    Attributes:
        cause: `offline` if no frames were read; `lost` if they were read and never reached the
            owner; `overload` if the owner shed too many to count the rest reliably; `sparse` if
            the frame rate was too low for lines; `paused`; otherwise the tamper kind.
        lost_frames: The known number of frames that were read but not counted.
    """

    camera_id: str
    start: float
    end: float
    cause: GapCause
    lost_frames: int = 0


def record_gaps(connection: Connection, new_gaps: Iterable[Gap]) -> None:
    """Insert `new_gaps`. One with the camera and start of a stored gap updates that gap."""
    rows = {(gap.camera_id, gap.start): asdict(gap) for gap in new_gaps}
    if rows:
        statement = build_upsert(connection, gaps)
        updated_values = {
            name: statement.excluded[name] for name in ("end", "cause", "lost_frames")
        }
        connection.execute(
            statement.on_conflict_do_update(
                index_elements=["camera_id", "start"], set_=updated_values
            ),
            list(rows.values()),
        )


def read_gaps(
    connection: Connection,
    camera_ids: Collection[str],
    since: float,
    until: float,
    limit: int = 1000,
    is_newest_first: bool = False,
) -> list[Gap]:
    """Return the gaps that overlap `since` to `until`, by default oldest first."""
    query = select(gaps).where(
        gaps.c.camera_id.in_(camera_ids), gaps.c.end > since, gaps.c.start < until
    )
    start_order = gaps.c.start.desc() if is_newest_first else gaps.c.start.asc()
    rows = connection.execute(query.order_by(start_order, gaps.c.camera_id).limit(limit))
    return [Gap(*row) for row in rows]
