"""`crowdgauge models`: lists the bundled models."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

app = typer.Typer(help="Show the bundled models.")


@app.callback(invoke_without_command=True)
def _list_models_by_default(context: typer.Context) -> None:
    if not context.invoked_subcommand:
        list_models()


@app.command("list")
def list_models(
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object per model.")] = False,
) -> None:
    """List the models that --model and a camera's `model` accept by name."""
    from rich.console import Console
    from rich.table import Column, Table

    from crowdgauge.detection.models import DEFAULT_MODEL, list_bundled_models, load_model

    headings = ("Finds", "Side", "Threshold", "Precision", "Version")
    table = Table(Column("Name", no_wrap=True), *headings, box=None, pad_edge=False)
    for name in list_bundled_models():
        model = load_model(name)
        metadata, is_default = model.metadata, name == DEFAULT_MODEL
        if as_json:
            record = {**asdict(metadata), "bytes": len(model.onnx_bytes), "default": is_default}
            print(json.dumps(record))
        table.add_row(
            f"{name} (default)" if is_default else name,
            "+".join(metadata.finds),
            str(metadata.side),
            f"{metadata.threshold:.2f}",
            metadata.precision,
            metadata.version,
        )
    if not as_json:
        Console().print(table)
