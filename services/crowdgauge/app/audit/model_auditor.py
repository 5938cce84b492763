"""Scores models against a tally, for `adapt`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from crowdgauge.analytics.accuracy import CrossingScore
from crowdgauge.app.analyze.options import AnalyzeOptions
from crowdgauge.app.analyze.run import SinkFactory
from crowdgauge.app.audit.run import run_audit
from crowdgauge.errors import UserError


def create_model_auditor(
    options: AnalyzeOptions, tally_path: Path, open_progress_sinks: SinkFactory
) -> Callable[[str], CrossingScore]:
    """Return a function that scores a model on the lines that have a row in the tally."""
    if options.config_path is None:
        raise UserError("--tally needs the camera's lines: add --config")

    def audit_model(model: str) -> CrossingScore:
        model_options = replace(options, camera_overrides={"model": model})
        lines = run_audit(model_options, tally_path, open_progress_sinks).comparison.lines
        scores = [sum(scores.values(), CrossingScore()) for scores in lines.values()]
        total = sum((score for score in scores if score.expected), CrossingScore())
        if not total.expected:
            raise UserError(f"{tally_path} has no crossing by which to judge a model")
        return total

    return audit_model
