"""Supervision of threads that start, fail and stop together."""

import logging
import threading
import time
from collections.abc import Callable, Collection

logger = logging.getLogger(__name__)

type Job = Callable[[threading.Event], None]
"""A thread's body. It must return soon after the given stop event is set."""


class ThreadGroup:
    """Daemon threads that share one stop event. An exception in any of them stops the group.

    Args:
        log_errors: Log each exception. Pass False if the owner calls `raise_first_error`.

    Attributes:
        stop_event: Passed to every job. Set by `stop` or by the first exception.
    """

    def __init__(self, *, log_errors: bool = True) -> None:
        self.stop_event = threading.Event()
        self._log_errors = log_errors
        self._errors: list[BaseException] = []
        self._threads: list[threading.Thread] = []

    @property
    def is_running(self) -> bool:
        """True if the group has not been stopped and none of its threads has exited."""
        return not self.stop_event.is_set() and all(thread.is_alive() for thread in self._threads)

    def start_thread(self, name: str, job: Job) -> None:
        """Run `job(stop_event)` on a new thread."""
        thread = threading.Thread(target=self.run_job, args=[job], name=name, daemon=True)
        thread.start()
        self._threads.append(thread)

    def run_job(self, job: Job) -> None:
        """Run `job(stop_event)` on the calling thread. An exception is recorded, not raised."""
        try:
            job(self.stop_event)
        except BaseException as error:
            self._errors.append(error)
            self.stop_event.set()
            if self._log_errors:
                logger.exception("Thread %r failed", threading.current_thread().name)

    def raise_first_error(self) -> None:
        """Raise the first exception of any job, if there was one."""
        if self._errors:
            raise self._errors[0]

    def stop(self) -> None:
        """Set `stop_event` without waiting for the threads."""
        self.stop_event.set()

    def join(self, deadline: float | None = None) -> None:
        """Wait until all threads have exited, or until `deadline` on `time.monotonic`."""
        for thread in self._threads:
            thread.join(None if deadline is None else max(0.0, deadline - time.monotonic()))


def stop_groups(groups: Collection[ThreadGroup], timeout_seconds: float) -> None:
    """Stop `groups`, and wait at most `timeout_seconds` in total for their threads to exit."""
    deadline = time.monotonic() + timeout_seconds
    for group in groups:
        group.stop()
    for group in groups:
        group.join(deadline)
