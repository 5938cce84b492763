"""Live sources: a real RTSP server, files, and servers that return errors."""

import base64
import gc
import hashlib
import threading
import time
import traceback
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from types import SimpleNamespace
from urllib.parse import quote

import av
import cv2
import numpy as np
import psutil
import pytest

from crowdgauge.config import Source
from crowdgauge.demo.source import render_demo_frames
from crowdgauge.errors import UserError
from crowdgauge.video.sampling import FrameSampler
from crowdgauge.video.sources import network
from crowdgauge.video.sources.camera_errors import UnauthorizedError
from crowdgauge.video.sources.live import read_live_source
from tests.support.cameras import FakeServer, create_rtsp_handler, publish_recordings
from tests.support.footage import render_lobby_frames, write_video
from tests.support.ports import allocate_port
from tests.support.servers import Rtsp


def iterate_frames(source, fps=10, transport="tcp"):
    stream = read_live_source(
        Source.parse(str(source)),
        FrameSampler(fps),
        threading.Event(),
        transport,
        demo_source=render_demo_frames,
    )
    with closing(stream):
        yield from filter(None, stream)


def read_frames(count, *args, **kwargs):
    with closing(iterate_frames(*args, **kwargs)) as frames:
        return list(islice(frames, count))


def render_small_lobby(seconds, size=(160, 90), fps=10):
    return [cv2.resize(pixels, size) for pixels in render_lobby_frames(seconds, fps)]


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_rtsp_frames_are_sampled_with_unix_time(transport, rtsp_server, lobby_mp4):
    start_time = time.time()
    frames = read_frames(8, rtsp_server.serve_recording("lobby", lobby_mp4), 5, transport)
    times = [frame.time for frame in frames]
    assert start_time < times[0] < times[-1] <= time.time()
    assert np.median(np.diff([frame.index for frame in frames])) == 2
    assert frames[0].follows_keyframe
    assert frames[-1].to_frame(320).pixels.shape == (180, 320, 3)


def test_packet_batching_does_not_delay_sampled_frames(monkeypatch, tmp_path):
    write_video(
        path := tmp_path / "camera.ts", render_small_lobby(3, fps=25), 25, options={"bf": "0"}
    )
    received_packets = []

    def demux_packets(_stream):
        for packet in container.demux(video=0):
            received_packets.append(packet)
            yield packet

    clock = SimpleNamespace(
        time=lambda: 1000 + len(received_packets) / 25, monotonic=time.monotonic
    )
    monkeypatch.setattr(network, "time", clock)
    with av.open(path) as container:
        camera = SimpleNamespace(
            streams=container.streams, format=container.format, duration=None, demux=demux_packets
        )
        frames = filter(None, network._decode_stream(camera, FrameSampler(10)))
        sampled_indexes = [(frame.index, len(received_packets) - 1) for frame in frames]
    expected_sampler = FrameSampler(10)
    assert sampled_indexes == [
        (index, index) for index in range(75) if expected_sampler.sample_frame(index / 25)
    ]


@pytest.mark.parametrize(
    "settings", [{"options": {"bf": "2", "b_strategy": "0"}}, {"codec": "libx265"}], ids=str
)
def test_b_frames_and_h265_arrive_in_order(settings, rtsp_server, tmp_path):
    ramp_images = [np.full((90, 160, 3), 20 + 5 * step, np.uint8) for step in range(40)]
    recording = write_video(tmp_path / "a.ts", ramp_images, **settings)
    with publish_recordings(rtsp_server.get_url("live"), recording) as url:
        frames = read_frames(12, url, fps=100)
    steps = np.diff([round((frame.to_frame().pixels.mean() - 20) / 5) for frame in frames]) % 40
    assert (np.median(steps), steps.max() < 10) == (1, True)


def test_rejected_transport_is_reported(lobby_mp4):
    with (
        Rtsp(rtspTransports=["tcp"]) as server,
        pytest.raises(UserError, match="rejected the transport"),
    ):
        read_frames(1, server.serve_recording("lobby", lobby_mp4), transport="udp")


def test_live_resolution_change_is_handled(rtsp_server, tmp_path):
    sizes = [(160, 90), (320, 180)]
    segments = [
        write_video(tmp_path / f"{size[0]}.ts", render_small_lobby(1, size)) for size in sizes
    ]
    with publish_recordings(rtsp_server.get_url("live"), *segments) as url:
        frames = read_frames(22, url)
    assert {frame.size for frame in frames} == set(sizes)
    assert {frame.to_frame(160).pixels.shape for frame in frames} == {(90, 160, 3)}


def test_mjpeg_over_http_uses_arrival_time():
    jpeg = cv2.imencode(".jpg", render_small_lobby(0.1)[0])[1].tobytes()

    def stream_mjpeg(file):
        file.write(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=x\r\n\r\n")
        while True:
            part_header = b"--x\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(
                jpeg
            )
            file.write(part_header + jpeg + b"\r\n")
            time.sleep(0.2)

    with FakeServer(stream_mjpeg) as server:
        frames = read_frames(6, f"http://127.0.0.1:{server.port}/video", fps=100)
    assert np.median(np.diff([frame.time for frame in frames])) > 0.1  # FFmpeg assumes 0.04.


@pytest.mark.parametrize("encode", [str, partial(quote, safe="")], ids=["raw", "encoded"])
def test_password_with_special_characters_connects(encode, lobby_mp4):
    with Rtsp("first.last", "p@s/#?% +") as server:
        server.serve_recording("lobby", lobby_mp4)
        credentials = f"first.last:{encode(server.password)}"
        assert read_frames(1, f"rtsp://{credentials}@127.0.0.1:{server.port}/lobby?token=a%2Fb")


