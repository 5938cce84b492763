"""Validation recordings: a camera's analysed frames, with what was counted in them."""

import asyncio
import base64
import secrets
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import Field

from crowdgauge.analytics.results import Tracks
from crowdgauge.api.context import CallContext
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.operation import MEGABYTE, Document, define_operation
from crowdgauge.api.operations.pictures import Box
from crowdgauge.api.pagination import DEFAULT_PAGE_SIZE, Cursor, PagedResponse, PageSize, paginate
from crowdgauge.api.resource_editor import open_config_transaction
from crowdgauge.api.validation.access import (
    RECORDING_PATH,
    audit_viewing,
    get_media,
    load_recording,
    lock_recording,
    require_video,
)
from crowdgauge.api.validation.export import generate_archive
from crowdgauge.api.validation.report import CrossingAccuracy, load_report
from crowdgauge.api.validation.tally import VideoTime, load_tally
from crowdgauge.api.validation.timeline import Timeline
from crowdgauge.config import Line, Zone
from crowdgauge.config.fields import Id
from crowdgauge.schemas.base import ProtoOption, ResponseModel
from crowdgauge.store import recording_segments, recordings
from crowdgauge.store.media import MediaFullError
from crowdgauge.store.recording_segments import read_video_summary
from crowdgauge.store.recordings import RecordingRow
from crowdgauge.store.retention import DAY_SECONDS
from crowdgauge.transport.state import CameraState

MAX_DURATION_SECONDS = 1800
MAX_RUNNING_RECORDINGS = 4
_MIN_FREE_BYTES = MEGABYTE // 2


class Recording(ResponseModel):
    """A validation recording, and the state of its tally."""

    id: str
    camera_id: str
    status: Literal["recording", "stored", "deleted"]
    """Of the video. A report outlives it."""
    started_by: str
    started_at: datetime
    ends_at: datetime
    stop_cause: str | None
    """The error that ended it early."""
    expires_at: datetime
    """When the video is deleted."""
    duration_seconds: float | None
    """From the first stored frame to the last. Null if there are none."""
    size_megabytes: float | None
    lines: list[Line]
    """As they were recorded, like `zones`."""
    zones: list[Zone]
    tally_status: Literal["none", "draft", "complete"]
    """`draft` also while a complete tally is revised, during which its report is kept."""
    total: CrossingAccuracy | None
    """The report's total. Null if there is no report."""
    outdated_reasons: list[str]
    """The report is out of date unless this is empty."""


class ListRecordingsResponse(PagedResponse):
    """Recordings, newest first."""

    recordings: list[Recording]
    retention_days: float | None
    """How long a new recording's video is kept. Null if the server has no media storage."""


class TrackedPerson(ResponseModel):
    """A person who was counted in a frame."""

    track: int
    body: Box
    position: tuple[float, float]
    """The point that crosses lines and stands in zones."""


class VideoFrame(ResponseModel):
    """One analysed frame, unblurred."""

    time: Annotated[float, ProtoOption.ALWAYS_SET]
    """Seconds from the first frame."""
    jpeg_base64: str | None
    """Null if the image is the previous frame's."""
    people: list[TrackedPerson]
    """Empty until the recording has a report."""


class GetRecordingFramesResponse(ResponseModel):
    """Consecutive frames, about 2 s of them."""

    frames: list[VideoFrame]


