from sqlalchemy import update

from crowdgauge.store.events import read_events
from crowdgauge.store.site_heartbeat import record_site_heartbeat
from crowdgauge.store.tables import site_heartbeat


def test_gap_between_heartbeats_is_reported_once(db):
    with db.write() as connection:
        record_site_heartbeat(connection, 0, "stopped")
        record_site_heartbeat(connection, 600, "stalled")
        assert read_events(connection) == []

        statement = update(site_heartbeat).values(time=site_heartbeat.c.time - 3600)
        down_time = connection.scalar(statement.returning(site_heartbeat.c.time))
        for _replica_index in range(2):
            record_site_heartbeat(connection, 600, "stopped")
        (event,) = read_events(connection)

    assert (event.type, event.camera_id, event.space_id) == ("site.resumed", None, None)
    assert event.data == {
        "down_at": down_time,
        "resumed_at": event.time,
        "duration_seconds": round(event.time - down_time, 3),
        "cause": "stopped",
    }
