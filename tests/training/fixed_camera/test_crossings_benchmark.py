import numpy as np
import pytest

from benchmarks.crossings import drop_unannotated, find_track_crossings, format_row
from crowdgauge.analytics.accuracy import TallyMark, compare_crossings


@pytest.mark.parametrize(
    ("x", "ys", "expected"),
    [
        (5, [-3, 1, 4], [("in", 0.75)]),
        (5, [3, -3, 3], [("out", 0.5), ("in", 1.5)]),
        (5, [-3, 1, -1, 1, -3], []),
        (11, [-3, 3], []),
    ],
)
def test_true_crossings_respect_dead_band_and_segment(x, ys, expected):
    positions, times = np.array([(x, y) for y in ys]), np.arange(len(ys))
    line = np.array([0, 0]), np.array([10, 0])
    assert list(find_track_crossings(times, positions, [2] * len(ys), *line)) == expected


def create_marks(*times):
    return [TallyMark(time, "a", "in") for time in times]


def test_crossings_in_annotation_gaps_are_dropped():
    crossings = create_marks(1.2, 5, 8.6)
    assert drop_unannotated(crossings, np.array([0, 1, 9])) == create_marks(1.2, 8.6)


def test_equal_totals_do_not_hide_unmatched_crossings():
    comparison = compare_crossings(create_marks(1, 3, 20), create_marks(2.5, 4.9, 30))
    assert format_row("scene", comparison) == ["scene", 3, 3, 1, 1, "0%", "67%"]