@define_operation("POST /v1/cameras/{camera_id}/recordings", "admin", success_status=201)
def start_recording(
    call: CallContext,
    camera_id: Id,
    duration_seconds: Annotated[int, Field(ge=1, le=MAX_DURATION_SECONDS)] = 300,
) -> Recording:
    """Record a camera's analysed frames, unblurred, to check its counts against them."""
    call.get_camera(call.cache.read_config(), camera_id)
    try:
        get_media(call).require_space(_MIN_FREE_BYTES)
    except MediaFullError as error:
        raise ApiError(ErrorReason.WRONG_STATE, f"{error}; delete a recording") from None
    _require_counting(call, camera_id)
    with open_config_transaction(call) as (connection, config):
        now = time.time()
        running_recordings = recordings.read_running_recordings(connection, now)
        if running := running_recordings.get(camera_id):
            message = f"the camera is already being recorded, as {running.id}"
            raise ApiError(ErrorReason.EXISTS, message, "camera_id")
        if len(running_recordings) >= MAX_RUNNING_RECORDINGS:
            message = f"at most {MAX_RUNNING_RECORDINGS} cameras are recorded at a time"
            raise ApiError(ErrorReason.TOO_MANY, message)
        camera = call.get_camera(config, camera_id)
        recording = RecordingRow(
            id=f"{datetime.fromtimestamp(now, UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}",
            camera_id=camera_id,
            camera=camera.model_dump(mode="json", exclude_defaults=True),
            started_by=call.key.id,
            started_at=now,
            ends_at=now + duration_seconds,
            expires_at=now + duration_seconds + call.settings.recording_days * DAY_SECONDS,
        )
        recordings.insert_recording(connection, recording)
    return _describe_recording(call, recording)


@define_operation("GET /v1/recordings", "viewer")
def list_recordings(
    call: CallContext,
    camera_id: Id | None = None,
    running: Annotated[bool, Field(description="Only those that are recording now.")] = False,
    limit: PageSize = DEFAULT_PAGE_SIZE,
    cursor: Cursor = None,
) -> ListRecordingsResponse:
    """List the recordings. Those with a report are kept after their video or camera is deleted."""
    config = call.cache.read_config()
    camera_ids, _ = call.select_subject_ids(config, [camera_id] if camera_id else [], [])
    with call.open_read_transaction() as connection:
        if running:
            running_rows = recordings.read_running_recordings(connection, time.time()).values()
            rows = [
                row
                for row in sorted(running_rows, key=lambda row: row.id, reverse=True)
                if (camera_ids is None or row.camera_id in camera_ids)
                and (cursor is None or row.id < cursor)
            ]
        else:
            rows = recordings.read_recordings(connection, camera_ids, cursor, limit + 1)
    rows, next_cursor = paginate(rows, lambda row: row.id, limit)
    return ListRecordingsResponse(
        recordings=[_describe_recording(call, row) for row in rows],
        retention_days=call.settings.recording_days if call.backend.media else None,
        next_cursor=next_cursor,
    )


@define_operation(f"GET {RECORDING_PATH}", "viewer")
def get_recording(call: CallContext, recording_id: Id) -> Recording:
    """Read a recording's status."""
    return _describe_recording(call, load_recording(call, recording_id))


@define_operation(f"POST {RECORDING_PATH}/stop", "admin")
def stop_recording(call: CallContext, recording_id: Id) -> Recording:
    """End a recording now. Its status is `recording` for a moment, until its frames are stored."""
    with lock_recording(call, recording_id) as (connection, recording):
        recording = replace(recording, ends_at=min(recording.ends_at, time.time()))
        recordings.update_recording(connection, recording_id, ends_at=recording.ends_at)
    return _describe_recording(call, recording)


@define_operation(f"DELETE {RECORDING_PATH}", "admin")
def delete_recording(
    call: CallContext,
    recording_id: Id,
    keep_report: Annotated[bool, Field(description="Delete only the video.")] = False,
) -> None:
    """Delete a recording with its video, tally and report."""
    recording = load_recording(call, recording_id)
    if recording.expires_at > time.time():
        # First, so that a failure leaves the recording, and the call can be repeated.
        get_media(call).delete_collection(recording.media_collection)
    with lock_recording(call, recording_id) as (connection, recording):
        now = time.time()
        report = {} if keep_report else {"report": None}
        expires_at = min(recording.expires_at, now)
        recordings.update_recording(
            connection, recording_id, expires_at=expires_at, is_closed=True, **report
        )
        recordings.delete_expired_recordings(connection, now)


