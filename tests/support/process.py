"""A child process that a test can start, stop, kill, pause and restart."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.waiting import wait_until


class Process:
    """Starts on `with` or `start()`. `kill`, `pause` and `resume` also signal its children.

    Args:
        env: Added to the current environment.
        ready: A predicate, polled after each start until it returns true.
    """

    stop_signal = signal.SIGTERM

    def __init__(self, args=(), env=None, ready=None, user=None):
        self.args = args
        self.env = env or {}
        self.user = user
        self.directory = Path(tempfile.mkdtemp(prefix="crowdgauge-test-"))
        self._readiness_check = ready
        self._popen = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    @property
    def pid(self):
        return self._popen.pid

    @property
    def is_running(self):
        return self._popen is not None and self._popen.poll() is None

    @property
    def output(self):
        """The combined stdout and stderr of every run so far."""
        return (self.directory / "output.log").read_text(errors="replace")

    def is_ready(self):
        return self._readiness_check is None or self._readiness_check()

    def start(self):
        with (self.directory / "output.log").open("ab") as log_file:
            self._popen = subprocess.Popen(
                [str(arg) for arg in self.args],
                env=os.environ | {name: str(value) for name, value in self.env.items()},
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=log_file,
                user=self.user,
            )
        try:
            wait_until(lambda: self.is_ready() or not self.is_running, 180, self.args[0])
            if not (self.is_running or self.is_ready()):
                raise ChildProcessError(f"{self.args[0]} exited with {self._popen.returncode}")
        except OSError as error:
            error.add_note(self.output[-4000:])
            raise
        return self

    def wait(self, timeout_seconds=60):
        """Wait for the process to exit, and return its exit code."""
        return self._popen.wait(timeout_seconds)

    def stop(self, timeout_seconds=60):
        """Send `stop_signal`, and return the exit code."""
        self._popen.send_signal(self.stop_signal)
        self.resume()
        return self.wait(timeout_seconds)

    def kill(self):
        # Pause first, so that it cannot fork while its children are being killed.
        self.pause()
        self._apply_to_process_tree(psutil.Process.kill)
        if self._popen is not None:
            self.wait()

    def pause(self):
        self._apply_to_process_tree(psutil.Process.suspend)

    def resume(self):
        self._apply_to_process_tree(psutil.Process.resume)

    def restart(self):
        """Kill the process if it is running, and start it with the same ports and files."""
        self.kill()
        return self.start()

    def close(self):
        self.kill()
        shutil.rmtree(self.directory, ignore_errors=True)

    def _apply_to_process_tree(self, action):
        if not self.is_running:
            return
        parent = psutil.Process(self.pid)
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                action(process)
