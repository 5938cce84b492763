import time
from datetime import UTC

from sqlalchemy import select

from crowdgauge.analytics.heatmap import create_empty_grid
from crowdgauge.analytics.results import AlertChange
from crowdgauge.analytics.rollups import Rollup
from crowdgauge.config import Retention
from crowdgauge.store import receivers, tables
from crowdgauge.store.alerts import AlertTransition, read_alerts, record_alerts
from crowdgauge.store.events import NewEvent, append_events, read_events, read_log_head
from crowdgauge.store.gaps import Gap, record_gaps
from crowdgauge.store.heatmaps import add_heatmaps
from crowdgauge.store.history import add_rollups
from crowdgauge.store.retention import DAY_SECONDS, delete_expired_rows

RETENTION = Retention(events_days=1, minutes_days=2, hours_days=10, heatmaps_days=4)


def delete_all_expired(connection, now):
    while delete_expired_rows(connection, RETENTION, now):
        pass


def test_each_table_follows_its_retention(db):
    now = 20_000 * DAY_SECONDS
    with db.write() as connection:
        for start in [now - days * DAY_SECONDS for days in (1, 3, 5, 12)]:
            add_rollups(connection, {"hall": [Rollup("camera", "hall", start, 60)]}, UTC)
            add_heatmaps(connection, {("hall", start): create_empty_grid()})
            record_gaps(connection, [Gap("hall", start, start + 1, "offline")])
        delete_all_expired(connection, now)

        def read_ages_in_days(table, *conditions):
            starts = connection.scalars(select(table.c.start).where(*conditions))
            return sorted((now - start) / DAY_SECONDS for start in starts)

        interval = tables.rollups.c.interval
        assert (
            read_ages_in_days(tables.rollups, interval == "minute")
            == read_ages_in_days(tables.gaps)
            == [1]
        )
        assert read_ages_in_days(tables.rollups, interval == "hour") == [1, 3, 5]
        assert read_ages_in_days(tables.rollups, interval == "day") == [1, 3, 5]
        assert read_ages_in_days(tables.heatmaps) == [1, 3]


def test_open_alert_is_not_deleted(db):
    changes = [("open", "fired"), ("closed", "fired"), ("closed", "cleared")]
    transitions = [
        AlertTransition(AlertChange(1, *change, "count", "info", 1, 1, 1), [], "hall")
        for change in changes
    ]
    with db.write() as connection:
        record_alerts(connection, transitions)
        delete_all_expired(connection, time.time())
        assert [alert.rule_id for alert in read_alerts(connection)] == ["open"]


def test_undelivered_events_are_kept_for_a_week(db):
    with db.write() as connection:
        append_events(connection, [NewEvent("line.crossed", 0, {})] * 3)
        receivers.add_receiver(connection, "webhook/desk", event_number=1)
        for days, expected_numbers, expired_number in [
            (0.9, [1, 2, 3], 0),
            (6, [2, 3], 1),
            (8, [], 3),
        ]:
            delete_all_expired(connection, time.time() + days * DAY_SECONDS)
            assert [event.number for event in read_events(connection)] == expected_numbers
            assert read_log_head(connection).expired_number == expired_number
