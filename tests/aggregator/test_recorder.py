import errno
import time
from pathlib import Path

import pytest

from crowdgauge.aggregator import recording_session
from crowdgauge.api.validation.timeline import Timeline
from crowdgauge.store.media import MediaStorage
from crowdgauge.store.recording_segments import FrameCounts, Segment, read_segments
from crowdgauge.store.recordings import (
    RecordingRow,
    insert_recording,
    read_recording,
    update_recording,
)
from crowdgauge.store.secret_cipher import SecretCipher
from tests.aggregator import walkers
from tests.support.waiting import wait_until


@pytest.fixture
def media(tmp_path):
    return MediaStorage(tmp_path / "media", SecretCipher("media-key"), 10**8)


def start_recording(harness, seconds=600):
    now, settings = time.time(), harness.site.cameras[0].model_dump(mode="json")
    with harness.database.write() as connection:
        row = RecordingRow("first", "hall", settings, "admin", now - 10, now + seconds, now + 9999)
        insert_recording(connection, row)


def send_recorded_frames(harness, service, frame_count):
    wait_until(lambda: service.recorder.get_session("hall"))
    harness.send_frames(frame_count)
    harness.wait_for_commit()


def get_recording(harness):
    with harness.database.read() as connection:
        return read_recording(connection, "first")


def read_timeline(harness):
    with harness.database.read() as connection:
        return Timeline(get_recording(harness), read_segments(connection, "first"))


def test_recording_continues_on_next_owner_with_every_frame_and_crossing(harness, media):
    start_recording(harness)
    for _ in range(2):
        with harness.run_replica(media=media) as service:
            send_recorded_frames(harness, service, 50)
    timeline = read_timeline(harness)
    assert [frame.time for frame in timeline.frames] == pytest.approx(
        [index / walkers.FPS for index in range(100)], abs=0.002
    )
    with harness.database.read() as connection:
        query = "SELECT count(*) FROM events WHERE type = 'line.crossed'"
        assert len(timeline.list_crossings()) == connection.exec_driver_sql(query).scalar() > 0
    assert get_recording(harness).model_version == "recorded"


def test_replayed_frames_appear_once_and_missing_ones_as_gap():
    def make_segment(*times_ms):
        return Segment([FrameCounts(time_ms, 0, [], [("door", "in")]) for time_ms in times_ms])

    settings = walkers.make_camera("hall")
    recording = RecordingRow("first", "hall", settings, "admin", 0, 9, 99)
    segments = [make_segment(1000, 1200), make_segment(1200, 1400), make_segment(6400, 9000)]
    timeline = Timeline(recording, segments)
    assert [crossing.time for crossing in timeline.list_crossings()] == [0, 0.2, 0.4, 5.4]
    assert timeline.compute_gap_seconds(5.4) == 5


def fill_disk(monkeypatch, _harness, _media):
    def raise_disk_full(_path, _content):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)


def lower_size_limit(_monkeypatch, _harness, media):
    media.max_bytes = 1000


def stall_disk(monkeypatch, _harness, _media):
    monkeypatch.setattr(recording_session, "MAX_QUEUED_BYTES", 5)


@pytest.mark.parametrize(
    ("inject_fault", "expected_cause"),
    [(fill_disk, "No space left"), (lower_size_limit, "--media-limit-gb"), (stall_disk, "as fast")],
)
def test_storage_fault_stops_recording_but_not_counting(
    harness, media, monkeypatch, inject_fault, expected_cause
):
    monkeypatch.setattr(recording_session, "SEGMENT_SECONDS", 0)
    inject_fault(monkeypatch, harness, media)
    start_recording(harness)
    with harness.run_replica(media=media) as service:
        send_recorded_frames(harness, service, 50)
        assert expected_cause in wait_until(lambda: get_recording(harness).stop_cause)
        assert not get_recording(harness).is_running(time.time())
        harness.send_frames(50)
        harness.assert_matches_offline()


def test_line_edit_stops_recording(harness, media):
    start_recording(harness)
    with harness.run_replica(media=media) as service:
        send_recorded_frames(harness, service, 5)
        [camera] = harness.site.cameras
        line = camera.lines[0].model_copy(update={"end": (0.4, 0)})
        cameras = (camera.model_copy(update={"lines": (line,)}),)
        harness.apply_site(harness.site.model_copy(update={"cameras": cameras}))
        stop_cause = wait_until(lambda: harness.send_frames() or get_recording(harness).stop_cause)
    assert stop_cause == "the line 'door' was redrawn"


def test_frames_in_flight_at_deletion_are_removed(harness, media):
    start_recording(harness)
    with harness.run_replica(media=media) as service:
        send_recorded_frames(harness, service, 5)
        with harness.database.write() as connection:
            update_recording(connection, "first", expires_at=time.time(), is_closed=True)
        media.delete_collection("recording-first")
    assert list(media.directory.iterdir()) == []
