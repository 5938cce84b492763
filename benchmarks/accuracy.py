"""Counting accuracy of `analyze` with default settings, compared with the peer, in one table.

    python -m benchmarks.accuracy [--fp32 FILE] [--overhead DIRECTORY] [--empty DIRECTORY]

A directory contains `images/`, and a `labels.json` that maps file names to `points` or `boxes`.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.processes import (
    PEER_MODELS,
    get_data_directory,
    print_table,
    run_analyze,
    run_hota,
    run_peer,
)
from crowdgauge.training.evaluation.matching import ImageComparison
from crowdgauge.training.evaluation.metrics import compute_box_metrics
from crowdgauge.video.sources.images import decode_image
from crowdgauge.video.sources.recording import open_recording

PETS_CROSSINGS = {"west": {"in": 13, "out": 18}, "east": {"in": 15, "out": 19}}
"""The crossings of the bottom centers of the ground-truth boxes."""
PEER_THRESHOLDS = (0.02, 0.05, 0.1, 0.15)
ROTATION_SAMPLE_FPS = 0.35


def read_labels(directory):
    labels = json.loads((directory / "labels.json").read_text())
    return {name: label.get("points", label.get("boxes", [])) for name, label in labels.items()}


def compute_count_mae(counts, labels):
    return np.mean([abs(counts[name] - len(annotations)) for name, annotations in labels.items()])


def compute_pets_count_mae(counts, directory):
    """The ground truth includes the labelled people that tracking metrics ignore."""
    ground_truth = np.loadtxt(directory / "gt.txt", delimiter=",")
    return np.abs(counts - np.bincount(ground_truth[:, 0].astype(int))[1:]).mean()


def compute_crossing_errors(lines):
    """Return the absolute error of each of the four PETS line totals."""
    return [
        abs(lines[line][direction] - expected_total)
        for line, expected_totals in PETS_CROSSINGS.items()
        for direction, expected_total in expected_totals.items()
    ]


def compute_head_ap50(frames, directory):
    """Include the low-confidence detections, and clip the heads to the image."""
    labels, comparisons = read_labels(directory), []
    for frame in frames:
        height, width, _ = decode_image(directory / "images" / frame["file"], frame["file"]).shape
        predictions = np.float32(
            [[*detection["head"], detection["score"]] for detection in frame["detections"]]
        )
        predictions, ground_truth = (
            predictions.reshape(-1, 5),
            np.float32(labels[frame["file"]]).reshape(-1, 4),
        )
        heads = predictions[:, :4].clip(0, np.float32([width, height] * 2))
        comparisons.append(
            ImageComparison(heads, predictions[:, 4], ground_truth, ignored=ground_truth[:0])
        )
    return compute_box_metrics(comparisons, threshold=0).ap50


def compute_image_metrics(name, directory, counts):
    if name == "Empty scenes":
        return {
            f"{name}, ratio of frames with a count of 0": np.mean(np.equal([*counts.values()], 0))
        }
    return {f"{name}, count MAE": compute_count_mae(counts, read_labels(directory))}


def measure_rotations(video_path, flags):
    """Compare the count of rotated frames with that of the same frames upright."""
    images = [frame.to_frame().pixels for frame in open_recording(video_path, ROTATION_SAMPLE_FPS)]
    totals = {}
    for degrees in (0, 90, 180):
        with tempfile.TemporaryDirectory() as directory:
            for index, pixels in enumerate(images):
                Image.fromarray(np.rot90(pixels, -degrees // 90)).save(f"{directory}/{index}.bmp")
            frames = run_analyze(directory, *flags).output["frames"]
        totals[degrees] = sum(frame["count"] for frame in frames)
    return {
        f"PETS frames rotated by {degrees}°, ratio of the upright count": totals[degrees]
        / totals[0]
        for degrees in (90, 180)
    }


def measure_crowdgauge(image_datasets, pets_directory, model):
    flags, metrics = ["--model", model] if model else [], {}
    for name, directory in image_datasets.items():
        frames = run_analyze(directory / "images", "--boxes", *flags).output["frames"]
        metrics |= compute_image_metrics(
            name, directory, {frame["file"]: frame["count"] for frame in frames}
        )
        if name == "SCUT-HEAD B":
            metrics[f"{name}, head AP50"] = compute_head_ap50(frames, directory)
    metrics |= measure_rotations(pets_directory / "video.mp4", flags)
    with tempfile.NamedTemporaryFile() as tracks_file:
        flags += ["--config", pets_directory / "site.yaml", "--mot", tracks_file.name]
        output = run_analyze(pets_directory / "video.mp4", *flags).output
        hota = run_hota(pets_directory / "gt.txt", tracks_file.name)
    return metrics | {
        "PETS, count MAE": compute_pets_count_mae(
            [frame["count"] for frame in output["frames"]], pets_directory
        ),
        "PETS, HOTA": hota,
        "PETS, crossings missed or added, of 65": sum(
            compute_crossing_errors(output["summary"]["lines"])
        ),
    }


def measure_peer(image_datasets, pets_directory, thresholds):
    """Return each metric's best value over the peer's models and `thresholds`."""
    trials = [
        compute_image_metrics(
            name,
            directory,
            run_peer(directory / "images", model, "--confidence", threshold).output["counts"],
        )
        for name, directory in image_datasets.items()
        for model in PEER_MODELS
        for threshold in thresholds
    ]
    for model in PEER_MODELS if pets_directory else ():
        counts = run_peer(pets_directory / "video.mp4", model).output["counts"]
        trials.append({"PETS, count MAE": compute_pets_count_mae(counts, pets_directory)})
    return select_best_metrics(trials)


def select_best_metrics(trials):
    best_metrics = {}
    for trial in trials:
        for metric, value in trial.items():
            best_metrics[metric] = (min if "MAE" in metric else max)(
                value, best_metrics.get(metric, value)
            )
    return best_metrics


def format_metric(value):
    return "" if value is None else f"{value:.3g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="replaces the default model")
    parser.add_argument("--fp32", help="the same weights in FP32, to compare")
    parser.add_argument("--overhead", type=Path, help="a dataset directory of an overhead scene")
    parser.add_argument("--empty", type=Path, help="a dataset directory of empty scenes")
    parser.add_argument("--peer", choices=["none", "defaults", "tuned"], default="tuned")
    arguments, data_directory = parser.parse_args(), get_data_directory()
    pets_directory = data_directory / "pets09-s2l1"
    image_datasets = {
        "Mall": data_directory / "mall",
        "ShanghaiTech B": data_directory / "shanghaitech-b",
        "SCUT-HEAD B": data_directory / "scut-head-b",
        "Overhead scene": arguments.overhead,
        "Empty scenes": arguments.empty,
    }
    image_datasets = {
        name: directory.resolve() for name, directory in image_datasets.items() if directory
    }
    columns = {"crowdgauge": measure_crowdgauge(image_datasets, pets_directory, arguments.model)}
    if arguments.fp32:
        columns["In FP32"] = measure_crowdgauge(image_datasets, pets_directory, arguments.fp32)
    if arguments.peer != "none":
        columns["Peer"] = measure_peer(image_datasets, pets_directory, [0.25])
    if arguments.peer == "tuned":
        crowd_datasets = {
            name: directory for name, directory in image_datasets.items() if name != "Empty scenes"
        }
        low_threshold_metrics = measure_peer(crowd_datasets, None, PEER_THRESHOLDS)
        best_metrics = select_best_metrics([low_threshold_metrics, columns["Peer"]])
        columns["Peer at its best threshold"] = {
            metric: best_metrics[metric] for metric in low_threshold_metrics
        }
    rows = [
        [metric, *(format_metric(column.get(metric)) for column in columns.values())]
        for metric in columns["crowdgauge"]
    ]
    print_table(["Metric", *columns], rows)


if __name__ == "__main__":
    main()
