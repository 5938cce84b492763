"""Soak test of the deployed services: memory, file descriptors, Redis memory and frame age.

    python -m benchmarks.soak [--minutes 60]

It runs the fault suite's cluster without faults, reads a state ten times a second, and prints a
row for each tenth of the time.
"""

import argparse
import tempfile
import time
from pathlib import Path

import psutil
import redis

from tests.system.cluster import Cluster
from tests.system.faults import assert_history_consistent

ROW_COUNT = 10


def format_resource_usage(services):
    processes = [psutil.Process(service.pid) for service in services]
    megabytes = sum(process.memory_info().rss for process in processes) / 1e6
    descriptor_count = sum(process.num_fds() for process in processes)
    thread_count = sum(process.num_threads() for process in processes)
    return f"{megabytes:.1f} | {descriptor_count} | {thread_count}"


def read_frame_age_totals(cluster):
    names = ("crowdgauge_frame_age_seconds_sum", "crowdgauge_frame_age_seconds_count")
    return [sum(replica.get_metric(name) for replica in cluster.aggregators) for name in names]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--minutes", type=float, default=60)
    minutes = parser.parse_args().minutes
    with (
        tempfile.TemporaryDirectory() as directory,
        Cluster(Path(directory)) as cluster,
        redis.Redis.from_url(cluster.redis.url) as client,
    ):
        cluster.start_ingests()
        print(
            "| Minute | Aggregators: MB | Descriptors | Threads | Ingests: MB | Descriptors "
            f"| Threads | Redis MB | Mean frame age (ms) |\n{'| --- ' * 9}|"
        )
        start_time, previous_totals = time.time(), read_frame_age_totals(cluster)
        for row in range(1, ROW_COUNT + 1):
            while time.time() < start_time + 60 * minutes * row / ROW_COUNT:
                cluster.aggregators[0].get_camera_state("front")
                time.sleep(0.1)
            totals = read_frame_age_totals(cluster)
            age_seconds, previous_totals = (
                (totals[0] - previous_totals[0]) / (totals[1] - previous_totals[1]),
                totals,
            )
            print(
                f"| {minutes * row / ROW_COUNT:g} | {format_resource_usage(cluster.aggregators)} "
                f"| {format_resource_usage(cluster.ingests)} "
                f"| {client.info()['used_memory'] / 1e6:.1f} "
                f"| {1000 * age_seconds:.0f} |",
                flush=True,
            )
        for camera in cluster.site.cameras:
            assert_history_consistent(cluster.database, camera.id)


if __name__ == "__main__":
    main()
