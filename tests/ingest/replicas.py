"""Runs an ingest service on a thread, with methods to configure and observe it."""

import threading

from prometheus_client import CollectorRegistry

from crowdgauge.config import Camera, Source
from crowdgauge.demo.source import render_demo_frames
from crowdgauge.ingest.service import IngestService
from crowdgauge.store.configuration import change_config
from crowdgauge.transport.base import START_OFFSET
from tests.support.waiting import wait_until


class IngestReplica:
    def __init__(self, database, transport, allow_loopback=False, **options):
        self.database, self.transport = database, transport
        self.registry = CollectorRegistry()
        self.service = IngestService(
            database,
            transport,
            self.registry,
            allow_loopback,
            demo_source=render_demo_frames,
            **options,
        )
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self.service.run, args=[self._stop_event])

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop_event.set()
        self._thread.join()

    def put_camera(self, camera_id, source, origin="file", **settings):
        camera = Camera(id=camera_id, source=Source.parse(str(source)), **settings)
        with self.database.write() as connection:
            change_config(connection, self.database.cipher, origin, put=[camera])

    def remove_camera(self, camera_id):
        with self.database.write() as connection:
            change_config(connection, self.database.cipher, "file", remove=[("camera", camera_id)])

    def wait_for_status(self, camera_id, status):
        """Return the camera's report once it has `status`."""

        def get_matching_report():
            report = self.transport.get_reports([camera_id]).get(camera_id)
            return report if report and report.status == status else None

        return wait_until(get_matching_report, description=f"{camera_id} to be {status}")

    def read_next_frame(self, camera_id):
        latest_message = self.transport.get_latest_frame(camera_id)
        after = {camera_id: latest_message.offset if latest_message else START_OFFSET}
        return self.transport.read_frames(after, 1, 60)[camera_id][0]

    def get_metric(self, name, camera_id):
        return self.registry.get_sample_value(f"crowdgauge_ingest_{name}", {"camera": camera_id})
