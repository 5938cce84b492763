"""CPU cost of tracking and analytics, and their count error on simulated scenes.

python -m benchmarks.analytics
"""

import time

import numpy as np

from crowdgauge.analytics.counter import CameraCounter
from crowdgauge.serialization import serialize_state
from tests.analytics.building import simulate_day
from tests.analytics.crowd import CrowdSpec, simulate_crowd
from tests.analytics.scenes import (
    FULL_FRAME_POLYGON,
    create_camera,
    create_detections_at,
    create_rule,
)

LEFT_POLYGON = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]
RIGHT_POLYGON = [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]
RULES = [
    create_rule(id="crush", kind="peak_density", zone="left", above=4),
    create_rule(id="wait", kind="dwell", zone="right", above=60),
    create_rule(id="back", kind="wrong_way", line="0.3", allowed="in"),
]
SCENES = {
    "6 clear bodies": (CrowdSpec(6, 0.25, 2.8, 0.95, occluded_ratio=0.05), 240),
    "32 people, half of the bodies visible": (CrowdSpec(32, 0.17, 1.5, 0.5), 120),
    "200 heads of 6 pixels": (CrowdSpec(200, 0.11, 1.2, 0.1), 60),
}


def create_counter(body_height):
    """Two calibrated zones, one of them a queue; two lines; three alert rules."""
    frame_height_m = 1.7 / body_height
    corners = [
        {"image": (x, y), "floor": (x * frame_height_m * 16 / 9, y * frame_height_m)}
        for x, y in FULL_FRAME_POLYGON
    ]
    camera = create_camera(
        calibration={"points": corners},
        zones=[
            {"id": "left", "polygon": LEFT_POLYGON},
            {"id": "right", "polygon": RIGHT_POLYGON, "kind": "queue"},
        ],
        lines=[{"id": str(x), "start": [x, 1], "end": [x, 0]} for x in (0.3, 0.7)],
    )
    return CameraCounter(camera, RULES)


def print_costs():
    print("| People | CPU ms a frame | Checkpoint, ms | Checkpoint, kB |\n" + "| --- " * 4 + "|")
    for person_count in (0, 20, 100, 500, 1000, 2000):
        # Larger crowds have smaller bodies, so that they fit in the frame.
        height = min(0.25, 2 / max(person_count, 1) ** 0.5)
        simulated_frames = simulate_crowd(
            CrowdSpec(person_count or 1, height, 1.5, 0.5), fps=10, seconds=10
        )
        frames = [
            simulated_frame.detections if person_count else create_detections_at([])
            for simulated_frame in simulated_frames
        ]
        cpu_ms_samples = []
        for _ in range(5):
            counter = create_counter(height)
            start_time = time.process_time()
            for index, frame in enumerate(frames):
                counter.update(frame, index / 10)
            cpu_ms_samples.append((time.process_time() - start_time) / len(frames) * 1000)
        counter.drain_heatmaps()
        start_time = time.process_time()
        checkpoint_bytes = len(serialize_state(counter.get_state()))
        checkpoint_ms = (time.process_time() - start_time) * 1000
        print(
            f"| {person_count} | {np.median(cpu_ms_samples):.2f} "
            f"| {checkpoint_ms:.1f} | {checkpoint_bytes / 1000:.0f} |"
        )


def print_count_errors():
    print("\n| Scene | Count MAE, each frame alone | Count MAE, tracked |\n" + "| --- " * 3 + "|")
    for name, (crowd, seconds) in SCENES.items():
        counter = CameraCounter(create_camera())
        counts = [
            (
                frame.is_in_view.sum(),
                frame.detections.is_confident.sum(),
                counter.update(frame.detections, frame.time).count,
            )
            for frame in simulate_crowd(crowd, fps=10, seconds=seconds, seed=200)
        ]
        true_counts, untracked_counts, tracked_counts = np.transpose(counts)
        print(
            f"| {name} | {abs(untracked_counts - true_counts).mean():.2f} "
            f"| {abs(tracked_counts - true_counts).mean():.2f} |"
        )


def print_building_day():
    print("\n| Detections missed | Frames | CPU s | Worst occupancy error | Alerts fired |")
    print("| --- " * 5 + "|")
    for miss_ratio in (0.0, 0.2):
        start_time = time.process_time()
        day = simulate_day(miss_ratio=miss_ratio)
        seconds, max_error = time.process_time() - start_time, abs(day.errors).max()
        fired_count = sum(alert.state == "fired" for alert in day.alerts)
        print(
            f"| {miss_ratio:.0%} | {day.frame_count:,} | {seconds:.0f} "
            f"| {max_error} | {fired_count} |"
        )


if __name__ == "__main__":
    print_costs()
    print_count_errors()
    print_building_day()
