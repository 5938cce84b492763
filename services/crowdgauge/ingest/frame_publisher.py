"""Assigns stream offsets to a camera's frames and publishes them."""

import math
import threading
import time

from crowdgauge.ingest.circuit_breaker import CircuitBreaker
from crowdgauge.ingest.metrics import IngestMetrics
from crowdgauge.telemetry.tracing import NOOP_TRACER, Tracer, get_traceparent, start_span
from crowdgauge.transport.base import (
    REPLAY_SECONDS,
    FrameMessage,
    StreamOffset,
)
from crowdgauge.vision.frame import Frame


class FramePublisher:
    """Writes one camera's stream under one lease, across reconnections and settings changes."""

    def __init__(
        self,
        camera_id: str,
        fencing_token: int,
        circuit_breaker: CircuitBreaker,
        metrics: IngestMetrics,
        tracer: Tracer = NOOP_TRACER,
    ) -> None:
        self.fencing_token = fencing_token
        self._camera_id = camera_id
        self._circuit_breaker = circuit_breaker
        self._metrics = metrics
        self._tracer = tracer
        self._published_frames = metrics.published_frames.labels(camera_id)
        self._unchanged_frames = metrics.unchanged_frames.labels(camera_id)
        self._dropped_frames = metrics.dropped_frames.labels(camera_id)
        self._sequence = 0
        self._last_frame_time = time.time()
        # After a settings change, the replaced reader may still be publishing its last frame.
        self._lock = threading.Lock()

    def publish_frame(
        self, frame: Frame, fps: float, follows_skip: bool, decode_seconds: float
    ) -> None:
        self._metrics.decode_seconds.observe(decode_seconds)
        with self._tracer.start_trace("frame", camera=self._camera_id, frame=frame.index) as root:
            if root:
                decode_end_time, root.start_time = root.start_time, root.start_time - decode_seconds
                root.record_child("decode", root.start_time, decode_end_time)
            self._append_frame(frame, fps, follows_skip, decode_seconds)

    def _append_frame(
        self, frame: Frame, fps: float, follows_skip: bool, decode_seconds: float
    ) -> None:
        with self._lock:
            skipped_count = (
                max(1, round((frame.time - self._last_frame_time) * fps) - 1) if follows_skip else 0
            )
            self._dropped_frames.inc(skipped_count)
            # A dropped frame consumes a sequence number, so that the owner detects the gap.
            self._sequence += skipped_count + 1
            self._last_frame_time = frame.time
            offset = StreamOffset(self.fencing_token, self._sequence)
            message = FrameMessage(offset, frame, time.time(), get_traceparent(), decode_seconds)
            is_published = False
            if self._circuit_breaker.error_message is None:
                with (
                    self._circuit_breaker.use_transport() as transport,
                    start_span("publish", "producer"),
                    self._metrics.publish_seconds.time(),
                ):
                    max_frames = math.ceil(REPLAY_SECONDS * fps)
                    is_published = transport.publish_frame(self._camera_id, message, max_frames)
        (self._published_frames if is_published else self._dropped_frames).inc()
        if is_published and frame.is_unchanged:
            self._unchanged_frames.inc()
