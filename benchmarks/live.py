"""The benchmarks of `benchmarks.speed` that count live RTSP cameras."""

import math
from statistics import median

from benchmarks.live_site import CORE_COUNT, FPS, measure_live_site
from benchmarks.processes import PEER_MODELS, print_table, run_peer

DURATION_SECONDS = 12
BASE_CAMERA_COUNT = 8
MAX_ATTEMPTS = 4
MAX_LATENCY_MS = 250
HEADINGS = ["Cameras", "Frames a second, each", "Dropped", "CPU ms a frame", "p50 ms", "p99 ms"]


def is_real_time(measurement):
    # The margin is for the frames that are in flight when the measurement ends.
    return not measurement.dropped_count and measurement.fps >= 0.98 * FPS


def is_sustained(measurement):
    return is_real_time(measurement) and measurement.p99_ms < MAX_LATENCY_MS


def format_cells(measurement):
    values = f"{measurement.fps:.1f}", measurement.dropped_count, f"{measurement.total_cpu_ms:.2f}"
    return [
        measurement.camera_count,
        *values,
        f"{measurement.p50_ms:.0f}",
        f"{measurement.p99_ms:.0f}",
    ]


def estimate_camera_capacity(cpu_ms):
    return CORE_COUNT * 1e3 / FPS / cpu_ms


def benchmark_camera_capacity(data_directory, flags, round_count):
    source = data_directory / "mot16-09/sub.mp4"
    peer_ms = min(
        median(
            run_peer(source, model, "--fps", FPS).output["cpu_ms_per_frame"]
            for _ in range(round_count)
        )
        for model in PEER_MODELS
    )
    measurements = [measure_live_site(source, BASE_CAMERA_COUNT, DURATION_SECONDS, flags)]
    # A frame costs less on a busy machine, so the upper bound is well above this estimate.
    estimate = estimate_camera_capacity(measurements[0].total_cpu_ms)
    lower_bound, upper_bound = 0, math.ceil(1.3 * estimate) + 1
    camera_count = max(1, math.floor(0.9 * estimate))
    while len(measurements) <= MAX_ATTEMPTS and lower_bound + 1 < upper_bound:
        measurements.append(measure_live_site(source, camera_count, DURATION_SECONDS, flags))
        lower_bound, upper_bound = (
            (camera_count, upper_bound)
            if is_sustained(measurements[-1])
            else (lower_bound, camera_count)
        )
        camera_count = (
            (lower_bound + upper_bound) // 2 if lower_bound else math.floor(0.85 * upper_bound)
        )
    measurements.sort(key=lambda measurement: measurement.camera_count)
    rows = [
        [*format_cells(measurement), "yes" if is_sustained(measurement) else "no"]
        for measurement in measurements
    ]
    print_table([*HEADINGS, "Sustained"], rows)
    max_camera_count = max(
        (measurement.camera_count for measurement in measurements if is_sustained(measurement)),
        default=0,
    )
    peer_capacity = estimate_camera_capacity(peer_ms)
    print_table(
        [
            "Cameras that `run` sustained",
            "The peer's CPU ms a frame",
            "Cameras that allows",
            "Times",
        ],
        [
            [
                max_camera_count,
                f"{peer_ms:.2f}",
                f"{peer_capacity:.1f}",
                f"{max_camera_count / peer_capacity:.2f}",
            ]
        ],
    )


def benchmark_deployed(data_directory, flags, _):
    source = data_directory / "mot16-09/sub.mp4"
    standalone = measure_live_site(source, BASE_CAMERA_COUNT, DURATION_SECONDS, flags)
    distributed = measure_live_site(
        source, BASE_CAMERA_COUNT, DURATION_SECONDS, flags, is_deployed=True
    )
    rows = [
        [
            name,
            *format_cells(measurement),
            f"{measurement.total_cpu_ms / standalone.total_cpu_ms:.2f}",
        ]
        for name, measurement in (("`run`", standalone), ("Deployed", distributed))
    ]
    print_table(["Wiring", *HEADINGS, "Times the CPU of `run`"], rows)
    process_rows = [[name, f"{cpu_ms:.2f}"] for name, cpu_ms in distributed.cpu_ms.items()]
    print_table(["Deployed process", "CPU ms a frame"], process_rows)


def benchmark_full_hd(data_directory, flags, _):
    measurement = measure_live_site(
        data_directory / "mot16-09/main.mp4", 4, DURATION_SECONDS, flags
    )
    busy_cores = measurement.total_cpu_ms * measurement.fps * measurement.camera_count / 1e3
    row = [
        "1080p",
        *format_cells(measurement),
        f"{busy_cores:.2f}",
        "yes" if is_real_time(measurement) else "no",
    ]
    print_table(["Source", *HEADINGS, "Cores busy", "Real time"], [row])


def benchmark_live_memory(data_directory, flags, _):
    source = data_directory / "mot16-09/sub.mp4"
    baseline, *others = (
        measure_live_site(source, 1 + n * BASE_CAMERA_COUNT, DURATION_SECONDS, flags)
        for n in range(3)
    )
    rows = [[*format_cells(baseline), f"{baseline.peak_mb:.0f}", ""]]
    for measurement in others:
        mb_per_camera = (measurement.peak_mb - baseline.peak_mb) / (measurement.camera_count - 1)
        rows.append(
            [*format_cells(measurement), f"{measurement.peak_mb:.0f}", f"{mb_per_camera:.1f}"]
        )
    print_table([*HEADINGS, "Peak MB of `run`", "For each after the first"], rows)


BENCHMARKS = {
    "cameras": benchmark_camera_capacity,
    "deployed": benchmark_deployed,
    "full_hd": benchmark_full_hd,
    "live_memory": benchmark_live_memory,
}
