"""Cost per camera in the aggregators, Redis and PostgreSQL, without video and inference.

    python -m benchmarks.scale [--cameras 20 200] [--replicas 2] [--seconds 60]

Each camera sends 5 frames a second with recorded detections of ten people, who repeatedly cross
its line; every four cameras are a space's doors. The replicas are processes, on real servers.
"""

import argparse
import gc
import itertools
import multiprocessing
import struct
import threading
import time
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import psutil
from prometheus_client import CollectorRegistry
from sqlalchemy import func, select

from crowdgauge.aggregator.leader.tasks import LeaderTasks
from crowdgauge.aggregator.service import Aggregator
from crowdgauge.store.checkpoints import read_progress
from crowdgauge.store.configuration import apply_site_file
from crowdgauge.store.database import open_database
from crowdgauge.store.events import read_log_head
from crowdgauge.store.tables import gaps
from crowdgauge.transport.base import REPLAY_SECONDS, StreamOffset
from crowdgauge.transport.redis_streams import RedisTransport
from crowdgauge.transport.state import CameraState
from tests.aggregator import walkers
from tests.support.servers import Postgres, Redis

WARM_UP_SECONDS = 15
FRAME_STRUCT = struct.Struct("<Id")


class FrameIndexCodec:
    def encode(self, frame):
        return FRAME_STRUCT.pack(frame.index, frame.time)

    def decode(self, data):
        return walkers.make_message(*FRAME_STRUCT.unpack(data)).frame


def run_replica(database_url, redis_url):
    database, transport = open_database(database_url), RedisTransport(redis_url, FrameIndexCodec)
    detector, stop_event = walkers.RecordedDetector(), threading.Event()
    threading.Thread(
        target=LeaderTasks(database, ExitStack).run, args=[stop_event], daemon=True
    ).start()
    service = Aggregator(database, transport, lambda _: detector, CollectorRegistry())
    gc.freeze()
    service.run(stop_event)


def publish_frames(redis_url, camera_ids):
    """Cameras are spread evenly over each frame's interval, and over the walkers' paths."""
    transport, start = RedisTransport(redis_url, FrameIndexCodec), time.time()
    for step in itertools.count():
        frame_number, camera = divmod(step, len(camera_ids))
        scheduled_time = start + step / len(camera_ids) / walkers.FPS
        time.sleep(max(0, scheduled_time - time.time()))
        message = walkers.make_message(frame_number + 1 + 7 * camera, scheduled_time)
        message = replace(message, offset=StreamOffset(1, frame_number + 1))
        transport.publish_frame(camera_ids[camera], message, REPLAY_SECONDS * walkers.FPS)


def sum_cpu_seconds(*pids):
    parents = [psutil.Process(pid) for pid in pids]
    children = [child for parent in parents for child in parent.children()]
    return sum(sum(process.cpu_times()[:4]) for process in parents + children)


def run_benchmark(camera_count, replica_count, seconds):
    camera_ids = [f"camera-{index}" for index in range(camera_count)]
    doors = [
        [{"camera": n, "line": "door"} for n in camera_ids[start : start + 4]]
        for start in range(0, camera_count, 4)
    ]
    site = walkers.make_site(
        *camera_ids, spaces=[{"id": f"room-{n}", "doors": d} for n, d in enumerate(doors)]
    )
    with ExitStack() as stack:
        redis, postgres = stack.enter_context(Redis()), stack.enter_context(Postgres())
        database = stack.enter_context(closing(open_database(postgres.url)))
        transport = stack.enter_context(closing(RedisTransport(redis.url, FrameIndexCodec)))
        with database.write() as connection:
            apply_site_file(connection, database.cipher, site)

        def spawn_process(target, *arguments):
            process = multiprocessing.get_context("spawn").Process(target=target, args=arguments)
            process.start()
            stack.callback(process.kill)
            return process.pid

        replica_pids = [
            spawn_process(run_replica, postgres.url, redis.url) for _ in range(replica_count)
        ]
        spawn_process(publish_frames, redis.url, camera_ids)
        pids_by_service = {
            "aggregators": replica_pids,
            "Redis": [redis.pid],
            "PostgreSQL": [postgres.pid],
        }

        def read_counters():
            with database.read() as connection:
                progress = read_progress(connection, "owner").values()
                lost_count = connection.scalar(select(func.sum(gaps.c.lost_frames))) or 0
                frames = sum(
                    camera_progress.summary["position"][1]
                    for camera_progress in progress
                    if camera_progress.summary
                )
                counters = {
                    "frames": frames,
                    "lost": lost_count,
                    "events": read_log_head(connection).last_number,
                }
            return counters | {
                service_name: sum_cpu_seconds(*pids)
                for service_name, pids in pids_by_service.items()
            }

        time.sleep(WARM_UP_SECONDS)
        start_counters, ages, deadline = read_counters(), [], time.time() + seconds
        while time.time() < deadline:
            time.sleep(1.03)
            states, now = transport.get_states(camera_ids).values(), time.time()
            ages += [now - (CameraState.decode(state.body, now).time or 0) for state in states]
        deltas = {name: value - start_counters[name] for name, value in read_counters().items()}
        megabytes = sum(psutil.Process(pid).memory_info().rss for pid in replica_pids) / 1e6
    counted_frames = deltas["frames"] - deltas["lost"]
    costs = " | ".join(
        f"{1000 * deltas[service_name] / counted_frames:.2f}" for service_name in pids_by_service
    )
    print(
        f"| {camera_count} | {counted_frames} | {deltas['lost']} | {deltas['events']} | {costs} "
        f"| {np.percentile(ages, 99):.2f} | {megabytes:.0f} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cameras", type=int, nargs="+", default=[20, 200])
    parser.add_argument("--replicas", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    print(
        "| Cameras | Frames counted | Dropped | Events | CPU ms a frame: aggregators | Redis "
        f"| PostgreSQL | Count's age, p99 (s) | Aggregators' MB |\n{'| --- ' * 9}|"
    )
    for camera_count in options.cameras:
        run_benchmark(camera_count, options.replicas, options.seconds)


if __name__ == "__main__":
    main()
