"""Crossing errors on a scene's second half, before and after `adapt` on its first, without labels.

    python -m benchmarks.adapt_unlabelled [--minutes N] [SCENE ...]

Both models count the whole video, so their backgrounds are warm. The adapted model is discarded.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av

from benchmarks.crossings import (
    collect_reported_crossings,
    drop_unannotated,
    format_row,
    read_annotated_times,
    read_true_crossings,
)
from benchmarks.processes import get_data_directory, print_table, run_analyze
from crowdgauge.analytics.accuracy import compare_crossings

SCENES = ("eth-entrance", "eth-hotel")
MINUTES_HELP = "the training time limit; raise it on a loaded machine, so that every step runs"


def copy_first_half(video_path, output_path):
    """Copy the first half's packets without encoding them again, and return its duration."""
    with av.open(video_path) as video, av.open(output_path, "w") as output:
        half_seconds = video.duration / av.time_base / 2
        stream = output.add_stream_from_template(video.streams.video[0])
        for packet in video.demux(video=0):
            if packet.pts * packet.time_base >= half_seconds:
                break
            packet.stream = stream
            output.mux(packet)
    return half_seconds


def run_adapt(*arguments):
    """Return the wall time and the CPU time, in minutes."""
    start_time, start_cpu_seconds = time.monotonic(), sum(os.times()[2:4])
    subprocess.run([sys.executable, "-m", "crowdgauge", "adapt", *arguments], check=True)
    return (time.monotonic() - start_time) / 60, (sum(os.times()[2:4]) - start_cpu_seconds) / 60


def score_second_half(name, directory, half_seconds, *flags):
    """Yield a row, and another without the crossings in gaps of the ground truth, if any."""
    run = run_analyze(directory / "video.mp4", "--config", directory / "site.yaml", *flags)
    reported, expected = (
        collect_reported_crossings(run.output["frames"]),
        read_true_crossings(directory),
    )
    annotated = drop_unannotated(reported, read_annotated_times(directory))
    time_range = half_seconds, math.inf
    yield format_row(name, compare_crossings(expected, reported, time_range=time_range))
    if annotated != reported:
        comparison = compare_crossings(expected, annotated, time_range=time_range)
        yield format_row(f"{name}, annotated", comparison)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", default=SCENES, help="names of test scenes, or paths")
    parser.add_argument("--minutes", default="10", help=MINUTES_HELP)
    arguments, rows = parser.parse_args(), []
    for scene in arguments.scenes:
        directory = get_data_directory() / scene
        with tempfile.TemporaryDirectory() as work_directory:
            footage, model = Path(work_directory, "half.mp4"), Path(work_directory, "adapted.onnx")
            half_seconds = copy_first_half(directory / "video.mp4", footage)
            flags = "--config", directory / "site.yaml", "--minutes", arguments.minutes
            wall_minutes, cpu_minutes = run_adapt(footage, "--out", model, *flags)
            print(f"{scene}: {wall_minutes:.1f} minutes, {cpu_minutes:.1f} of CPU time", flush=True)
            rows += score_second_half(f"{scene}, before", directory, half_seconds)
            rows += score_second_half(f"{scene}, after", directory, half_seconds, "--model", model)
    headings = ["Scene", "True", "Counted", "Missed", "Extra", "Totals error", "Missed + extra"]
    print_table(headings, rows)


if __name__ == "__main__":
    main()