@pytest.mark.parametrize("scheme", ["Basic", "Digest"])
def test_password_with_colon_is_not_truncated(scheme):
    # mediamtx does not accept such a password, so the test checks the Authorization header.
    password, received_lines = "a:b@c/#?% +", []
    challenge_handler = create_rtsp_handler(
        f'401 No\r\nWWW-Authenticate: {scheme} realm="r", nonce="n"', received_lines
    )
    with FakeServer(challenge_handler) as server, pytest.raises(UnauthorizedError):
        read_frames(1, f"rtsp://first.last:{password}@127.0.0.1:{server.port}/a")

    def compute_md5(text):
        return hashlib.md5(text.encode()).hexdigest()

    request = compute_md5(f"OPTIONS:rtsp://127.0.0.1:{server.port}/a")
    expected_tokens = {
        "Basic": base64.b64encode(f"first.last:{password}".encode()).decode(),
        "Digest": compute_md5(f"{compute_md5(f'first.last:r:{password}')}:n:{request}"),
    }
    (authorization,) = (
        line.decode() for line in received_lines if line.startswith(b"Authorization")
    )
    assert expected_tokens[scheme] in authorization


@pytest.mark.parametrize(
    ("handler", "error_type", "message_pattern"),
    [
        (
            create_rtsp_handler('401 No\r\nWWW-Authenticate: Basic realm="x"'),
            UnauthorizedError,
            "password",
        ),
        (create_rtsp_handler("403 No"), UnauthorizedError, "does not let this user"),
        (create_rtsp_handler("404 No"), UserError, "no stream at that path"),
        (create_rtsp_handler("400 No"), UserError, "check the stream's path"),
        (create_rtsp_handler("503 Busy"), UserError, "5XX"),
        (lambda file: file.readline(), UserError, "not a video stream|closed the connection"),
        (None, UserError, "connection was refused"),
    ],
)
def test_connection_error_omits_password(handler, error_type, message_pattern, capfd):
    secret = "hunter2"
    with FakeServer(handler) as server, pytest.raises(UserError, match=message_pattern) as raised:
        port = server.port if handler else allocate_port()
        read_frames(1, f"rtsp://admin:{secret}@127.0.0.1:{port}/?t={secret}")
    assert raised.type is error_type
    assert raised.value.__context__ is None
    assert secret not in "".join([*traceback.format_exception(raised.value), *capfd.readouterr()])


def test_500_reconnections_leak_no_resources(rtsp_server, tmp_path):
    recording = write_video(
        tmp_path / "a.mp4", render_small_lobby(0.2, fps=100), 100, options={"g": "1"}
    )
    working_url = rtsp_server.serve_recording("quick", recording)
    sources = [
        working_url,
        working_url,
        f"{working_url}-not",
        f"rtsp://127.0.0.1:{allocate_port()}/refused",
    ]

    def measure_resource_usage(reconnection_count):
        frame_count = 0
        for attempt_index in range(reconnection_count):
            with suppress(UserError):
                frame_count += read_frames(1, sources[attempt_index % 4])[0].to_frame().index >= 0
        assert frame_count == reconnection_count / 2
        process = psutil.Process()
        return np.array([process.num_fds(), process.num_threads(), process.memory_info().rss / 1e6])

    gc.collect()
    gc.disable()  # A reader must be freed by reference counting, since a collection may come late.
    try:
        baseline = measure_resource_usage(40)
        leaked_descriptors, leaked_threads, leaked_megabytes = (
            measure_resource_usage(500) - baseline
        )
    finally:
        gc.enable()
    assert leaked_descriptors <= 0
    assert leaked_threads <= 0
    assert leaked_megabytes < 10


def test_file_loops_in_real_time(tmp_path):
    start_time = time.time()
    frames = read_frames(12, write_video(tmp_path / "a.mp4", render_small_lobby(0.5)))
    assert [frame.index for frame in frames] == list(range(12))
    assert start_time <= frames[0].time < frames[-1].time <= time.time()
    assert time.time() - start_time >= 1.1
    assert np.array_equal(frames[1].to_frame().pixels, frames[11].to_frame().pixels)


def test_image_source_repeats_indefinitely(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), render_small_lobby(0.1)[0])
    frames = read_frames(2, tmp_path / "a.png", fps=0.45)
    assert [frame.size for frame in frames] == [(160, 90)] * 2


def test_demo_source_renders_lobby():
    for frame, pixels in zip(read_frames(3, "demo"), render_lobby_frames(0.3), strict=True):
        assert cv2.PSNR(frame.to_frame().pixels, pixels) > 60


def test_webcam_yields_rgb_until_disconnected(monkeypatch, tmp_path):
    red_image = np.full((90, 160, 3), (250, 0, 0), np.uint8)
    device = cv2.VideoCapture(str(write_video(tmp_path / "a.avi", [red_image] * 3)))
    monkeypatch.setattr(cv2, "VideoCapture", {1: device, 0: cv2.VideoCapture()}.get)
    frames = iterate_frames("webcam:1")
    np.testing.assert_allclose(next(frames).to_frame().pixels, red_image, atol=4)
    with pytest.raises(UserError, match="webcam 1 stopped sending"):
        list(frames)
    with pytest.raises(UserError, match="cannot open webcam 0"):
        read_frames(1, "webcam")
