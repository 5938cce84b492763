"""Runs one step of the recipe. docs/training.md gives their order."""

import argparse
import json
import logging
import math
import os
from pathlib import Path

import cv2
import torch

from crowdgauge.training.fixed_camera import steps
from crowdgauge.training.fixed_camera.image_datasets import pack_dataset
from crowdgauge.training.fixed_camera.network import load_checkpoint
from crowdgauge.training.fixed_camera.pseudo_labels import Teacher, write_pseudo_labels
from crowdgauge.training.fixed_camera.recipe import (
    DEFAULT_RECIPE_PATH,
    VIDEO_SOURCES_PATH,
    load_recipe,
)
from crowdgauge.training.fixed_camera.train import train_stage


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", type=Path, default=DEFAULT_RECIPE_PATH)
    parser.add_argument("--shards", type=Path, required=True, help="the shard directory")
    parser.add_argument("--workers", type=int, default=os.cpu_count() or 1)
    commands = parser.add_subparsers(dest="command", required=True)

    command = commands.add_parser("pack-images", help="convert the image datasets to shards")
    command.add_argument("data_directory", type=Path)
    command = commands.add_parser("pack-video", help="convert video clips to shards")
    command.add_argument("video_directory", type=Path)
    command.add_argument("--sources", type=Path, default=VIDEO_SOURCES_PATH)
    commands.add_parser("backgrounds", help="estimate backgrounds for fixed-camera images")
    command = commands.add_parser("composite", help="write one shard of composites for each seed")
    command.add_argument("first_seed", type=int)
    command.add_argument("end_seed", type=int, help="exclusive")
    command.add_argument("--labels", type=Path, help="use pseudo-labelled video as the scenes")
    command = commands.add_parser("label", help="pseudo-label the video shards")
    command.add_argument("teacher", type=Path, help="a checkpoint or an exported model")
    command.add_argument("output_path", type=Path)

    command = commands.add_parser("train", help="run one of the recipe's stages")
    command.add_argument("stage")
    command.add_argument("initial", help="a checkpoint, a bundled model or pretrained-teacher")
    command.add_argument("output_path", type=Path)
    command.add_argument("--labels", type=Path, help="the video's pseudo-labels")
    command.add_argument("--compile", action="store_true", help="compile the network")
    command.add_argument("--deadline", type=float, default=math.inf, help="a Unix time")

    command = commands.add_parser("export", help="write a checkpoint as INT8 ONNX")
    command.add_argument("checkpoint", type=Path)
    command.add_argument("output_path", type=Path)
    command.add_argument("--labels", type=Path, help="calibrate on pseudo-labelled video too")
    return parser


def load_teacher(path: Path) -> Teacher:
    if path.suffix != ".onnx":
        return Teacher.from_network(load_checkpoint(path).network)
    # A training machine need not have OpenVINO, which this module imports.
    from crowdgauge.detection.runtimes.in_process import InProcessRuntimeProvider

    return Teacher.from_runtime(InProcessRuntimeProvider(1).get_runtime(str(path)))


def main(argv: list[str] | None = None) -> None:
    arguments = build_parser().parse_args(argv)
    recipe, shards, worker_count = (
        load_recipe(arguments.recipe),
        arguments.shards,
        arguments.workers,
    )
    cv2.setNumThreads(0)
    match arguments.command:
        case "pack-images":
            for dataset in recipe.image_datasets:
                sample_count = pack_dataset(dataset, arguments.data_directory, shards)
                logging.info("packed %d samples of %s", sample_count, dataset.id)
        case "pack-video":
            sources = map(json.loads, arguments.sources.read_text().splitlines())
            limits = {arguments.video_directory / s["file"]: s["max_frames"] for s in sources}
            steps.pack_clips(limits, shards, worker_count)
        case "backgrounds":
            steps.estimate_backgrounds(recipe, shards, worker_count)
        case "composite":
            seeds = range(arguments.first_seed, arguments.end_seed)
            steps.create_composites(recipe, shards, arguments.labels, seeds, worker_count)
        case "label":
            labels = steps.label_video(load_teacher(arguments.teacher), shards, worker_count)
            write_pseudo_labels(arguments.output_path, dict(labels))
        case "train":
            torch.backends.cudnn.benchmark = True
            train_stage(
                recipe.stages[arguments.stage],
                load_checkpoint(arguments.initial),
                steps.load_datasets(recipe, shards, arguments.labels),
                arguments.output_path,
                worker_count=worker_count,
                compile_network=arguments.compile,
                deadline=arguments.deadline,
            )
        case "export":
            # A training machine need not have OpenVINO, which this module imports.
            from crowdgauge.training.fixed_camera import export

            datasets = steps.load_datasets(recipe, shards, arguments.labels)
            export.export_int8(
                load_checkpoint(arguments.checkpoint),
                list(export.draw_calibration_images(datasets, export.CALIBRATION_IMAGE_COUNT)),
                arguments.output_path,
            )


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    main()
