from dataclasses import replace

from crowdgauge.analytics.results import AlertChange
from crowdgauge.config import AlertRule, validate_model
from crowdgauge.store.alerts import (
    AlertFilter,
    AlertTransition,
    acknowledge_alert,
    clear_orphaned_alerts,
    read_alerts,
    record_alerts,
)
from crowdgauge.store.events import read_events

RULE = {"id": "busy", "kind": "count", "camera": "hall", "zone": "queue", "above": 3}
FIRED_CHANGE = AlertChange(
    100.0, "busy", "fired", "count", "warning", 7, met_at=95.0, fired_at=100.0
)
CLEARED_CHANGE = replace(FIRED_CHANGE, time=130.0, state="cleared", value=1)


def create_transition(change, camera_id="hall"):
    rules = [validate_model(AlertRule, RULE | {"labels": {"team": "desk"}})]
    return AlertTransition(change, rules, camera_id, labels={"floor": "1"})


def test_alert_fires_and_clears_once_with_one_id(db):
    with db.write() as connection:
        fired, cleared = record_alerts(
            connection,
            map(create_transition, [FIRED_CHANGE, FIRED_CHANGE, CLEARED_CHANGE, CLEARED_CHANGE]),
        )
        [alert] = read_alerts(connection)
    assert (fired.type, fired.time, fired.data["value"]) == ("alert.fired", 100, 7)
    assert (cleared.type, cleared.time, cleared.data["value"]) == ("alert.cleared", 130, 1)
    assert fired.data["alert"] == cleared.data["alert"] == alert.id
    assert fired.labels == {"floor": "1", "team": "desk"}
    assert (alert.zone_id, alert.value, alert.cleared_at) == ("queue", 7, 130)


def test_only_first_acknowledgement_is_recorded(db):
    with db.write() as connection:
        [fired] = record_alerts(connection, [create_transition(FIRED_CHANGE)])
        acknowledge_alert(connection, fired.data["alert"], "desk", 110)
        alert = acknowledge_alert(connection, fired.data["alert"], "guard", 120)
        assert (alert.acknowledged_by, alert.acknowledged_at) == ("desk", 110)
        assert [event.type for event in read_events(connection)] == ["alert.acknowledged"]
        assert acknowledge_alert(connection, "none", "desk", 110) is None


def test_read_alerts_paginates_and_filters(db):
    with db.write() as connection:
        record_alerts(
            connection,
            [
                *(create_transition(FIRED_CHANGE, camera_id) for camera_id in "abc"),
                create_transition(CLEARED_CHANGE, "b"),
            ],
        )
        first, second = read_alerts(connection, 2)
        [third] = read_alerts(connection, before=(second.fired_at, second.id))
        assert {first.camera_id, second.camera_id, third.camera_id} == set("abc")
        assert [
            alert.camera_id for alert in read_alerts(connection, 9, AlertFilter(is_open=False))
        ] == ["b"]
        assert (
            len(read_alerts(connection, 9, AlertFilter(is_open=True, camera_ids=["a", "b"]))) == 1
        )


def test_orphaned_alert_clears_and_reopens_when_camera_returns(db):
    with db.write() as connection:
        record_alerts(
            connection, [create_transition(FIRED_CHANGE), create_transition(FIRED_CHANGE, "gate")]
        )
        [event] = clear_orphaned_alerts(connection, ["gate"], ["hall"], 200)
        assert (event.type, event.camera_id, event.time) == ("alert.cleared", "hall", 200)
        assert len(record_alerts(connection, [create_transition(FIRED_CHANGE)])) == 1
        assert len(read_alerts(connection, 9, AlertFilter(is_open=True))) == 2
