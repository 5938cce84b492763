"""Runs `analyze` and the peer as subprocesses, and measures their resource usage. Linux only."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tests.support.shared import get_shared_directory
from tests.support.tools import get_cached_directory

PEER_MODELS = ("yolo26n", "yolo11n")
PEER_PACKAGES = ("torch==2.14.1", "torchvision==0.29.1", "ultralytics==8.4.190", "openvino", "lap")
ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class ProcessResult:
    """`output` is the printed JSON. The measurements cover all threads, startup included."""

    output: dict
    cpu_seconds: float
    start_time: float
    peak_mb: float


def get_data_directory():
    """Return the test footage's directory, or exit with a message if it is missing."""
    if not (get_shared_directory() / "data").is_dir():
        print(f"Skipped: no test footage in {get_shared_directory()}. Set CROWDGAUGE_SHARED.")
        sys.exit()
    return get_shared_directory() / "data"


def get_isolated_python(name, packages):
    """Return the interpreter of a cached virtual environment that contains `packages`."""

    def install_packages(directory):
        print(f"Installing {name} in {directory}, once.", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", directory], check=True)
        pip = [directory / "bin/python", "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, *packages], check=True)

    return get_cached_directory(name, " ".join(packages), install_packages) / "bin/python"


def run_command(command, core_count=None, environment=None):
    """Run a command that prints one JSON object, pinned to `core_count` cores if it is set."""
    cpu_ids = sorted(os.sched_getaffinity(0))[:core_count]
    start_time = time.time()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [str(argument) for argument in command],
            cwd=ROOT,
            env=os.environ | (environment or {}),
            stdout=output,
            preexec_fn=lambda: os.sched_setaffinity(0, cpu_ids),
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        parsed_output = json.loads(output.read().splitlines()[-1])
    return ProcessResult(
        parsed_output, usage.ru_utime + usage.ru_stime, start_time, usage.ru_maxrss / 1024
    )


def run_analyze(source, *flags, core_count=None):
    """`timed_analyze` describes the output."""
    command = [sys.executable, "-m", "benchmarks.timed_analyze", source, *flags]
    return run_command(command, core_count)


def run_peer(source, model, *flags):
    """The peer is AGPL, so it is installed in a separate environment. It runs on one core."""
    command = [
        get_isolated_python("peer", PEER_PACKAGES),
        get_shared_directory() / "peer/count.py",
        source,
    ]
    # Setting CI disables OpenVINO's telemetry.
    return run_command([*command, "--model", model, *flags], 1, {"CI": "true"})


def run_hota(ground_truth_path, tracks_path):
    """Score one MOTChallenge file against another."""
    command = [get_isolated_python("trackers", ["trackers==2.6.1"]), "-m", "benchmarks.hota"]
    return run_command([*command, ground_truth_path, tracks_path]).output["hota"]


def print_table(headings, rows):
    for row in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
