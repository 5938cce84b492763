"""The deployed system on one machine: mediamtx, ingest, Redis, Triton, aggregator, PostgreSQL."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from crowdgauge.config import load_site
from crowdgauge.detection.export.triton_repository import write_repository
from crowdgauge.detection.models import load_model
from crowdgauge.store.checkpoints import read_progress
from crowdgauge.store.database import Database
from tests.support.servers import Postgres, Redis, Rtsp
from tests.support.triton import Triton
from tests.support.waiting import wait_until
from tests.system.services import CROWDGAUGE, Service, make_camera, write_footage

CAMERA_FPS = {"front": 5, "back": 10}
"""By camera id. The second rate is high enough for optical flow to propagate detections."""
TIMEOUT_SECONDS = 90
SPACE = {"id": "room", "doors": [{"camera": camera_id, "line": "door"} for camera_id in CAMERA_FPS]}
BUSY_RULE = {"kind": "count", "zone": "left", "above": 2, "clear_at": 2, "hold_seconds": 0.5}


class Cluster(ExitStack):
    """Two replicas of each service and two cameras, so that a space's doors have two owners.

    Entering it starts the servers and aggregators. `start_ingests` starts the ingest replicas.
    """

    def __init__(self, directory, program=CROWDGAUGE, space=SPACE, **settings):
        super().__init__()
        write_repository(
            directory / "models", [load_model(write_footage(directory) / "markers.onnx")]
        )
        self.redis, self.postgres, self.rtsp = Redis(), Postgres(), Rtsp()
        self.triton = Triton(directory / "models")
        site = {
            "cameras": [
                make_camera(
                    camera_id, self.rtsp.serve_recording(camera_id, directory / "walk.mp4"), fps=fps
                )
                for camera_id, fps in CAMERA_FPS.items()
            ],
            "spaces": [space],
            "alerts": [
                {"id": camera_id, "camera": camera_id, "clear_seconds": 0.5, **BUSY_RULE}
                for camera_id in CAMERA_FPS
            ],
        }
        (config := directory / "site.yaml").write_text(json.dumps(site))
        self.site = load_site(config)
        settings |= {
            "redis_url": self.redis.url,
            "database_url": self.postgres.url,
            "triton_url": self.triton.url,
            "secret_key": "a key for the system tests",
            "model": "markers",
            "config": config,
        }
        self.aggregators = [Service("aggregator", program=program, **settings) for _ in range(2)]
        self.ingests = [Service("ingest", **settings) for _ in range(2)]
        self.database = Database(self.postgres.url)

    def __enter__(self):
        # Start concurrently, as an orchestrator does: the aggregators wait for their dependencies.
        initial_processes = [self.redis, self.postgres, self.rtsp, self.triton, *self.aggregators]
        with ExitStack() as stack:
            for process in [*initial_processes, *self.ingests]:
                stack.callback(process.close)
            stack.enter_context(closing(self.database))
            _start_concurrently(initial_processes)
            self.wait_until_balanced()
            self.enter_context(stack.pop_all())
        return self

    def start_ingests(self):
        _start_concurrently(self.ingests)
        self.wait_until_counting()

    def wait_until(self, condition, description=None):
        return wait_until(condition, TIMEOUT_SECONDS, description)

    def wait_until_balanced(self):
        for replica in self.aggregators:
            self.wait_until(
                lambda replica=replica: (
                    not replica.get_failed_checks()
                    and replica.get_metric("crowdgauge_cameras_owned") == 1
                )
            )

    def read_progress(self):
        with self.database.read() as connection:
            return read_progress(connection, "owner")

    def wait_until_counting(self, after=0.0):
        """Wait until every camera has committed a frame later than Unix time `after`."""

        def is_counting():
            cameras = self.read_progress().values()
            return all((progress.summary.get("seen_time") or 0) > after for progress in cameras)

        self.wait_until(is_counting, "every camera to be counted")


def _start_concurrently(processes):
    with ThreadPoolExecutor(len(processes)) as executor:
        list(executor.map(lambda process: process.start(), processes))
