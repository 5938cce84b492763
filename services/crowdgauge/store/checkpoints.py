"""The checkpoints from which cameras and the site resume after a restart or a failover."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Executable, Integer, Row, bindparam, literal_column, select

from crowdgauge.store.database import build_upsert, cache_per_dialect
from crowdgauge.store.leases import LeaseRole
from crowdgauge.store.summaries import CameraSummary
from crowdgauge.store.tables import checkpoints

# A bound value in the conflict clause would make SQLAlchemy send the rows one by one.
_ONE = literal_column("1", Integer)
_PROGRESS_QUERY = select(checkpoints.c.name, checkpoints.c.time, checkpoints.c.summary).where(
    checkpoints.c.role == bindparam("role")
)


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """The progress and state of a lease holder at its last commit.

    Attributes:
        fencing_token: The fencing token of the only holder that may replace it.
        version: Increases by one with each commit. Unlike the stream offset, it also
            distinguishes the commits of a camera that sends no frames.
        time: Everything up to this Unix time is committed. None before the first commit.
        summary: JSON that other services read, such as line totals. See `summaries`.
        state: The result of `serialize_state`. Only the next holder reads it.
    """

    role: LeaseRole
    name: str
    fencing_token: int
    version: int
    time: float | None
    summary: dict[str, Any]
    state: bytes | None


@dataclass(frozen=True, slots=True)
class Progress:
    """A checkpoint without its state."""

    time: float | None
    summary: dict[str, Any]


def claim_checkpoint(
    connection: Connection, role: LeaseRole, name: str, fencing_token: int
) -> Checkpoint | None:
    """Fence off earlier holders. Return the checkpoint, or None if it has a higher token."""
    row = connection.execute(
        build_upsert(connection, checkpoints)
        .values(role=role, name=name, fence=fencing_token, version=0, summary={})
        .on_conflict_do_update(
            index_elements=["role", "name"],
            set_={"fence": fencing_token},
            where=checkpoints.c.fence <= fencing_token,
        )
        .returning(checkpoints)
    ).one_or_none()
    return _parse_row(row) if row else None


def advance_checkpoints(connection: Connection, successors: Iterable[Checkpoint]) -> set[str]:
    """Replace each checkpoint that has its successor's fencing token and the preceding version.

    Return the replaced names. A commit calls this first, and writes nothing for any other name.
    """
    sorted_successors = sorted(successors, key=lambda successor: successor.name)
    return set(
        connection.scalars(
            _build_advance_statement(connection),
            [_create_row(successor) for successor in sorted_successors],
        )
    )


def find_stored_checkpoints(connection: Connection, candidates: Collection[Checkpoint]) -> set[str]:
    """Return the names of the `candidates` that equal their stored checkpoint in every field."""
    query = select(checkpoints).where(
        checkpoints.c.name.in_([candidate.name for candidate in candidates])
    )
    stored_checkpoints = {
        (row.role, row.name): _parse_row(row) for row in connection.execute(query)
    }
    return {
        candidate.name
        for candidate in candidates
        if stored_checkpoints.get((candidate.role, candidate.name)) == candidate
    }


def _parse_row(row: Row[*tuple[Any, ...]]) -> Checkpoint:
    return Checkpoint(row.role, row.name, row.fence, row.version, row.time, row.summary, row.state)


def _create_row(checkpoint: Checkpoint) -> dict[str, Any]:
    return {
        "role": checkpoint.role,
        "name": checkpoint.name,
        "fence": checkpoint.fencing_token,
        "version": checkpoint.version,
        "time": checkpoint.time,
        "summary": checkpoint.summary,
        "state": checkpoint.state,
    }


@cache_per_dialect
def _build_advance_statement(connection: Connection) -> Executable:
    # An upsert, because one statement can update many rows and return the changed ones.
    statement = build_upsert(connection, checkpoints)
    incoming = statement.excluded
    return statement.on_conflict_do_update(
        index_elements=["role", "name"],
        set_={name: incoming[name] for name in ("version", "time", "summary", "state")},
        where=(checkpoints.c.fence == incoming.fence)
        & (checkpoints.c.version + _ONE == incoming.version),
    ).returning(checkpoints.c.name)


def read_progress(
    connection: Connection, role: LeaseRole, names: Collection[str] | None = None
) -> dict[str, Progress]:
    query = (
        _PROGRESS_QUERY if names is None else _PROGRESS_QUERY.where(checkpoints.c.name.in_(names))
    )
    rows = connection.execute(query, {"role": role}).all()
    return {name: Progress(time, summary) for name, time, summary in rows}


def read_line_totals(
    connection: Connection, camera_ids: Collection[str] | None = None
) -> dict[str, dict[str, dict[str, int]]]:
    """Return the committed lifetime totals, as `[camera_id][line_id]["in" or "out"]`.

    A missing line has not been crossed. Removed lines are included.
    """
    progress = read_progress(connection, "owner", camera_ids)
    return {
        name: CameraSummary.from_dict(camera.summary).line_totals
        for name, camera in progress.items()
    }
