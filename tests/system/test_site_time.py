"""The aggregator and the API together, on a wall clock that the tests move."""

import time
from contextlib import closing, contextmanager, nullcontext
from datetime import datetime

import pytest

from crowdgauge.aggregator.leader.tasks import LeaderTasks
from crowdgauge.concurrency.threads import ThreadGroup
from tests.aggregator import walkers
from tests.aggregator.harness import AggregatorHarness
from tests.api.clients import RestClient
from tests.api.harness import ApiServer, SeededStore
from tests.support.waiting import wait_until

DOOR_SPACE = {"id": "room", "doors": [{"camera": "hall", "line": "door"}]}


class SiteHarness(AggregatorHarness):
    """`time.time` runs on from the last `set_clock`. Leases use the database's own clock."""

    def __init__(self, store, monkeypatch):
        super().__init__(store.database)
        self.transport, self._offset_seconds = store.transport, 0.0
        get_real_time = time.time
        monkeypatch.setattr(time, "time", lambda: get_real_time() + self._offset_seconds)
        self.api = self.enter_context(ApiServer(store)).create_client(RestClient)

    @contextmanager
    def run_replica(self):
        """Run an aggregator with the leader's tasks."""
        threads = ThreadGroup()
        threads.start_thread("leader", LeaderTasks(self.database, nullcontext).run)
        try:
            with super().run_replica():
                yield
        finally:
            threads.stop()
            threads.join()

    def set_clock(self, unix_time):
        self._offset_seconds += unix_time - time.time()

    def send_frames_until(self, end_time):
        """Count the frames up to `end_time`, and then move the clock there."""
        self.send_frames(round((end_time - self.frame_times[-1]) * walkers.FPS))
        self.wait_for_commit()
        self.set_clock(end_time)

    def get_space_state(self, space_id="room"):
        return self.api.GetSpaceState(space_id=space_id)

    def wait_for_spaces(self):
        wait_until(lambda: parse_time(self.get_space_state()["time"]) > self.frame_times[-1] - 0.01)


def parse_time(text):
    return datetime.fromisoformat(text).timestamp() if text else 0


@pytest.fixture
def harness(tmp_path, monkeypatch):
    with (
        closing(SeededStore(f"sqlite:///{tmp_path}/site.db", "cameras: []")) as store,
        SiteHarness(store, monkeypatch) as harness,
    ):
        yield harness


@pytest.mark.parametrize(
    ("timezone", "reset_at", "boundary", "interval", "expected_hours"),
    [
        # A Sunday of 25 hours ends the day and the week.
        ("Europe/London", "00:00", "2026-10-26T00:00Z", "week", [169, 168]),
        # 02:00 becomes 01:00, and the hour repeats.
        ("Europe/London", "03:00", "2026-10-25T01:00Z", "hour", [1, 1]),
        # Midnight does not exist: 24:00 becomes 01:00.
        ("America/Santiago", "00:00", "2026-09-06T04:00Z", "day", [24, 23]),
    ],
)
def test_counts_split_at_midnight_and_clock_change(
    harness, timezone, reset_at, boundary, interval, expected_hours
):
    boundary_time, api = parse_time(boundary), harness.api
    space = DOOR_SPACE | {"reset_at": reset_at}
    harness.apply_site(walkers.make_site("hall", site={"timezone": timezone}, spaces=[space]))
    harness.set_clock(boundary_time - 20.1)
    harness.send_frames()
    with harness.run_replica():
        harness.wait_for_spaces()
        harness.send_frames_until(boundary_time + 20)
        harness.wait_for_spaces()

    harness.assert_matches_offline()
    events = api.ListEvents(limit=1000)["events"]
    entry_times = [
        parse_time(event["timestamp"]) for event in events if event["data"].get("direction") == "in"
    ]
    expected_counts = [
        sum(entry_time < boundary_time for entry_time in entry_times),
        sum(entry_time >= boundary_time for entry_time in entry_times),
    ]
    assert min(expected_counts) > 0
    time_range = {"since": boundary_time - 60, "interval": interval}
    for series in api.GetHistory(subject=["line", "space"], **time_range)["series"]:
        points = series["points"]
        assert [point["in"] for point in points] == expected_counts
        assert [
            (parse_time(point["end"]) - parse_time(point["start"])) / 3600 for point in points
        ] == expected_hours
    is_midnight = interval != "hour"
    reset_times = [
        parse_time(event["timestamp"]) for event in events if event["type"] == "space.reset"
    ]
    assert reset_times == [boundary_time] * is_midnight
    assert [
        api.GetReport(space_id="room", period=period)["series"][0]["total"]["in"]
        for period in ("yesterday", "today")
    ] == (expected_counts if is_midnight else [None, sum(expected_counts)])


def test_spaces_are_unknown_once_their_aggregator_is_gone(harness):
    zones = [{"camera": camera_id, "zone": "left"} for camera_id in ("hall", "dark")]
    spaces = [DOOR_SPACE, {"id": "lift", "zones": zones[:1]}, {"id": "both", "zones": zones}]
    site = walkers.make_site("hall", "dark", spaces=spaces)
    harness.apply_site(site)
    harness.site = site.model_copy(update={"cameras": site.cameras[:1]})  # `dark` has no frames.

    def list_space_states():
        states = {state["space_id"]: state for state in harness.api.ListStates()["spaces"]}
        return [
            (states[space_id]["status"], states[space_id]["occupancy"] is not None)
            for space_id in ("room", "lift", "both")
        ]

    def wait_for_known_states():
        expected_states = [("online", True), ("online", True), ("blind", True)]
        wait_until(lambda: harness.send_frames() or list_space_states() == expected_states)

    with harness.run_replica():
        wait_for_known_states()
    harness.set_clock(harness.frame_times[-1] + 10)

    wait_until(lambda: harness.get_space_state("both")["age_seconds"] > 8)
    assert list_space_states() == [("offline", False)] * 3
    harness.frame_times[-1] = time.time()
    with harness.run_replica():
        wait_for_known_states()
