"""The arguments of `analyze`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer


def _create_output_option(description: str) -> Any:
    return typer.Option(help=description, metavar="FILE")


def analyze(
    source: Annotated[str, typer.Argument(help="A recording, an image or an image directory.")],
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A site file, for zones, lines and alerts.")
    ] = None,
    camera: Annotated[
        str | None, typer.Option(metavar="ID", help="The site file's camera that recorded it.")
    ] = None,
    fps: Annotated[
        float | None, typer.Option(help="Frames analysed per second. Default: the camera's, or 10.")
    ] = None,
    capture_fps: Annotated[
        float | None,
        typer.Option(help="The rate at which a time-lapse was taken, if it plays at another."),
    ] = None,
    rotate: Annotated[
        int | None, typer.Option(help="Turn the frames upright: 90, 180 or 270 degrees clockwise.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="A name from `models list`, or an ONNX file.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The minimum score at which a detection counts.")
    ] = None,
    max_side: Annotated[
        int | None, typer.Option(help="Fix the model input's long side, in pixels.")
    ] = None,
    start: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="When the recording began, as 2026-03-29T21:30 in site time. "
            "Opening hours and nightly resets need it.",
        ),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON Lines: one per frame, then a summary.")
    ] = False,
    boxes: Annotated[
        bool, typer.Option("--boxes", help="Print JSON Lines with each frame's detections.")
    ] = False,
    mot: Annotated[
        Path | None, _create_output_option("Write body boxes in MOTChallenge format.")
    ] = None,
    csv: Annotated[
        Path | None, _create_output_option("Write a row of counts for each frame.")
    ] = None,
    render: Annotated[
        Path | None,
        _create_output_option("Write annotated frames: a video, an image or a directory."),
    ] = None,
    heatmap: Annotated[
        Path | None, _create_output_option("Write a heatmap of positions, as PNG.")
    ] = None,
    chart: Annotated[
        Path | None, _create_output_option("Chart the count and its alerts, as PNG, SVG or PDF.")
    ] = None,
) -> None:
    """Count the people in a recording, an image or a directory of images."""
    from crowdgauge.app.analyze.options import AnalyzeOptions
    from crowdgauge.app.analyze.run import run_analysis
    from crowdgauge.app.site_arguments import parse_recording_path
    from crowdgauge.cli.analyze_output import open_terminal_sinks, print_analysis_result

    overrides = {
        "fps": fps,
        "model": model,
        "threshold": threshold,
        "max_side": max_side,
        "rotate": rotate,
    }
    options = AnalyzeOptions(
        source_path=parse_recording_path(
            source, "analyze reads files; for a live camera, use `crowdgauge run`"
        ),
        config_path=config,
        camera_id=camera,
        camera_overrides={name: value for name, value in overrides.items() if value is not None},
        capture_fps=capture_fps,
        start=start,
        mot_path=mot,
        csv_path=csv,
        render_path=render,
        heatmap_path=heatmap,
        chart_path=chart,
    )
    as_json = as_json or boxes
    open_sinks = partial(open_terminal_sinks, as_json=as_json, include_boxes=boxes)
    print_analysis_result(run_analysis(options, open_sinks), as_json=as_json)
