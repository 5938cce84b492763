import numpy as np

from crowdgauge.ingest.retry_policy import RetryPolicy


def test_failure_delay_backs_off_to_8_seconds():
    policy = RetryPolicy()
    delays = [policy.get_failure_delay() for _ in range(20)]
    assert delays[:5] == sorted(delays[:5])
    assert delays[0] <= 0.5
    assert all(5 < delay <= 8 for delay in delays[4:])


def test_login_is_attempted_at_most_3_times_in_30_minutes():
    policy = RetryPolicy()
    attempt_times = np.cumsum([0, *(policy.get_login_delay() for _ in range(20))])
    assert (attempt_times[3:] - attempt_times[:-3] > 30 * 60).all()
