"""One ingest replica against cameras that stream, fail and recover."""

import time
from itertools import count, pairwise

import numpy as np
import redis

from crowdgauge.transport.base import START_OFFSET
from crowdgauge.transport.redis_streams import RedisTransport
from crowdgauge.video.frame_codec import JpegCodec
from tests.ingest.replicas import IngestReplica
from tests.support.cameras import FakeServer, create_rtsp_handler, publish_recordings
from tests.support.footage import render_lobby_frames, write_video
from tests.support.ports import allocate_port
from tests.support.servers import Rtsp
from tests.support.waiting import wait_until
from tests.video.sources.test_http import create_snapshot_handler, get_snapshot_url


def test_failing_cameras_log_cause_once_and_are_isolated(ingest, small_mp4, tmp_path, caplog):
    (tmp_path / "notes.mp4").write_text("Dear all,\n" * 300)
    ingest.put_camera("refused", f"rtsp://127.0.0.1:{allocate_port()}/a")
    ingest.put_camera("notes", tmp_path / "notes.mp4")
    ingest.put_camera("working", small_mp4)
    assert "connection was refused" in ingest.wait_for_status("refused", "offline").cause
    assert "is not a video" in ingest.wait_for_status("notes", "offline").cause
    wait_until(lambda: ingest.get_metric("failures_total", "refused") >= 3)
    assert ingest.read_next_frame("working").frame.source_size == (160, 90)
    assert [ingest.get_metric("online", name) for name in ("working", "refused")] == [1, 0]
    assert sorted(record.camera for record in caplog.records) == ["notes", "refused"]


def test_snapshot_camera_stays_online_and_is_rotated(ingest):
    with FakeServer(create_snapshot_handler(count())) as server:
        ingest.put_camera("a", get_snapshot_url(server), rotate=90)
        ingest.wait_for_status("a", "online")
        frames = [ingest.read_next_frame("a").frame for _ in range(3)]
        assert ingest.get_metric("failures_total", "a") == 0
    assert {(frame.source_size, frame.pixels.shape) for frame in frames} == {
        ((90, 160), (160, 90, 3))
    }


def test_unresponsive_cameras_go_offline_and_recover(ingest, rtsp_server, small_mp4):
    url = rtsp_server.serve_recording("a", small_mp4)
    settings_by_id = {"tcp": {}, "udp": {"transport": "udp"}}
    with FakeServer() as silent_server:
        ingest.put_camera("silent", f"rtsp://127.0.0.1:{silent_server.port}/a")
        for name, settings in settings_by_id.items():
            ingest.put_camera(name, url, **settings)
        for name in settings_by_id:
            ingest.wait_for_status(name, "online")
        rtsp_server.pause()
        for name in ("silent", *settings_by_id):
            assert (
                ingest.wait_for_status(name, "offline").cause == "the camera sent nothing for 8 s"
            )
        wait_until(lambda: silent_server.connection_count > 1)
    rtsp_server.restart()
    for name in settings_by_id:
        ingest.wait_for_status(name, "online")
        assert ingest.read_next_frame(name)


def test_frames_stay_ordered_across_camera_restart(ingest, rtsp_server, small_mp4):
    ingest.put_camera("a", rtsp_server.serve_recording("a", small_mp4))
    ingest.wait_for_status("a", "online")
    rtsp_server.kill()
    ingest.wait_for_status("a", "offline")
    rtsp_server.start()
    ingest.read_next_frame("a")
    messages = ingest.transport.read_frames({"a": START_OFFSET}, 1000, 0)["a"]
    for previous_message, next_message in pairwise(messages):
        assert next_message.offset.sequence == previous_message.offset.sequence + 1
        assert next_message.frame.time > previous_message.frame.time


def test_rejected_password_is_not_retried_until_changed(ingest, rtsp_server, small_mp4):
    url = rtsp_server.serve_recording("a", small_mp4)
    wrong_url = url.replace(rtsp_server.password, "wrong")
    ingest.put_camera("a", wrong_url)
    assert "password" in ingest.wait_for_status("a", "unauthorized").cause
    ingest.put_camera("a", wrong_url, name="Renamed", fps=5)
    ingest.put_camera("clock", small_mp4)
    wait_until(lambda: (ingest.get_metric("frames_total", "clock") or 0) > 20)
    assert ingest.get_metric("failures_total", "a") == 1
    ingest.put_camera("a", url)
    assert ingest.read_next_frame("a")


