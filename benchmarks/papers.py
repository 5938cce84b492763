"""The size of each paper's models, and the accuracy of its ablation, as Markdown tables.

    python -m benchmarks.papers [CHECKPOINT_DIRECTORY]

Sizes cover every bundled recipe. Each checkpoint in the directory is evaluated on test footage:
body detection on every tenth frame of two sequences, and head detection on image datasets.
"""

import argparse
import tempfile
from pathlib import Path

import av
import torch
from torch.utils.flop_counter import FlopCounterMode

from crowdgauge.training.data.formats.reader import read_labelled_images
from crowdgauge.training.evaluation.evaluator import evaluate_model
from crowdgauge.training.evaluation.torch_runtime import NetworkRuntime
from crowdgauge.training.networks.checkpoint import load_checkpoint
from crowdgauge.training.recipe import BUNDLED_RECIPES_DIRECTORY, load_recipe
from tests.support.shared import get_shared_directory

SEQUENCES = {"pets09-s2l1": "video.mp4", "mot16-09": "main.mp4"}
IMAGE_DATASETS = ("scut-head-b", "mall")
FRAME_STEP = 10
SIZE_HEADINGS = ("Parameters (M)", "GFLOPs", "Input size")
METRICS = {
    "AP50": ("ap50", ".3f"),
    "AP50:95": ("ap50_95", ".3f"),
    "Precision": ("precision", ".3f"),
    "Recall": ("recall", ".3f"),
    "Count MAE": ("count_mae", ".2f"),
}


def measure_model_size(model_spec, network):
    """Count two FLOPs for each multiply-add of a convolution, on one square image."""
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network.eval()(torch.zeros(1, 3, model_spec.side, model_spec.side))
    parameter_count = sum(parameter.numel() for parameter in network.parameters())
    return f"{parameter_count / 1e6:.2f}", f"{counter.get_total_flops() / 1e9:.2f}", model_spec.side


def sample_sequence(video, directory):
    """Write every tenth frame of a video, with its ground truth, as a MOTChallenge sequence."""
    (directory / "img1").mkdir(parents=True)
    with av.open(video) as container:
        for frame_number, frame in enumerate(container.decode(video=0), 1):
            if frame_number % FRAME_STEP == 0:
                frame.to_image().save(directory / "img1" / f"{frame_number}.bmp")
    rows = video.with_name("gt.txt").read_text(encoding="utf-8").split()
    sampled_rows = [row for row in rows if int(row.partition(",")[0]) % FRAME_STEP == 0]
    (directory / "gt.txt").write_text("\n".join(sampled_rows), encoding="utf-8")
    return read_labelled_images("mot", directory)


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_headings(*headings):
    print()
    print_row(*headings)
    print_row(*["---"] * len(headings))


def print_sizes():
    print_headings("Recipe", *SIZE_HEADINGS)
    for path in sorted(BUNDLED_RECIPES_DIRECTORY.rglob("*.yaml")):
        model_spec = load_recipe(path).model_spec
        print_row(f"`{path.stem}`", *measure_model_size(model_spec, model_spec.build_network()))


def print_ablation(checkpoints, kind, datasets):
    print_headings("Checkpoint", *SIZE_HEADINGS, "Set", *METRICS)
    for path in checkpoints:
        model_spec, network = load_checkpoint(path)
        if kind not in network.detected_kinds:
            continue
        size = measure_model_size(model_spec, network)
        for name, images in datasets.items():
            result = evaluate_model(
                NetworkRuntime(model_spec, network), images, input_size=model_spec.side
            )
            summary = (result.heads if kind == "head" else result.bodies).to_summary()
            cells = ((summary[key], format_spec) for key, format_spec in METRICS.values())
            formatted_metrics = (
                "-" if value is None else format(value, format_spec) for value, format_spec in cells
            )
            print_row(f"`{path.stem}`", *size, name, *formatted_metrics)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path, nargs="?", help="the ablation's checkpoints")
    directory = parser.parse_args().directory
    print_sizes()
    if directory is None:
        return
    checkpoints, data_directory = (
        sorted(directory.glob("*.safetensors")),
        get_shared_directory() / "data",
    )
    if not checkpoints:
        parser.error(f"{directory} contains no checkpoints")
    if not data_directory.is_dir():
        print(f"\nAccuracy skipped: there is no {data_directory}. Set CROWDGAUGE_SHARED.")
        return
    with tempfile.TemporaryDirectory() as work_directory:
        sequences = {
            name: sample_sequence(data_directory / name / video, Path(work_directory, name))
            for name, video in SEQUENCES.items()
        }
        print_ablation(checkpoints, "body", sequences)
    image_datasets = {
        name: read_labelled_images("points", data_directory / name) for name in IMAGE_DATASETS
    }
    print_ablation(checkpoints, "head", image_datasets)


if __name__ == "__main__":
    main()
