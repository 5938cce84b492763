"""The leader's tasks, driven by checkpoints and events that the tests commit."""

import threading
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from itertools import count
from unittest.mock import Mock

import pytest

from crowdgauge.aggregator.batch import Batch, write_batches
from crowdgauge.aggregator.leader.tasks import LeaderTasks
from crowdgauge.analytics.occupancy import Correction
from crowdgauge.store.alerts import read_alerts
from crowdgauge.store.checkpoints import claim_checkpoint, read_progress
from crowdgauge.store.configuration import apply_site_file
from crowdgauge.store.corrections import request_correction
from crowdgauge.store.database import StoreUnavailableError
from crowdgauge.store.events import NewEvent
from crowdgauge.store.gaps import Gap
from crowdgauge.store.history import read_history
from crowdgauge.store.series import list_series
from crowdgauge.store.spaces import read_space_states
from tests.aggregator import records, walkers
from tests.support.waiting import wait_until

MIDNIGHT = 20_000 * 86_400
NOW = MIDNIGHT - 100
DOORS = [{"camera": name, "line": "door"} for name in ("front", "back")]
SPACES = [
    {"id": "room", "doors": DOORS, "capacity": 2, "reset_at": "00:00"},
    {"id": "lift", "zones": [{"camera": "front", "zone": "left"}]},
]
CAPACITY_RULE = {
    "id": "full",
    "kind": "capacity",
    "space": "room",
    "hold_seconds": 0,
    "clear_seconds": 0,
}
SITE = walkers.make_site("front", "back", spaces=SPACES, alerts=[CAPACITY_RULE])


class LeaderHarness:
    """`run_new_leader` uses a new leader on each call, so every test also covers handovers."""

    def __init__(self, db):
        self.db, self.fencing_tokens = db, count(1)
        self.apply_site(SITE)
        self.commit_camera(NOW, "front")
        self.commit_camera(NOW, "back")
        self.run_new_leader(NOW)

    def apply_site(self, site):
        with self.db.write() as connection:
            apply_site_file(connection, self.db.cipher, site)

    def commit_camera(self, time, camera_id, *crossings, status="online", gaps=()):
        events = [
            NewEvent(
                "line.crossed", crossing_time, {"line": "door", "direction": direction}, camera_id
            )
            for crossing_time, direction in crossings
        ]
        gaps = [Gap(camera_id, *gap) for gap in gaps]
        summary = {
            "status": status,
            "zones": {"left": 4},
            "gap": asdict(gaps[-1]) if gaps else None,
            "seen_time": time if status == "online" else NOW,
        }
        with self.db.write() as connection:
            checkpoint = claim_checkpoint(connection, "owner", camera_id, 1)
            successor = replace(
                checkpoint, version=checkpoint.version + 1, time=time, summary=summary
            )
            write_batches(connection, [Batch(successor, events, [], gaps)], SITE.timezone)

    def run_new_leader(self, now, space_id="room"):
        LeaderTasks(self.db, nullcontext).run_once(next(self.fencing_tokens), now)
        return self.get_state(space_id)

    def get_state(self, space_id="room"):
        with self.db.read() as connection:
            return read_space_states(connection, [space_id])[space_id]

    def get_history_watermark(self):
        with self.db.read() as connection:
            return read_progress(connection, "site")["site"].summary["history_watermark"]

    def read_day(self, space_id):
        """Return the space's history point for the day of NOW, and its observed seconds."""
        [series] = list_series([], [space for space in SITE.spaces if space.id == space_id])
        with self.db.read() as connection:
            [point] = read_history(connection, series, "day", NOW, NOW + 1, SITE.timezone, MIDNIGHT)
        return point, round(point.observed * 86_400, 6)

    def run_leader(self, leader, seconds, camera_ids=("front",)):
        """Run `leader` at each of `seconds` after NOW, while only `camera_ids` commit."""
        for second in seconds:
            for camera_id in camera_ids:
                self.commit_camera(NOW + second, camera_id)
            leader.run_once(1000, NOW + second)

    def list_alert_times(self):
        with self.db.read() as connection:
            return [(alert.fired_at, alert.cleared_at) for alert in read_alerts(connection)]


