from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from crowdgauge.analytics.alerts import is_within_opening_hours
from crowdgauge.analytics.counter import CameraCounter
from crowdgauge.config import OpeningHours
from tests.analytics.scenes import (
    DOOR_LINE,
    FULL_FRAME_POLYGON,
    TEN_METER_CALIBRATION,
    count_frames,
    create_camera,
    create_detections_at,
    create_grid_positions,
    create_rule,
    interpolate_path,
    list_alert_changes,
)

CAMERA = create_camera(
    zones=[{"id": "room", "polygon": FULL_FRAME_POLYGON}],
    lines=[DOOR_LINE],
    calibration=TEN_METER_CALIBRATION,
)
COUNT_RULE = create_rule(kind="count", above=10, clear_at=6, hold_seconds=6, clear_seconds=4)
TOKYO = ZoneInfo("Asia/Tokyo")


def collect_alert_changes(counter, counts, start_time=0):
    """Count one frame every 2 s. At that rate the tracker does not smooth `counts`."""
    return list_alert_changes(
        count_frames(
            counter,
            [create_grid_positions(count) for count in counts],
            fps=0.5,
            start_time=start_time,
        )
    )


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        pytest.param([10] * 9, [], id="at the threshold"),
        pytest.param([12, 12, 0, 0] * 5, [], id="shorter than hold_seconds"),
        pytest.param(
            [12] * 5 + [2] * 5, [("fired", 6), ("cleared", 14)], id="fires and clears once"
        ),
        pytest.param([12] * 4 + [8, 12] * 9, [("fired", 6)], id="between the thresholds"),
        pytest.param([12] * 4 + [2, 2, 8] * 5, [("fired", 6)], id="shorter than clear_seconds"),
        pytest.param([12, 12, 12, 9] * 3, [("fired", 12)], id="dips delay firing"),
    ],
)
def test_hold_and_clear_times_set_alert_changes(counts, expected):
    assert collect_alert_changes(CameraCounter(CAMERA, [COUNT_RULE]), counts) == expected


def test_alert_is_due_only_at_end_of_hold_time():
    counter, due_times = CameraCounter(CAMERA, [COUNT_RULE]), []
    for time in range(0, 20, 2):
        due_times += [time] * counter.is_alert_due(time)
        collect_alert_changes(counter, [12 if time < 10 else 2], time)
    assert due_times == [6]


def test_blind_camera_fires_camera_alert_and_keeps_count_alert_open():
    counter = CameraCounter(
        CAMERA, [COUNT_RULE, create_rule(id="camera-down", kind="camera", camera=None)]
    )
    collect_alert_changes(counter, [12] * 5)
    changes = [change for time in range(10, 99) for change in counter.mark_blind(time, "covered")]
    assert [
        (change.rule, change.state, change.met_at, change.time, change.detail) for change in changes
    ] == [("camera-down", "fired", 10, 15, "covered")]
    assert collect_alert_changes(counter, [12] * 8, start_time=100) == [("cleared", 110)]
    assert [alert.rule for alert in counter.open_alerts] == ["rule"]


def test_unobserved_time_neither_fires_nor_clears():
    counter = CameraCounter(CAMERA, [COUNT_RULE])
    assert collect_alert_changes(counter, [12]) + collect_alert_changes(
        counter, [12] * 4 + [0], start_time=100
    ) == [("fired", 106)]
    assert collect_alert_changes(counter, [0] * 3, start_time=200) == [("cleared", 204)]


def test_saturated_frame_does_not_clear_alert():
    counter = CameraCounter(CAMERA, [COUNT_RULE])
    collect_alert_changes(counter, [12] * 5)
    assert not list_alert_changes(
        count_frames(counter, [create_detections_at([], is_saturated=True)] * 99, start_time=10)
    )


@pytest.mark.parametrize(
    ("fields", "should_fire"),
    [
        ({"kind": "density", "above": 0.2}, True),
        ({"kind": "density", "above": 0.3}, False),
        ({"kind": "peak_density", "above": 3}, True),
        ({"kind": "dwell", "above": 7}, True),
        ({"kind": "dwell", "above": 9}, False),
        ({"kind": "count", "above": 1, "camera": "another"}, False),
    ],
)
def test_zone_rule_fires_above_threshold(fields, should_fire):
    counter = CameraCounter(CAMERA, [create_rule(zone="room", **fields)])
    count_frames(counter, [0.5 + create_grid_positions(25) * 0.22] * 80)
    assert len(counter.open_alerts) == should_fire


def test_wrong_way_alert_fires_on_forbidden_direction_and_clears():
    counter = CameraCounter(CAMERA, [create_rule(kind="wrong_way", line="door", allowed="in")])
    results = count_frames(
        counter, interpolate_path((0.3, 0.6), (0.7, 0.6), (0.3, 0.6)) + [[]] * 750
    )
    crossing_time = next(
        crossing.time
        for result in results
        for crossing in result.crossings
        if crossing.direction == "out"
    )
    assert list_alert_changes(results) == [
        ("fired", crossing_time),
        ("cleared", pytest.approx(crossing_time + 70, abs=0.11)),
    ]


def test_out_of_hours_rule_uses_site_timezone():
    hours = [{"open": "08:00", "close": "22:00"}]
    counter = CameraCounter(CAMERA, [create_rule(kind="out_of_hours", hours=hours)], TOKYO)
    closing_time = datetime(2027, 1, 4, 22, tzinfo=TOKYO).timestamp()
    assert collect_alert_changes(counter, [1] * 30, start_time=closing_time - 30) == [
        ("fired", closing_time + 6)
    ]


@pytest.mark.parametrize(
    ("day", "hour", "expected"), [(1, 21, False), (1, 22, True), (2, 1, True), (2, 23, False)]
)
def test_opening_hours_extend_past_midnight(day, hour, expected):
    hours = [OpeningHours(days=["fri"], open="22:00", close="02:00")]
    assert is_within_opening_hours(hours, datetime(2027, 1, day, hour, tzinfo=TOKYO)) == expected


def test_open_alert_survives_reconfiguration_until_rule_is_removed():
    counter = CameraCounter(CAMERA, [COUNT_RULE])
    collect_alert_changes(counter, [12] * 5)
    counter.reconfigure(create_camera(), [COUNT_RULE])
    assert collect_alert_changes(counter, [12] * 5, start_time=10) == []
    counter.reconfigure(create_camera(), [])
    assert collect_alert_changes(counter, [12] * 5, start_time=20) == [("cleared", 20)]
    assert counter.open_alerts == ()
