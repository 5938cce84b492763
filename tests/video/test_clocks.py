from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdgauge.video.clocks import LiveClock, RecordingClock

TRUE_TIMES = np.arange(40) / 10
TEN_HOURS_SECONDS, RTP_WRAP_SECONDS = 36_000, 2**32 / 90_000


def shift_timestamps(selection, offset_seconds):
    timestamps = TRUE_TIMES + 500
    timestamps[selection] += offset_seconds
    return list(timestamps)


TIMESTAMP_CASES = {
    "valid": list(TRUE_TIMES + 500),
    "missing": [None] * 40,
    "some missing": [
        None if index % 3 == 0 else timestamp for index, timestamp in enumerate(TRUE_TIMES)
    ],
    "stuck": [7.0] * 40,
    "one far ahead": shift_timestamps(20, TEN_HOURS_SECONDS),
    "one far behind": shift_timestamps(20, -TEN_HOURS_SECONDS),
    "one a little ahead": shift_timestamps(20, 1),
    "the first far ahead": shift_timestamps(0, TEN_HOURS_SECONDS),
    "the first far behind": shift_timestamps(0, -TEN_HOURS_SECONDS),
    "the last far ahead": shift_timestamps(39, TEN_HOURS_SECONDS),
    "set back": shift_timestamps(slice(20, None), -1.55),
    "wrapped": shift_timestamps(slice(20, None), -RTP_WRAP_SECONDS),
    "running backward": list(-TRUE_TIMES),
}


def assign_recording_times(timestamps, declared_fps=10):
    clock = RecordingClock(1 / declared_fps)
    return [
        clock.assign_time(timestamp, next_timestamp)
        for timestamp, next_timestamp in pairwise([*timestamps, None])
    ]


def assign_live_times(timestamps, arrival_times):
    clock = LiveClock()
    return np.array(
        [clock.assign_time(*pair) for pair in zip(timestamps, arrival_times, strict=True)]
    )


@pytest.mark.parametrize("case", TIMESTAMP_CASES)
def test_recording_clock_recovers_true_times(case):
    assert assign_recording_times(TIMESTAMP_CASES[case]) == pytest.approx(TRUE_TIMES)


@pytest.mark.parametrize("case", TIMESTAMP_CASES)
def test_live_clock_recovers_true_times(case):
    np.testing.assert_allclose(
        assign_live_times(TIMESTAMP_CASES[case], TRUE_TIMES + 1.8e9) - 1.8e9, TRUE_TIMES, atol=1e-4
    )


def test_timestamps_override_declared_fps():
    assert assign_recording_times(TRUE_TIMES, declared_fps=25) == pytest.approx(TRUE_TIMES)


@pytest.mark.parametrize("times", [[0, 0.1, 0.2, 600, 600.1, 600.2], [0, 60, 120, 180]])
def test_confirmed_gap_and_time_lapse_are_preserved(times):
    assert assign_recording_times(times) == pytest.approx(times)


def test_live_clock_filters_network_jitter():
    timestamps = np.arange(300) / 10
    delays = np.random.default_rng(0).uniform(0, 0.3, 300) * (np.arange(300) % 20 > 0)
    arrival_times = np.maximum.accumulate(timestamps + delays)
    np.testing.assert_allclose(assign_live_times(timestamps, arrival_times), timestamps, atol=0.2)
    assert (
        np.diff(assign_live_times(timestamps, arrival_times)).std()
        < 0.2 * np.diff(arrival_times).std()
    )


@pytest.mark.parametrize("clock_speed", [0.99, 1.01])
def test_live_clock_compensates_camera_drift(clock_speed):
    arrival_times = np.arange(0, 3600.0)
    np.testing.assert_allclose(
        assign_live_times(arrival_times * clock_speed, arrival_times), arrival_times, atol=0.1
    )


def test_live_clock_follows_local_clock_correction():
    arrival_times = np.concatenate([TRUE_TIMES[:20] + 3600, TRUE_TIMES[20:]])
    np.testing.assert_allclose(assign_live_times(TRUE_TIMES, arrival_times), arrival_times)


@given(st.lists(st.none() | st.floats(-1e6, 1e6), min_size=2, max_size=30))
def test_times_increase_for_arbitrary_timestamps(timestamps):
    arrival_times = np.arange(len(timestamps)) / 10
    assert (np.diff(assign_recording_times(timestamps)) > 0).all()
    assert (np.diff(assign_live_times(timestamps, arrival_times)) > 0).all()
    assert (assign_live_times(timestamps, arrival_times) <= arrival_times + 0.01).all()