@pytest.fixture
def harness(db):
    return LeaderHarness(db)


def test_exit_is_folded_after_earlier_entries_of_slower_door(harness):
    harness.commit_camera(NOW + 5, "back", (NOW + 3, "out"))
    assert harness.run_new_leader(NOW + 5).time == NOW
    harness.commit_camera(NOW + 4, "front", (NOW + 1, "in"), (NOW + 2, "in"))
    state = harness.run_new_leader(NOW + 6)
    assert (state.time, state.occupancy, state.unmatched_exits) == (NOW + 4, 1, 0)
    assert harness.run_new_leader(NOW + 7).occupancy == 1


@pytest.mark.parametrize("status_before", ["online", "offline"])
def test_backlogs_after_database_outage_fold_in_time_order(harness, status_before):
    harness.commit_camera(NOW, "front", status=status_before)
    harness.commit_camera(NOW + 60, "back", *[(NOW + 2 + 10 * n, "out") for n in range(5)])
    assert harness.run_new_leader(NOW + 60).time == NOW
    harness.commit_camera(NOW + 61, "front", *[(NOW + 1 + 10 * n, "in") for n in range(6)])
    state = harness.run_new_leader(NOW + 61)
    assert (state.occupancy, state.unmatched_exits, state.blind_seconds) == (1, 0, 0)
    assert harness.list_alert_times() == []


def test_database_outage_is_observed_time_for_doors(harness):
    harness.apply_site(walkers.make_site("front", "back", spaces=[{"id": "room", "doors": DOORS}]))
    for camera_id in ("front", "back"):
        harness.commit_camera(NOW + 600, camera_id)
    state = harness.run_new_leader(NOW + 600)
    assert (state.time, state.blind_seconds) == (NOW + 600, 0)


@pytest.mark.parametrize("status", ["offline", "moved"])
def test_blind_door_does_not_delay_space(harness, status):
    harness.commit_camera(NOW + 5, "back", status=status)
    harness.commit_camera(NOW + 5, "front", (NOW + 1, "in"))
    state = harness.run_new_leader(NOW + 5)
    assert (state.time, state.occupancy) == (NOW + 5, 1)
    assert (state.blind_cameras, state.blind_seconds) == (["back"], 5)


def test_stalled_door_times_out_and_lags_by_replay_window(harness):
    leader = LeaderTasks(harness.db, nullcontext)
    harness.commit_camera(NOW + 1, "front", (NOW + 1, "in"))
    harness.run_leader(leader, range(2, 32, 2))
    assert harness.get_state().time == NOW
    harness.run_leader(leader, range(32, 92, 2))
    state = harness.get_state()
    assert (state.time, state.occupancy, state.blind_cameras) == (NOW + 60, 1, ["back"])
    assert harness.get_history_watermark() == NOW + 40
    assert harness.get_state("lift").time == NOW + 90


@pytest.mark.parametrize("failure", ["read", "commit", "pause"])
def test_failed_commits_do_not_time_out_door(harness, monkeypatch, failure):
    error = None
    leader = LeaderTasks(harness.db, nullcontext, get_commit_error=lambda: error)
    harness.run_leader(leader, range(2, 20, 2))
    if failure == "commit":
        error = "the disk is full"
        harness.run_leader(leader, range(20, 70, 2), camera_ids=())
        error = None
    elif failure == "read":
        with monkeypatch.context() as patch, pytest.raises(StoreUnavailableError):
            patch.setattr(harness.db, "read", Mock(side_effect=StoreUnavailableError("stopped")))
            leader.run_once(1000, NOW + 20)
    harness.run_leader(leader, range(70, 80 if failure == "pause" else 96, 2))
    assert harness.get_state().time == NOW


