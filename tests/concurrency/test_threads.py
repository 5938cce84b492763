import threading

import pytest

from crowdgauge.concurrency.threads import ThreadGroup, stop_groups


def wait_for_stop(stop_event):
    stop_event.wait()


def raise_error(_stop_event):
    raise ValueError("job failed")


@pytest.mark.parametrize("log_errors", [True, False])
def test_exception_stops_group_and_is_reraised(log_errors, caplog):
    group = ThreadGroup(log_errors=log_errors)
    group.start_thread("idle", wait_for_stop)
    assert group.is_running
    group.start_thread("failing", raise_error)
    group.join()
    assert not group.is_running
    assert ("job failed" in caplog.text) == log_errors
    with pytest.raises(ValueError, match="job failed"):
        group.raise_first_error()


def test_group_with_exited_thread_is_not_running():
    group = ThreadGroup()
    group.start_thread("short", lambda _: None)
    group.join()
    assert (group.is_running, group.stop_event.is_set()) == (False, False)


def test_stop_groups_returns_while_a_thread_is_blocked():
    unblock_event, exit_event = threading.Event(), threading.Event()
    blocked_group, idle_group = ThreadGroup(), ThreadGroup()
    blocked_group.start_thread("blocked", lambda _: unblock_event.wait() and exit_event.set())
    idle_group.start_thread("idle", wait_for_stop)
    stop_groups([blocked_group, idle_group], timeout_seconds=0.05)
    assert idle_group.stop_event.is_set()
    assert not exit_event.is_set()
    unblock_event.set()
    blocked_group.join()
    assert exit_event.is_set()
