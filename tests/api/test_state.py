"""Live state, read and streamed."""

import time

from crowdgauge.analytics.results import LineReading, ZoneReading
from crowdgauge.transport.base import TransportError
from tests.api.harness import ApiServer
from tests.support.waiting import wait_until

LINE_TOTALS = {"sill": {"in": 13, "out": 0}}


def test_state_has_live_counts_and_committed_totals(api, store):
    store.commit_checkpoint(
        "owner", "door", {"lines": LINE_TOTALS | {"removed": {"in": 1, "out": 1}}}
    )
    zones = {"mat": ZoneReading(2, 0.5, "C", peak_at=(0.0, 0.25))}
    store.publish_state(count=3, zones=zones, lines={"sill": LineReading(99, 99, 4, 0)})

    state = api.GetCameraState(camera_id="door")

    assert (state["status"], state["count"], state["lines"]) == ("online", 3, LINE_TOTALS)
    assert state["flow"] == {"sill": {"in_per_minute": 4, "out_per_minute": 0}}
    assert state["zones"]["mat"]["density"] == 0.5
    assert state["zones"]["mat"]["peak_at"] == [0, 0.25]
    assert state["labels"] == {"floor": "ground"}
    assert 0 <= state["age_seconds"] < 60


def test_empty_scene_is_zero_and_unknown_is_null(api, store):
    store.publish_state(count=0, zones={"mat": ZoneReading(0, 0.0)})

    door_state, yard_state = api.ListStates()["cameras"]

    assert (
        door_state["count"],
        door_state["zones"]["mat"]["count"],
        door_state["zones"]["mat"]["density"],
    ) == (
        0,
        0,
        0,
    )
    assert (yard_state["status"], yard_state["count"], yard_state["age_seconds"]) == (
        "connecting",
        None,
        None,
    )


def test_stale_state_keeps_only_totals(api, store):
    store.commit_checkpoint("owner", "door", {"lines": LINE_TOTALS})
    stale_time = time.time() - 30
    store.publish_state(
        count=3, zones={"mat": ZoneReading(2)}, published_time=stale_time, time=stale_time
    )

    state = api.GetCameraState(camera_id="door")

    assert (state["status"], state["count"], state["lines"]) == ("offline", None, LINE_TOTALS)
    assert set(state["zones"]["mat"].values()) == {None}
    assert state["age_seconds"] >= 30


def test_totals_are_served_during_redis_outage(api, store, monkeypatch):
    def raise_transport_error(_camera_ids):
        raise TransportError("Redis is unavailable")

    store.commit_checkpoint("owner", "door", {"lines": LINE_TOTALS})
    monkeypatch.setattr(store.transport, "get_states", raise_transport_error)

    state = api.GetCameraState(camera_id="door")

    assert (state["count"], state["cause"], state["lines"]) == (
        None,
        "Redis is unavailable",
        LINE_TOTALS,
    )


def test_space_state_reports_status_and_drift(api, store):
    def wait_for_status(status, **stored_fields):
        store.commit_checkpoint("site", "site", {"spaces": {"hall": stored_fields}})
        wait_until(lambda: api.GetSpaceState(space_id="hall")["status"] == status)
        return api.GetSpaceState(space_id="hall")

    assert wait_for_status("online", time=time.time(), occupancy=0)["occupancy"] == 0
    blind_state = wait_for_status("blind", time=time.time(), occupancy=7, blind_cameras=["door"])
    assert (blind_state["occupancy"], blind_state["capacity"], blind_state["blind_cameras"]) == (
        7,
        50,
        ["door"],
    )
    recovered_state = wait_for_status(
        "online", time=time.time(), occupancy=7, blind_seconds=90.0, unmatched_exits=2
    )
    assert (recovered_state["blind_seconds"], recovered_state["unmatched_exits"]) == (90, 2)
    assert wait_for_status("offline", time=time.time() - 600, occupancy=7)["occupancy"] is None


def test_space_without_recent_commit_is_offline(api, store):
    store.commit_checkpoint(
        "site", "site", {"spaces": {"hall": {"time": time.time() - 10, "occupancy": 7}}}
    )
    state = wait_until(lambda: (state := api.GetSpaceState(space_id="hall"))["time"] and state)
    assert (state["status"], state["occupancy"]) == ("offline", None)


def test_states_are_paginated_across_cameras_and_spaces(api):
    first_page = api.ListStates(limit=2)
    second_page = api.ListStates(limit=2, cursor=first_page["next_cursor"])

    assert [state["camera_id"] for state in first_page["cameras"]] == ["door", "yard"]
    assert (second_page["cameras"], second_page["spaces"][0]["space_id"]) == ([], "hall")


def test_new_camera_is_immediately_visible_on_other_replica(api, store, protocol):
    with ApiServer(store) as replica:
        replica_client = replica.create_client(protocol)
        replica_client.ListStates()
        api.CreateCamera(camera={"id": "lift", "source": "rtsp://192.0.2.7/main"})
        assert replica_client.GetCameraState(camera_id="lift")["status"] == "connecting"


def test_stream_sends_snapshot_then_changes(api, store):
    stream = api.WatchStates(interval_seconds=0.1)
    assert (len(stream.first_message["cameras"]), stream.first_message["complete"]) == (2, True)

    for count, message in enumerate(
        _read_after_each_action(lambda new_count: store.publish_state(count=new_count), stream)
    ):
        if not message["complete"]:
            assert [state["camera_id"] for state in message["cameras"]] == ["door"]
            assert message["cameras"][0]["count"] <= count
            break

    api.CreateCamera(camera={"id": "lift", "source": "rtsp://192.0.2.7/main"})
    assert next(message for message in stream if len(message["cameras"]) == 3)["complete"]


def _read_after_each_action(action, stream):
    for index in range(100):
        action(index)
        yield next(iter(stream))
    raise AssertionError("every message was complete")
