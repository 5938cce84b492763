"""The thread that connects to one camera, publishes its frames, and reconnects after failures."""

import logging
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from crowdgauge.concurrency.scheduling import set_batch_scheduling
from crowdgauge.concurrency.threads import ThreadGroup
from crowdgauge.config import Camera
from crowdgauge.errors import UserError
from crowdgauge.ingest.frame_publisher import FramePublisher
from crowdgauge.ingest.metrics import IngestMetrics
from crowdgauge.ingest.retry_policy import RetryPolicy
from crowdgauge.security.ssrf import pin_camera_address
from crowdgauge.transport.base import ReaderReport, ReaderStatus
from crowdgauge.video.decoding.decoded_frame import DecodedFrame
from crowdgauge.video.decoding.hardware import GpuProbe
from crowdgauge.video.sampling import FrameSampler
from crowdgauge.video.sources.camera_errors import (
    READ_TIMEOUT_MESSAGE,
    READ_TIMEOUT_SECONDS,
    UnauthorizedError,
)
from crowdgauge.video.sources.live import DemoSource, read_live_source
from crowdgauge.video.tamper import TamperDetector, ViewMonitor

logger = logging.getLogger(__name__)

DEFAULT_MAX_FRAME_SIZE = 640

# The backoff is reset only after a connection has lasted this long.
_STABLE_CONNECTION_SECONDS = 10.0


@dataclass(frozen=True, slots=True)
class ReaderSettings:
    """One leased camera's settings.

    Attributes:
        is_untrusted: The source was set through the API, so the SSRF checks apply to it.
        error_message: Why no connection can be attempted, or None.
    """

    camera: Camera
    fencing_token: int
    is_untrusted: bool
    error_message: str | None
    view_monitor: ViewMonitor

    @property
    def connection_key(self) -> tuple[object, ...]:
        """The settings that cannot change without a new `CameraReader`."""
        camera = self.camera
        connection = camera.source, camera.transport, camera.certificate, camera.rotate
        return connection, self.fencing_token, self.is_untrusted, self.error_message


@dataclass(frozen=True, slots=True, kw_only=True)
class ReaderContext:
    """The dependencies of all readers of a replica.

    Attributes:
        allow_loopback: Exempts loopback addresses from the SSRF checks.
        gpu_probe: Enables GPU decoding of network cameras, where it is supported.
        get_settings: By camera id. None once the lease is lost.
        get_requested_frame_size: The long side in pixels that the camera's owner requests, by
            camera id, or None. The camera's `max_side` overrides it.
    """

    metrics: IngestMetrics
    allow_loopback: bool
    gpu_probe: GpuProbe | None
    demo_source: DemoSource
    get_settings: Callable[[str], ReaderSettings | None]
    get_requested_frame_size: Callable[[str], int | None]