@define_operation(f"GET {RECORDING_PATH}/frames", "admin")
def get_recording_frames(
    call: CallContext, recording_id: Id, time_seconds: VideoTime = 0
) -> GetRecordingFramesResponse:
    """Read the frames around a time, unblurred. After the end there are none.

    Viewing is audited once in 10 minutes for each key and recording.
    """
    recording = load_recording(call, recording_id)
    require_video(recording)
    media = get_media(call)
    with call.open_read_transaction() as connection:
        summary = read_video_summary(connection, recording)
        start_ms = summary.start_ms if summary else 0
        from_ms = start_ms + round(time_seconds * 1000)
        segments = recording_segments.read_segments(connection, recording_id, from_ms, limit=1)
    if not segments:
        return GetRecordingFramesResponse(frames=[])
    audit_viewing(call, recording)
    [segment] = segments
    jpegs = recording_segments.read_segment_images(media, recording, segment).jpegs
    all_tracks = []
    if recording.report is not None:
        all_tracks = recording_segments.read_segment_people(media, recording, segment).tracks
    frames = [
        VideoFrame(
            time=(counts.time_ms - start_ms) / 1000,
            jpeg_base64=base64.b64encode(jpeg).decode() if jpeg else None,
            people=_build_people(all_tracks[position]) if all_tracks else [],
        )
        for position, (counts, jpeg) in enumerate(zip(segment.frames, jpegs, strict=True))
        if counts.time_ms < recording.ends_at * 1000
    ]
    return GetRecordingFramesResponse(frames=frames)


@define_operation(f"GET {RECORDING_PATH}/export.zip", "admin", media_type="application/zip")
async def export_recording(call: CallContext, recording_id: Id) -> AsyncIterator[Document | None]:
    """Download the video, tally, marked heads and camera settings, for `audit` and `adapt`.

    In gRPC, the archive is the concatenation of the stream's `data`.
    """
    chunks = _generate_export(call, recording_id)
    while (chunk := await asyncio.to_thread(next, chunks, None)) is not None:
        yield Document(content_type="application/zip", data=chunk)


def _generate_export(call: CallContext, recording_id: str) -> Iterator[bytes]:
    recording = load_recording(call, recording_id)
    with call.open_read_transaction() as connection:
        media, timeline = get_media(call), Timeline.read(connection, recording)
    with call.backend.database.write() as connection:
        fields = {"recording_id": recording_id, "camera_id": recording.camera_id}
        call.record_audit_entry(connection, fields)
    yield from generate_archive(media, timeline, load_tally(recording))


def _require_counting(call: CallContext, camera_id: str) -> None:
    encoded_state = call.backend.transport.get_states([camera_id]).get(camera_id)
    state = CameraState.decode(encoded_state.body if encoded_state else None, time.time())
    if state.status not in ("online", "delayed"):
        message = f"the camera is not counting: {state.cause or state.status}"
        raise ApiError(ErrorReason.NO_PICTURE, message, "camera_id")


def _describe_recording(call: CallContext, row: RecordingRow) -> Recording:
    now, site = time.time(), call.cache.read_config().site
    status = "deleted" if row.expires_at <= now else "stored"
    tally_status = "draft" if row.tally_revision else "none"
    with call.open_read_transaction() as connection:
        report = load_report(connection, site, row)
        summary = read_video_summary(connection, row) if status == "stored" else None
    return Recording.model_validate(
        {
            **vars(row),
            "status": "recording" if row.is_running(now) else status,
            "duration_seconds": summary and summary.duration_seconds,
            "size_megabytes": summary and round(summary.size_bytes / MEGABYTE, 3),
            "lines": row.recorded_camera.lines,
            "zones": row.recorded_camera.zones,
            "tally_status": "complete" if row.is_tally_complete else tally_status,
            "total": report and report.total,
            "outdated_reasons": report.outdated_reasons if report else [],
        }
    )


def _build_people(tracks: Tracks) -> list[TrackedPerson]:
    rows = zip(tracks.ids, tracks.bodies.round(4), tracks.positions.round(4), strict=True)
    return [
        TrackedPerson(
            track=track_id,
            body=Box(left=left, top=top, right=right, bottom=bottom),
            position=(x, y),
        )
        for track_id, (left, top, right, bottom), (x, y) in rows
    ]
