"""The training loop: crops planned in worker processes, rendered and learnt on the device."""

import itertools
import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from crowdgauge.training.device import select_device
from crowdgauge.training.fixed_camera import photometric
from crowdgauge.training.fixed_camera.crop_planner import CropPlanner
from crowdgauge.training.fixed_camera.crop_renderer import CropPlan, render_crops
from crowdgauge.training.fixed_camera.image_store import ImageStore
from crowdgauge.training.fixed_camera.network import Checkpoint
from crowdgauge.training.fixed_camera.recipe import Sampling, Stage
from crowdgauge.training.fixed_camera.samples import Sample
from crowdgauge.training.loop import ProgressReport, pop_mean_losses
from crowdgauge.training.networks.ancestry import Ancestry
from crowdgauge.training.networks.base import Targets
from crowdgauge.training.trainer import Trainer

LOG_INTERVAL_SECONDS = 10
SAVE_INTERVAL_SECONDS = 60

logger = logging.getLogger(__name__)


def generate_batches(
    stage: Stage,
    datasets: list[tuple[Sampling, list[Sample]]],
    device: torch.device,
    worker_count: int,
) -> Iterator[tuple[Tensor, Targets]]:
    """Yield inputs, (batch, 4, size, size), and their targets on `device`, without end."""
    store = ImageStore((sample for _, samples in datasets for sample in samples), device)
    is_cuda = device.type == "cuda"
    loader = DataLoader(
        CropPlanner(stage, datasets, store.offsets),
        batch_size=None,
        sampler=itertools.count(),
        num_workers=worker_count,
        pin_memory=is_cuda,
    )
    render, adjust_colors, build_inputs = (
        torch.compile(render_crops, disable=not is_cuda),
        torch.compile(photometric.adjust_colors, disable=not is_cuda),
        torch.compile(photometric.build_inputs, disable=not is_cuda),
    )
    for batch in loader:
        (splits, tiles, offsets), targets = (
            [part.to(device, non_blocking=True) for part in parts] for parts in batch
        )
        pixels, offsets = store.load_pixels(offsets)
        crops = render(pixels, CropPlan(splits, tiles, offsets), stage.crop_size)
        photometry = photometric.sample_photometry(stage.schedule.batch, device)
        crops = adjust_colors(crops, photometry)
        photometric.compress_frames(crops.frames)
        yield build_inputs(crops, photometry).permute(0, 3, 1, 2), Targets(*targets)


def train_stage(
    stage: Stage,
    initial: Checkpoint,
    datasets: list[tuple[Sampling, list[Sample]]],
    output_path: Path,
    *,
    worker_count: int = 0,
    compile_network: bool = False,
    deadline: float = math.inf,
    dataset_ancestry: Ancestry | None = None,
    on_progress: Callable[[ProgressReport], None] | None = None,
) -> None:
    """Train from `initial`, and keep the averaged weights up to date at `output_path`.

    Args:
        deadline: A Unix time. The schedule is compressed, if necessary, to end by then.
        dataset_ancestry: The datasets' terms. By default none is cleared.
        on_progress: Receives each report, which is otherwise logged.
    """
    schedule, device = stage.schedule, select_device()
    torch.manual_seed(schedule.seed)
    trainer = Trainer(initial.network, schedule, device)
    if compile_network:
        trainer.network.compile(dynamic=False)
    spec = replace(initial.spec, name=stage.name)
    # Shards record neither their sources' terms nor their teachers, so no dataset is cleared.
    dataset_ids = frozenset(sampling.id for sampling, _ in datasets)
    ancestry = initial.ancestry | (
        dataset_ancestry or Ancestry(research_only=dataset_ids, is_complete=False)
    )
    batches = generate_batches(stage, datasets, device, worker_count)
    # The first step compiles kernels, so the schedule starts after it.
    trainer.step(*next(batches), 0)
    start_time = log_time = save_time = time.time()
    duration = max(1e-3, min((schedule.minutes or math.inf) * 60, deadline - start_time))
    recent_losses: defaultdict[str, list[Tensor]] = defaultdict(list)
    progress = 0.0
    while progress < 1:
        for name, loss in trainer.step(*next(batches), progress).items():
            recent_losses[name].append(loss)
        now = time.time()
        progress = max(
            (now - start_time) / duration, trainer.step_count / (schedule.steps or math.inf)
        )
        if now - log_time < LOG_INTERVAL_SECONDS and progress < 1:
            continue
        log_time = now
        # This raises before a diverged network replaces its checkpoint.
        losses = pop_mean_losses(recent_losses)
        report = ProgressReport(trainer.step_count, min(progress, 1), now - start_time, losses)
        (on_progress or _log_progress)(report)
        if now - save_time >= SAVE_INTERVAL_SECONDS or progress >= 1:
            save_time = now
            summary = f"{trainer.step_count} steps of {schedule.batch} crops on {device.type}"
            history = [*initial.history, f"{stage.name}: {summary}"]
            Checkpoint(spec, trainer.ema_network, ancestry, history).save(output_path)


def _log_progress(report: ProgressReport) -> None:
    summary = " ".join(f"{name}={mean:.3f}" for name, mean in report.losses.items())
    logger.info("step %d (%.0f%%) %s", report.step_count, report.progress * 100, summary)
