import pytest

from crowdgauge.aggregator.load_shedder import LoadShedder
from crowdgauge.transport.base import StreamOffset

FPS = 10


def simulate_worker(get_cost_seconds, duration_seconds=120, backlog_seconds=0):
    """Return (time, lag, skip count) for each processed frame. Frame n is decoded at n / FPS."""
    shedder, offset, now, samples = LoadShedder(2.0), StreamOffset(1, 0), backlog_seconds, []
    while now < duration_seconds:
        after = offset
        if shedder.is_shedding:
            after = shedder.skip_backlog(offset, StreamOffset(1, int(now * FPS)), now)
        decode_time = (after.sequence + 1) / FPS
        now = max(now, decode_time) + get_cost_seconds(now)
        shedder.record_lag(now - decode_time, now)
        samples.append((now, now - decode_time, after.sequence - offset.sequence))
        offset = StreamOffset(1, after.sequence + 1)
    return samples


def test_slow_replay_sheds_nothing():
    assert not any(
        skip_count for *_, skip_count in simulate_worker(lambda _: 0.09, backlog_seconds=30)
    )


def test_process_pause_sheds_nothing():
    samples = simulate_worker(lambda now: 20 if 10 <= now < 10.1 else 0.05)
    assert max(lag_seconds for _, lag_seconds, _ in samples) > 19
    assert not any(skip_count for *_, skip_count in samples)


@pytest.mark.parametrize("cost_seconds", [0.11, 0.2, 0.5])
def test_overload_bounds_lag_and_skip_count(cost_seconds):
    steady_samples = [
        sample for sample in simulate_worker(lambda _: cost_seconds) if sample[0] > 60
    ]
    assert max(lag_seconds for _, lag_seconds, _ in steady_samples) < 2
    assert max(skip_count for *_, skip_count in steady_samples) <= cost_seconds * FPS + 1


def test_shedding_stops_after_overload():
    samples = simulate_worker(lambda now: 0.3 if now < 30 else 15 if 60 <= now < 60.1 else 0.02)
    assert any(skip_count for now, _, skip_count in samples if now < 30)
    assert not any(skip_count for now, _, skip_count in samples if now > 35)
