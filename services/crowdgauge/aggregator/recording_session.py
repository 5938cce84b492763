"""One replica's part of one validation recording: encodes frames, and stores them in segments."""

import logging
import time
from collections import deque
from typing import NamedTuple

from sqlalchemy import Connection

from crowdgauge.analytics.results import Counts
from crowdgauge.config import Camera
from crowdgauge.config.camera_changes import describe_all_changes
from crowdgauge.errors import UserError
from crowdgauge.store.media import MediaStorage
from crowdgauge.store.recording_segments import (
    FrameCounts,
    Segment,
    SegmentImages,
    SegmentPeople,
    insert_segment,
    write_segment_media,
)
from crowdgauge.store.recordings import RecordingRow, read_recording, update_recording
from crowdgauge.video.frame_codec import encode_jpeg
from crowdgauge.vision.detections import Detections
from crowdgauge.vision.frame import Frame

logger = logging.getLogger(__name__)

SEGMENT_SECONDS = 2.0
# In base64, a segment then fits the 4 MB that gRPC clients accept by default.
MAX_SEGMENT_BYTES = 1_500_000
MAX_QUEUED_BYTES = 300_000_000
JPEG_QUALITY = 80
# An edit just before the start may take this long to reach the camera's worker.
_SETTINGS_DELAY_SECONDS = 5.0


class CountedFrame(NamedTuple):
    """A frame with its results, and the settings and model that produced them."""

    frame: Frame
    detections: Detections
    counts: Counts
    camera: Camera
    model_version: str


class RecordingSession:
    """The camera's worker calls `enqueue_frame`. Everything else runs on the recorder's thread.

    Attributes:
        recording: The row as it was last read. The recorder replaces it.
        has_changes: `save_changes` has something to write.
    """

    def __init__(self, recording: RecordingRow, media: MediaStorage) -> None:
        self.recording = recording
        self.has_changes = False
        self._media = media
        self._queue: deque[CountedFrame] = deque()
        self._has_overflowed = False
        self._is_closed = False
        self._stop_cause: str | None = None
        self._checked_camera: Camera | None = None
        self._model_version = recording.model_version
        self._unsaved_segments: list[Segment] = []
        self._start_segment()

    def _start_segment(self) -> None:
        self._frames: list[FrameCounts] = []
        self._images, self._people = SegmentImages([]), SegmentPeople([], [])
        self._last_frame: Frame | None = None
        self._segment_bytes = 0
        self._flush_time = time.monotonic() + SEGMENT_SECONDS

    def enqueue_frame(self, counted_frame: CountedFrame) -> None:
        """Never blocks. If the queue is full, the recording stops instead."""
        queued_bytes = len(self._queue) * counted_frame.frame.pixels.nbytes
        self._has_overflowed |= queued_bytes > MAX_QUEUED_BYTES
        if not (self._has_overflowed or self._is_closed):
            self._queue.append(counted_frame)

    def write_frames(self, *, is_final: bool = False) -> None:
        """Store the queued frames. Any failure stops the recording, and is not raised."""
        try:
            # Only those queued so far, so that a busy camera cannot starve the others.
            for _ in range(len(self._queue)):
                self._add_frame(self._queue.popleft())
            if self._has_overflowed and not self._queue:
                self._flush_and_close("the frames cannot be stored as fast as they arrive")
            if is_final or time.monotonic() >= self._flush_time:
                self._flush_segment()
        except UserError as error:
            self._close(str(error))
        except Exception:
            logger.exception("Recording %s failed", self.recording.id)
            self._close("an internal error; the server's log has the cause")

    def save_changes(self, connection: Connection) -> bool:
        """Index the stored segments. Return False if the video has been deleted.

        Call `mark_saved` after the commit.
        """
        stored = read_recording(connection, self.recording.id, with_lock=True)
        if stored is None or stored.expires_at <= time.time():
            return False
        for segment in self._unsaved_segments:
            insert_segment(connection, stored.id, segment)
        update_recording(
            connection,
            stored.id,
            model_version=stored.model_version or self._model_version,
            is_closed=stored.is_closed or self._is_closed,
            stop_cause=stored.stop_cause or self._stop_cause,
            ends_at=min(stored.ends_at, time.time()) if self._stop_cause else stored.ends_at,
        )
        return True

    def mark_saved(self) -> None:
        self._unsaved_segments, self.has_changes = [], False

    def _add_frame(self, counted_frame: CountedFrame) -> None:
        frame, detections, counts, _camera, _model_version = counted_frame
        if self._is_closed or frame.time < self.recording.started_at:
            return
        if frame.time >= self.recording.ends_at:
            self._flush_and_close(None)
            return
        if change := self._find_change(counted_frame):
            if frame.time > self.recording.started_at + _SETTINGS_DELAY_SECONDS:
                self._flush_and_close(change)
            return
        is_repeat = self._last_frame is not None and frame.repeats_image_of(self._last_frame)
        jpeg = None if is_repeat else encode_jpeg(frame.pixels, JPEG_QUALITY)
        self._frames.append(self._build_frame_counts(counts))
        self._images.jpegs.append(jpeg)
        self._people.detections.append(detections)
        self._people.tracks.append(counts.tracks)
        self._last_frame = frame
        self._segment_bytes += len(jpeg or b"")
        if self._segment_bytes >= MAX_SEGMENT_BYTES:
            self._flush_segment()

    def _find_change(self, counted_frame: CountedFrame) -> str | None:
        """Return how the frame's settings differ from the recording's, or None."""
        if counted_frame.camera is not self._checked_camera:
            recorded_camera = self.recording.recorded_camera
            if changes := describe_all_changes(recorded_camera, counted_frame.camera):
                return changes[0]
            self._checked_camera = counted_frame.camera
        self._model_version = (
            self.recording.model_version or self._model_version or counted_frame.model_version
        )
        is_same_model = counted_frame.model_version == self._model_version
        return None if is_same_model else "the model has changed"

    def _build_frame_counts(self, counts: Counts) -> FrameCounts:
        zones = self.recording.recorded_camera.zones
        return FrameCounts(
            time_ms=round(counts.time * 1000),
            count=counts.count,
            zone_counts=[int(counts.zones[zone.id].count) for zone in zones],
            crossings=[(crossing.line, crossing.direction) for crossing in counts.crossings],
        )

    def _flush_segment(self) -> None:
        frames, images, people = self._frames, self._images, self._people
        self._start_segment()
        if frames:
            segment = write_segment_media(self._media, self.recording, frames, images, people)
            self._unsaved_segments.append(segment)
            self.has_changes = True

    def _flush_and_close(self, stop_cause: str | None) -> None:
        self._flush_segment()
        self._close(stop_cause)

    def _close(self, stop_cause: str | None) -> None:
        if self._is_closed:
            return
        self._is_closed, self._stop_cause, self.has_changes = True, stop_cause, True
        if stop_cause:
            camera = {"camera": self.recording.camera_id}
            logger.warning("Recording %s stopped: %s", self.recording.id, stop_cause, extra=camera)
