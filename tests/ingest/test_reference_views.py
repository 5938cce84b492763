"""`moved` lasts until the view is confirmed, and `detect_every_frame` bypasses the motion gate."""

import threading
import time

import cv2
import pytest
from sqlalchemy import select, update

from crowdgauge.demo.scene import Lobby
from crowdgauge.ingest import reader
from crowdgauge.serialization.codec import MAGIC
from crowdgauge.store.checkpoints import claim_checkpoint, read_progress
from crowdgauge.store.reference_views import reset_reference_view
from crowdgauge.store.tables import checkpoints
from crowdgauge.transport.in_process import InProcessTransport
from crowdgauge.video import tamper
from crowdgauge.video.decoding.decoded_frame import DecodedFrame
from tests.ingest.replicas import IngestReplica
from tests.support.waiting import wait_until
from tests.video.test_tamper import shift_view

ZONE = {"id": "mat", "polygon": [[0, 0], [1, 0], [1, 1]]}
LINE = {"id": "door", "start": [0, 0.5], "end": [1, 0.5]}
NEW_ZONE, NEW_LINE = ZONE | {"polygon": [[0, 0], [1, 0], [0, 1]]}, LINE | {"end": [1, 0.7]}
GEOMETRY = {"zones": [ZONE], "lines": [LINE]}


@pytest.fixture
def move_event(monkeypatch):
    """Every source shows one static view, and a shifted view once the returned event is set."""
    event, original_pixels = threading.Event(), Lobby().render(0).pixels
    views = [
        cv2.resize(pixels, (320, 180))
        for pixels in (original_pixels, shift_view(original_pixels, 120))
    ]

    def read_fake_source(_source, _sampler, stop_event, *_, **_options):
        while not stop_event.wait(0.1):
            yield DecodedFrame.from_pixels(views[event.is_set()], time.time(), 0)

    monkeypatch.setattr(reader, "read_live_source", read_fake_source)
    monkeypatch.setattr(tamper, "MOVED_SECONDS", 1.0)
    return event


def read_tamper_kind(replica):
    return replica.read_next_frame("a").frame.tamper_kind


def read_summary(database):
    with database.read() as connection:
        progress = read_progress(connection, "reader").get("a")
    return progress.summary if progress else {}


def move_camera(replica, move_event):
    replica.put_camera("a", "demo", **GEOMETRY)
    assert read_tamper_kind(replica) is None
    move_event.set()
    wait_until(lambda: read_tamper_kind(replica) == "moved")


def apply_settings(replica, source="demo", **settings):
    """Return once frames reflect `settings`, which the change of `max_side` shows."""
    replica.put_camera("a", source, max_side=300, **GEOMETRY | settings)
    wait_until(lambda: replica.read_next_frame("a").frame.pixels.shape[1] == 300)


@pytest.mark.parametrize(
    "settings",
    [{"name": "Renamed"}, {"source": "webcam"}, {"lines": [NEW_LINE]}],
    ids=["name", "source", "partial redraw"],
)
def test_edit_does_not_clear_moved(move_event, ingest, settings):
    move_camera(ingest, move_event)
    apply_settings(ingest, **settings)
    assert [read_tamper_kind(ingest) for _ in range(3)] == ["moved"] * 3


def test_complete_redraw_clears_moved(move_event, ingest):
    move_camera(ingest, move_event)
    apply_settings(ingest, zones=[NEW_ZONE], lines=[NEW_LINE])
    wait_until(lambda: read_tamper_kind(ingest) is None)


def test_moved_survives_a_restart_until_confirmed(move_event, database):
    with IngestReplica(database, InProcessTransport()) as first_replica:
        move_camera(first_replica, move_event)
        wait_until(lambda: read_summary(database).get("is_moved"))
    with IngestReplica(database, InProcessTransport()) as second_replica:
        assert read_tamper_kind(second_replica) == "moved"
        with database.write() as connection:
            reset_reference_view(connection, "a")
        wait_until(lambda: read_tamper_kind(second_replica) is None)
    with IngestReplica(database, InProcessTransport()) as third_replica:
        assert read_tamper_kind(third_replica) is None


def test_camera_moved_while_ingest_is_stopped_is_flagged(move_event, database):
    with IngestReplica(database, InProcessTransport()) as first_replica:
        first_replica.put_camera("a", "demo", **GEOMETRY)
        wait_until(lambda: read_summary(database))
    move_event.set()
    with IngestReplica(database, InProcessTransport()) as second_replica:
        wait_until(lambda: read_tamper_kind(second_replica) == "moved")


@pytest.mark.usefixtures("move_event")
def test_detect_every_frame_marks_no_frame_unchanged(ingest):
    ingest.put_camera("a", "demo")
    wait_until(lambda: ingest.read_next_frame("a").frame.is_unchanged)
    apply_settings(ingest, detect_every_frame=True)
    assert not any(ingest.read_next_frame("a").frame.is_unchanged for _ in range(5))


@pytest.mark.usefixtures("move_event")
@pytest.mark.parametrize("state", [MAGIC + b"\xc1", b"too short"], ids=["format 2", "format 1"])
def test_unreadable_checkpoint_is_kept_and_camera_is_read(database, state, caplog):
    def read_state():
        with database.read() as connection:
            return connection.scalar(select(checkpoints.c.state))

    with database.write() as connection:
        claim_checkpoint(connection, "reader", "a", 0)
        connection.execute(update(checkpoints).values(state=state, time=1.0))
    with IngestReplica(database, InProcessTransport()) as replica:
        apply_settings(replica)
        assert [read_tamper_kind(replica) for _ in range(8)] == [None] * 8
        assert read_state() == state
        assert caplog.text.count("unreadable reference view") == 1
        with database.write() as connection:
            reset_reference_view(connection, "a")
        wait_until(read_state)
