"""Typed payloads, display names and label filters of events."""

from contextlib import closing
from typing import get_args

import pytest

from crowdgauge.config.event_types import EventType
from crowdgauge.schemas.events import Event, get_payload_field_name
from crowdgauge.store.events import NewEvent, append_events
from tests.api.clients import RestClient
from tests.api.harness import SITE_YAML, ApiServer, SeededStore
from tests.api.test_events import get_track_ids, take_events

OUTAGE = {"down_at": 10.0, "resumed_at": 70.0, "duration_seconds": 60.0, "cause": "stopped"}


@pytest.mark.parametrize("event_type", get_args(EventType))
def test_every_event_type_has_a_payload_field(event_type):
    assert get_payload_field_name(event_type) in Event.model_fields


def test_payload_is_typed_and_has_every_key_of_data(api, store):
    store.append_crossings([1])
    api.AcknowledgeAlert(alert_id=store.fire_alert())
    api.CorrectSpace(space_id="hall", correction={"occupancy": 3})
    events = api.ListEvents()["events"]

    assert len(events) == 4
    assert repr(events[0]["line_crossed"]["track"]) == "1"
    for event in events:
        assert event["data"].keys() <= event[get_payload_field_name(event["type"])].keys()


def test_display_names_fall_back_to_ids(api, store):
    site_yaml = SITE_YAML.replace("id: mall,", "id: mall, name: The Mall,")
    store.set_site(site_yaml.replace("id: sill,", "id: sill, name: Tür 一,"))
    store.append_crossings([1])
    store.append_crossings([2], "deleted")

    names = [event["names"] for event in api.ListEvents()["events"]]

    common_names = {"site": "The Mall", "space": None, "zone": None, "rule": None}
    assert names == [
        common_names | {"camera": "door", "line": "Tür 一"},
        common_names | {"camera": "deleted", "line": "sill"},
    ]


@pytest.mark.parametrize("dialect", ["sqlite", "postgresql"])
def test_label_filter_applies_to_pages_and_streams(request, tmp_path, dialect):
    is_sqlite = dialect == "sqlite"
    url = (
        f"sqlite:///{tmp_path}/a.db"
        if is_sqlite
        else request.getfixturevalue("postgres_server").url
    )
    with closing(SeededStore(url)) as store, ApiServer(store) as server:
        api, terms = server.create_client(RestClient), ["floor=1", "floor=2", "Tür.nr=a=b"]
        stream = api.WatchEvents(label=terms)
        for track_id, floor in enumerate("0123"):
            store.append_crossings([track_id], labels={"floor": floor, "Tür.nr": "a=b"})
            store.append_crossings([9], labels={"floor": floor})

        assert get_track_ids(api.ListEvents(label=terms)["events"]) == [1, 2]
        assert get_track_ids(take_events(stream, 2)) == [1, 2]
        assert api.expect_error("ListEvents", label="floor").fields == ["label[0]"]
        stream.close()


def test_site_event_passes_subject_filter_only_if_its_type_is_requested(server, store):
    api = server.create_client(RestClient, store.create_key("viewer", ["door"]))
    stream = api.WatchEvents(type="site.resumed", label="floor=1")
    with store.database.write() as connection:
        append_events(connection, [NewEvent("site.resumed", 70.0, OUTAGE)])

    assert api.ListEvents()["events"] == []
    (event,) = api.ListEvents(type="site.resumed", label="floor=1")["events"]
    assert event["site_resumed"]["down_at"] == "1970-01-01T00:00:10Z"
    assert take_events(stream, 1) == [event]
    stream.close()
