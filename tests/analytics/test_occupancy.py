from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from crowdgauge.analytics.occupancy import Adjustment, Correction, SpaceCounter
from crowdgauge.analytics.results import Crossing
from crowdgauge.analytics.rollups import aggregate_rollups
from crowdgauge.analytics.space_sampler import SpaceSample
from crowdgauge.config import Space
from tests.analytics.scenes import create_rule, list_alert_changes, round_trip_state

LONDON = ZoneInfo("Europe/London")
DOORS = [{"camera": "a", "line": "door"}, {"camera": "b", "line": "door", "reverse": True}]
HALL = Space(id="hall", doors=DOORS, capacity=3, reset_at="01:30")
CAPACITY_RULE = create_rule(kind="capacity", space="hall")


def create_crossing(time, direction, camera="a", line="door"):
    return camera, Crossing(time, line, direction, 1)


def test_crossings_of_several_cameras_apply_in_time_order():
    crossings = [
        create_crossing(3, "in", "b"),
        create_crossing(1, "in"),
        create_crossing(2, "out", "b"),
        create_crossing(2, "in", line="x"),
    ]
    reading = SpaceCounter(HALL).advance(5, crossings)
    assert (reading.occupancy, reading.unmatched_exits) == (1, 0)


def test_exit_from_empty_space_counts_as_unmatched():
    reading = SpaceCounter(HALL).advance(
        5, [create_crossing(1, "out"), create_crossing(2, "out"), create_crossing(3, "in")]
    )
    assert (reading.occupancy, reading.unmatched_exits) == (1, 2)


def test_late_crossing_counts_unless_it_precedes_correction():
    counter = SpaceCounter(HALL)
    corrected_reading = counter.advance(20, [create_crossing(5, "in")], [Correction(10, 7)])
    assert corrected_reading.adjustments == (Adjustment(10, "correction", 1, 7, Correction(10, 7)),)
    assert counter.advance(21, [create_crossing(8, "in"), create_crossing(12, "in")]).occupancy == 8


def test_blind_door_is_reported_and_keeps_alert_open():
    counter = SpaceCounter(HALL, [CAPACITY_RULE])
    assert list_alert_changes([counter.advance(60, [create_crossing(1, "in")] * 4)]) == [
        ("fired", 6)
    ]
    partial_reading = counter.advance(120, [create_crossing(61, "out")] * 4, blind_cameras={"b"})
    assert (partial_reading.occupancy, partial_reading.blind_cameras, partial_reading.alerts) == (
        0,
        ("b",),
        (),
    )
    unknown_reading = counter.advance(150, blind_cameras={"a", "b"})
    assert (unknown_reading.occupancy, unknown_reading.blind_seconds) == (None, 90)
    assert list_alert_changes([counter.advance(180)]) == [("cleared", 160)]
    assert sum(rollup.observed_seconds for rollup in counter.drain_rollups()) == 89


def create_sample(occupancy, blind_cameras=""):
    return SpaceSample(occupancy, frozenset(blind_cameras), frozenset(blind_cameras), {}, None)


def test_sample_sets_occupancy_and_blind_cameras():
    zones = [{"camera": "a", "zone": "z"}, {"camera": "b", "zone": "z"}]
    counter = SpaceCounter(Space(id="hall", zones=zones), camera_ids=frozenset("ab"))
    assert counter.advance(1, sample=create_sample(5)).occupancy == 5
    partial_reading = counter.advance(2, sample=create_sample(2, "b"))
    assert (partial_reading.occupancy, partial_reading.blind_cameras) == (2, ("b",))
    assert counter.advance(3, sample=create_sample(None, "ab")).occupancy is None


def test_blind_zone_time_is_not_recorded_as_empty():
    space = Space(id="hall", zones=[{"camera": "a", "zone": "z"}])
    counter = SpaceCounter(space, camera_ids=frozenset("a"))
    counter.advance(0, sample=create_sample(None, "a"))
    counter.advance(10, sample=create_sample(4))
    counter.advance(20, sample=create_sample(4))
    assert [(rollup.observed_seconds, rollup.mean) for rollup in counter.drain_rollups()] == [
        (10, 4)
    ]


def test_reset_applies_during_outage_and_outage_is_unobserved():
    counter = SpaceCounter(HALL)
    counter.advance(10, [create_crossing(10, "in")])
    reading = counter.advance(86_400)
    assert reading.adjustments == (Adjustment(5400, "reset", 1, 0),)
    assert (reading.occupancy, reading.blind_seconds) == (0, 81_000)
    assert not any(rollup.observed_seconds for rollup in counter.drain_rollups())


def test_results_are_independent_of_step_size_and_restores():
    rng = np.random.default_rng(3)
    crossings = [
        create_crossing(time, rng.choice(["in", "out"])) for time in rng.uniform(0, 600, 150)
    ]

    def count_in_steps(step_seconds):
        state, readings, rollups = None, [], []
        for until in range(0, 601, step_seconds):
            counter = SpaceCounter(HALL, [CAPACITY_RULE], state=state)
            new_crossings = [
                pair for pair in crossings if until - step_seconds < pair[1].time <= until
            ]
            readings.append(counter.advance(until, new_crossings))
            state, rollups = round_trip_state(counter), rollups + counter.drain_rollups()
        minutes = [
            (rollup.start, rollup.peak, round(rollup.person_seconds, 6))
            for rollup in aggregate_rollups(rollups, "minute", UTC)
        ]
        return list_alert_changes(readings), readings[-1].occupancy, minutes

    assert count_in_steps(1) == count_in_steps(100)
    assert len(count_in_steps(100)[0]) >= 2


@pytest.mark.parametrize(
    ("first_day", "resets_utc"),
    [
        pytest.param((2027, 3, 27), ["27 01:30", "28 01:30", "29 00:30"], id="01:30 is skipped"),
        pytest.param((2027, 10, 30), ["30 00:30", "31 00:30", "01 01:30"], id="01:30 is repeated"),
    ],
)
def test_daily_reset_removes_drift_across_dst_transition(first_day, resets_utc):
    rng = np.random.default_rng(0)
    start_time = datetime(*first_day, tzinfo=LONDON).timestamp()
    entry_times = start_time + 86_400 * rng.integers(0, 3, 3000) + rng.uniform(8, 17, 3000) * 3600
    exit_times = (entry_times + rng.uniform(60, 7200, 3000))[rng.random(3000) > 0.02]
    crossings_by_minute = {}
    for times, direction in ((entry_times, "in"), (exit_times, "out")):
        for time in times:
            crossings_by_minute.setdefault(int(time - start_time) // 60 + 1, []).append(
                create_crossing(time, direction)
            )
    correction_minute = 2 * 1440 + 22 * 60

    counter = SpaceCounter(HALL, timezone=LONDON)
    readings = [
        counter.advance(
            start_time + 60 * minute,
            crossings_by_minute.get(minute, []),
            [Correction(start_time + 60 * minute, 2)] * (minute == correction_minute),
        )
        for minute in range(3 * 1440)
    ]
    *resets, correction = [adjustment for reading in readings for adjustment in reading.adjustments]
    assert min(reading.occupancy for reading in readings) == 0
    assert [f"{datetime.fromtimestamp(reset.time, UTC):%d %H:%M}" for reset in resets] == resets_utc
    assert sum(adjustment.before for adjustment in [*resets, correction]) == 3000 - len(exit_times)
    assert (correction.cause, readings[-1].occupancy) == ("correction", 2)
