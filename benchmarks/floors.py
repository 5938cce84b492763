"""Accuracy and CPU cost of fusing the cameras of a floor.

python -m benchmarks.floors [cost | first-half | second-half]

The settings were chosen on the first half of WILDTRACK. The second half is the test.
"""

import sys
import time

import numpy as np

from crowdgauge.analytics.floors.fusion import FloorFuser
from tests.analytics import wildtrack
from tests.analytics.hall import Hall
from tests.support.shared import get_shared_directory

SEEDS = range(3)
HALLS = ((10, 400), (25, 1000), (50, 2000), (100, 4000), (200, 8000))
STEP_COUNT = 30


def measure_accuracy(frames):
    directory = get_shared_directory() / "data/wildtrack-boxes"
    cameras = wildtrack.create_cameras(directory)
    print("seed  people  count MAE   MODA  plain sum MAE")
    for seed in SEEDS:
        tracks_by_frame = wildtrack.track_views(directory, cameras, frames, seed)
        scores = wildtrack.score_fusion(directory, cameras, frames, tracks_by_frame)
        print("{:4} {:7.1f} {:10.2f} {:6.3f} {:14.1f}".format(seed, *scores))


def measure_cost():
    """A step aligns, clusters and tracks all observations, and computes local densities."""
    print("cameras  people  observations  fused count  median CPU ms a step")
    for camera_count, person_count in HALLS:
        hall = Hall(camera_count, person_count)
        fuser, durations = FloorFuser(hall.cameras), []
        for step_time in np.arange(STEP_COUNT) / 2:
            samples = hall.observe_people(step_time)
            start_time = time.thread_time()
            people = fuser.fuse_samples(step_time, samples)
            durations.append(time.thread_time() - start_time)
        observation_count = sum(sample.observations.shape[1] for [sample] in samples.values())
        print(
            f"{camera_count:7} {person_count:7} {observation_count:13} {len(people.ids):12}"
            f" {1000 * np.median(durations):21.1f}"
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("second-half", "cost"):
        if name == "cost":
            measure_cost()
        else:
            halves = {"first-half": wildtrack.FIRST_HALF, "second-half": wildtrack.SECOND_HALF}
            measure_accuracy(halves[name])
