"""A recording's tally, its accuracy report, and the settings that would improve it."""

from datetime import UTC, datetime
from typing import Annotated

from crowdgauge.api.context import CallContext
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.fields import Revision
from crowdgauge.api.operation import define_operation
from crowdgauge.api.operations.cameras import CAMERA_EDITOR, Camera
from crowdgauge.api.resource_editor import check_revision
from crowdgauge.api.validation.access import (
    RECORDING_PATH,
    get_media,
    load_recording,
    lock_recording,
    require_video,
)
from crowdgauge.api.validation.improvement import Improvement, search_improvement
from crowdgauge.api.validation.report import AccuracyReport, build_report, load_report
from crowdgauge.api.validation.tally import Tally, TallyCrossing, check_tally, load_tally
from crowdgauge.api.validation.timeline import Timeline
from crowdgauge.config.camera_changes import describe_all_changes
from crowdgauge.config.fields import Id
from crowdgauge.schemas.base import ProtoOption, ResponseModel
from crowdgauge.store.recording_segments import read_video_summary
from crowdgauge.store.recordings import RecordingRow, update_recording


class SampleFrames(ResponseModel):
    """The frames, drawn at random, in which to mark the heads of one zone."""

    zone: str | None
    """Null for everyone in view."""
    times: list[float]


class GetTimelineResponse(ResponseModel):
    """What a player needs. Times are in seconds from the first frame."""

    first_frame_at: datetime
    frame_times: list[float]
    sample_frames: list[SampleFrames]
    counted_crossings: list[TallyCrossing]
    """Empty until the recording has a report."""


class SavedTally(ResponseModel):
    """A recording's tally. It is empty at revision 0."""

    tally: Tally
    revision: Annotated[int, ProtoOption.UNSIGNED, ProtoOption.ALWAYS_SET]


@define_operation(f"GET {RECORDING_PATH}/timeline", "admin")
def get_timeline(call: CallContext, recording_id: Id) -> GetTimelineResponse:
    """Read the times of a recording's frames, and of those in which to mark heads."""
    recording = load_recording(call, recording_id)
    timeline = _read_timeline(call, recording)
    zone_ids = [zone.id for zone in recording.recorded_camera.zones]
    crossings = timeline.list_crossings() if recording.report else []
    return GetTimelineResponse(
        first_frame_at=datetime.fromtimestamp(timeline.start_ms / 1000, UTC),
        frame_times=[frame.time for frame in timeline.frames],
        sample_frames=[
            SampleFrames(zone=zone_id, times=timeline.draw_sample_times(zone_id))
            for zone_id in (*zone_ids, None)
        ],
        counted_crossings=[TallyCrossing(**crossing._asdict()) for crossing in crossings],
    )


@define_operation(f"GET {RECORDING_PATH}/tally", "admin")
def get_tally(call: CallContext, recording_id: Id) -> SavedTally:
    """Read a recording's tally."""
    recording = load_recording(call, recording_id)
    return SavedTally(tally=load_tally(recording), revision=recording.tally_revision)


@define_operation(f"PUT {RECORDING_PATH}/tally", "admin", body_field="tally")
def update_tally(
    call: CallContext, recording_id: Id, tally: Tally, revision: Revision = None
) -> SavedTally:
    """Replace a recording's tally with a draft. It is audited when it is completed."""
    with lock_recording(call, recording_id, is_audited=False) as (connection, recording):
        require_video(recording)
        tally_revision = recording.tally_revision
        # A repeated request succeeds, since the response to the first may have been lost.
        if tally != load_tally(recording):
            check_revision(tally_revision, revision)
            summary = read_video_summary(connection, recording)
            check_tally(tally, recording, summary.duration_seconds if summary else 0)
            tally_revision += 1
            update_recording(
                connection,
                recording_id,
                tally=tally.model_dump(mode="json"),
                tally_revision=tally_revision,
                improvement=None,
            )
    return SavedTally(tally=tally, revision=tally_revision)


@define_operation(f"POST {RECORDING_PATH}/report", "admin", is_cpu_intensive=True)
def complete_tally(
    call: CallContext, recording_id: Id, revision: Revision = None
) -> AccuracyReport:
    """Compare the tally with the counts, which this reveals, and store the report."""
    recording = load_recording(call, recording_id)
    check_revision(recording.tally_revision, revision)
    if not recording.is_tally_complete:
        report = build_report(_read_timeline(call, recording), load_tally(recording), call.key.id)
        with lock_recording(call, recording_id) as (connection, current):
            check_revision(current.tally_revision, recording.tally_revision)
            update_recording(connection, recording_id, report=report.model_dump(mode="json"))
    return _load_report(call, recording_id)


@define_operation(f"GET {RECORDING_PATH}/report", "viewer")
def get_accuracy_report(call: CallContext, recording_id: Id) -> AccuracyReport:
    """Read a recording's report, which is kept after its video is deleted."""
    return _load_report(call, recording_id)


@define_operation(f"POST {RECORDING_PATH}/improvement", "admin", is_cpu_intensive=True)
def find_improvement(call: CallContext, recording_id: Id) -> Improvement:
    """Try other line positions and settings against the complete tally. No setting is changed.

    The search may take minutes. Its result is stored, so a call that timed out can be repeated.
    """
    recording = load_recording(call, recording_id)
    if recording.improvement is not None:
        return Improvement.model_validate(recording.improvement)
    if not recording.is_tally_complete:
        raise ApiError(ErrorReason.WRONG_STATE, "complete the tally first", "recording_id")
    timeline = _read_timeline(call, recording)
    improvement = search_improvement(get_media(call), timeline, load_tally(recording))
    with lock_recording(call, recording_id, is_audited=False) as (connection, current):
        check_revision(current.tally_revision, recording.tally_revision)
        update_recording(connection, recording_id, improvement=improvement.model_dump(mode="json"))
    return improvement


@define_operation(f"POST {RECORDING_PATH}/improvement/apply", "admin", invalidates_cache=True)
def apply_improvement(call: CallContext, recording_id: Id) -> Camera:
    """Give the camera the settings that `FindImprovement` recommended."""
    recording = load_recording(call, recording_id)
    improvement = recording.improvement and Improvement.model_validate(recording.improvement)
    if not (improvement and improvement.recommended):
        message = "the recording has no recommended settings; see FindImprovement"
        raise ApiError(ErrorReason.WRONG_STATE, message, "recording_id")
    with CAMERA_EDITOR.lock_resource(call, recording.camera_id) as (connection, config):
        camera = call.get_camera(config, recording.camera_id)
        if changes := describe_all_changes(recording.recorded_camera, camera):
            message = f"{changes[0]} since the recording; make a new one"
            raise ApiError(ErrorReason.WRONG_STATE, message, "recording_id")
        return CAMERA_EDITOR.save_resource(call, connection, config, improvement.apply_to(camera))


def _read_timeline(call: CallContext, recording: RecordingRow) -> Timeline:
    with call.open_read_transaction() as connection:
        return Timeline.read(connection, recording)


def _load_report(call: CallContext, recording_id: str) -> AccuracyReport:
    recording, site = load_recording(call, recording_id), call.cache.read_config().site
    with call.open_read_transaction() as connection:
        report = load_report(connection, site, recording)
    if report is None:
        message = "the recording has no report until its tally is complete"
        raise ApiError(ErrorReason.NOT_FOUND, message, "recording_id")
    return report
