"""`crowdgauge recordings`: validation recordings and their reports, on a running service."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import typer

from crowdgauge.app.options import RemoteOptions
from crowdgauge.cli.flags import expand_options
from crowdgauge.errors import UserError

if TYPE_CHECKING:
    from crowdgauge.app.remote_api import RemoteApi

app = typer.Typer(
    help="Record a camera of a running service, and check its counts.", no_args_is_help=True
)

RecordingId = Annotated[str, typer.Argument(metavar="ID", help="A recording's id.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print the API's JSON.")]
_POLL_INTERVAL_SECONDS = 0.5


@app.command("start")
@expand_options
def start_recording(
    camera_id: Annotated[str, typer.Argument(metavar="CAMERA", help="A camera's id.")],
    remote: RemoteOptions,
    minutes: Annotated[float, typer.Option(min=0.02, max=30, help="The duration.")] = 5,
    wait: Annotated[bool, typer.Option("--wait", help="Return when it has ended.")] = False,
) -> None:
    """Start a recording, and print its id."""
    api, route = _connect(remote), f"POST cameras/{quote(camera_id, safe='')}/recordings"
    recording = api.fetch_json(route, duration_seconds=round(minutes * 60))
    print(recording["id"], flush=True)
    if wait:
        _wait_for_end(api, recording)


@app.command("stop")
@expand_options
def stop_recording(recording_id: RecordingId, remote: RemoteOptions) -> None:
    """End a recording now."""
    api = _connect(remote)
    _wait_for_end(api, api.fetch_json(f"POST {_get_path(recording_id)}/stop"))


@app.command("list")
@expand_options
def list_recordings(
    remote: RemoteOptions,
    camera: Annotated[str | None, typer.Option(help="Only this camera's.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the recordings, newest first."""
    from crowdgauge.cli.recordings_output import print_recordings

    api, recordings, cursor = _connect(remote), [], None
    while True:
        page = api.fetch_json("GET recordings", camera_id=camera, cursor=cursor)
        recordings += page["recordings"]
        if not (cursor := page["next_cursor"]):
            break
    _print_response(recordings, print_recordings, as_json)


@app.command("tally")
@expand_options
def submit_tally(
    recording_id: RecordingId,
    tally_path: Annotated[
        Path, typer.Argument(metavar="CSV", help="Columns time, line and direction.")
    ],
    remote: RemoteOptions,
    as_json: JsonFlag = False,
) -> None:
    """Replace the tally's crossings with a CSV file's, and print the report."""
    from crowdgauge.app.audit.tally_csv import TallyFile
    from crowdgauge.cli.recordings_output import print_report
    from crowdgauge.config import Line

    api, path = _connect(remote), _get_path(recording_id)
    tally_file = TallyFile(
        tally_path, [Line(**line) for line in api.fetch_json(f"GET {path}")["lines"]]
    )
    duration_seconds = api.fetch_json(f"GET {path}/timeline")["frame_times"][-1]
    crossings = [mark._asdict() for mark in tally_file.parse_marks(duration_seconds)]
    saved = api.fetch_json(f"GET {path}/tally")
    tally = {"crossings": crossings, "samples": saved["tally"]["samples"]}
    saved = api.fetch_json(f"PUT {path}/tally", tally, revision=saved["revision"])
    report = api.fetch_json(f"POST {path}/report", revision=saved["revision"])
    _print_response(report, print_report, as_json)


@app.command("report")
@expand_options
def show_report(
    recording_id: RecordingId, remote: RemoteOptions, as_json: JsonFlag = False
) -> None:
    """Print a recording's report."""
    from crowdgauge.cli.recordings_output import print_report

    report = _connect(remote).fetch_json(f"GET {_get_path(recording_id)}/report")
    _print_response(report, print_report, as_json)


@app.command("improve")
@expand_options
def improve_settings(
    recording_id: RecordingId,
    remote: RemoteOptions,
    apply: Annotated[
        bool, typer.Option("--apply", help="Give the camera the recommended settings.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Try other line positions and settings against the tally."""
    from crowdgauge.cli.recordings_output import print_improvement

    api, route = _connect(remote), f"POST {_get_path(recording_id)}/improvement"
    result = api.fetch_json(route)
    _print_response(result, print_improvement, as_json)
    if apply and result["recommended"]:
        api.fetch_json(f"{route}/apply")
        print("Applied. Make a new recording to get a report for them.", file=sys.stderr)


@app.command("export")
@expand_options
def export_recording(
    recording_id: RecordingId,
    output_path: Annotated[Path, typer.Argument(metavar="ZIP", help="The file to write.")],
    remote: RemoteOptions,
) -> None:
    """Download the video, tally and marked heads, for `audit` and `adapt`."""
    from crowdgauge.files import require_suffix, require_writable

    require_suffix("ZIP", output_path, (".zip",))
    require_writable(output_path, is_atomic=True)
    _connect(remote).download_file(f"GET {_get_path(recording_id)}/export.zip", output_path)
    print(f"Wrote {output_path}. Its video is neither blurred nor encrypted.", file=sys.stderr)


@app.command("delete")
@expand_options
def delete_recording(
    recording_id: RecordingId,
    remote: RemoteOptions,
    keep_report: Annotated[
        bool, typer.Option("--keep-report", help="Delete only the video.")
    ] = False,
) -> None:
    """Delete a recording with its video, tally and report."""
    _connect(remote).fetch_json(f"DELETE {_get_path(recording_id)}", keep_report=keep_report)


def _connect(remote: RemoteOptions) -> RemoteApi:
    from crowdgauge.app.remote_api import RemoteApi

    return RemoteApi(remote)


def _print_response(response: Any, print_text: Callable[[Any], None], as_json: bool) -> None:
    if as_json:
        print(json.dumps(response))
    else:
        print_text(response)


def _get_path(recording_id: str) -> str:
    if not recording_id.strip("."):
        raise UserError("give the id of a recording; see `crowdgauge recordings list`")
    return f"recordings/{quote(recording_id, safe='')}"


def _wait_for_end(api: RemoteApi, recording: dict[str, Any]) -> None:
    while recording["status"] == "recording":
        time.sleep(_POLL_INTERVAL_SECONDS)
        recording = api.fetch_json(f"GET {_get_path(recording['id'])}")
    if recording["stop_cause"]:
        raise UserError(f"the recording stopped early: {recording['stop_cause']}")
