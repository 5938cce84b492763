"""`crowdgauge train` and `label`: from a recipe to a checkpoint."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crowdgauge.app.extras import require_train_extra

if TYPE_CHECKING:
    from crowdgauge.training.loop import ProgressReport

RecipeName = Annotated[str, typer.Argument(help="A recipe file, or a bundled recipe's name.")]
DataDirectory = Annotated[
    Path, typer.Option(help="The directory that holds the recipe's datasets.")
]
CacheDirectory = Annotated[
    Path, typer.Option(help="The cache of resized images and pseudo-labels.")
]
Commercial = Annotated[
    bool,
    typer.Option(
        "--commercial",
        help="Exclude research_only sets. Reject weights and labels that may derive from them.",
    ),
]
DEFAULT_CACHE_DIRECTORY = Path("runs", "cache")


@require_train_extra()
def train(
    recipe: RecipeName,
    data: DataDirectory = Path(),
    out: Annotated[
        Path | None,
        typer.Option(help="The run directory. A run in it resumes.", show_default="runs/NAME"),
    ] = None,
    start: Annotated[
        str | None, typer.Option(help="Fine-tune this bundled model or checkpoint.")
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(min=0.01, help="Scale the schedule to this duration.")
    ] = None,
    commercial: Commercial = False,
    cache: CacheDirectory = DEFAULT_CACHE_DIRECTORY,
    memory_gb: Annotated[
        float, typer.Option(min=0, help="The memory limit for decoded images.")
    ] = 4,
    workers: Annotated[
        int | None, typer.Option(min=0, help="Data loader processes.", show_default="by device")
    ] = None,
) -> None:
    """Train a detector from a recipe, on a GPU if there is one."""
    from crowdgauge.app.training import train_recipe

    checkpoint_path = train_recipe(
        recipe,
        data_directory=data,
        cache_directory=cache,
        output_directory=out,
        initial_model=start,
        minutes=minutes,
        commercial=commercial,
        memory_bytes=memory_gb * 1e9,
        worker_count=workers,
        on_message=partial(print, flush=True),
        on_progress=print_progress,
    )
    print(f"Wrote {checkpoint_path}")


@require_train_extra()
def label(
    recipe: RecipeName,
    data: DataDirectory = Path(),
    teacher: Annotated[
        str, typer.Option(help="detr, a bundled model or a checkpoint. Earlier bodies are kept.")
    ] = "detr",
    cache: CacheDirectory = DEFAULT_CACHE_DIRECTORY,
    commercial: Commercial = False,
) -> None:
    """Pseudo-label the heads and bodies that a recipe's datasets lack, with a teacher model."""
    from crowdgauge.app.training import pseudo_label_recipe

    results = pseudo_label_recipe(recipe, teacher, data, cache, commercial=commercial)
    for dataset_id, image_count in results:
        print(f"{dataset_id}: {image_count:,} images", flush=True)


def print_progress(report: ProgressReport) -> None:
    losses = "  ".join(f"{name} {loss:.3f}" for name, loss in report.losses.items())
    elapsed = f"{int(report.elapsed_seconds // 60)}:{int(report.elapsed_seconds % 60):02}"
    print(f"{report.progress:4.0%}  {elapsed}  step {report.step_count}  {losses}", flush=True)
