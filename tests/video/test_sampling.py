import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdgauge.video.sampling import FrameSampler


def get_sampled_indexes(times, fps):
    sampler = FrameSampler(fps)
    return [index for index, time in enumerate(times) if sampler.sample_frame(time)]


@pytest.mark.parametrize(
    ("source_fps", "fps", "step"), [(30, 10, 3), (30, 5, 6), (10, 10, 1), (7, 10, 1), (30, None, 1)]
)
def test_frames_are_evenly_spaced(source_fps, fps, step):
    rounded_times = (np.arange(3000) / source_fps).round(3)
    assert get_sampled_indexes(rounded_times, fps) == list(range(0, 3000, step))


@given(source_fps=st.floats(1, 120), fps=st.floats(0.5, 60))
def test_output_rate_is_minimum_of_source_and_target_fps(source_fps, fps):
    assert len(get_sampled_indexes(np.arange(0, 20, 1 / source_fps), fps)) == pytest.approx(
        20 * min(source_fps, fps), abs=1.5
    )


def test_jitter_drops_no_frame():
    times = np.arange(1000) / 10 + np.random.default_rng(0).uniform(-0.012, 0.012, 1000)
    assert len(get_sampled_indexes(times, 10)) == 1000


def test_rate_is_steady_after_gap_and_time_reset():
    one_second = np.arange(30) / 30
    assert get_sampled_indexes([*one_second, *one_second + 60, *one_second], 5) == list(
        range(0, 90, 6)
    )
