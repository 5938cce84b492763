"""Redis server validation, and recovery when the address moves to another server."""

import socket
import socketserver
import threading
from contextlib import closing, contextmanager, suppress

import pytest
import redis

from crowdgauge.transport import redis_client
from crowdgauge.transport.base import TransportError
from crowdgauge.transport.redis_streams import RedisTransport
from crowdgauge.video.frame_codec import JpegCodec
from tests.support.ports import allocate_port
from tests.support.process import Process
from tests.support.servers import Redis
from tests.support.tools import get_tool_path
from tests.system.services import CROWDGAUGE
from tests.transport.test_contract import fill_stream, make_message, read_sequences

CONFIG_RENAMED = ("--rename-command", "CONFIG", "")
CONFIG_AND_INFO_DENIED = ("--user", "default", "on", "nopass", "~*", "+@all", "-@dangerous")


def run_command(server, *arguments):
    with redis.Redis.from_url(server.url) as client:
        return client.execute_command(*arguments)


def create_oldest_redis(*options):
    server = Redis(*options)
    server.args[0] = get_tool_path("redis-server", "redis-server 6.2.*")
    return server


@contextmanager
def serve_proxy(get_target_port):
    """Yield a URL whose new connections go to `get_target_port()`. Open ones stay as they are."""

    def copy_bytes(source, destination):
        with suppress(OSError):
            while data := source.recv(65536):
                destination.sendall(data)
            destination.shutdown(socket.SHUT_WR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", get_target_port())) as target:
                threading.Thread(
                    target=copy_bytes, args=(self.request, target), daemon=True
                ).start()
                copy_bytes(target, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"redis://127.0.0.1:{proxy.server_address[1]}"
        finally:
            proxy.shutdown()


@pytest.mark.parametrize("options", [CONFIG_RENAMED, CONFIG_AND_INFO_DENIED])
def test_hidden_settings_require_persistence_option(options):
    with Redis(*options) as server:
        with pytest.raises(TransportError, match="persistence=off"):
            fill_stream(RedisTransport(server.url, JpegCodec), "a", 1)
        assert run_command(server, "DBSIZE") == 0
        fill_stream(RedisTransport(f"{server.url}?persistence=off", JpegCodec), "a", 1)
        fill_stream(RedisTransport(server.url, JpegCodec, allow_persistence=True), "b", 1)
        assert run_command(server, "DBSIZE") == 2


@pytest.mark.parametrize("options", [("--appendonly", "yes", *CONFIG_RENAMED), ("--save", "60 1")])
def test_persistence_option_contradicted_by_server_is_rejected(options):
    with Redis(*options) as server, pytest.raises(TransportError, match="to its disk"):
        fill_stream(RedisTransport(f"{server.url}?persistence=off", JpegCodec), "a", 1)


def test_persistence_enabled_at_run_time_is_detected(redis_server, monkeypatch):
    monkeypatch.setattr(redis_client, "RECHECK_INTERVAL_SECONDS", 0)
    transport = RedisTransport(redis_server.url, JpegCodec)
    fill_stream(transport, "a", 1)
    run_command(redis_server, "CONFIG", "SET", "save", "60 1")
    for _ in range(2):
        with pytest.raises(TransportError, match="to its disk"):
            transport.publish_frame("a", make_message(1, 2), 10)


@pytest.mark.parametrize("options", [("--save", 60, 1), ("--appendonly", "yes")])
def test_persistence_is_detected_on_redis_6_2(options):
    with create_oldest_redis(*options) as server, pytest.raises(TransportError, match="its disk"):
        fill_stream(RedisTransport(server.url, JpegCodec), "a", 1)


def test_redis_6_2_is_supported():
    with create_oldest_redis() as server:
        transport = RedisTransport(server.url, JpegCodec)
        fill_stream(transport, "a", 3)
        transport.trim_frames({"a": make_message(1, 2).offset})
        assert read_sequences(transport, "a") == [2, 3]


@pytest.mark.parametrize("allow_persistence", [False, True])
def test_publishing_resumes_after_failover(allow_persistence):
    with Redis() as old_primary, Redis() as new_primary:
        ports = [old_primary.port]
        with (
            serve_proxy(lambda: ports[-1]) as url,
            closing(RedisTransport(url, JpegCodec, allow_persistence)) as transport,
        ):
            fill_stream(transport, "a", 1)
            run_command(old_primary, "REPLICAOF", "127.0.0.1", new_primary.port)
            for _ in range(2):
                with pytest.raises(TransportError, match="replica"):
                    transport.publish_frame("a", make_message(1, 2), 10)
            ports.append(new_primary.port)
            assert transport.publish_frame("a", make_message(1, 3), 10)
        assert read_sequences(RedisTransport(new_primary.url, JpegCodec), "a") == [3]


def test_reader_disconnects_from_demoted_server(monkeypatch):
    monkeypatch.setattr(redis_client, "RECHECK_INTERVAL_SECONDS", 0)
    with Redis() as old_primary, Redis() as new_primary:
        ports = [old_primary.port]
        with (
            serve_proxy(lambda: ports[-1]) as url,
            closing(RedisTransport(url, JpegCodec)) as transport,
        ):
            transport.check_connection()
            fill_stream(RedisTransport(new_primary.url, JpegCodec), "a", 1)
            run_command(old_primary, "REPLICAOF", "127.0.0.1", new_primary.port)
            ports.append(new_primary.port)
            with pytest.raises(TransportError, match="replica"):
                transport.check_connection()
            assert read_sequences(transport, "a") == [1]


@pytest.mark.parametrize("command", ["ingest", "aggregator"])
def test_cluster_mode_is_rejected_at_start(command, tmp_path):
    with Redis("--cluster-enabled", "yes", "--cluster-port", allocate_port()) as server:
        with pytest.raises(TransportError, match="cluster mode"):
            RedisTransport(server.url, JpegCodec, allow_persistence=True).check_connection()
        environment = {
            "CROWDGAUGE_REDIS_URL": server.url,
            "CROWDGAUGE_DATABASE_URL": f"sqlite:///{tmp_path / 'site.db'}",
            "CROWDGAUGE_SECRET_KEY": "test-secret-key",
            **{
                f"CROWDGAUGE_{name}": allocate_port()
                for name in ("PORT", "GRPC_PORT", "METRICS_PORT")
            },
        }
        with Process([*CROWDGAUGE, command], environment) as service:
            assert service.wait() != 0
            assert "cluster mode" in service.output
