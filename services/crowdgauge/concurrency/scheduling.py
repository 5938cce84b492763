"""The CPU scheduling policy of the per-camera threads."""

import os
import sys
from contextlib import suppress


def set_batch_scheduling() -> None:
    """Set SCHED_BATCH on the calling thread to disable wakeup preemption. Linux only.

    Threads that it starts inherit the policy, and the CPU weight does not change. Under
    SCHED_OTHER on busy cores, each array operation that releases the GIL switches to another
    camera's thread, which evicts a running inference from the CPU cache many times.

    A policy other than SCHED_OTHER is the operator's choice and is kept. An `OSError`, as from a
    sandbox that denies the system call, is ignored.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
