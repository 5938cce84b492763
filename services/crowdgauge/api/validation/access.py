"""Finds a recording for a call, and checks that the call may use it in its current state."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from crowdgauge.api.auth.scope import create_scope_error
from crowdgauge.api.context import CallContext
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.store.media import MediaStorage
from crowdgauge.store.recordings import RecordingRow, read_recording, update_recording

RECORDING_PATH = "/v1/recordings/{recording_id}"
VIEW_AUDIT_INTERVAL_SECONDS = 600


def get_media(call: CallContext) -> MediaStorage:
    if call.backend.media is None:
        message = "recordings are off: the operator must start the service with --media-dir"
        raise ApiError(ErrorReason.WRONG_STATE, message)
    return call.backend.media


def load_recording(call: CallContext, recording_id: str) -> RecordingRow:
    with call.open_read_transaction() as connection:
        return _check_access(call, recording_id, read_recording(connection, recording_id))


@contextmanager
def lock_recording(
    call: CallContext, recording_id: str, *, is_audited: bool = True
) -> Iterator[tuple[Connection, RecordingRow]]:
    """Open a transaction in which no other call or replica changes the recording."""
    with call.backend.database.write() as connection:
        recording = _check_access(
            call, recording_id, read_recording(connection, recording_id, with_lock=True)
        )
        if is_audited:
            fields = call.request.model_dump(mode="json", exclude_defaults=True)
            call.record_audit_entry(connection, {**fields, "camera_id": recording.camera_id})
        yield connection, recording


def audit_viewing(call: CallContext, recording: RecordingRow) -> None:
    """Audit once an interval for each key, since a player makes a call every few seconds."""
    now = time.time()
    if now - recording.viewed_at.get(call.key.id, 0) > VIEW_AUDIT_INTERVAL_SECONDS:
        with lock_recording(call, recording.id, is_audited=False) as (connection, current):
            if current.viewed_at.get(call.key.id) == recording.viewed_at.get(call.key.id):
                fields = {"recording_id": current.id, "camera_id": current.camera_id}
                call.record_audit_entry(connection, fields)
                viewed_at = current.viewed_at | {call.key.id: now}
                update_recording(connection, current.id, viewed_at=viewed_at)


def require_video(recording: RecordingRow) -> None:
    """Raise `ApiError` unless the recording has ended and its video has not been deleted."""
    if recording.is_running(time.time()):
        message = "the recording is still running; stop it, or wait for its end"
        raise ApiError(ErrorReason.WRONG_STATE, message, "recording_id")
    if recording.expires_at <= time.time():
        message = "the recording's video has been deleted"
        raise ApiError(ErrorReason.WRONG_STATE, message, "recording_id")


def _check_access(
    call: CallContext, recording_id: str, recording: RecordingRow | None
) -> RecordingRow:
    if call.key.is_limited and not (recording and recording.camera_id in call.key.cameras):
        raise create_scope_error("recording_id")
    if recording is None:
        message = f"there is no recording {recording_id!r}"
        raise ApiError(ErrorReason.NOT_FOUND, message, "recording_id")
    return recording
