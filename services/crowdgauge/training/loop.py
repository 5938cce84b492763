"""The training loop, from a recipe to a checkpoint."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from crowdgauge.errors import UserError
from crowdgauge.files import require_writable
from crowdgauge.training.data.batches import BatchGenerator
from crowdgauge.training.data.color_jitter import apply_color_jitter
from crowdgauge.training.data.dataset import Dataset, preload_images
from crowdgauge.training.data.loader import load_batches
from crowdgauge.training.device import select_device
from crowdgauge.training.hard_negatives import add_hard_negatives
from crowdgauge.training.labels.detr import DetrTeacher, load_pretrained_backbone
from crowdgauge.training.labels.targets import BODY, BOX, HEAD, KIND, SIZE_KNOWN
from crowdgauge.training.networks.ancestry import Ancestry
from crowdgauge.training.networks.base import Network
from crowdgauge.training.networks.checkpoint import (
    ModelSpec,
    load_checkpoint,
    read_ancestry,
    save_checkpoint,
)
from crowdgauge.training.networks.ssd_config import fit_anchors
from crowdgauge.training.recipe import Recipe
from crowdgauge.training.trainer import Trainer

PROGRESS_FILE = "progress.safetensors"
HARD_NEGATIVES_FILE = "lookalikes.safetensors"
REPORT_INTERVAL_SECONDS = 10
SAVE_INTERVAL_SECONDS = 120


@dataclass(frozen=True, slots=True)
class ProgressReport:
    """Training progress. `progress` is 0 to 1; `losses` are means since the previous report."""

    step_count: int
    progress: float
    elapsed_seconds: float
    losses: dict[str, float]


def train_model(
    recipe: Recipe,
    datasets: Sequence[Dataset],
    output_directory: Path,
    *,
    initial_checkpoint: Path | None = None,
    commercial: bool = False,
    worker_count: int = 0,
    memory_bytes: float = 1e9,
    on_progress: Callable[[ProgressReport], None] = lambda report: None,
) -> Path:
    """Train, resuming any run in `output_directory`, and return the checkpoint's path.

    Args:
        initial_checkpoint: A checkpoint to fine-tune. Its network replaces the recipe's.
        commercial: Reject any dataset, pseudo-label file, initial checkpoint or resumed run that is
            not cleared for commercial use.
        worker_count: The number of data loader processes. With 0, batches are built in-process.
        memory_bytes: The memory budget for decoded images.
    """
    checkpoint = output_directory / f"{recipe.name}.safetensors"
    progress_path = output_directory / PROGRESS_FILE
    hard_negatives_path = output_directory / HARD_NEGATIVES_FILE
    require_writable(checkpoint, is_atomic=True)
    ancestry = _collect_ancestry(recipe, datasets, initial_checkpoint, output_directory, commercial)
    schedule, device = recipe.schedule, select_device()
    torch.manual_seed(schedule.seed)
    spec, network = _initialize_network(recipe, datasets, initial_checkpoint)
    if schedule.lookalike_share and not (initial_checkpoint and spec.yolo):
        raise UserError("lookalike_share is for fine-tuning a YOLO: give it as --start")
    trainer = Trainer(network, schedule, device)
    if progress_path.is_file():
        trainer.load_state(progress_path)
    else:  # The cached hard negatives may come from another network.
        hard_negatives_path.unlink(missing_ok=True)
    image_count = sum(len(dataset.samples) for dataset in datasets)
    last_step = min(
        schedule.steps or math.inf, (schedule.epochs or math.inf) * image_count / schedule.batch
    )

    def get_progress() -> float:
        return max(
            trainer.step_count / last_step,
            trainer.elapsed_seconds / 60 / (schedule.minutes or math.inf),
        )

    # Otherwise the run would succeed without training on changed labels or settings.
    if get_progress() >= 1:
        raise UserError(
            f"the run in {output_directory} has finished: choose a new --out, or a longer schedule"
        )
    preload_images(datasets, memory_bytes)
    if initial_checkpoint and schedule.lookalike_share:
        datasets = add_hard_negatives(
            datasets, initial_checkpoint, schedule.lookalike_share, hard_negatives_path
        )
    recent_losses: defaultdict[str, list[Tensor]] = defaultdict(list)
    resumed_seconds = last_report_seconds = last_save_seconds = trainer.elapsed_seconds
    started_at = None
    batches = load_batches(
        BatchGenerator(recipe, datasets), trainer.step_count, worker_count, device
    )
    while get_progress() < 1:
        pixels, targets = next(batches)
        pixels = apply_color_jitter(
            pixels, recipe.augmentation, schedule.seed << 32 | trainer.step_count
        )
        for name, loss in trainer.step(pixels, targets, get_progress()).items():
            recent_losses[name].append(loss)
        # The timer starts after the first step, which includes worker startup and kernel loading.
        started_at = started_at or time.monotonic()
        trainer.elapsed_seconds = resumed_seconds + time.monotonic() - started_at
        is_report_due = trainer.elapsed_seconds - last_report_seconds >= REPORT_INTERVAL_SECONDS
        if is_report_due or get_progress() >= 1:
            last_report_seconds = trainer.elapsed_seconds
            progress, losses = min(get_progress(), 1), pop_mean_losses(recent_losses)
            on_progress(ProgressReport(trainer.step_count, progress, last_report_seconds, losses))
            if last_report_seconds - last_save_seconds >= SAVE_INTERVAL_SECONDS:
                last_save_seconds = last_report_seconds
                save_checkpoint(checkpoint, spec, trainer.ema_network, ancestry)
                trainer.save_state(progress_path, ancestry)
    save_checkpoint(checkpoint, spec, trainer.ema_network, ancestry)
    trainer.save_state(progress_path, ancestry)
    return checkpoint


def _collect_ancestry(
    recipe: Recipe,
    datasets: Sequence[Dataset],
    initial_checkpoint: Path | None,
    output_directory: Path,
    commercial: bool,
) -> Ancestry:
    """Return the combined ancestry of a run's inputs. With `commercial`, each must be cleared."""
    inputs = []
    if initial_checkpoint:
        remedy = "omit it, or give a checkpoint that was trained with --commercial"
        inputs.append((read_ancestry(initial_checkpoint), f"--start {initial_checkpoint}", remedy))
    elif recipe.pretrained_backbone:
        inputs.append((DetrTeacher.ancestry, "pretrained_backbone", "turn it off"))
    if (progress_path := output_directory / PROGRESS_FILE).is_file():
        subject = f"the run in {output_directory}"
        inputs.append((read_ancestry(progress_path), subject, "give a new --out"))
    for dataset in datasets:
        subject = f"set {dataset.config.id}"
        remedy = "run `crowdgauge label --commercial` with a new --cache, and train with that"
        inputs.append((dataset.config.ancestry, subject, "remove it from the recipe"))
        inputs.append((dataset.label_ancestry, f"the pseudo-label file of {subject}", remedy))
    combined = Ancestry()
    for ancestry, subject, remedy in inputs:
        if commercial:
            ancestry.require_cleared(subject, remedy)
        combined |= ancestry
    return combined


