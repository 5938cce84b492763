"""CPU cost of `analyze` and live cameras, compared with the peer. Needs an idle Linux machine.

python -m benchmarks.speed [PART...] [--rounds N] [--model M]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import av
import numpy as np

from benchmarks import footage, live
from benchmarks.processes import (
    PEER_MODELS,
    get_data_directory,
    print_table,
    run_analyze,
    run_hota,
    run_peer,
)

COST_HEADINGS = ["Work", "Counter", "CPU ms a frame", "Times ours", "With start-up"]


def run_comparison(source, fps, flags, round_count):
    """Run each program in turn on the same core, `round_count` times. Return the runs by name."""
    runs = {name: [] for name in ("crowdgauge", *PEER_MODELS)}
    for _ in range(round_count):
        runs["crowdgauge"].append(run_analyze(source, "--fps", fps, *flags, core_count=1))
        for model in PEER_MODELS:
            runs[model].append(run_peer(source, model, "--fps", fps))
    return runs


def get_counts(run):
    return run.output.get("counts") or [frame["count"] for frame in run.output["frames"]]


def compute_median(runs, key):
    return median(run.output[key] for run in runs)


def format_cost_row(workload, name, runs):
    cpu_ms = compute_median(runs[name], "cpu_ms_per_frame")
    total_cpu_ms = median(1e3 * run.cpu_seconds / len(get_counts(run)) for run in runs[name])
    ratio = cpu_ms / compute_median(runs["crowdgauge"], "cpu_ms_per_frame")
    return [workload, name, f"{cpu_ms:.2f}", f"{ratio:.2f}", f"{total_cpu_ms:.1f}"]


def measure_decode_row(workload, source, runs):
    def measure_decode_seconds():
        with av.open(source) as video:
            video.streams.video[0].codec_context.thread_count = 1
            start_time = time.thread_time()
            for _ in video.decode(video=0):
                pass
        return time.thread_time() - start_time

    crowdgauge_runs = runs["crowdgauge"]
    cpu_ms = median(
        1e3 * measure_decode_seconds() / len(get_counts(run)) for run in crowdgauge_runs
    )
    ratio = cpu_ms / compute_median(crowdgauge_runs, "cpu_ms_per_frame")
    return [workload, "decoding every frame, alone", f"{cpu_ms:.2f}", f"{ratio:.2f}", "", ""]


def load_mot16_ground_truth(data_directory):
    """Return MOT16-09's rows, and each frame's count of people who are at least 25% visible."""
    ground_truth = np.loadtxt(data_directory / "mot16-09/gt.txt", delimiter=",")
    frames = ground_truth[(ground_truth[:, 6] == 1) & (ground_truth[:, 8] >= 0.25), 0]
    return ground_truth, np.bincount(frames.astype(int))[1:]


def benchmark_cpu(data_directory, flags, round_count):
    (_, visible_counts), rows = load_mot16_ground_truth(data_directory), []
    for file, fps in (("sub.mp4", 10), ("main.mp4", 5)):
        source, workload = data_directory / "mot16-09" / file, f"`{file}` at {fps} fps"
        runs = run_comparison(source, fps, flags, round_count)
        indices = [frame["index"] for frame in runs["crowdgauge"][0].output["frames"]]
        for name, (first_run, *_) in runs.items():
            true_counts = (
                visible_counts[indices] if name == "crowdgauge" else visible_counts[:: 30 // fps]
            )
            count_mae = np.abs(get_counts(first_run) - true_counts).mean()
            rows.append([*format_cost_row(workload, name, runs), f"{count_mae:.2f}"])
        rows.append(measure_decode_row(workload, source, runs))
    print_table([*COST_HEADINGS, "Count MAE"], rows)


def benchmark_propagation(data_directory, flags, round_count):
    (ground_truth, visible_counts), source = (
        load_mot16_ground_truth(data_directory),
        data_directory / "mot16-09/sub.mp4",
    )
    ground_truth[:, 2:6] /= 3  # They are in the pixels of `main.mp4`.
    variants = {
        "By default": [],
        "`detect_every_frame`": ["--config", footage.get_detect_every_frame_site()],
    }
    runs, rows = {name: [] for name in variants}, []
    for _ in range(round_count):
        for name, extra_flags in variants.items():
            runs[name].append(run_analyze(source, *flags, *extra_flags, core_count=1))
    for name, extra_flags in variants.items():
        with tempfile.TemporaryDirectory() as directory:
            ground_truth_path, tracks_path = (
                Path(directory, "ground_truth.txt"),
                Path(directory, "tracked.txt"),
            )
            run = run_analyze(source, *flags, *extra_flags, "--mot", tracks_path)
            indices = np.array([frame["index"] for frame in run.output["frames"]])
            np.savetxt(
                ground_truth_path, ground_truth[np.isin(ground_truth[:, 0], indices + 1)], "%g", ","
            )
            hota, count_mae = (
                run_hota(ground_truth_path, tracks_path),
                np.abs(get_counts(run) - visible_counts[indices]).mean(),
            )
        cpu_ms = compute_median(runs[name], "cpu_ms_per_frame")
        rows.append([name, f"{cpu_ms:.2f}", f"{count_mae:.2f}", f"{hota:.3f}"])
    print_table(["`sub.mp4` at 10 fps", "CPU ms a frame", "Count MAE", "HOTA"], rows)


def benchmark_static_scene(data_directory, flags, _):
    site, rows = data_directory / "pets09-s2l1/site.yaml", []
    for workload, noise_stddev in (("Still, without noise", 0), ("Still, with noise", 2)):
        source = footage.get_mostly_static_recording(
            data_directory / "pets09-s2l1/video.mp4", noise_stddev
        )
        # The peer takes half a minute a run, and long runs vary little.
        runs = run_comparison(source, 10, ["--config", site, *flags], 1)
        every_frame_run = run_analyze(
            source, "--config", footage.get_detect_every_frame_site(site), *flags, core_count=1
        )
        runs["crowdgauge, detecting in every frame"] = [every_frame_run]
        for name, (first_run,) in runs.items():
            lines = first_run.output.get("summary", {}).get("lines", {})
            crossings = ", ".join(
                f"{line} {totals['in']}/{totals['out']}" for line, totals in lines.items()
            )
            rows.append([*format_cost_row(workload, name, runs), crossings])
        rows.append(measure_decode_row(workload, source, runs))
    print_table([*COST_HEADINGS, "Crossings in/out"], rows)


def benchmark_core_scaling(data_directory, flags, round_count):
    rows = []
    for file, fps, repeat_count in (("sub.mp4", 10, 10), ("main.mp4", 5, 2)):
        source, runs = (
            footage.get_repeated_recording(data_directory / "mot16-09" / file, repeat_count),
            {1: [], 2: []},
        )
        for _ in range(round_count):
            for core_count, results in runs.items():
                results.append(run_analyze(source, "--fps", fps, *flags, core_count=core_count))
        single_core_fps, dual_core_fps = (
            1e3 / compute_median(results, "wall_ms_per_frame") for results in runs.values()
        )
        rows.append(
            [
                f"`{file}` at {fps} fps",
                f"{single_core_fps:.0f}",
                f"{dual_core_fps:.0f}",
                f"{dual_core_fps / single_core_fps:.2f}",
            ]
        )
    print_table(["Work", "Frames a second, one core", "Two cores", "Gain"], rows)


def benchmark_startup(data_directory, flags, round_count):
    def measure_help_seconds():
        start_time = time.perf_counter()
        command = [Path(sys.executable).with_name("crowdgauge"), "--help"]
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start_time

    runs = [
        run_analyze(data_directory / "mot16-09/sub.mp4", *flags, core_count=1)
        for _ in range(round_count)
    ]
    first_count_seconds = median(run.output["first_count"] - run.start_time for run in runs)
    help_seconds = median(measure_help_seconds() for _ in range(round_count))
    rows = [
        ["The first count", f"{first_count_seconds:.2f}"],
        ["The end of `--help`", f"{help_seconds:.2f}"],
    ]
    print_table(["From the start to", "Seconds"], rows)


def benchmark_memory(data_directory, flags, _):
    rows = []
    for repeat_count in (1, 10):
        run = run_analyze(
            footage.get_repeated_recording(data_directory / "mot16-09/sub.mp4", repeat_count),
            *flags,
        )
        rows.append([len(get_counts(run)), f"{run.peak_mb:.0f}"])
    print_table(["Frames of `sub.mp4`, repeated", "Peak memory, MB"], rows)


def main():
    benchmarks = {
        "cpu": benchmark_cpu,
        "following": benchmark_propagation,
        "still": benchmark_static_scene,
        "cores": benchmark_core_scaling,
        "start": benchmark_startup,
        "memory": benchmark_memory,
        **live.BENCHMARKS,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(benchmarks), help=", ".join(benchmarks))
    parser.add_argument("--rounds", type=int, default=3, help="each value is their median")
    parser.add_argument("--model", help="replaces the default model")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(benchmarks):
        parser.error(f"there is no part named {unknown.pop()}")
    flags = ["--model", arguments.model] if arguments.model else []
    for name in arguments.parts:
        benchmarks[name](get_data_directory(), flags, arguments.rounds)


if __name__ == "__main__":
    main()