class CameraReader:
    """Reads one source until it is stopped. The public methods are thread-safe."""

    def __init__(
        self, context: ReaderContext, settings: ReaderSettings, publisher: FramePublisher
    ) -> None:
        self.connection_key = settings.connection_key
        self.publisher = publisher
        self.threads = ThreadGroup()
        self._context = context
        self._camera_id = settings.camera.id
        self._settings = settings
        self._requested_frame_size = DEFAULT_MAX_FRAME_SIZE
        self._tamper_detector = TamperDetector(settings.view_monitor)
        self._sampler = FrameSampler(settings.camera.fps)
        self._retry_policy = RetryPolicy()
        self._state: tuple[ReaderStatus, str | None] = ("connecting", None)
        self._last_packet_time = time.monotonic()
        self._failures = context.metrics.failures.labels(self._camera_id)
        online_gauge = context.metrics.online.labels(self._camera_id)
        online_gauge.set_function(lambda: self.get_report().status == "online")

    def start(self) -> None:
        self.threads.start_thread(f"read {self._camera_id}", self._run)

    def stop(self) -> None:
        """The thread exits at the next packet or timeout, and publishes nothing more."""
        self.threads.stop()

    def get_report(self) -> ReaderReport:
        status, cause = self._state
        # The thread can block for longer than its timeouts, for example in a DNS lookup.
        is_timed_out = time.monotonic() - self._last_packet_time > READ_TIMEOUT_SECONDS
        if is_timed_out and status in ("connecting", "online"):
            status, cause = "offline", READ_TIMEOUT_MESSAGE
        return ReaderReport(self.publisher.fencing_token, status, cause, time.time())

    def _run(self, stop_event: threading.Event) -> None:
        set_batch_scheduling()
        while not stop_event.is_set():
            try:
                self._read_source(stop_event)
            except UnauthorizedError as error:
                self._record_failure("unauthorized", str(error))
                stop_event.wait(self._retry_policy.get_login_delay())
            except Exception as error:  # noqa: BLE001 - A dead thread would never reconnect.
                self._record_failure("offline", _describe_error(error))
                stop_event.wait(self._retry_policy.get_failure_delay())

    def _read_source(self, stop_event: threading.Event) -> None:
        self._apply_settings()
        settings, context = self._settings, self._context
        if settings.error_message:
            raise UserError(settings.error_message)
        stable_time, last_frame_time = time.monotonic() + _STABLE_CONNECTION_SECONDS, None
        source = settings.camera.source
        if settings.is_untrusted:
            source = pin_camera_address(source, context.allow_loopback)
        decoded_frames = read_live_source(
            source,
            self._sampler,
            stop_event,
            settings.camera.transport,
            not settings.is_untrusted,
            context.gpu_probe,
            settings.camera.certificate,
            demo_source=context.demo_source,
        )
        with closing(decoded_frames):
            for decoded_frame in decoded_frames:
                self._last_packet_time = now = time.monotonic()
                self._apply_settings()
                if decoded_frame is not None:
                    self._publish_frame(decoded_frame)
                    last_frame_time, self._state = now, ("online", None)
                    if now > stable_time:
                        self._retry_policy = RetryPolicy()
                elif last_frame_time is None:
                    self._state = "connecting", "waiting for the camera's next keyframe"
                elif now - last_frame_time > READ_TIMEOUT_SECONDS + 1 / self._settings.camera.fps:
                    self._state = "offline", "no usable frame arrives; over udp, try tcp"

    def _apply_settings(self) -> None:
        settings = self._context.get_settings(self._camera_id) or self._settings
        # Settings with another `connection_key` belong to the reader that replaces this one.
        if settings is not self._settings and settings.connection_key == self.connection_key:
            self._settings = settings
            self._sampler.fps = settings.camera.fps
            self._tamper_detector.view_monitor = settings.view_monitor
        if requested_size := self._context.get_requested_frame_size(self._camera_id):
            self._requested_frame_size = requested_size

    def _publish_frame(self, decoded_frame: DecodedFrame) -> None:
        camera = self._settings.camera
        frame = self._tamper_detector.inspect_frame(
            decoded_frame.rotate(camera.rotate),
            camera.max_side or self._requested_frame_size,
            camera.detect_every_frame,
        )
        decode_seconds = decoded_frame.decode_seconds + time.monotonic() - self._last_packet_time
        self.publisher.publish_frame(frame, camera.fps, decoded_frame.follows_skip, decode_seconds)

    def _record_failure(self, status: ReaderStatus, cause: str) -> None:
        if self.threads.stop_event.is_set():
            return
        if self._state != (status, cause):
            camera = self._settings.camera
            logger.warning(
                "Camera %s (%s): %s", camera.id, camera.source, cause, extra={"camera": camera.id}
            )
        self._state = status, cause
        self._failures.inc()


def _describe_error(error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    # The message may contain the camera's address, so only the type and location are reported.
    location = traceback.extract_tb(error.__traceback__)[-1]
    return f"internal error: {type(error).__name__} in {location.name}:{location.lineno}"
