"""Supervises a service's threads, and exits within five seconds even if one is blocked."""

import gc
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from crowdgauge.concurrency.threads import Job, ThreadGroup

logger = logging.getLogger(__name__)

SHUTDOWN_TIMEOUT_SECONDS = 4.0


class ServiceSupervisor(ExitStack):
    """Owns a service's threads and resources. The threads exit before any resource is closed.

    Attributes:
        stop_event: Set by a signal, or by an exception in a thread.
    """

    def __init__(self) -> None:
        super().__init__()
        self._threads = ThreadGroup(log_errors=False)
        self.stop_event = self._threads.stop_event

    def start_thread(self, name: str, job: Job) -> None:
        """Run `job(stop_event)` on a new thread. An exception in it stops the whole service."""
        self._threads.start_thread(name, job)

    def run(self, start_service: Callable[[ServiceSupervisor], None]) -> None:
        """Call `start_service`, wait for `stop_event` and the threads, then close the resources."""
        self._threads.run_job(lambda _: start_service(self))
        # Otherwise each full collection traverses every imported module and stalls all threads.
        gc.freeze()
        self.stop_event.wait()
        self._threads.join()
        self._threads.run_job(lambda _: self.close())

    def raise_first_error(self) -> None:
        self._threads.raise_first_error()


def run_until_stopped(start_service: Callable[[ServiceSupervisor], None]) -> None:
    """Run a service until Ctrl-C or SIGTERM, then exit the process or raise a thread's exception.

    The main thread only enforces the shutdown timeout, so that no blocked call can delay the exit.
    """
    supervisor = ServiceSupervisor()
    received_signals: list[int] = []
    for name in ("SIGINT", "SIGTERM", "SIGBREAK"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, _: received_signals.append(number))
    service_thread = threading.Thread(
        target=supervisor.run, args=[start_service], name="service", daemon=True
    )
    service_thread.start()
    # Polled, because on Windows a signal does not interrupt a wait on a lock.
    while not (received_signals or supervisor.stop_event.is_set()):
        time.sleep(0.1)
    supervisor.stop_event.set()
    service_thread.join(SHUTDOWN_TIMEOUT_SECONDS)
    supervisor.raise_first_error()
    if service_thread.is_alive():
        logger.warning("Stopping without waiting for a camera or server that does not respond")
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # Interpreter shutdown would wait for threads that are blocked in a library, or abort in them.
    os._exit(0)
