"""The labels and values that the aggregator adds to events."""

from crowdgauge.config import Site, validate_model
from tests.aggregator import records
from tests.aggregator.leader.test_tasks import NOW, LeaderHarness
from tests.aggregator.test_camera_processor import (
    SITE,
    commit_batch,
    load_processor,
    process_frames,
)


def test_events_have_labels_of_their_line_or_zone(db):
    fields = SITE.model_dump(mode="json")
    camera = fields["cameras"][0]
    camera["labels"] = {"floor": "1", "use": "hall"}
    for shape in camera["lines"] + camera["zones"]:
        shape["labels"] = {"use": shape["id"]}
    fields["alerts"][0] |= {"above": 0, "clear_at": 0, "labels": {"desk": "north"}}
    processor = load_processor(db, 1, validate_model(Site, fields))

    process_frames(processor, 200)
    commit_batch(db, processor.create_batch())

    labels_by_type = {event.type: event.labels for event in records.list_events(db)}
    assert labels_by_type["camera.status"] == {"floor": "1", "use": "hall"}
    assert labels_by_type["line.crossed"] == {"floor": "1", "use": "door"}
    assert labels_by_type["alert.fired"] == {"floor": "1", "use": "left", "desk": "north"}


def test_capacity_alert_has_occupancy_and_capacity(db):
    harness = LeaderHarness(db)
    harness.commit_camera(NOW + 3, "front", *[(NOW + 1, "in")] * 3, *[(NOW + 2, "out")] * 2)
    harness.commit_camera(NOW + 3, "back")
    harness.run_new_leader(NOW + 3)

    events = records.list_events(db, types=["alert.fired", "alert.cleared"])
    assert [(event.data["occupancy"], event.data["capacity"]) for event in events] == [
        (3, 2),
        (1, 2),
    ]
