"""The ingest service: renews the reader leases, and runs one reader for each leased camera."""

import threading

from prometheus_client import CollectorRegistry

from crowdgauge.concurrency.threads import ThreadGroup, stop_groups
from crowdgauge.ingest.circuit_breaker import CircuitBreaker
from crowdgauge.ingest.frame_publisher import FramePublisher
from crowdgauge.ingest.metrics import IngestMetrics
from crowdgauge.ingest.reader import CameraReader, ReaderContext, ReaderSettings
from crowdgauge.ingest.reference_views import ReferenceViewStore
from crowdgauge.store.config_cache import ConfigCache
from crowdgauge.store.database import Database
from crowdgauge.store.lease_balancer import BALANCE_INTERVAL_SECONDS, LeaseBalancer
from crowdgauge.telemetry.tracing import NOOP_TRACER, Tracer
from crowdgauge.transport.base import Transport
from crowdgauge.video.decoding.hardware import GpuProbe
from crowdgauge.video.sources.live import DemoSource
from crowdgauge.vision.frame import Frame

_REPORT_INTERVAL_SECONDS = 0.25

# An unresponsive camera or server can block a thread for longer than a shutdown may take.
_STOP_TIMEOUT_SECONDS = 2.0


class IngestService:
    """Runs the leases, the reports and each camera on separate threads, so none blocks another.

    Args:
        allow_loopback: Allow loopback addresses for cameras that are created through the API.
        hardware_decoding: Decode network cameras on an NVIDIA GPU, if there is one.
        demo_source: Generates the frames of cameras whose source is `demo`.
    """

    def __init__(
        self,
        database: Database,
        transport: Transport[Frame],
        registry: CollectorRegistry,
        allow_loopback: bool = False,
        hardware_decoding: bool = False,
        tracer: Tracer = NOOP_TRACER,
        *,
        demo_source: DemoSource,
    ) -> None:
        self._tracer = tracer
        self._config_cache = ConfigCache(database)
        self._balancer = LeaseBalancer(database, "reader")
        self._reference_views = ReferenceViewStore(database)
        self._circuit_breaker = CircuitBreaker(transport)
        self._metrics = IngestMetrics(registry)
        # Written only by the lease thread.
        self._readers: dict[str, CameraReader] = {}
        self._settings: dict[str, ReaderSettings] = {}
        # Written only by the report thread.
        self._requested_frame_sizes: dict[str, int] = {}
        self._context = ReaderContext(
            metrics=self._metrics,
            allow_loopback=allow_loopback,
            gpu_probe=GpuProbe() if hardware_decoding else None,
            demo_source=demo_source,
            get_settings=self._settings.get,
            get_requested_frame_size=lambda camera_id: self._requested_frame_sizes.get(camera_id),
        )

    def check_readiness(self) -> dict[str, str | None]:
        """Return each server's error message, or None. Cameras do not affect readiness."""
        is_loaded = self._config_cache.latest.revision >= 0
        return {
            "database": self._balancer.error_message or (None if is_loaded else "starting"),
            "redis": self._circuit_breaker.error_message,
        }

    def run(self, stop_event: threading.Event) -> None:
        """Read until `stop_event` is set, then release the leases."""
        threads = ThreadGroup(log_errors=False)
        threads.start_thread("reader leases", self._run_lease_loop)
        threads.start_thread("reports", self._run_report_loop)
        try:
            while not stop_event.wait(BALANCE_INTERVAL_SECONDS):
                threads.raise_first_error()
        finally:
            reader_threads = [reader.threads for reader in self._readers.copy().values()]
            stop_groups([threads, *reader_threads], _STOP_TIMEOUT_SECONDS)

    def _run_lease_loop(self, stop_event: threading.Event) -> None:
        try:
            while not stop_event.is_set():
                self._renew_leases()
                stop_event.wait(BALANCE_INTERVAL_SECONDS)
        finally:
            for reader in self._readers.values():
                reader.stop()
        self._balancer.release_leases()

    def _renew_leases(self) -> None:
        config = self._config_cache.refresh()
        cameras = {camera.id: camera for camera in config.site.cameras if not camera.paused}
        fencing_tokens = self._balancer.balance_leases(cameras)
        for camera_id in self._readers.keys() - fencing_tokens.keys():
            self._readers.pop(camera_id).stop()
            del self._settings[camera_id]
            self._metrics.remove_camera(camera_id)
        view_monitors = self._reference_views.sync_monitors(cameras, fencing_tokens)
        for camera_id, view_monitor in view_monitors.items():
            entry = config.entries["camera", camera_id]
            settings = ReaderSettings(
                camera=cameras[camera_id],
                fencing_token=fencing_tokens[camera_id],
                is_untrusted=entry.origin == "api",
                error_message=entry.decryption_error,
                view_monitor=view_monitor,
            )
            self._settings[camera_id] = settings
            self._sync_reader(camera_id, settings)

    def _sync_reader(self, camera_id: str, settings: ReaderSettings) -> None:
        """Start a reader, unless the current one can apply `settings` without reconnecting."""
        old_reader = self._readers.get(camera_id)
        if old_reader:
            if old_reader.connection_key == settings.connection_key:
                return
            old_reader.stop()
        if old_reader and old_reader.publisher.fencing_token == settings.fencing_token:
            publisher = old_reader.publisher
        else:
            publisher = FramePublisher(
                camera_id,
                settings.fencing_token,
                self._circuit_breaker,
                self._metrics,
                self._tracer,
            )
        reader = CameraReader(self._context, settings, publisher)
        reader.start()
        self._readers[camera_id] = reader

    def _run_report_loop(self, stop_event: threading.Event) -> None:
        while not stop_event.wait(_REPORT_INTERVAL_SECONDS):
            readers = self._readers.copy()
            reports = {camera_id: reader.get_report() for camera_id, reader in readers.items()}
            with self._circuit_breaker.use_transport() as transport:
                transport.put_reports(reports)
                self._requested_frame_sizes = transport.get_max_frame_sizes(readers)
