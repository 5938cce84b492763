"""The lock-guarded handoff of a camera's uncommitted results from its worker to the committer."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from crowdgauge.aggregator.batch import Batch
from crowdgauge.aggregator.camera_processor import CameraProcessor
from crowdgauge.errors import UserError

# While the database is unavailable, counting continues in memory up to these limits.
MAX_PENDING_EVENTS = 5000
MAX_PENDING_SECONDS = 900


class BatchBuffer:
    """Serializes all changes to a `CameraProcessor`, and decides when its next batch is due.

    Attributes:
        is_valid: False once an unexpected exception may have left the processor partly updated.
            No further batch is returned.
    """

    def __init__(self, processor: CameraProcessor) -> None:
        self.is_valid = True
        self._processor = processor
        self._lock = threading.RLock()
        self._last_batch_time = time.monotonic()
        self._pending_bytes = 0

    @property
    def is_full(self) -> bool:
        """True if counting must pause until the next batch is taken."""
        age_seconds = time.monotonic() - self._last_batch_time
        is_expired = self._processor.has_changes and age_seconds > MAX_PENDING_SECONDS
        return is_expired or len(self._processor.pending_events) > MAX_PENDING_EVENTS

    @contextmanager
    def lock_processor(self) -> Iterator[CameraProcessor]:
        """Yield the locked processor. Any exception but `UserError` invalidates the buffer."""
        with self._lock:
            try:
                yield self._processor
            except UserError:
                raise
            except Exception:
                self.invalidate()
                raise

    def invalidate(self) -> None:
        self.is_valid = False

    def add_pending_bytes(self, byte_count: int) -> None:
        """Record the size of a processed frame, which its stream retains until the commit."""
        with self._lock:
            self._pending_bytes += byte_count

    def take_batch(
        self, checkpoint_seconds: float, checkpoint_bytes: float, is_final: bool
    ) -> Batch | None:
        """Return the next batch, or None if nothing has changed or it is not due.

        A batch is due if it has events or `is_final`, `checkpoint_seconds` after the previous
        one, or after `checkpoint_bytes` of changed frames.
        """
        with self._lock:
            processor = self._processor
            is_due = (
                is_final
                or processor.pending_events
                or time.monotonic() - self._last_batch_time >= checkpoint_seconds
                or self._pending_bytes >= checkpoint_bytes
            )
            if not (self.is_valid and processor.has_changes and is_due):
                return None
            self._last_batch_time, self._pending_bytes = time.monotonic(), 0
            return processor.create_batch(is_final)
