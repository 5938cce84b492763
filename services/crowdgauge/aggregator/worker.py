"""The thread that runs one camera's frames through detection and analytics."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from crowdgauge.aggregator.alert_frames import FrameHistory
from crowdgauge.aggregator.alert_snapshots import SnapshotRequester
from crowdgauge.aggregator.batch import Batch
from crowdgauge.aggregator.batch_buffer import BatchBuffer
from crowdgauge.aggregator.camera_processor import CameraProcessor, CameraSettings
from crowdgauge.aggregator.detector_loader import DetectorLoader
from crowdgauge.aggregator.frame_reader import FrameReader
from crowdgauge.aggregator.load_shedder import LoadShedder
from crowdgauge.aggregator.metrics import AggregatorMetrics
from crowdgauge.aggregator.recorder import Recorder
from crowdgauge.aggregator.recording_session import CountedFrame
from crowdgauge.aggregator.status import StatusTracker
from crowdgauge.aggregator.traces import trace_frame
from crowdgauge.concurrency.scheduling import set_batch_scheduling
from crowdgauge.concurrency.threads import ThreadGroup
from crowdgauge.config import Camera
from crowdgauge.detection.detector import Detector
from crowdgauge.errors import UserError
from crowdgauge.pipeline.camera import PendingDetections
from crowdgauge.store.checkpoints import Checkpoint
from crowdgauge.store.gaps import GapCause
from crowdgauge.telemetry.tracing import Tracer, start_span
from crowdgauge.transport.base import (
    REPLAY_SECONDS,
    FrameMessage,
    ReaderReport,
    Transport,
    TransportError,
)
from crowdgauge.transport.state import CameraState, Status
from crowdgauge.vision.frame import Frame

logger = logging.getLogger(__name__)

RETRY_INTERVAL_SECONDS = 0.5
_PAUSED_OUTAGE: tuple[Status, str, GapCause] = ("paused", "the camera is paused", "paused")


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkerContext:
    """The dependencies of all workers of a replica.

    A worker polls its inputs from other threads through the callables, so no other thread
    assigns its fields.

    Attributes:
        get_detector: Raises `UserError` if the camera's model is unavailable.
        get_settings: By camera id. None once the camera has left the configuration.
        get_report: The reader's latest report, by camera id.
        notify_publisher: Called after each frame.
        recorder: None if the replica has no media storage.
    """

    transport: Transport[Frame]
    metrics: AggregatorMetrics
    tracer: Tracer
    max_lag_seconds: float
    get_detector: Callable[[Camera], Detector]
    get_settings: Callable[[str], CameraSettings | None]
    get_report: Callable[[str], ReaderReport | None]
    notify_publisher: Callable[[], None]
    request_snapshots: SnapshotRequester
    recorder: Recorder | None = None


class CameraWorker:
    """Processes the frames after one checkpoint. It is replaced if its commit is rejected.

    The public methods and properties are thread-safe.

    Attributes:
        frame_count: The number of frames that this worker has processed.
        frame_history: Empty without tracing.
    """

    def __init__(self, context: WorkerContext, checkpoint: Checkpoint) -> None:
        self.camera_id = camera_id = checkpoint.name
        self.fencing_token = checkpoint.fencing_token
        self.frame_count = 0
        self.frame_history = FrameHistory()
        self._context = context
        self._threads = ThreadGroup()
        self._stop_event = self._threads.stop_event
        settings = context.get_settings(camera_id)
        assert settings is not None, "only configured cameras are leased"
        self._detector_loader = DetectorLoader(context.get_detector)
        detector = self._detector_loader.load_detector(settings.camera)
        self._processor = CameraProcessor(settings, detector, checkpoint)
        self._buffer = BatchBuffer(self._processor)
        self._status = StatusTracker(self._processor)
        self._load_shedder = LoadShedder(context.max_lag_seconds)
        self._reader = FrameReader(context.transport, camera_id, self._load_shedder)
        self._counted_frames = context.metrics.counted_frames.labels(camera_id)
        self._shed_frames = context.metrics.dropped_frames.labels(camera_id, "overload")
        self._lost_frames = context.metrics.dropped_frames.labels(camera_id, "lost")
        self._last_frame_time = time.monotonic()
        self._is_restored = False

    @property
    def is_stopped(self) -> bool:
        return self._stop_event.is_set()

    @property
    def has_crashed(self) -> bool:
        """True after an unexpected exception. Nothing more of this worker is committed."""
        return not self._buffer.is_valid

    @property
    def max_frame_size(self) -> int:
        return self._processor.pipeline.max_frame_size

    def start(self, start_event: threading.Event) -> None:
        """Start the thread, which waits for `start_event`."""
        self._threads.start_thread(f"count {self.camera_id}", lambda _: self._run(start_event))

    def stop(self) -> None:
        """Record no further frame or outage, so that the next batch is final. Does not block."""
        self._threads.stop()

    def get_state(self, now: float) -> CameraState:
        return self._status.get_state(now)

    def take_batch(self, checkpoint_seconds: float, checkpoint_bytes: float) -> Batch | None:
        """Return the next batch if it is due. See `BatchBuffer.take_batch`."""
        with self._buffer.lock_processor():
            # Updated here because the worker's own thread may be blocked in inference.
            self._update_delay_alerts()
            return self._buffer.take_batch(checkpoint_seconds, checkpoint_bytes, self.is_stopped)

    def _run(self, start_event: threading.Event) -> None:
        start_event.wait()
        set_batch_scheduling()
        try:
            while not self._stop_event.is_set():
                self._apply_settings()
                if not self._run_once():
                    self._stop_event.wait(RETRY_INTERVAL_SECONDS)
        except Exception:
            self._buffer.invalidate()
            logger.exception("Camera %s restarts from its checkpoint", self.camera_id)

    def _apply_settings(self) -> None:
        settings = self._context.get_settings(self.camera_id) or self._processor.settings
        if settings is not self._processor.settings or self._detector_loader.is_retry_due:
            detector = self._detector_loader.load_detector(settings.camera)
            with self._buffer.lock_processor() as processor:
                processor.reconfigure(settings, detector)

    def _run_once(self) -> bool:
        """Process the next frames. Return False if the model, database or transport prevents it."""
        # Read before any blocking call, so that a process paused in one reports no outage.
        now, idle_seconds = time.time(), time.monotonic() - self._last_frame_time
        if error_message := self._detector_loader.error_message:
            self._record_outage(now, "offline", error_message, "lost")
            return False
        if self._buffer.is_full:
            self._status.record_delay("counting waits for the database")
            with self._buffer.lock_processor():
                self._update_delay_alerts()
            return False
        try:
            self._process_frames(now, idle_seconds)
        except TransportError as error:
            if idle_seconds > self._status.frame_timeout_seconds:
                self._record_outage(now, "offline", str(error), "lost")
            return False
        except UserError as error:
            # The detector is unavailable. The stream retains the frames for `REPLAY_SECONDS`.
            if idle_seconds > REPLAY_SECONDS:
                self._record_outage(now - REPLAY_SECONDS, "offline", str(error), "lost")
            else:
                self._status.record_delay(str(error))
            return False
        return True

    def _process_frames(self, now: float, idle_seconds: float) -> None:
        pipeline, offset = self._processor.pipeline, self._processor.gap_detector.offset
        if not self._is_restored:
            if (committed_frame := self._reader.read_frame_at(offset)) is not None:
                pipeline.restore_previous_detections(committed_frame)
            self._is_restored = True
        messages, is_shed = self._reader.read_frames(offset)
        for message in messages:
            with trace_frame(self._context.tracer, pipeline, message) as root:
                self._process_frame(message, is_shed)
                if root:
                    self.frame_history.record_frame(
                        root, self._processor.counts, message.received_time, message.decode_seconds
                    )
        if not messages and self._processor.settings.camera.paused:
            self._record_outage(now, *_PAUSED_OUTAGE)
        elif not messages:
            report = self._context.get_report(self.camera_id)
            if outage := self._status.diagnose_outage(report, now, idle_seconds):
                self._record_outage(now, *outage, "offline")

    def _process_frame(self, message: FrameMessage[Frame], is_shed: bool) -> None:
        metrics, frame, pending = self._context.metrics, message.frame, None
        metrics.queue_seconds.observe(time.time() - message.received_time)
        if frame.tamper_kind not in ("covered", "frozen") and not self._stop_event.is_set():
            # Inference runs without the lock, so that it cannot delay a commit.
            with start_span("detect"), metrics.detect_seconds.time():
                pipeline = self._processor.pipeline
                pending = pipeline.start_detection(frame)
                pipeline.finish_detection(pending)
        with (
            start_span("analytics"),
            self._buffer.lock_processor() as processor,
            metrics.analytics_seconds.time(),
        ):
            if self._stop_event.is_set():
                return
            missing_count = processor.process_frame(message, pending, is_shed)
            if pending is not None and frame.tamper_kind is None:
                self._offer_to_recorder(pending)
            if processor.settings.keeps_snapshots:
                for transition in processor.list_alerts_at(frame.time):
                    self._context.request_snapshots(transition, [processor.settings.camera], frame)
            if not frame.is_unchanged:
                self._buffer.add_pending_bytes(frame.pixels.nbytes)
            has_new_status = self._status.record_result(message.received_time)
        if has_new_status:
            self._log_status()
        self._last_frame_time, lag_seconds = time.monotonic(), time.time() - message.received_time
        self._load_shedder.record_lag(lag_seconds, self._last_frame_time)
        metrics.frame_age_seconds.observe(lag_seconds)
        self._counted_frames.inc()
        if missing_count:
            (self._shed_frames if is_shed else self._lost_frames).inc(missing_count)
        self.frame_count += 1
        self._context.notify_publisher()

    def _offer_to_recorder(self, pending: PendingDetections) -> None:
        recorder = self._context.recorder
        counts, pipeline = self._processor.counts, self._processor.pipeline
        if recorder and counts and (session := recorder.get_session(self.camera_id)):
            detections, model_version = (
                pipeline.finish_detection(pending),
                pipeline.detector.model_version,
            )
            session.enqueue_frame(
                CountedFrame(pending.frame, detections, counts, pipeline.camera, model_version)
            )

    def _record_outage(self, until: float, status: Status, cause: str, gap_cause: GapCause) -> None:
        if self._processor.settings.camera.paused:
            status, cause, gap_cause = _PAUSED_OUTAGE
            # A resumed camera has a whole timeout to deliver its first frame.
            self._last_frame_time = time.monotonic()
        with (
            self._context.tracer.start_trace(
                "blind", is_sampled=False, camera=self.camera_id, cause=cause
            ),
            self._buffer.lock_processor() as processor,
        ):
            if not self._stop_event.is_set():
                processor.record_outage(until, status, cause, gap_cause)
            has_new_status = self._status.record_result()
        if has_new_status:
            self._log_status()

    def _update_delay_alerts(self) -> None:
        """The caller must hold the processor's lock."""
        if self.has_crashed or self.is_stopped:
            return
        now = time.time()
        if self._status.get_state(now).status == "delayed":
            with self._context.tracer.start_trace(
                "blind", is_sampled=False, camera=self.camera_id, cause="delayed"
            ):
                self._processor.mark_delayed(now)
        elif self._status.has_result:
            self._processor.pipeline.counter.clear_delayed()

    def _log_status(self) -> None:
        status, cause = self._processor.status, self._processor.cause
        description = f"{status}: {cause}" if cause else status
        logger.info(
            "Camera %s is %s", self.camera_id, description, extra={"camera": self.camera_id}
        )
