"""The steps that derive shards from other shards, each spread over worker processes."""

import logging
import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from crowdgauge.training.fixed_camera.clips import sample_clip
from crowdgauge.training.fixed_camera.compositing import Compositor
from crowdgauge.training.fixed_camera.label_fusion import convert_to_targets
from crowdgauge.training.fixed_camera.pseudo_labels import (
    Teacher,
    fuse_clip,
    infer_views,
    list_frame_indices,
    read_pseudo_labels,
)
from crowdgauge.training.fixed_camera.recipe import COMPOSITES_ID, VIDEO_ID, Recipe, Sampling
from crowdgauge.training.fixed_camera.samples import (
    HEAD,
    KIND,
    Floats,
    Sample,
    find_shards,
    get_shard_path,
    read_dataset,
    read_shard,
    write_shard,
)
from crowdgauge.training.fixed_camera.viewpoints import add_backgrounds_to_shard

COMPOSITES_PER_SHARD = 50
MAX_SCENE_TARGET_COUNT = 12

logger = logging.getLogger(__name__)


def load_datasets(
    recipe: Recipe, shard_directory: Path, labels_path: Path | None
) -> list[tuple[Sampling, list[Sample]]]:
    """Return the datasets that have samples. Video needs the pseudo-labels at `labels_path`."""
    datasets = []
    for sampling in recipe.datasets:
        if sampling.id == VIDEO_ID:
            samples = load_labelled_video(shard_directory, labels_path) if labels_path else []
        else:
            samples = read_dataset(shard_directory, sampling.id)
        if samples:
            datasets.append((sampling, samples))
        else:
            logger.warning("dataset %s has no samples, and is skipped", sampling.id)
    if not datasets:
        raise FileNotFoundError(f"{shard_directory} holds no shards: run pack-images or pack-video")
    return datasets


def load_labelled_video(shard_directory: Path, labels_path: Path) -> list[Sample]:
    labels = read_pseudo_labels(labels_path)
    return [
        replace(sample, targets=convert_to_targets(labels[sample.name]))
        for sample in read_dataset(shard_directory, VIDEO_ID)
        if sample.name in labels
    ]


def estimate_backgrounds(recipe: Recipe, shard_directory: Path, worker_count: int) -> None:
    """Add backgrounds to the shards of the image datasets marked `fixed_camera`, in place."""
    dataset_ids = [dataset.id for dataset in recipe.image_datasets if dataset.fixed_camera]
    paths = [path for name in dataset_ids for path in find_shards(shard_directory, name)]
    with _create_pool(worker_count) as pool:
        list(pool.map(add_backgrounds_to_shard, paths))


def pack_clips(frame_limits: dict[Path, int], shard_directory: Path, worker_count: int) -> None:
    """Write one shard for each video in `frame_limits`, with at most that many frames."""
    with _create_pool(worker_count) as pool:
        list(pool.map(partial(_pack_clip, shard_directory), frame_limits, frame_limits.values()))


def label_video(
    teacher: Teacher, shard_directory: Path, worker_count: int
) -> Iterator[tuple[str, Floats]]:
    """Yield the name and the detections of every video sample."""
    with _create_pool(worker_count) as pool:
        pending = []
        for path in find_shards(shard_directory, VIDEO_ID):
            samples = read_shard(path)
            outputs = infer_views(teacher, samples)
            future = pool.submit(fuse_clip, list_frame_indices(samples), samples[0].size, outputs)
            pending.append(([sample.name for sample in samples], future))
        for names, future in pending:
            yield from zip(names, future.result(), strict=True)


def create_composites(
    recipe: Recipe, shard_directory: Path, labels_path: Path | None, seeds: range, worker_count: int
) -> None:
    """Write one shard for each of `seeds`: on video if `labels_path` is given, else on images."""
    with _create_pool(worker_count) as pool:
        list(pool.map(partial(_write_composites, recipe, shard_directory, labels_path), seeds))


def _create_pool(worker_count: int) -> ProcessPoolExecutor:
    # Forked workers would inherit the locks of OpenCV's and CUDA's threads.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    return ProcessPoolExecutor(worker_count, context, cv2.setNumThreads, (0,))


def _pack_clip(shard_directory: Path, path: Path, max_frame_count: int) -> None:
    samples = sample_clip(path, max_frame_count)
    write_shard(get_shard_path(shard_directory, VIDEO_ID, path.stem), samples)


@cache
def _load_scenes_and_cutouts(
    recipe_json: str, shard_directory: Path, labels_path: Path | None
) -> tuple[list[Sample], list[Sample]]:
    scenes, cutouts = [], []
    for dataset in Recipe.model_validate_json(recipe_json).image_datasets:
        if dataset.cutouts:
            cutouts += read_dataset(shard_directory, dataset.id)
        elif dataset.composite_scenes and not labels_path:
            samples = read_dataset(shard_directory, dataset.id)
            scenes += [sample for sample in samples if (sample.targets[:, KIND] < HEAD).all()]
    if labels_path:
        samples = load_labelled_video(shard_directory, labels_path)
        scenes = [sample for sample in samples if len(sample.targets) <= MAX_SCENE_TARGET_COUNT]
    return scenes, cutouts


def _write_composites(
    recipe: Recipe, shard_directory: Path, labels_path: Path | None, seed: int
) -> None:
    inputs = _load_scenes_and_cutouts(recipe.model_dump_json(), shard_directory, labels_path)
    compositor = Compositor(*inputs, np.random.default_rng(seed))
    samples = [compositor.create_sample(f"{seed}/{index}") for index in range(COMPOSITES_PER_SHARD)]
    write_shard(get_shard_path(shard_directory, COMPOSITES_ID, seed), samples)
