"""HTTP sources that are not a plain stream: snapshot addresses and fragmented MP4."""

import base64
import io
import itertools
import time
from contextlib import closing

import av
import cv2
import numpy as np
import pytest

from crowdgauge.errors import UserError
from crowdgauge.video.sources import snapshots
from crowdgauge.video.sources.camera_errors import UnauthorizedError
from tests.support.cameras import FakeServer
from tests.support.footage import write_video
from tests.video.sources.test_live import iterate_frames, read_frames

LOGIN_HEADER = b"Authorization: Basic " + base64.b64encode(b"cam:p@dlock")


def create_gray_image(step):
    return np.full((90, 160, 3), 20 + 10 * (step % 20), np.uint8)


def create_snapshot_handler(responses):
    """Answer each logged-in request with the next of `responses`: a step, or a status line."""

    def handle_connection(file):
        request = list(iter(lambda: file.readline().strip(), b""))
        assert b"#" not in request[0]
        response = next(responses) if LOGIN_HEADER in request else "401 No"
        if isinstance(response, str):
            file.write(f'HTTP/1.0 {response}\r\nWWW-Authenticate: Basic realm="r"\r\n\r\n'.encode())
            return
        jpeg = cv2.imencode(".jpg", create_gray_image(response))[1].tobytes()
        headers = b"HTTP/1.0 200 OK\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
        file.write(headers % len(jpeg) + jpeg)

    return handle_connection


def get_snapshot_url(server, path="snapshot.jpg"):
    return f"http://cam:p%40dlock@127.0.0.1:{server.port}/{path}"


def read_step(frame):
    return round((frame.to_frame().pixels.mean() - 20) / 10)


@pytest.mark.parametrize("path", ["snapshot.jpg", "cgi-bin/snapshot.cgi?channel=1"])
def test_snapshot_address_is_polled_through_busy_responses(path):
    responses = itertools.chain([0, 1, "503 Busy"], itertools.count(2))
    with FakeServer(create_snapshot_handler(responses)) as server:
        frames = read_frames(4, get_snapshot_url(server, path))
    assert [(frame.index, read_step(frame)) for frame in frames] == [(n, n) for n in range(4)]
    assert frames[-1].time - frames[1].time >= 0.1


@pytest.mark.parametrize(
    ("status", "error_type", "expected_request_count"),
    [("403 No", UnauthorizedError, 1), ("503 Busy", UserError, 4)],
)
def test_failing_snapshot_address_raises(status, error_type, expected_request_count, monkeypatch):
    monkeypatch.setattr(snapshots, "_RETRY_DELAY_SECONDS", 0)
    responses = iter([0, *[status] * 10])
    with (
        FakeServer(create_snapshot_handler(responses)) as server,
        pytest.raises(UserError) as raised,
    ):
        read_frames(2, get_snapshot_url(server))
    assert (raised.type, raised.value.__context__) == (error_type, None)
    assert 10 - len(list(responses)) == expected_request_count


def test_cached_snapshot_is_a_keyframe_only_once_frozen(monkeypatch):
    monkeypatch.setattr(snapshots, "_REPEAT_INTERVAL_SECONDS", 0.25)
    with (
        FakeServer(create_snapshot_handler(itertools.repeat(0))) as server,
        closing(iterate_frames(get_snapshot_url(server))) as frames,
    ):
        first_frame, repeated_frame = next(frames), next(frames)
        monkeypatch.setattr(snapshots, "FROZEN_SECONDS", 0)
        assert next(frames).follows_keyframe
    assert repeated_frame.time - first_frame.time >= 0.25
    assert (first_frame.follows_keyframe, repeated_frame.follows_keyframe) == (True, False)


@pytest.fixture(scope="module")
def mp4_files(tmp_path_factory):
    """The same video as an ordinary MP4, and as one with a fragment per frame."""
    path = tmp_path_factory.mktemp("mp4") / "a.mp4"
    write_video(path, map(create_gray_image, range(40)))
    buffer, options = io.BytesIO(), {"movflags": "empty_moov+frag_every_frame+default_base_moof"}
    with av.open(path) as source, av.open(buffer, "w", "mp4", container_options=options) as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                output.mux(packet)
    return {"ordinary": path.read_bytes(), "fragmented": buffer.getvalue()}


def create_mp4_handler(data, has_length):
    def handle_connection(file):
        list(iter(lambda: file.readline().strip(), b""))
        file.write(b'HTTP/1.1 200 OK\r\nContent-Type: video/mp4; codecs="avc1.64000b"\r\n')
        if has_length:
            file.write(b"Content-Length: %d\r\n\r\n%s" % (len(data), data))
            return
        file.write(b"Transfer-Encoding: chunked\r\n\r\n")
        for start in range(0, len(data), 128):
            chunk = data[start : start + 128]
            file.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            time.sleep(0.01)
        file.read()

    return handle_connection


def test_live_fragmented_mp4_is_a_stream(mp4_files):
    with FakeServer(create_mp4_handler(mp4_files["fragmented"], has_length=False)) as server:
        frames = read_frames(3, f"http://127.0.0.1:{server.port}/api/stream.mp4?src=a", fps=120)
    steps = [read_step(frame) for frame in frames]
    assert steps == sorted(set(steps))
    assert abs(frames[0].time - time.time()) < 60


@pytest.mark.parametrize(
    ("name", "has_length"), [("fragmented", True), ("ordinary", True), ("ordinary", False)]
)
def test_mp4_file_on_web_server_is_a_recording(mp4_files, name, has_length):
    with (
        FakeServer(create_mp4_handler(mp4_files[name], has_length)) as server,
        pytest.raises(UserError, match="is a recording"),
    ):
        read_frames(1, f"http://127.0.0.1:{server.port}/a.mp4")
