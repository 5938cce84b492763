"""The tables that `audit` prints."""

from rich.console import Console

from crowdgauge.analytics.accuracy import CONFIDENCE_LEVEL, CrossingComparison, CrossingScore
from crowdgauge.analytics.improvement import Change
from crowdgauge.app.audit.run import AuditResult
from crowdgauge.cli.analyze_report import create_console, print_table
from crowdgauge.rendering.time_format import format_video_time

MAX_LISTED_DISAGREEMENTS = 200


def print_audit(result: AuditResult) -> None:
    console = create_console()
    duration = format_video_time(result.duration_seconds)
    console.print(f"{duration} of {result.camera_id}, counted with {result.model}.", soft_wrap=True)
    print_comparison(console, result.comparison)
    if improvement := result.improvement:
        console.print(f"\n{improvement.reason}", soft_wrap=True)
        for change in improvement.changes if improvement.is_recommended else ():
            console.print(f"  {_format_change(change)}", soft_wrap=True)


def print_comparison(console: Console, comparison: CrossingComparison) -> None:
    rows = [
        (line_id, direction, *_format_score(score))
        for line_id, scores in comparison.lines.items()
        for direction, score in scores.items()
    ]
    headings = "Expected", "Counted", "Missed", "Extra", "Accuracy", f"{CONFIDENCE_LEVEL:.0%} CI"
    rows.append(("Total", "", *_format_score(comparison.total)))
    print_table(console, ("Line", "", *headings), rows)
    disagreement_rows = [
        (
            format_video_time(disagreement.time),
            disagreement.line,
            disagreement.direction,
            disagreement.kind,
        )
        for disagreement in comparison.disagreements[:MAX_LISTED_DISAGREEMENTS]
    ]
    print_table(console, ("Time", "Line", "", "Disagreement"), disagreement_rows)
    if (unlisted_count := len(comparison.disagreements) - len(disagreement_rows)) > 0:
        console.print(f"--json lists {unlisted_count} more.")


def _format_score(score: CrossingScore) -> tuple[object, ...]:
    counts, interval = (
        (score.expected, score.counted, score.missed, score.extra),
        score.accuracy_interval,
    )
    if interval is None:
        return *counts, None, None
    return *counts, f"{score.accuracy:.1%}", f"{interval[0]:.0%} to {interval[1]:.0%}"


def _format_change(change: Change) -> str:
    if isinstance(change.proposed, tuple):
        start, end = map(list, change.proposed)
        return f"Set the line {change.line} to start: {start}, end: {end}"
    return f"Set {change.field}: {change.proposed}"
