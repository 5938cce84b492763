"""Peaks, `below` thresholds, schedules and waiting time."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from crowdgauge.analytics.alerts import AlertMonitor
from crowdgauge.analytics.counter import CameraCounter
from tests.analytics.scenes import (
    count_frames,
    create_camera,
    create_rule,
    interpolate_path,
    round_trip_state,
)

LONDON = ZoneInfo("Europe/London")
LEFT_ZONE = {"id": "left", "polygon": [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]}


def create_monitor(**fields):
    rule = create_rule(**{"kind": "count", "hold_seconds": 0, "clear_seconds": 0} | fields)
    return AlertMonitor([rule], LONDON)


def feed_values(monitor, values, start_time=0, step_seconds=1, **options):
    return [
        change
        for index, value in enumerate(values)
        for change in monitor.update(
            lambda _, value=value: value, start_time + index * step_seconds, step_seconds, **options
        )
    ]


@pytest.mark.parametrize(
    ("fields", "values", "peak"),
    [({"above": 5}, [5, 6, 9, 9, None, 7, 4], 9), ({"below": 5}, [5, 4, 1, 1, None, 4, 5], 1)],
)
def test_alert_records_threshold_and_first_time_of_peak(fields, values, peak):
    fired, cleared = feed_values(create_monitor(**fields), values)
    assert (fired.time, fired.threshold, fired.peak) == (1, 5, values[1])
    assert (cleared.time, cleared.peak, cleared.peak_at) == (6, peak, 2)


def test_lower_bound_clears_below_alert_but_never_fires_it():
    monitor = create_monitor(below=2)
    assert feed_values(monitor, [0, None], is_lower_bound=True) == []
    assert [change.state for change in feed_values(monitor, [1])] == ["fired"]
    [cleared] = feed_values(monitor, [0, 2], is_lower_bound=True)
    assert (cleared.state, cleared.peak) == ("cleared", 1)


def test_change_from_above_to_below_clears_open_alert():
    monitor = create_monitor(above=5)
    feed_values(monitor, [9])
    edited = AlertMonitor([create_rule(kind="count", below=20)], LONDON, monitor.get_state())
    assert [(change.state, change.value) for change in feed_values(edited, [9])] == [
        ("cleared", None)
    ]


@pytest.mark.parametrize("fields", [{"above": 0}, {"below": 5}, {"kind": "camera"}])
def test_schedule_follows_site_time_across_midnight_and_clock_change(fields):
    monitor = create_monitor(
        schedule=[{"days": ["sat"], "open": "23:00", "close": "03:00"}], **fields
    )
    start_time = datetime(2027, 3, 27, 12, tzinfo=LONDON).timestamp()
    fired, cleared = feed_values(monitor, [1] * 96, start_time, step_seconds=1800)
    assert datetime.fromtimestamp(fired.time, LONDON).hour == 23
    assert cleared.time - fired.time == 3 * 3600


def test_wait_alert_fires_once_waiting_time_is_known():
    camera = create_camera(zones=[LEFT_ZONE | {"kind": "queue"}])
    counter = CameraCounter(
        camera, [create_rule(kind="wait", zone="left", above=5, hold_seconds=0)]
    )
    queue = [(0.1 + 0.15 * (index % 3), 0.4 + 0.4 * (index // 3)) for index in range(6)]
    results = count_frames(counter, [queue[index // 20 :] for index in range(80)], fps=2)
    first_known = next(result for result in results if result.zones["left"].wait_seconds)
    assert [(change.time, change.value) for result in results for change in result.alerts] == [
        (first_known.time, first_known.zones["left"].wait_seconds)
    ]


def test_zone_with_events_reports_one_entry_and_exit_across_restart():
    camera = create_camera(zones=[LEFT_ZONE | {"events": True}, LEFT_ZONE | {"id": "silent"}])
    path = interpolate_path((0.8, 0.6), (0.2, 0.6), (0.55, 0.6), (0.35, 0.6), (0.95, 0.6))
    frames = [[position] for position in path] + [[]] * 40
    counter = CameraCounter(camera)
    results = count_frames(counter, frames[:50])
    counter = CameraCounter(camera, state=round_trip_state(counter))
    results += count_frames(counter, frames[50:], start_time=5.0)
    entered, exited = [change for result in results for change in result.zone_changes]
    assert (entered.event_type, entered.zone) == ("zone.entered", "left")
    assert (exited.event_type, exited.track) == ("zone.exited", entered.track)
    assert exited.dwell_seconds == pytest.approx(1.0 / 0.15, abs=0.4)
