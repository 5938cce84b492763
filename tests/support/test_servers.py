"""Verifies the harness's fault injection, on which other tests depend."""

import sys

import psycopg
import pytest
import redis

from tests.support.ports import is_listening
from tests.support.process import Process


def test_redis_times_out_when_paused_and_restarts_empty(redis_server):
    client = redis.Redis("127.0.0.1", redis_server.port, socket_timeout=0.5, retry=None)
    client.set("key", 1)
    redis_server.pause()
    with pytest.raises(redis.TimeoutError):
        client.ping()
    redis_server.restart()
    assert redis.Redis("127.0.0.1", redis_server.port).get("key") is None


def test_postgres_data_survives_kill(postgres_server):
    with psycopg.connect(postgres_server.url) as connection:
        connection.execute("create table persisted as select 7")
    postgres_server.restart()
    with psycopg.connect(postgres_server.url) as connection:
        assert connection.execute("select * from persisted").fetchall() == [(7,)]


def test_stopped_server_releases_port(mqtt_server):
    assert is_listening(mqtt_server.port)
    assert mqtt_server.stop() == 0
    assert not is_listening(mqtt_server.port)


def test_startup_failure_includes_process_output():
    process = Process([sys.executable, "-c", "exit('startup failed')"], ready=lambda: False)
    with pytest.raises(ChildProcessError, match="startup failed"), process:
        pass
