"""`crowdgauge eval`: a model's detection and count accuracy on labelled images."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from crowdgauge.app.extras import require_train_extra
from crowdgauge.errors import UserError

FORMAT_HELP = "yolo, voc, coco, crowdhuman, widerperson, mot, points or empty."
ClassOptions = Annotated[
    list[str] | None,
    typer.Option(
        "--class",
        metavar="NAME=KIND",
        help="Read one of the dataset's classes as head, body or ignore. Repeat it for each.",
    ),
]

_METRIC_COLUMNS = {
    "ap50": ("AP50", ".3f"),
    "ap50_95": ("AP50:95", ".3f"),
    "precision": ("Precision", ".3f"),
    "recall": ("Recall", ".3f"),
    "mean_count": ("True mean", ".2f"),
    "count_mae": ("MAE", ".2f"),
    "count_rmse": ("RMSE", ".2f"),
    "count_bias": ("Bias", "+.2f"),
}


def evaluate(
    folder: Annotated[Path, typer.Argument(help="The root directory of a labelled dataset.")],
    format: Annotated[str, typer.Option(help=FORMAT_HELP)],
    model: Annotated[
        str | None,
        typer.Option(help="A bundled model's name, an .onnx file or a .safetensors checkpoint."),
    ] = None,
    split: Annotated[str | None, typer.Option(help="A list file or subdirectory.")] = None,
    classes: ClassOptions = None,
    side: Annotated[
        int | None,
        typer.Option(min=32, max=4096, help="Fix the model input's long side, in pixels."),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The minimum score at which a detection counts.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Plot the results in this file.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Measure a model's AP, precision, recall and count error on labelled images."""
    from crowdgauge.files import require_suffix, require_writable

    if threshold is not None and not 0 < threshold <= 1:
        raise UserError(f"--threshold must be above 0 and at most 1, not {threshold:g}")
    if plot:
        require_suffix("--plot", plot, (".png", ".svg", ".pdf", ".jpg"))
        require_writable(plot)
    class_kinds = parse_classes(classes)

    with require_train_extra():
        from rich.console import Console
        from rich.progress import track

        from crowdgauge.training.data.formats.reader import read_labelled_images
        from crowdgauge.training.evaluation import evaluator

        runtime = evaluator.open_runtime(model)
        if side and runtime.metadata.fixed_size and side != runtime.metadata.side:
            raise UserError(f"this model runs only at a side of {runtime.metadata.side}")
        images = read_labelled_images(format, folder, classes=class_kinds, split=split)
        console = Console(stderr=True)
        tracked_images = track(
            images, console=console, transient=True, disable=not console.is_terminal
        )
        result = evaluator.evaluate_model(
            runtime, tracked_images, input_size=side, threshold=threshold
        )
        if as_json:
            print(json.dumps(result.to_summary()))
        else:
            _print_table(result.to_summary())
        if plot:
            from crowdgauge.training.evaluation.plot import save_plot

            save_plot(result, plot)


def parse_classes(options: list[str] | None) -> dict[str, str] | None:
    return dict(map(_parse_class, options)) if options else None


def _parse_class(text: str) -> tuple[str, str]:
    name, _, kind = text.rpartition("=")
    if not name:
        raise UserError(f"--class takes NAME=KIND, such as person=head, not {text!r}")
    return name, kind.strip().lower()


def _print_table(summary: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    columns = (Column(heading, justify="right") for heading, _ in _METRIC_COLUMNS.values())
    table = Table("", *columns, box=None, pad_edge=False)
    for category in ("heads", "bodies", "people"):
        if metrics := summary[category]:
            cells = (
                (metrics.get(key), format_spec) for key, (_, format_spec) in _METRIC_COLUMNS.items()
            )
            table.add_row(
                category,
                *(
                    "-" if value is None else format(value, format_spec)
                    for value, format_spec in cells
                ),
            )
    print("{model} on {pictures} images, at a threshold of {threshold:g}".format(**summary))
    Console().print(table)
