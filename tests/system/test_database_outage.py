"""PostgreSQL is stopped for longer than the streams keep frames, with a door on each replica."""

import time
from contextlib import closing
from datetime import datetime

import pytest

from tests.api.clients import RestClient
from tests.delivery.receiver import SIGNING_SECRET, WebhookReceiver
from tests.system import faults, replay
from tests.system.cluster import Cluster
from tests.system.services import API_KEY

OUTAGE_SECONDS = 60
OUTAGE_START_SECOND = 55
"""The second of a minute: that minute then ends almost a whole outage before it is committed."""
RECONNECT_DELAY_SECONDS = 1.5
# One door fills the room and the other empties it, so the result depends on the order of folding.
DOORS = [{"camera": "front", "line": "door"}, {"camera": "back", "line": "door", "reverse": True}]
SETTINGS = {"max_lag_seconds": 25, "allow_redis_persistence": True, "allow_loopback": True}

pytestmark = pytest.mark.timeout(600)


def get_pushed_minutes(receiver):
    """Return the series of each `history.minute` message, by the minute's start in Unix time."""
    return {
        datetime.fromisoformat(message["timestamp"]).timestamp(): message["data"]["series"]
        for message in receiver.accepted_messages
        if message["type"] == "history.minute"
    }


def index_points(series):
    return {
        (entry["subject"], entry["camera_id"], entry["id"]): entry["points"] for entry in series
    }


def inject_outage(cluster, api):
    """Stop PostgreSQL, and let the site lease's holder commit its door's backlog first."""
    [follower] = [
        replica
        for replica in cluster.aggregators
        if "webhook:desk" not in replica.get("/metrics").text
    ]
    cluster.postgres.stop()
    time.sleep(OUTAGE_SECONDS)
    state = api.GetSpaceState(space_id="room")
    assert (state["status"], state["occupancy"]) == ("offline", None)
    restart_time = time.time()
    follower.pause()
    try:
        cluster.postgres.start()
        cluster.database.engine.dispose()
        cluster.wait_until(
            lambda: any(door.time > restart_time for door in cluster.read_progress().values())
        )
        time.sleep(RECONNECT_DELAY_SECONDS)
    finally:
        follower.resume()


def test_occupancy_and_pushed_rollups_are_exact_after_a_database_outage(tmp_path):
    with (
        closing(WebhookReceiver().start()) as receiver,
        Cluster(tmp_path, space={"id": "room", "doors": DOORS}, **SETTINGS) as cluster,
        closing(RestClient(cluster.aggregators[0], API_KEY)) as api,
    ):
        api.CreateWebhook(
            webhook={
                "id": "desk",
                "url": receiver.url,
                "secret": SIGNING_SECRET,
                "minute_rollups": True,
            }
        )
        replay.start_recording(cluster)
        cluster.start_ingests()
        cluster.wait_until(lambda: api.GetSpaceState(space_id="room")["status"] == "online")
        cluster.wait_until(lambda: receiver.accepted_messages, "the first webhook message")
        time.sleep((OUTAGE_START_SECOND - time.time()) % 60)
        cluster.wait_until_balanced()
        first_minute = time.time() // 60 * 60

        inject_outage(cluster, api)

        cluster.wait_until(lambda: first_minute + 60 in get_pushed_minutes(receiver))
        room_minutes = {minute.start: minute for minute in faults.assert_matches_offline(cluster)}
        for start in (first_minute, first_minute + 60):
            pushed_points = index_points(get_pushed_minutes(receiver)[start])
            [point] = pushed_points["space", None, "room"]
            stored_history = api.GetHistory(
                interval="minute", since=point["start"], until=point["end"]
            )
            assert pushed_points == index_points(stored_history["series"])
        expected = room_minutes[first_minute + 60]
        assert (point["in"], point["out"]) == (expected.crossings_in, expected.crossings_out)
        assert (point["observed"], point["peak"], point["mean"]) == pytest.approx(
            (1, expected.peak, expected.mean)
        )
