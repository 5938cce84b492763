"""The real API on ephemeral ports, over a store that the test seeds. No camera is opened."""

import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from prometheus_client import CollectorRegistry

from crowdgauge.analytics.results import AlertChange
from crowdgauge.api.server import serve_api
from crowdgauge.api.settings import ApiSettings, Backend
from crowdgauge.config import parse_site
from crowdgauge.detection.runtimes.in_process import InProcessRuntimeProvider
from crowdgauge.store import alerts, checkpoints, events, keys
from crowdgauge.store.configuration import apply_site_file, load_config
from crowdgauge.store.database import open_database
from crowdgauge.store.media import MediaStorage
from crowdgauge.store.secret_cipher import SecretCipher
from crowdgauge.transport.base import EncodedState, FrameMessage, StreamOffset
from crowdgauge.transport.in_process import InProcessTransport
from crowdgauge.transport.state import CameraState
from crowdgauge.vision.frame import Frame

ADMIN_KEY = "test-admin-key"

SITE_YAML = """
site: {id: mall, timezone: Europe/London}
cameras:
  - id: door
    source: rtsp://cam:file-secret@192.0.2.1/door
    labels: {floor: ground}
    zones: [{id: mat, polygon: [[0, 0], [0.5, 0], [0.5, 1], [0, 1]], area_m2: 4}]
    lines: [{id: sill, start: [0.5, 1], end: [0.5, 0]}]
  - id: yard
    source: /recordings/yard.mp4
spaces:
  - {id: hall, doors: [{camera: door, line: sill}], capacity: 50}
alerts:
  - {id: busy, kind: count, camera: door, above: 10, labels: {desk: north}}
"""


class SeededStore:
    """A database and a transport, with methods that write what an aggregator would write."""

    def __init__(self, url, site=SITE_YAML):
        self.database = open_database(url, SecretCipher("test-vault-key"))
        self.transport = InProcessTransport()
        self._frame_count = 0
        self._resources = ExitStack()
        self.set_site(site)

    @cached_property
    def media(self):
        directory = self._resources.enter_context(tempfile.TemporaryDirectory())
        return MediaStorage(Path(directory), self.database.cipher, 10**8)

    def close(self):
        self._resources.close()
        self.database.close()

    def set_site(self, site_yaml):
        with self.database.write() as connection:
            apply_site_file(connection, self.database.cipher, parse_site(site_yaml))

    def read_config(self):
        with self.database.read() as connection:
            return load_config(connection, self.database.cipher)

    def create_key(self, role, cameras=(), spaces=(), expires_at=None):
        key_id = "-".join([role, *cameras, *spaces])
        with self.database.write() as connection:
            return keys.create_key(connection, key_id, role, cameras, spaces, expires_at)

    def publish_state(self, camera_id="door", **fields):
        now = time.time()
        state = replace(CameraState(now, "online", time=now), **fields)
        self.transport.put_states({camera_id: EncodedState(1, state.encode())})

    def publish_frame(self, pixels, camera_id="door"):
        self._frame_count += 1
        frame = Frame(pixels, time.time(), self._frame_count, pixels.shape[1::-1])
        message = FrameMessage(StreamOffset(1, self._frame_count), frame, time.time())
        self.transport.publish_frame(camera_id, message, 2)

    def commit_checkpoint(self, role, name, summary):
        with self.database.write() as connection:
            old_checkpoint = checkpoints.claim_checkpoint(connection, role, name, 1)
            new_checkpoint = replace(
                old_checkpoint,
                version=old_checkpoint.version + 1,
                time=time.time(),
                summary=summary,
            )
            checkpoints.advance_checkpoints(connection, [new_checkpoint])

    def append_crossings(self, track_ids, camera_id="door", timestamp=None, labels=None):
        """Append one crossing for each track id."""
        crossings = [
            events.NewEvent(
                "line.crossed",
                timestamp or time.time(),
                {"line": "sill", "direction": "in", "track": track_id},
                camera_id,
                labels=labels or {"floor": "ground"},
            )
            for track_id in track_ids
        ]
        with self.database.write() as connection:
            events.append_events(connection, crossings)

    def fire_alert(self, timestamp=1_800_000_000.0, camera_id="door"):
        """Open an alert, and return its id."""
        rule = self.read_config().entries["alert", "busy"].resource
        change = AlertChange(
            timestamp, "busy", "fired", "count", "warning", 12, timestamp - 5, timestamp
        )
        with self.database.write() as connection:
            alert_events = alerts.record_alerts(
                connection, [alerts.AlertTransition(change, [rule], camera_id)]
            )
            events.append_events(connection, alert_events)
        return alert_events[0].data["alert"]


class ApiServer(ExitStack):
    """One API replica. Its readiness check returns `dependency_errors`."""

    def __init__(self, store, model=None, media=None, **settings):
        super().__init__()
        self.store = store
        self.dependency_errors = {"database": None}
        dependencies = (store.database, store.transport, InProcessRuntimeProvider())
        backend = Backend(
            *dependencies, self.dependency_errors.copy, CollectorRegistry(), model, media=media
        )
        settings = ApiSettings(**{"port": 0, "grpc_port": 0, "api_key": ADMIN_KEY, **settings})
        addresses = self.enter_context(serve_api(settings, backend))
        self.url, self.port = addresses.url, addresses.port
        self.grpc_target = f"127.0.0.1:{addresses.grpc_port}"

    def create_client(self, client_class, key=ADMIN_KEY, **options):
        return self.enter_context(closing(client_class(self, key, **options)))