def test_door_with_replayable_frames_is_awaited(harness):
    harness.commit_camera(NOW + 10, "front", status="offline", gaps=[(NOW, NOW + 10, "lost")])
    harness.commit_camera(NOW + 10, "back", (NOW + 2, "out"))
    harness.run_new_leader(NOW + 10)
    harness.commit_camera(NOW + 10, "front", (NOW + 1, "in"), gaps=[(NOW, NOW + 0.2, "lost")])
    state = harness.run_new_leader(NOW + 11)
    assert (state.occupancy, state.unmatched_exits, state.blind_seconds) == (0, 0, 0)


def test_history_watermark_follows_slowest_camera(harness):
    harness.commit_camera(NOW + 70, "front")
    harness.run_new_leader(NOW + 99)
    assert harness.get_history_watermark() == NOW - 20
    harness.commit_camera(NOW + 70, "back")
    harness.run_new_leader(NOW + 99)
    assert harness.get_history_watermark() == NOW + 40


def test_gaps_between_updates_add_to_blind_seconds(harness):
    gaps = [
        (NOW + 1, NOW + 6, "offline"),
        (NOW + 8, NOW + 8.4, "lost"),
        (NOW + 9, NOW + 11, "moved"),
        (NOW + 12, NOW + 14, "lost"),
    ]
    harness.commit_camera(NOW + 20, "back", gaps=gaps)
    harness.commit_camera(NOW + 20, "front")
    state = harness.run_new_leader(NOW + 20)
    assert (state.blind_cameras, state.blind_seconds) == ([], 9)
    assert harness.read_day("room")[1] == 11


@pytest.mark.parametrize("cause", ["overload", "sparse"])
def test_sparse_door_time_is_blind_and_unobserved(harness, cause):
    harness.commit_camera(NOW + 10, "front", (NOW + 1, "in"), gaps=[(NOW + 2, NOW + 10, cause)])
    for second in (3, 10):
        harness.commit_camera(NOW + second, "back")
        state = harness.run_new_leader(NOW + 10)
    assert (state.occupancy, state.blind_seconds) == (1, 8)
    assert harness.read_day("room")[1] == 2


@pytest.mark.parametrize(
    ("cause", "expected"), [("overload", None), ("moved", None), ("sparse", 4)]
)
def test_zone_is_unknown_in_gap_unless_sparse(harness, cause, expected):
    harness.commit_camera(NOW + 2, "front", gaps=[(NOW, NOW + 2, cause)])
    assert harness.run_new_leader(NOW + 2, "lift").occupancy == expected


@pytest.mark.parametrize("gaps", [[], [(NOW + 2, NOW + 21, "offline")]], ids=["database", "camera"])
def test_outage_is_unobserved_in_zone_space(harness, gaps):
    for second in (2, 22, 24):
        harness.commit_camera(NOW + second, "front", gaps=gaps if second == 22 else ())
        assert harness.run_new_leader(NOW + second, "lift").occupancy == 4
    point, observed_seconds = harness.read_day("lift")
    assert (observed_seconds, point.mean) == (4, 4)


def test_only_door_space_has_crossings_in_history(harness):
    for camera_id in ("front", "back"):
        harness.commit_camera(NOW + 2, camera_id)
    harness.run_new_leader(NOW + 2)
    points = [harness.read_day(space_id)[0] for space_id in ("room", "lift")]
    assert [(point.crossings_in, point.crossings_out) for point in points] == [(0, 0), (None, None)]


def test_checkpoint_without_history_watermark_loads(harness):
    harness.commit_camera(NOW + 4, "front", (NOW + 1, "in"), (NOW + 3, "in"))
    harness.commit_camera(NOW + 2, "back")
    harness.run_new_leader(NOW + 4)
    with harness.db.write() as connection:
        checkpoint = claim_checkpoint(connection, "site", "site", next(harness.fencing_tokens))
        summary = {key: checkpoint.summary[key] for key in ("cursor", "spaces")}
        successor = replace(checkpoint, version=checkpoint.version + 1, summary=summary)
        write_batches(connection, [Batch(successor, [], [])], SITE.timezone)
    harness.commit_camera(NOW + 4, "back")
    assert harness.run_new_leader(NOW + 4).occupancy == 2


