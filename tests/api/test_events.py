"""The event log, paginated and streamed, and alerts."""

import threading
import time
from itertools import islice

import pytest

from crowdgauge.api import event_buffer
from crowdgauge.config import Retention
from crowdgauge.store.events import start_epoch
from crowdgauge.store.retention import delete_expired_rows


def get_track_ids(events):
    return [int(event["data"]["track"]) for event in events]


def take_events(stream, count):
    return list(islice((message["event"] for message in stream if message["event"]), count))


def delete_all_events(store):
    with store.database.write() as connection:
        while delete_expired_rows(connection, Retention(), time.time() + 400 * 86_400):
            pass


def test_event_pages_are_contiguous_and_last_cursor_returns_later_events(api, store):
    store.append_crossings(range(5))
    first_page = api.ListEvents(limit=3)
    second_page = api.ListEvents(limit=3, cursor=first_page["next_cursor"])
    store.append_crossings([5])
    third_page = api.ListEvents(cursor=second_page["next_cursor"])

    assert [get_track_ids(page["events"]) for page in (first_page, second_page, third_page)] == [
        [0, 1, 2],
        [3, 4],
        [5],
    ]
    assert [page["more"] for page in (first_page, second_page, third_page)] == [True, False, False]
    assert (first_page["events"][0]["site_id"], first_page["events"][0]["labels"]) == (
        "mall",
        {"floor": "ground"},
    )


def test_newest_first_paginates_to_oldest_event(api, store):
    store.append_crossings(range(5))
    first_page = api.ListEvents(limit=3, newest_first=True)
    second_page = api.ListEvents(limit=3, newest_first=True, cursor=first_page["next_cursor"])

    assert (get_track_ids(first_page["events"]), get_track_ids(second_page["events"])) == (
        [4, 3, 2],
        [1, 0],
    )


def test_list_events_applies_filters(api, store):
    store.append_crossings([1], timestamp=1_780_000_000)
    store.append_crossings([2], "yard")
    store.fire_alert()

    assert get_track_ids(api.ListEvents(camera_id="yard")["events"]) == [2]
    assert get_track_ids(api.ListEvents(until="2026-06-01T00:00:00Z")["events"]) == [1]
    (fired_event,) = api.ListEvents(type="alert.fired")["events"]
    assert fired_event["data"]["fired_at"] == fired_event["timestamp"] == "2027-01-15T08:00:00Z"
    assert api.expect_error("ListEvents", type="alert.fierd").fields == ["type[0]"]


def test_stream_resumes_without_gap_during_writes(api, store, monkeypatch):
    monkeypatch.setattr(event_buffer, "MAX_BUFFERED_EVENTS", 20)
    initial_stream = api.WatchEvents()
    initial_stream.close()
    store.append_crossings(range(450))
    bursts = [range(start, start + 40) for start in range(450, 850, 40)]
    writer = threading.Thread(target=lambda: [store.append_crossings(burst) for burst in bursts])
    writer.start()

    received_events, cursor = [], initial_stream.first_message["cursor"]
    for count in (300, 1, 549):
        stream = api.WatchEvents(cursor=cursor)
        received_events += take_events(stream, count)
        stream.close()
        cursor = received_events[-1]["cursor"]
    writer.join()

    assert get_track_ids(received_events) == list(range(850))


def test_stream_and_list_apply_same_filters(api, store):
    filter_fields = {"camera_id": "yard", "type": "line.crossed"}
    stream = api.WatchEvents(**filter_fields)
    for track in range(3):
        store.append_crossings([100], "door")
        store.fire_alert(1_800_000_000.0 + track, "yard")
        store.append_crossings([track], "yard")

    assert take_events(stream, 3) == api.ListEvents(**filter_fields)["events"]


def test_stream_resumes_from_last_event_id_header(http, store):
    store.append_crossings(range(2))
    first_event, second_event = http.get("/v1/events").json()["events"]

    with http.stream(
        "GET", "/v1/events/stream", headers={"last-event-id": first_event["cursor"]}
    ) as response:
        ids = islice((line for line in response.iter_lines() if line.startswith("id: ")), 2)
        assert list(ids) == [f"id: {first_event['cursor']}", f"id: {second_event['cursor']}"]


@pytest.mark.parametrize("operation", ["ListEvents", "WatchEvents"])
def test_expired_cursor_is_rejected(api, store, operation):
    store.append_crossings(range(3))
    first_cursor, _, last_cursor = (event["cursor"] for event in api.ListEvents()["events"])
    delete_all_events(store)

    assert api.expect_error(operation, cursor=first_cursor).reason == "cursor_expired"
    assert api.ListEvents(cursor=last_cursor)["events"] == []
    assert api.expect_error(operation, cursor="yesterday").reason == "invalid"

    with store.database.write() as connection:
        start_epoch(connection)
    assert api.expect_error(operation, cursor=last_cursor).reason == "cursor_expired"


def test_database_restore_closes_open_stream(api, store):
    stream = api.WatchEvents()
    with store.database.write() as connection:
        start_epoch(connection)

    with pytest.raises(Exception, match="cursor_expired"):
        list(stream)


def test_only_first_acknowledgement_is_kept(server, api, store, protocol):
    alert_id = store.fire_alert()
    operator_client = server.create_client(protocol, store.create_key("operator"))

    alert = operator_client.AcknowledgeAlert(alert_id=alert_id)

    assert api.AcknowledgeAlert(alert_id=alert_id) == alert
    assert (alert["acknowledged_by"], alert["cleared_at"]) == ("operator", None)
    assert len(api.ListEvents(type="alert.acknowledged")["events"]) == 1
    assert api.expect_error("AcknowledgeAlert", alert_id="other").reason == "not_found"


def test_alerts_are_paginated_newest_first(api, store):
    ids = [store.fire_alert(1_800_000_000.123456 + index) for index in range(3)]

    first_page = api.ListAlerts(limit=2)
    second_page = api.ListAlerts(limit=2, cursor=first_page["next_cursor"])

    assert [alert["id"] for alert in first_page["alerts"] + second_page["alerts"]] == ids[::-1]
    assert api.ListAlerts(open=False)["alerts"] == []


def test_correction_appends_event(api):
    api.CorrectSpace(space_id="hall", correction={"occupancy": 0, "reason": "swept"})

    (event,) = api.ListEvents(space_id="hall")["events"]
    assert (event["type"], event["data"]) == (
        "space.correction_requested",
        {"occupancy": 0, "difference": None, "by": "environment", "reason": "swept"},
    )
    for correction in ({}, {"occupancy": 0, "difference": -1}):
        error = api.expect_error("CorrectSpace", space_id="hall", correction=correction)
        assert error.fields == ["correction.occupancy"]
