"""The contract that both transport implementations satisfy."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from crowdgauge.transport.base import (
    START_OFFSET,
    EncodedState,
    FrameMessage,
    ReaderReport,
    StreamOffset,
)
from crowdgauge.transport.in_process import InProcessTransport
from crowdgauge.transport.redis_streams import RedisTransport
from crowdgauge.video.frame_codec import JpegCodec
from crowdgauge.vision.frame import Frame


@pytest.fixture(params=["in-process", "redis"])
def transport(request):
    if request.param == "in-process":
        yield InProcessTransport()
    else:
        with closing(
            RedisTransport(request.getfixturevalue("redis_server").url, JpegCodec)
        ) as redis_transport:
            yield redis_transport


def make_message(fencing_token, sequence, traceparent=None, **frame_fields):
    pixels = np.full((36, 64, 3), (200, 90, 20), np.uint8)
    frame = Frame(pixels, 1.8e9 + sequence / 7, sequence, (1280, 720), **frame_fields)
    return FrameMessage(StreamOffset(fencing_token, sequence), frame, 1.8e9 + 0.123456, traceparent)


def fill_stream(transport, camera_id, frame_count, max_frames=100):
    for sequence in range(1, frame_count + 1):
        assert transport.publish_frame(camera_id, make_message(1, sequence), max_frames)


def read_sequences(transport, camera_id, after=START_OFFSET, limit=100):
    messages = transport.read_frames({camera_id: after}, limit, 0).get(camera_id, [])
    return [message.offset.sequence for message in messages]


def test_message_round_trips(transport):
    sent = make_message(
        1_800_000_000, 3, "00-trace-span-01", reference_frame_index=2, tamper_kind="moved"
    )
    transport.publish_frame("hall:ü", sent, 10)
    (received,) = transport.read_frames({"hall:ü": START_OFFSET}, 10, 0)["hall:ü"]
    for field in ("offset", "received_time", "traceparent"):
        assert getattr(received, field) == getattr(sent, field)
    for field in ("time", "index", "source_size", "file", "is_unchanged", "tamper_kind"):
        assert getattr(received.frame, field) == getattr(sent.frame, field)
    np.testing.assert_allclose(received.frame.pixels, sent.frame.pixels, atol=2)


def test_read_starts_after_offset_and_removes_nothing(transport):
    fill_stream(transport, "a", 5)
    assert read_sequences(transport, "a", StreamOffset(1, 2), limit=2) == [3, 4]
    assert read_sequences(transport, "a") == [1, 2, 3, 4, 5]
    assert read_sequences(transport, "a", StreamOffset(1, 5)) == []


def test_read_returns_multiple_cameras(transport):
    fill_stream(transport, "a", 2)
    fill_stream(transport, "b", 1)
    messages = transport.read_frames(
        {"a": START_OFFSET, "b": START_OFFSET, "silent": START_OFFSET}, 10, 0
    )
    assert {camera_id: len(frames) for camera_id, frames in messages.items()} == {"a": 2, "b": 1}


def test_read_blocks_until_frame_arrives(transport):
    assert transport.read_frames({"a": START_OFFSET}, 1, 0.05) == {}
    with ThreadPoolExecutor() as executor:
        future = executor.submit(
            transport.read_frames, {"a": START_OFFSET, "b": START_OFFSET}, 1, 600
        )
        time.sleep(0.1)
        fill_stream(transport, "b", 1)
        assert list(future.result(60)) == ["b"]


def test_stale_reader_is_fenced_off(transport):
    assert transport.publish_frame("a", make_message(2, 1), 10)
    assert not transport.publish_frame("a", make_message(1, 99), 10)
    assert not transport.publish_frame("a", make_message(2, 1), 10)
    assert transport.get_latest_frame("a").offset == (2, 1)


def test_stream_is_bounded_by_max_frames(transport):
    fill_stream(transport, "a", 9, max_frames=3)
    assert read_sequences(transport, "a") == [7, 8, 9]


def test_trim_keeps_committed_frame(transport):
    fill_stream(transport, "a", 4)
    transport.trim_frames({"a": StreamOffset(1, 4), "silent": StreamOffset(1, 1)})
    assert read_sequences(transport, "a") == [4]
    assert transport.get_latest_frame("silent") is None


def test_lower_fencing_token_does_not_overwrite_state(transport):
    transport.put_states({"a": EncodedState(10, b"new \xff owner"), "b": EncodedState(1, b"")})
    transport.put_states({"a": EncodedState(9, b"paused owner"), "b": EncodedState(1, b"later")})
    expected = {"a": EncodedState(10, b"new \xff owner"), "b": EncodedState(1, b"later")}
    assert transport.get_states(["a", "b", "c"]) == expected


def test_lower_fencing_token_does_not_overwrite_report(transport):
    report = ReaderReport(2, "unauthorized", "wrong password", 5.5)
    transport.put_reports({"a": report})
    transport.put_reports({"a": ReaderReport(1, "online", None, 6.0)})
    assert transport.get_reports(["a", "b"]) == {"a": report}


def test_latest_max_frame_size_wins(transport):
    transport.put_max_frame_sizes({"a": 1280})
    transport.put_max_frame_sizes({"a": 960})
    assert transport.get_max_frame_sizes(["a", "b"]) == {"a": 960}


def test_remove_camera_deletes_all_values(transport):
    fill_stream(transport, "a", 1)
    transport.put_states({"a": EncodedState(1, b"x")})
    transport.put_reports({"a": ReaderReport(1, "online", None, 0)})
    transport.put_max_frame_sizes({"a": 960})
    transport.remove_camera("a")
    stored_values = [
        transport.get_states(["a"]),
        transport.get_reports(["a"]),
        transport.get_max_frame_sizes(["a"]),
    ]
    assert (transport.get_latest_frame("a"), stored_values) == (None, [{}, {}, {}])


def test_empty_arguments_are_accepted(transport):
    transport.put_states({})
    transport.trim_frames({})
    assert (transport.get_states([]), transport.read_frames({}, 1, 0)) == ({}, {})


def test_only_redis_transport_is_blocking(transport):
    assert transport.is_blocking == isinstance(transport, RedisTransport)
