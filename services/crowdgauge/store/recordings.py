"""Validation recordings: one row each, which outlives the video if it has a report."""

from collections.abc import Collection
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, Select, delete, insert, null, select, update

from crowdgauge.config import Camera
from crowdgauge.store.tables import recording_segments, recordings

CLOSE_TIMEOUT_SECONDS = 10.0
"""How long after `ends_at` a recording waits for the camera's owner to store its last frames."""


@dataclass(frozen=True)
class RecordingRow:
    """Times are Unix seconds.

    Attributes:
        camera: The camera's settings at the start, without secrets.
        ends_at: Frames from this time on are not recorded. Stopping sets it to the current time.
        expires_at: When the video is, or was, deleted.
        is_closed: The camera's owner has stored the last frame.
        stop_cause: The error that ended the recording early.
        is_view_changed: The camera has since moved, and its new view was confirmed.
        viewed_at: By key id, the time of the last audit record for viewing the video.
        tally: Like `report` and `improvement`, the JSON of the API model with that name.
    """

    id: str
    camera_id: str
    camera: dict[str, Any]
    started_by: str
    started_at: float
    ends_at: float
    expires_at: float
    is_closed: bool = False
    stop_cause: str | None = None
    model_version: str | None = None
    is_view_changed: bool = False
    viewed_at: dict[str, float] = field(default_factory=dict)
    tally_revision: int = 0
    tally: dict[str, Any] | None = None
    report: dict[str, Any] | None = None
    improvement: dict[str, Any] | None = None

    @cached_property
    def recorded_camera(self) -> Camera:
        return Camera.model_validate(self.camera)

    @property
    def media_collection(self) -> str:
        return f"recording-{self.id}"

    @property
    def is_tally_complete(self) -> bool:
        """The report is of the current tally."""
        return self.report is not None and self.report["tally_revision"] == self.tally_revision

    def is_running(self, now: float) -> bool:
        return not self.is_closed and now < self.ends_at + CLOSE_TIMEOUT_SECONDS


def insert_recording(connection: Connection, recording: RecordingRow) -> None:
    values = {item.name: getattr(recording, item.name) for item in fields(recording)}
    connection.execute(insert(recordings).values(values))


def read_recording(
    connection: Connection, recording_id: str, *, with_lock: bool = False
) -> RecordingRow | None:
    """`with_lock` blocks other writers of the row until the transaction ends."""
    query = select(recordings).where(recordings.c.id == recording_id)
    rows = _read_rows(connection, query.with_for_update() if with_lock else query)
    return rows[0] if rows else None


def read_recordings(
    connection: Connection, camera_ids: Collection[str] | None, before_id: str | None, limit: int
) -> list[RecordingRow]:
    """Return recordings without their `tally`, newest first. Ids sort by start time."""
    columns = (null().label("tally") if item.name == "tally" else item for item in recordings.c)
    query = select(*columns).order_by(recordings.c.id.desc()).limit(limit)
    if camera_ids is not None:
        query = query.where(recordings.c.camera_id.in_(camera_ids))
    if before_id is not None:
        query = query.where(recordings.c.id < before_id)
    return _read_rows(connection, query)


def read_running_recordings(connection: Connection, now: float) -> dict[str, RecordingRow]:
    """Return the recordings for which `is_running(now)` is true, by camera id."""
    query = select(recordings).where(
        recordings.c.ends_at > now - CLOSE_TIMEOUT_SECONDS, ~recordings.c.is_closed
    )
    return {recording.camera_id: recording for recording in _read_rows(connection, query)}


def update_recording(connection: Connection, recording_id: str, **values: Any) -> None:
    connection.execute(update(recordings).where(recordings.c.id == recording_id).values(values))


def mark_view_changed(connection: Connection, camera_id: str) -> None:
    statement = update(recordings).where(recordings.c.camera_id == camera_id)
    connection.execute(statement.values(is_view_changed=True))


def delete_expired_recordings(connection: Connection, now: float) -> None:
    """Delete the index of each expired video, and its recording unless that has a report."""
    is_expired = recordings.c.expires_at <= now
    expired_ids = select(recordings.c.id).where(is_expired)
    connection.execute(
        delete(recording_segments).where(recording_segments.c.recording_id.in_(expired_ids))
    )
    connection.execute(delete(recordings).where(is_expired, recordings.c.report.is_(None)))


def _read_rows(connection: Connection, query: Select[*tuple[Any, ...]]) -> list[RecordingRow]:
    return [RecordingRow(**row) for row in connection.execute(query).mappings()]
