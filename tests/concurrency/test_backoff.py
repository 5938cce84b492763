from itertools import islice

from crowdgauge.concurrency.backoff import generate_backoff_delays


def test_delays_double_up_to_max_seconds():
    assert list(islice(generate_backoff_delays(0.5, 3), 5)) == [0.5, 1, 2, 3, 3]


def test_jitter_shortens_delays_by_at_most_jitter_ratio():
    delays = list(islice(generate_backoff_delays(10, 10, jitter_ratio=0.3), 200))
    assert 7 <= min(delays) < max(delays) <= 10
