"""Runs aggregator replicas as threads, and publishes frames to them in-process."""

import threading
import time
from contextlib import ExitStack, contextmanager

from prometheus_client import CollectorRegistry

from crowdgauge.aggregator.service import Aggregator
from crowdgauge.errors import UserError
from crowdgauge.store.configuration import apply_site_file
from crowdgauge.transport.in_process import InProcessTransport
from crowdgauge.transport.state import CameraState
from tests.aggregator import records, walkers
from tests.support.waiting import wait_until


class AggregatorHarness(ExitStack):
    def __init__(self, database):
        super().__init__()
        self.database = database
        self.transport = InProcessTransport()
        self.detector = walkers.RecordedDetector()
        self.frame_times = []

    def apply_site(self, site):
        self.site = site
        with self.database.write() as connection:
            apply_site_file(connection, self.database.cipher, site)

    def get_detector(self, camera):
        if camera.model:
            raise UserError(f"there is no model {camera.model}")
        return self.detector

    @contextmanager
    def run_replica(self, max_lag_seconds=25, **options):
        registry, stop_event = CollectorRegistry(), threading.Event()
        service = Aggregator(
            self.database, self.transport, self.get_detector, registry, max_lag_seconds, **options
        )
        service.get_metric = registry.get_sample_value
        thread = threading.Thread(target=service.run, args=[stop_event])
        thread.start()
        try:
            yield service
        finally:
            stop_event.set()
            thread.join()

    def send_frames(self, frame_count=1, max_frames=10_000, **frame_fields):
        """Publish to every camera. Frame times advance at `walkers.FPS`, not by the clock."""
        for _ in range(frame_count):
            self.frame_times.append(
                self.frame_times[-1] + 1 / walkers.FPS if self.frame_times else time.time()
            )
            message = walkers.make_message(
                len(self.frame_times), self.frame_times[-1], 1, time.time(), **frame_fields
            )
            for camera in self.site.cameras:
                self.transport.publish_frame(camera.id, message, max_frames)

    def get_state(self, camera_id="hall"):
        encoded_state = self.transport.get_states([camera_id]).get(camera_id)
        return CameraState.decode(encoded_state and encoded_state.body, time.time())

    def wait_for_commit(self, camera_id="hall"):
        wait_until(
            lambda: (
                records.read_committed_sequence(self.database, camera_id) == len(self.frame_times)
            )
        )

    def assert_matches_offline(self, camera_id="hall"):
        self.wait_for_commit(camera_id)
        timeline = records.compute_offline_timeline(self.site, camera_id, self.frame_times)
        assert timeline
        assert records.read_committed_timeline(self.database, camera_id) == timeline
