"""The `crowdgauge` entry point. It installs the SIGINT handler before any slow import."""

import os
import signal
import sys

INTERRUPTED_EXIT_CODE = 130


def main() -> None:
    # Frames are already processed in parallel, and OpenCV's thread pool would busy-wait.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    received_signals: list[int] = []

    def handle_interrupt(signal_number: int, _frame: object) -> None:
        received_signals.append(signal_number)
        # A C extension whose import is interrupted prints the exception through this hook.
        # Python would then end with SIGINT instead of the exit code, so exit here.
        sys.excepthook = lambda *_: os._exit(INTERRUPTED_EXIT_CODE)
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, handle_interrupt)
    try:
        from crowdgauge.cli.app import run_command

        run_command()
    except BaseException:
        if received_signals:  # Some libraries replace KeyboardInterrupt with another error.
            sys.exit(INTERRUPTED_EXIT_CODE)
        raise
