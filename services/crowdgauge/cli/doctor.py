"""`crowdgauge doctor`: its flags and its report."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from crowdgauge.app.doctor.finding import Finding
from crowdgauge.app.options import (
    AggregatorOptions,
    ApiOptions,
    ConfigPath,
    DataDir,
    StorageOptions,
)
from crowdgauge.cli.flags import Sources, expand_options

_RESULT_COLORS = {"ok": "green", "warning": "yellow", "failed": "red"}


@expand_options
def doctor(
    storage_options: StorageOptions,
    api_options: ApiOptions,
    aggregator_options: AggregatorOptions,
    sources: Sources = None,
    config: ConfigPath = None,
    data_dir: DataDir = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False,
) -> None:
    """Check the configuration, each server and each camera, and say how to fix each failure.

    Give it the flags or variables of `run` or `aggregator`. It changes nothing.
    """
    from crowdgauge.app.doctor.run import run_checks

    results = []
    for finding in run_checks(
        config, sources or [], data_dir, storage_options, api_options, aggregator_options
    ):
        results.append(finding.result)
        typer.echo(json.dumps(asdict(finding)) if as_json else _format_finding(finding))
    if not as_json:
        failure_count, warning_count = results.count("failed"), results.count("warning")
        typer.echo(
            f"\n{len(results)} checks: {failure_count} failed, {warning_count} with a warning."
        )
    raise typer.Exit(1 if "failed" in results else 0)


def _format_finding(finding: Finding) -> str:
    from crowdgauge.telemetry.logs import escape_unprintable

    result_label = typer.style(f"{finding.result:8}", fg=_RESULT_COLORS[finding.result])
    line = result_label + escape_unprintable(f"{finding.check}: {finding.detail}")
    return f"{line}\n{'':8}Fix: {escape_unprintable(finding.mend)}" if finding.mend else line
