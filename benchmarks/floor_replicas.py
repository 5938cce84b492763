"""PETS on two cameras of one floor, 300 ms apart and on different replicas, in real time.

python -m benchmarks.floor_replicas

The default model detects the recording once. Both cameras then replay those detections through two
aggregators, a leader and PostgreSQL, so that a busy machine sheds no frames.
"""

import time
from contextlib import closing, nullcontext
from unittest.mock import patch

from crowdgauge.aggregator.leader.tasks import LeaderTasks
from crowdgauge.concurrency.threads import ThreadGroup
from crowdgauge.config import Site, load_site, validate_model
from crowdgauge.detection.runtimes.in_process import InProcessRuntimeProvider
from crowdgauge.pipeline.camera import CameraPipeline, create_camera_detector
from crowdgauge.pipeline.recording import count_recording
from crowdgauge.store.database import open_database
from crowdgauge.store.history import Series, read_history
from crowdgauge.store.secret_cipher import SecretCipher
from crowdgauge.store.spaces import read_floor_summaries
from crowdgauge.video.sources.recording import open_recording
from tests.aggregator import walkers
from tests.aggregator.harness import AggregatorHarness
from tests.support.servers import Postgres
from tests.support.shared import get_shared_directory
from tests.support.waiting import wait_until

FPS = 7
DELAYS_SECONDS = {"early": 0.0, "late": 0.3}
COMPARISONS = {
    "junction": Series("zone", "early", "junction"),
    "everyone": Series("camera", "early", "early"),
}
"""By space id, the series of one camera that the space should match."""


def record_detections(directory, camera):
    pipeline = CameraPipeline(camera, create_camera_detector(camera, InProcessRuntimeProvider()))
    with patch.object(pipeline.counter, "update", wraps=pipeline.counter.update) as update:
        list(count_recording(open_recording(directory / "video.mp4", camera.fps), pipeline, 1))
    return [call.args[0] for call in update.call_args_list]


def create_site(camera):
    fields = vars(camera) | {"floor": "yard", "fps": FPS, "detect_every_frame": True}
    zones = [{"camera": camera_id, "zone": "junction"} for camera_id in DELAYS_SECONDS]
    site_fields = {
        "floors": [{"id": "yard"}],
        "cameras": [fields | {"id": camera_id} for camera_id in DELAYS_SECONDS],
        "spaces": [{"id": "junction", "zones": zones}, {"id": "everyone", "floor": "yard"}],
    }
    return validate_model(Site, site_fields)


def play_frames(transport, frame_count):
    start_time = time.time()
    schedule = sorted(
        (start_time + number / FPS + delay_seconds, camera_id, number)
        for camera_id, delay_seconds in DELAYS_SECONDS.items()
        for number in range(1, frame_count + 1)
    )
    for frame_time, camera_id, number in schedule:
        time.sleep(max(0, frame_time - time.time()))
        transport.publish_frame(camera_id, walkers.make_message(number, frame_time), 10_000)


def read_mean(connection, site, series, since):
    """Return the mean count since Unix time `since`, and the observed seconds."""
    now = time.time()
    points = read_history(connection, series, "minute", since, now, site.timezone, now)
    weights = [point.observed * (min(point.end, now) - point.start) for point in points]
    total = sum((point.mean or 0) * weight for point, weight in zip(points, weights, strict=True))
    return total / sum(weights), sum(weights)


def main():
    directory = get_shared_directory() / "data/pets09-s2l1"
    [camera] = load_site(directory / "site.yaml").cameras
    detections, site = record_detections(directory, camera), create_site(camera)
    with (
        Postgres() as server,
        closing(open_database(server.url, SecretCipher("benchmark"))) as database,
        AggregatorHarness(database) as harness,
    ):
        harness.detector.postprocess = lambda number: detections[number - 1]
        harness.apply_site(site)
        replicas = [harness.enter_context(harness.run_replica()) for _ in DELAYS_SECONDS]
        threads = ThreadGroup()
        harness.callback(threads.stop)
        threads.start_thread("leader", LeaderTasks(database, nullcontext).run)
        wait_until(
            lambda: all(replica.get_metric("crowdgauge_cameras_owned") == 1 for replica in replicas)
        )
        since = time.time()
        play_frames(harness.transport, len(detections))
        with database.read() as connection:
            for space_id, series in COMPARISONS.items():
                mean, seconds = read_mean(connection, site, Series("space", "", space_id), since)
                expected, _ = read_mean(connection, site, series, since)
                print(
                    f"{space_id}: space {mean:.2f}, one camera {expected:.2f}, "
                    f"{mean / expected - 1:+.1%} over {seconds:.0f} observed seconds"
                )
            delays = read_floor_summaries(connection)["yard"].delays_seconds
        print(f"estimated delay: {delays['late'] - delays['early']:.2f} s")


if __name__ == "__main__":
    main()