def test_correction_is_ordered_by_time_and_reset_is_recorded(harness):
    with harness.db.write() as connection:
        request_correction(connection, SITE.spaces[0], Correction(NOW + 2, 10, actor="desk"))
    harness.commit_camera(NOW + 4, "front", (NOW + 1, "in"), (NOW + 3, "in"))
    harness.commit_camera(NOW + 4, "back")
    assert harness.run_new_leader(NOW + 4).occupancy == 11
    for camera_id in ("front", "back"):
        harness.commit_camera(MIDNIGHT + 1, camera_id)
    assert harness.run_new_leader(MIDNIGHT + 1).occupancy == 0
    [reset] = records.list_events(harness.db, types=["space.reset"])
    assert (reset.time, reset.space_id, reset.data) == (MIDNIGHT, "room", {"occupancy_before": 11})
    assert harness.list_alert_times() == [(NOW + 2, MIDNIGHT)]


def test_corrections_record_occupancy_before_and_after_exactly_once(harness):
    corrections = [
        Correction(NOW + 2, 10, None, "desk", "counted"),
        Correction(NOW + 4, None, -3, "guard", "side door"),
        Correction(NOW + 5, None, -100, "guard", "swept"),
    ]
    with harness.db.write() as connection:
        for correction in corrections:
            request_correction(connection, SITE.spaces[0], correction)
    harness.commit_camera(NOW + 9, "front", *[(NOW + second, "in") for second in (1, 3, 6)])
    for second in (3, 7, 8, 9):
        harness.commit_camera(NOW + second, "back")
        state = harness.run_new_leader(NOW + 9)
    assert state.occupancy == 1
    keys = ("occupancy_before", "occupancy", "difference", "by", "reason")
    events = records.list_events(harness.db, types=["space.corrected"])
    assert [tuple(event.data[key] for key in keys) for event in events] == [
        (1, 10, None, "desk", "counted"),
        (11, 8, -3, "guard", "side door"),
        (8, 0, -100, "guard", "swept"),
    ]


def test_zone_space_is_unknown_while_camera_is_blind(harness):
    assert harness.run_new_leader(NOW, "lift").occupancy == 4
    harness.commit_camera(NOW + 1, "front", status="covered")
    assert harness.run_new_leader(NOW + 1, "lift").occupancy is None


def test_alert_of_removed_space_clears(harness):
    harness.commit_camera(NOW + 2, "front", *[(NOW + 1, "in")] * 3)
    harness.commit_camera(NOW + 2, "back")
    harness.run_new_leader(NOW + 2)
    harness.apply_site(walkers.make_site("front", "back"))
    harness.run_new_leader(NOW + 3)
    assert harness.list_alert_times() == [(NOW + 1, NOW + 3)]


def test_stale_leader_commits_nothing(harness):
    stale_leader = LeaderTasks(harness.db, nullcontext)
    stale_leader.run_once(fencing_token := next(harness.fencing_tokens), NOW)
    harness.commit_camera(NOW + 2, "front", *[(NOW + 1, "in")] * 3)
    harness.commit_camera(NOW + 2, "back")
    harness.run_new_leader(NOW + 2)
    stale_leader.run_once(fencing_token, NOW + 2)
    assert harness.run_new_leader(NOW + 3).occupancy == 3
    assert len(records.list_events(harness.db, types=["alert.fired"])) == 1


def test_delivery_fails_over_without_overlap(db):
    active_names, overlaps = [], []

    @contextmanager
    def run_delivery(name):
        overlaps.extend(active_names)
        active_names.append(name)
        yield
        active_names.remove(name)

    stop_events = {name: threading.Event() for name in "ab"}
    threads = [
        threading.Thread(
            target=LeaderTasks(db, lambda name=name: run_delivery(name), 600).run, args=[stop_event]
        )
        for name, stop_event in stop_events.items()
    ]
    for thread in threads:
        thread.start()
    try:
        [first_name] = wait_until(active_names.copy)
        stop_events[first_name].set()
        wait_until(lambda: set(active_names) == set(stop_events) - {first_name})
    finally:
        for stop_event, thread in zip(stop_events.values(), threads, strict=True):
            stop_event.set()
            thread.join()
    assert not overlaps
