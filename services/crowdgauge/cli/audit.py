"""The arguments of `audit`."""

import json
from pathlib import Path
from typing import Annotated

import typer


def audit(
    video: Annotated[str, typer.Argument(help="The recording that was tallied.")],
    config: Annotated[Path, typer.Option(metavar="FILE", help="The site file with the lines.")],
    tally: Annotated[
        Path, typer.Option(metavar="CSV", help="A row for each crossing: time, line, direction.")
    ],
    camera: Annotated[
        str | None, typer.Option(metavar="ID", help="The site file's camera that recorded it.")
    ] = None,
    line: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Audit only this line. Repeatable.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="In place of the camera's model.")] = None,
    improve: Annotated[
        bool, typer.Option("--improve", help="Search for better line positions and settings.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Compare a recording's line crossings with a tally, one by one."""
    from crowdgauge.app.analyze.options import AnalyzeOptions
    from crowdgauge.app.audit.records import build_audit_record
    from crowdgauge.app.audit.run import run_audit
    from crowdgauge.app.site_arguments import parse_recording_path
    from crowdgauge.cli.analyze_output import open_progress_sinks, print_problems
    from crowdgauge.cli.audit_report import print_audit

    source_path = parse_recording_path(video, "audit reads files; record the camera first")
    options = AnalyzeOptions(source_path, config, camera, {"model": model} if model else {})
    result = run_audit(options, tally, open_progress_sinks, line_ids=line or (), improve=improve)
    if as_json:
        print(json.dumps(build_audit_record(result)), flush=True)
    else:
        print_audit(result)
    print_problems(result.problems)
