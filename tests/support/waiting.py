"""Polls conditions, so that no test depends on the machine's speed."""

import time


def wait_until(condition, timeout_seconds=60.0, description=None):
    """Return the first truthy result of `condition()`, or raise after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_seconds:g} s for {description or condition}")
        time.sleep(0.05)
    return value
