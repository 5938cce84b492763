"""Prints the API's recordings, reports and improvements as text."""

from collections.abc import Iterable, Mapping
from typing import Any

from crowdgauge.analytics.accuracy import CrossingComparison, CrossingScore, Disagreement
from crowdgauge.cli.analyze_report import create_console, print_table
from crowdgauge.cli.audit_report import print_comparison
from crowdgauge.rendering.time_format import format_video_time

type JsonObject = Mapping[str, Any]


def print_recordings(recordings: Iterable[JsonObject]) -> None:
    """Print a line for each, which no terminal width cuts an id from."""
    for recording in recordings:
        duration_seconds, total = recording["duration_seconds"], recording["total"]
        facts: list[Any] = [
            f"video {recording['status']}",
            duration_seconds and format_video_time(duration_seconds),
            f"tally {recording['tally_status']}",
            total and total["accuracy"] is not None and f"accuracy {total['accuracy']:.1%}",
            recording["outdated_reasons"] and "out of date",
            recording["stop_cause"] and f"stopped early: {recording['stop_cause']}",
        ]
        print(f"{recording['id']}  {recording['camera_id']}  {', '.join(filter(None, facts))}")


def print_report(report: JsonObject) -> None:
    console = create_console()
    print(
        f"{format_video_time(report['tallied_seconds'])} of {report['camera_id']} from "
        f"{report['first_frame_at']}, counted with {report['model_version']} at "
        f"{report['fps']:.1f} fps, tallied by {report['completed_by']}."
    )
    if report["outdated_reasons"]:
        print(f"OUT OF DATE: {'; '.join(report['outdated_reasons'])}.")
    if report["is_revised"]:
        print("The tally was revised after the counts had been revealed.")
    if report["gap_seconds"]:
        print(f"{format_video_time(report['gap_seconds'])} of it has no frames.")
    zone_rows = [
        (
            row["zone"] or "Whole view",
            *(row[name] for name in ("sample_count", "mean_expected", "mean_counted")),
            *(row["mean_absolute_error"], f"{row['bias']:+.2f}"),
        )
        for row in report["zones"]
    ]
    print_table(console, ("Zone", "Frames", "Expected", "Counted", "Error", "Bias"), zone_rows)
    if report["lines"]:
        print_comparison(console, _parse_comparison(report))


def print_improvement(improvement: JsonObject) -> None:
    print(improvement["reason"])
    if not improvement["recommended"]:
        return
    for line in improvement["lines"]:
        print(f"  Set the line {line['id']} to start: {line['start']}, end: {line['end']}")
    for name in ("view", "threshold"):
        if improvement[name] is not None:
            print(f"  Set {name}: {improvement[name]}")


def _parse_comparison(report: JsonObject) -> CrossingComparison:
    disagreements = tuple(Disagreement(**row) for row in report["disagreements"])
    comparison = CrossingComparison({}, disagreements)
    for row in report["lines"]:
        expected, missed, extra = (row["score"][name] for name in ("expected", "missed", "extra"))
        scores = comparison.lines.setdefault(row["line"], {})
        scores[row["direction"]] = CrossingScore(expected - missed, missed, extra)
    return comparison
