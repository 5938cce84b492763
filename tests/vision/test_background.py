import numpy as np

from crowdgauge.vision.background import Background, build_input, compute_difference


def create_thumbnail(level, size=(4, 6)):
    """Return a gray scene whose first row has `level`."""
    thumbnail = np.full((*size, 3), 100, np.uint8)
    thumbnail[0] = level
    return thumbnail


def absorb_levels(levels):
    background = Background.from_thumbnail(create_thumbnail(levels[0]), 0)
    for index, level in enumerate(levels[1:], 1):
        background = background.update(create_thumbnail(level), index / 2)
    return background


def test_person_in_first_frame_fades_within_five_seconds():
    assert (absorb_levels([20] + [110] * 10).image[0] == 110).all()


def test_established_background_moves_one_level_per_update():
    assert (absorb_levels([100] * 60 + [0] * 4).image[0] == 96).all()


def test_frame_within_update_interval_is_skipped():
    background = absorb_levels([100])
    assert background.update(create_thumbnail(0), 0.4) is background


def test_updates_continue_after_the_clock_is_set_back():
    assert absorb_levels([100] * 10).update(create_thumbnail(0), -3600).time == -3600


def test_update_does_not_wrap_around():
    assert (absorb_levels([250, 255]).image[0] == 255).all()
    assert (absorb_levels([5, 0]).image[0] == 0).all()


def test_estimate_restarts_when_the_lights_switch():
    dark_thumbnail = create_thumbnail(100) // 3
    background = absorb_levels([100] * 60).update(dark_thumbnail, 60)
    assert not compute_difference(dark_thumbnail, background.image).any()


def test_estimate_survives_a_change_of_frame_size():
    background = absorb_levels([100] * 60).update(create_thumbnail(0, (8, 12)), 29.6)
    assert background.image.shape == (8, 12, 3)
    assert (background.image[0] == 99).all()


def test_difference_is_saturated_sum_over_channels():
    thumbnail = np.uint8([[[10, 20, 30], [255, 255, 0]]])
    background = np.uint8([[[13, 15, 30], [0, 0, 0]]])
    assert compute_difference(thumbnail, background).tolist() == [[8, 255]]


def test_difference_is_zero_without_background():
    assert build_input(create_thumbnail(9), None)[0, 0].tolist() == [9, 9, 9, 0]
