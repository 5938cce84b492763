"""Wires `train` and `label`. Importing this module needs the `train` extra."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from crowdgauge.errors import UserError
from crowdgauge.training.data import dataset
from crowdgauge.training.device import select_device
from crowdgauge.training.labels.pseudo_labels import get_pseudo_label_path
from crowdgauge.training.labels.teachers import load_teacher
from crowdgauge.training.loop import ProgressReport, train_model
from crowdgauge.training.networks.checkpoint import find_checkpoint
from crowdgauge.training.pseudo_labelling import pseudo_label_dataset
from crowdgauge.training.recipe import DatasetConfig, Recipe, load_recipe

MAX_DEFAULT_WORKERS = 16


def train_recipe(
    recipe_name: str,
    *,
    data_directory: Path,
    cache_directory: Path,
    output_directory: Path | None,
    initial_model: str | None,
    minutes: float | None,
    commercial: bool,
    memory_bytes: float,
    worker_count: int | None,
    on_message: Callable[[str], None],
    on_progress: Callable[[ProgressReport], None],
) -> Path:
    """Train a recipe, and return the checkpoint's path. `train --help` describes the arguments."""
    recipe, device = load_recipe(recipe_name), select_device()
    initial_checkpoint = find_checkpoint(initial_model) if initial_model else None
    if minutes:
        schedule = recipe.schedule.model_copy(update={"minutes": minutes})
        recipe = recipe.model_copy(update={"schedule": schedule})
    configs = _select_datasets(recipe, commercial)
    datasets = dataset.load_datasets(
        configs, data_directory, cache_directory, use_bundled_labels=not commercial
    )
    if commercial and (dataset_ids := _find_unreplaced_labels(configs, cache_directory)):
        on_message(
            f"Not loading the bundled pseudo-labels of {', '.join(dataset_ids)}: their teacher was "
            "trained on research_only sets. `crowdgauge label --commercial` replaces them."
        )
    image_count = sum(len(loaded_dataset.samples) for loaded_dataset in datasets)
    on_message(f"Training {recipe.name} on {image_count:,} images, on the {device.type}")
    if worker_count is None:
        spare_core_count = (os.cpu_count() or 1) - 1
        worker_count = min(spare_core_count, MAX_DEFAULT_WORKERS) if device.type == "cuda" else 0
    return train_model(
        recipe,
        datasets,
        output_directory or Path("runs", recipe.name),
        initial_checkpoint=initial_checkpoint,
        commercial=commercial,
        worker_count=worker_count,
        memory_bytes=memory_bytes,
        on_progress=on_progress,
    )


def pseudo_label_recipe(
    recipe_name: str,
    teacher_name: str,
    data_directory: Path,
    cache_directory: Path,
    *,
    commercial: bool,
) -> Iterator[tuple[str, int]]:
    """Pseudo-label each dataset of a recipe, yielding its id and image count when it is done."""
    configs = _select_datasets(load_recipe(recipe_name), commercial)
    teacher = load_teacher(teacher_name)
    if commercial:
        remedy = "give detr, or a checkpoint that was trained with --commercial"
        teacher.ancestry.require_cleared(f"--teacher {teacher_name}", remedy)
    for config in configs:
        image_count = pseudo_label_dataset(
            teacher, config, data_directory, cache_directory, commercial=commercial
        )
        yield config.id, image_count


def _select_datasets(recipe: Recipe, commercial: bool) -> list[DatasetConfig]:
    configs = [config for config in recipe.sets if not (commercial and config.research_only)]
    if not configs:
        raise UserError(f"every set of {recipe.name} is marked research_only")
    return configs


def _find_unreplaced_labels(configs: list[DatasetConfig], cache_directory: Path) -> list[str]:
    """Return the ids of datasets that have bundled pseudo-labels and none in `cache_directory`."""
    return [
        config.id
        for config in configs
        if get_pseudo_label_path(dataset.BUNDLED_LABELS_DIRECTORY, config.id).is_file()
        and not get_pseudo_label_path(cache_directory, config.id).is_file()
    ]
