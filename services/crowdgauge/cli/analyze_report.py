"""The progress bar and the summary tables of `analyze`."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from rich import progress
from rich.console import Console
from rich.table import Column, Table

from crowdgauge.app.analyze.records import FrameSink
from crowdgauge.video.sources.recording import Recording

UNKNOWN_CELL = "-"
ZONE_COLUMNS = {
    "area_m2": "Area\nm²",
    "mean_count": "Mean\ncount",
    "peak_count": "Peak\ncount",
    "mean_density": "Mean\nper m²",
    "peak_density": "Local peak\nper m²",
    "worst_level_of_service": "Worst\nlevel",
    "max_dwell_seconds": "Longest\nstay, s",
    "max_wait_seconds": "Longest\nwait, s",
}


def create_console(*, stderr: bool = False) -> Console:
    # Ids are user input, and must not be parsed as markup.
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def open_progress_sink(recording: Recording) -> Iterator[FrameSink]:
    """Show a progress bar on standard error, and erase it on exit."""
    with progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.description}"),
        console=create_console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),
    ) as progress_bar:
        task_id = progress_bar.add_task("starting", total=recording.declared_frame_count)
        yield lambda result: progress_bar.update(
            task_id,
            completed=result.decoded_frame.index + 1,
            description=f"{_format_cell(result.count)} in view",
        )


def print_summary(summary: dict[str, Any], *, is_image_sequence: bool) -> None:
    """Print the summary record as text and tables."""
    console, frame_count = create_console(), summary["frames"]
    if summary["peak_count"] is None:
        console.print("People in view: unknown, since no frame shows a scene.")
    elif frame_count == 1:
        console.print(f"People in view: {summary['peak_count']}.")
    else:
        unit = "images" if is_image_sequence else "frames"
        console.print(
            f"{frame_count:,} {unit} analysed with {summary['model']}. "
            f"People in view: {summary['mean_count']:.1f} on average, "
            f"{summary['peak_count']} at most.",
            soft_wrap=True,
        )
    for reason in summary["quality"]["reasons"]:
        console.print(f"Quality is degraded: {reason['detail']}.", soft_wrap=True)
    if summary["calibration_error_m"] is not None:
        console.print(f"The floor points fit to {summary['calibration_error_m']:.2f} m.")
    zone_keys = [
        key
        for key in ZONE_COLUMNS
        if any(zone[key] is not None for zone in summary["zones"].values())
    ]
    zone_rows = [
        (name, *(zone[key] for key in zone_keys)) for name, zone in summary["zones"].items()
    ]
    line_rows = [(name, line["in"], line["out"]) for name, line in summary["lines"].items()]
    space_rows = [
        (
            name,
            space["occupancy"],
            space["peak_occupancy"],
            space["capacity"],
            _format_space_warning(space),
        )
        for name, space in summary["spaces"].items()
    ]
    alert_rows = [
        (
            alert["rule"],
            alert["severity"],
            alert["value"],
            _format_offset(alert["fired_at"]),
            _format_offset(alert["cleared_at"]),
        )
        for alert in summary["alerts"]
    ]
    print_table(console, ("Zone", *(ZONE_COLUMNS[key] for key in zone_keys)), zone_rows)
    print_table(console, ("Line", "In", "Out"), [] if is_image_sequence else line_rows)
    print_table(console, ("Space", "At the end", "Peak", "Capacity", ""), space_rows)
    print_table(console, ("Alert", "Severity", "Value", "Fired", "Cleared"), alert_rows)


def _format_space_warning(space: dict[str, Any]) -> str:
    if space["blind_cameras"]:
        return f"also needs {', '.join(space['blind_cameras'])}"
    return f"exits while empty: {space['unmatched_exits']}" if space["unmatched_exits"] else ""


def _format_offset(seconds: float | None) -> str:
    return "still open" if seconds is None else str(timedelta(seconds=round(seconds)))


def print_table(
    console: Console, headings: Sequence[str], rows: Sequence[Sequence[object]]
) -> None:
    if not rows:
        return
    value_columns = [Column(heading, justify="right") for heading in headings[1:]]
    table = Table(Column(headings[0], overflow="fold"), *value_columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(_format_cell, row))
    console.print()
    console.print(table)


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    return UNKNOWN_CELL if value is None else str(value)
