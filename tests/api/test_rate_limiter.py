"""The per-key token bucket, on a fake monotonic clock."""

from types import SimpleNamespace

import pytest
from pyrate_limiter import MonotonicClock

from crowdgauge.api.auth.rate_limiter import RateLimiter
from crowdgauge.api.errors import ApiError


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(time_ms=1_000_000)
    monkeypatch.setattr(MonotonicClock, "now", lambda _self: clock.time_ms)
    return clock


def count_allowed_requests(limiter, key_id):
    for request_count in range(10_000):
        try:
            limiter.check_rate(key_id)
        except ApiError:
            return request_count
    raise AssertionError("no request was rejected")


@pytest.mark.parametrize("requests_per_second", [2, 2000])
def test_bucket_holds_one_second_of_requests_and_refills_continuously(clock, requests_per_second):
    limiter = RateLimiter(requests_per_second)
    assert count_allowed_requests(limiter, "first") == requests_per_second
    assert count_allowed_requests(limiter, "second") == requests_per_second

    clock.time_ms += 500
    assert count_allowed_requests(limiter, "first") == requests_per_second // 2
    clock.time_ms += 60_000
    assert count_allowed_requests(limiter, "first") == requests_per_second
