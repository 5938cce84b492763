"""The Redis transport against a server that is idle, paused, restarted or persistent."""

import pytest
import redis

from crowdgauge.errors import UserError
from crowdgauge.transport.base import START_OFFSET, EncodedState, TransportError
from crowdgauge.transport.redis_client import SOCKET_TIMEOUT_SECONDS
from crowdgauge.transport.redis_streams import RedisTransport
from crowdgauge.video.frame_codec import JpegCodec
from tests.support.servers import Redis
from tests.transport.test_contract import fill_stream, make_message, read_sequences


@pytest.fixture
def transport(redis_server):
    return RedisTransport(redis_server.url, JpegCodec)


def test_idle_read_can_exceed_socket_timeout(transport):
    assert transport.read_frames({"a": START_OFFSET}, 1, SOCKET_TIMEOUT_SECONDS + 0.5) == {}


def test_paused_server_times_out_and_recovers(transport, redis_server):
    fill_stream(transport, "a", 1)
    redis_server.pause()
    with pytest.raises(TransportError, match="Redis is unavailable: Timeout"):
        transport.read_frames({"b": START_OFFSET}, 1, 600)
    redis_server.resume()
    assert read_sequences(transport, "a") == [1]


def test_offsets_continue_after_restart(transport, redis_server):
    fill_stream(transport, "a", 2)
    redis_server.kill()
    with pytest.raises(TransportError):
        transport.publish_frame("a", make_message(1, 3), 10)
    redis_server.start()
    assert transport.publish_frame("a", make_message(1, 4), 10)
    assert read_sequences(transport, "a", make_message(1, 2).offset) == [4]


def test_every_key_expires(transport, redis_server):
    fill_stream(transport, "a", 1)
    transport.put_states({"a": EncodedState(1, b"")})
    client = redis.Redis.from_url(redis_server.url)
    assert [client.ttl(key) > 0 for key in client.scan_iter()] == [True, True]


@pytest.mark.parametrize("options", [("--save", "60 1"), ("--appendonly", "yes")])
def test_persistent_server_is_rejected_unless_allowed(options):
    with Redis(*options) as server:
        default_transport = RedisTransport(server.url, JpegCodec)
        for _ in range(2):
            with pytest.raises(TransportError, match="write camera frames to its disk"):
                fill_stream(default_transport, "a", 1)
        fill_stream(RedisTransport(server.url, JpegCodec, allow_persistence=True), "a", 1)


def test_password_authenticates_and_is_not_leaked():
    with Redis("--requirepass", "right@one") as server:
        fill_stream(RedisTransport(server.url.replace("//", "//:right%40one@"), JpegCodec), "a", 1)
        with pytest.raises(TransportError, match="invalid username-password") as exc_info:
            RedisTransport(server.url.replace("//", "//:wrong-one@"), JpegCodec).check_connection()
    assert "wrong-one" not in str(exc_info.value)


@pytest.mark.parametrize(
    "url",
    [
        "127.0.0.1:6379",
        "redis://:hunter/2@127.0.0.1",
        *(f"redis://:123{delimiter}hunter@127.0.0.1" for delimiter in "/?#"),
    ],
)
def test_malformed_url_is_rejected_without_leaking_password(url):
    with pytest.raises(UserError, match="must look like redis://") as exc_info:
        RedisTransport(url, JpegCodec)
    assert "hunter" not in str(exc_info.value)


def test_url_option_can_contain_at_sign():
    with Redis("--requirepass", "p@ss") as server:
        transport = RedisTransport(f"{server.url}?password=p@ss", JpegCodec)
        assert transport.get_states(["hall"]) == {}
        transport.close()
