import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from crowdgauge.concurrency.scheduling import set_batch_scheduling

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has these policies")


def get_resulting_policy(initial_policy):
    """Return the policy of a new thread after `set_batch_scheduling`."""

    def apply_policy():
        os.sched_setscheduler(0, initial_policy, os.sched_param(0))
        set_batch_scheduling()
        return os.sched_getscheduler(0)

    with ThreadPoolExecutor(1) as executor:
        return executor.submit(apply_policy).result()


def test_policy_changes_only_on_calling_thread():
    initial_policy = os.sched_getscheduler(0)
    assert get_resulting_policy(os.SCHED_OTHER) == os.SCHED_BATCH
    assert os.sched_getscheduler(0) == initial_policy


def test_non_default_policy_is_kept():
    assert get_resulting_policy(os.SCHED_IDLE) == os.SCHED_IDLE


def test_permission_error_is_ignored(monkeypatch):
    def raise_permission_error(*_):
        raise PermissionError

    initial_policy = os.sched_getscheduler(0)
    monkeypatch.setattr(os, "sched_setscheduler", raise_permission_error)
    set_batch_scheduling()
    assert os.sched_getscheduler(0) == initial_policy