def _initialize_network(
    recipe: Recipe, datasets: Sequence[Dataset], initial_checkpoint: Path | None
) -> tuple[ModelSpec, Network]:
    if initial_checkpoint:
        spec, network = load_checkpoint(initial_checkpoint)
        if (spec.ssd is None) != (recipe.ssd is None):
            raise UserError(
                f"{initial_checkpoint} and the recipe differ in network family (yolo or ssd)"
            )
        spec = replace(spec, name=recipe.name, threshold=recipe.threshold)
    else:
        spec = recipe.model_spec
        if spec.ssd:
            spec = replace(
                spec, ssd=fit_anchors(spec.ssd, _collect_normalized_head_boxes(datasets))
            )
        network = spec.build_network()
        if recipe.pretrained_backbone:
            load_pretrained_backbone(network.get_submodule("backbone"))
    kinds = [HEAD if kind == "head" else BODY for kind in network.detected_kinds]
    if not any(
        np.isin(sample.targets[:, KIND], kinds).any()
        for dataset in datasets
        for sample in dataset.samples
    ):
        kind_names = " or ".join(network.detected_kinds)
        raise UserError(
            f"no set labels a {kind_names}, which this network detects: check its classes"
        )
    return spec, network


def _collect_normalized_head_boxes(datasets: Sequence[Dataset]) -> np.typing.NDArray[np.float32]:
    boxes = []
    for dataset in datasets:
        for sample in dataset.samples:
            is_head_box = (sample.targets[:, KIND] == HEAD) & (sample.targets[:, SIZE_KNOWN] > 0)
            pixel_scale = np.array(sample.image.size * 2, np.float32)
            boxes.append(sample.targets[is_head_box, BOX] / pixel_scale)
    return np.vstack(boxes)


def pop_mean_losses(recent_losses: dict[str, list[Tensor]]) -> dict[str, float]:
    means = {name: torch.stack(losses).mean().item() for name, losses in recent_losses.items()}
    recent_losses.clear()
    if not math.isfinite(sum(means.values())):
        raise UserError("the loss is not finite: lower schedule.rate and train again")
    return means
