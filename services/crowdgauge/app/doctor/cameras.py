"""Checks a camera, opening at most one connection to it."""

import threading
import time
from contextlib import closing
from itertools import pairwise
from statistics import median

from crowdgauge.app.doctor.database import ReportedStatus, StoredState
from crowdgauge.app.doctor.finding import Finding, report_failure, report_success, report_warning
from crowdgauge.app.options import ApiOptions
from crowdgauge.config import Camera, Source
from crowdgauge.demo.source import render_demo_frames
from crowdgauge.errors import UserError
from crowdgauge.security import ssrf
from crowdgauge.store.configuration import ConfigEntry
from crowdgauge.video.decoding.decoded_frame import DecodedFrame
from crowdgauge.video.sampling import FrameSampler
from crowdgauge.video.sources.camera_errors import UnauthorizedError
from crowdgauge.video.sources.live import read_live_source
from crowdgauge.video.tamper import is_blank

PROBE_SECONDS = 1.5
KEYFRAME_TIMEOUT_SECONDS = 12.0
MIN_TRACKING_FPS = 1.8
"""Line counting needs 2 fps. The margin allows for jitter."""

_REMEDIES = {
    "unauthorized": "correct the user and password in its source before retrying: cameras "
    "block a client after a few failed logins",
    "offline": "check its power, its network and the address in its source; see docs/cameras.md",
    "connecting": "retry shortly; if the status persists, set its keyframe interval to about 2 s",
    "covered": "uncover the lens, light the scene, or check the recorder's channel",
    "frozen": "restart the camera or its recorder",
    "moved": "restore its orientation, or redraw its zones and lines and confirm the view",
    "paused": "resume it in the console's Set-up",
    "delayed": "the camera works, so see 'Counts are late' in docs/runbook.md",
}


def get_camera(entry: ConfigEntry) -> Camera:
    assert isinstance(entry.resource, Camera)
    return entry.resource


def check_camera(entry: ConfigEntry, stored_state: StoredState, api_options: ApiOptions) -> Finding:
    """Probe the camera, unless a service is reading it: it may accept only one connection."""
    camera = get_camera(entry)
    check_name = f"camera {camera.id}"
    if camera.paused:
        return report_success(check_name, "paused, so it was not opened")
    if entry.decryption_error:
        return report_failure(
            check_name,
            entry.decryption_error,
            "give this command the services' CROWDGAUGE_SECRET_KEY",
        )
    stored_entry = stored_state.cameras.get(camera.id)
    if (
        stored_entry
        and _get_connection_settings(get_camera(stored_entry)) == _get_connection_settings(camera)
        and camera.id in stored_state.statuses
    ):
        return _report_camera_status(check_name, stored_state.statuses[camera.id])
    try:
        return _probe_camera(check_name, camera, entry.origin == "api", api_options.allow_loopback)
    except UnauthorizedError as error:
        return report_failure(check_name, error, _REMEDIES["unauthorized"])
    except UserError as error:
        is_stream = camera.source.kind == "stream"
        return report_failure(
            check_name, error, _REMEDIES["offline"] if is_stream else "correct its source"
        )


def _get_connection_settings(camera: Camera) -> tuple[Source, str | None]:
    return camera.source, camera.certificate


def _report_camera_status(check_name: str, reported_status: ReportedStatus) -> Finding:
    status, cause, quality_reasons = reported_status
    detail = f"the running service reports it as {status}" + (f": {cause}" if cause else "")
    if status == "online" and quality_reasons:
        detail += f", with degraded quality ({', '.join(quality_reasons)})"
        return report_warning(check_name, detail, "; and ".join(quality_reasons.values()))
    if status == "online":
        return report_success(check_name, detail)
    report_problem = report_warning if status == "connecting" else report_failure
    return report_problem(check_name, detail, _REMEDIES[status])


def _probe_camera(
    check_name: str, camera: Camera, is_from_api: bool, allow_loopback: bool
) -> Finding:
    source = (
        ssrf.pin_camera_address(camera.source, allow_loopback) if is_from_api else camera.source
    )
    stream = read_live_source(
        source,
        FrameSampler(None),
        threading.Event(),
        camera.transport,
        may_redirect=not is_from_api,
        certificate=camera.certificate,
        demo_source=render_demo_frames,
    )
    deadline, timestamps = time.monotonic() + KEYFRAME_TIMEOUT_SECONDS, []
    last_frame: DecodedFrame | None = None
    with closing(stream):
        for frame in stream:
            if frame:
                last_frame = frame
                timestamps.append(frame.time)
            if (
                timestamps and timestamps[-1] - timestamps[0] >= PROBE_SECONDS
            ) or time.monotonic() > deadline:
                break
    if last_frame is None:
        detail = f"it connects, but sent no complete frame in {KEYFRAME_TIMEOUT_SECONDS:g} s"
        return report_warning(
            check_name, detail, "set its keyframe interval to about 2 s; over udp, try tcp"
        )
    # The median ignores the burst of frames at the start of a connection.
    intervals = [later - earlier for earlier, later in pairwise(timestamps) if later > earlier]
    fps = 1 / median(intervals or [KEYFRAME_TIMEOUT_SECONDS])
    detail = f"{last_frame.size[0]}x{last_frame.size[1]} at about {round(fps, 1):g} fps"
    if is_blank(last_frame.to_frame(640).pixels):
        return report_failure(check_name, f"{detail}, but the frame is blank", _REMEDIES["covered"])
    if camera.lines and min(fps, camera.fps) < MIN_TRACKING_FPS:
        detail += f", and {min(fps, camera.fps):.2g} are analysed, too few for line counting"
        return report_warning(
            check_name, detail, "raise both the camera's frame rate and its `fps` to 2 or more"
        )
    return report_success(check_name, detail)