def test_secrets_are_absent_from_logs_and_redis(database, redis_server, small_mp4, caplog, capfd):
    caplog.set_level("DEBUG", "crowdgauge")
    with (
        Rtsp("first.last", "hunter2 @/#") as server,
        FakeServer(create_rtsp_handler("400 No")) as rejecting_server,
        IngestReplica(database, RedisTransport(redis_server.url, JpegCodec)) as ingest,
    ):
        ingest.put_camera("working", server.serve_recording("a", small_mp4) + "?token=hunter2")
        ingest.put_camera(
            "refused", f"rtsp://me:hunter2 @/#@127.0.0.1:{rejecting_server.port}/?token=hunter2"
        )
        ingest.wait_for_status("working", "online")
        ingest.wait_for_status("refused", "offline")
    client = redis.Redis.from_url(redis_server.url)
    stored_values = [
        (key, client.xrange(key) if b":frames:" in key else client.get(key))
        for key in client.scan_iter()
    ]
    assert "refused" in caplog.text
    assert "hunter2" not in repr([stored_values, caplog.text, capfd.readouterr()])


def test_static_camera_stays_online_between_sparse_keyframes(ingest, rtsp_server, tmp_path):
    static_frames = [next(render_lobby_frames(1))[::4, ::4]] * 60
    recording = write_video(tmp_path / "a.ts", static_frames, fps=1, options={"g": "60"})
    intro_recording = write_video(tmp_path / "b.ts", static_frames[:3], fps=1, options={"g": "1"})
    with publish_recordings(rtsp_server.get_url("early"), intro_recording, recording) as url:
        ingest.put_camera("early", url)
        ingest.wait_for_status("early", "online")
        frames = [ingest.read_next_frame("early").frame for _ in range(4)]
        ingest.put_camera("late", url)
        wait_until(lambda: ingest.wait_for_status("late", "connecting").cause)
        assert "keyframe" in ingest.wait_for_status("late", "connecting").cause
        assert ingest.wait_for_status("early", "online")
        assert [ingest.get_metric("failures_total", name) for name in ("early", "late")] == [0, 0]
    assert [frame.tamper_kind for frame in frames] == [None] * 4
    assert frames[-1].is_unchanged


def test_twenty_streams_keep_their_frame_rate(ingest, rtsp_server, small_mp4):
    url, camera_ids = (
        rtsp_server.serve_recording("a", small_mp4),
        [f"c{number}" for number in range(20)],
    )
    for name in camera_ids:
        ingest.put_camera(name, url)
    for name in camera_ids:
        wait_until(lambda name=name: (ingest.get_metric("frames_total", name) or 0) >= 30)
    for messages in ingest.transport.read_frames(
        dict.fromkeys(camera_ids, START_OFFSET), 30, 0
    ).values():
        assert np.median(np.diff([message.frame.index for message in messages])) == 1


def test_slow_reader_skips_frames_and_sequence_numbers(ingest, rtsp_server, small_mp4, monkeypatch):
    publish_frame = ingest.transport.publish_frame
    monkeypatch.setattr(
        ingest.transport, "publish_frame", lambda *args: time.sleep(0.5) or publish_frame(*args)
    )
    ingest.put_camera("a", rtsp_server.serve_recording("a", small_mp4))
    wait_until(lambda: ingest.get_metric("dropped_frames_total", "a"))
    assert ingest.read_next_frame("a").offset.sequence > ingest.get_metric("frames_total", "a") + 1


def test_requested_frame_size_applies_unless_max_side_is_set(ingest, tmp_path):
    large_frames = [pixels.repeat(2, 0).repeat(2, 1) for pixels in render_lobby_frames(0.3)]
    path = write_video(tmp_path / "a.mp4", large_frames)

    def read_frame_width():
        return ingest.read_next_frame("a").frame.pixels.shape[1]

    ingest.put_camera("a", path)
    assert read_frame_width() == 640
    ingest.transport.put_max_frame_sizes({"a": 960})
    wait_until(lambda: read_frame_width() == 960)
    ingest.put_camera("a", path, max_side=320)
    wait_until(lambda: read_frame_width() == 320)


def test_source_change_keeps_stream_and_fencing_token(ingest, small_mp4, tmp_path):
    ingest.put_camera("a", small_mp4)
    first_message = ingest.read_next_frame("a")
    ingest.put_camera(
        "a", write_video(tmp_path / "black.mp4", [np.zeros((90, 160, 3), np.uint8)] * 5)
    )
    wait_until(lambda: ingest.read_next_frame("a").frame.tamper_kind == "covered")
    assert ingest.read_next_frame("a").offset.fencing_token == first_message.offset.fencing_token
    assert ingest.get_metric("dropped_frames_total", "a") == 0


def test_removed_camera_is_disconnected(ingest, rtsp_server, small_mp4):
    ingest.put_camera("a", rtsp_server.serve_recording("a", small_mp4))
    wait_until(lambda: rtsp_server.count_readers("a") == 1)
    ingest.remove_camera("a")
    wait_until(lambda: rtsp_server.count_readers("a") == 0)
    assert ingest.get_metric("frames_total", "a") is None
