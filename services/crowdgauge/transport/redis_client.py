"""Connections to Redis that time out, are checked, and follow a failover."""

import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.maint_notifications import MaintNotificationsConfig
from redis.retry import Retry

from crowdgauge.errors import UserError
from crowdgauge.telemetry.tracing import start_call_span
from crowdgauge.transport.base import TransportError
from crowdgauge.transport.redis_checks import (
    UnsupportedServerError,
    check_persistence,
    check_server,
)

SOCKET_TIMEOUT_SECONDS = 3.0
RECHECK_INTERVAL_SECONDS = 5.0
"""The interval of the server checks, since the role and the settings can change at run time."""


class RedisConnections:
    """A connection pool that is replaced after any error.

    After a failover, pooled connections still lead to the old primary. Only a new connection
    resolves the address again.
    """

    def __init__(self, url: str, allow_persistence: bool) -> None:
        self._options = _parse_options(url)
        self._is_persistence_declared_off = _pop_persistence_option(self._options)
        self._allow_persistence = allow_persistence
        self._client = self._create_client()
        self._next_check_time = time.monotonic() + RECHECK_INTERVAL_SECONDS

    @contextmanager
    def use_client(self) -> Iterator[Any]:
        """Yield the current client, and convert its errors to `TransportError`."""
        client = self._client
        try:
            if (now := time.monotonic()) >= self._next_check_time:
                self._next_check_time = now + RECHECK_INTERVAL_SECONDS
                self._recheck_server(client.connection_pool)
            with start_call_span("redis", "client"):
                yield client
        except redis.RedisError as error:
            if client is self._client:
                self._client = self._create_client()
            # A connection that another thread is using closes when the old pool is collected.
            client.connection_pool.disconnect(inuse_connections=False)
            raise TransportError(f"Redis is unavailable: {_describe_error(error)}") from None

    def register_script(self, source: str) -> Any:
        """Each call of the script must be given a client from `use_client`."""
        return self._client.register_script(source)

    def reject_unsupported_server(self) -> None:
        try:
            self._client.ping()
        except UnsupportedServerError as error:
            raise UserError(f"cannot use the Redis server: {error}") from None
        except redis.RedisError:
            return  # It may be starting or failing over. Readiness reports the cause.

    def close(self) -> None:
        self._client.close()

    def _create_client(self) -> redis.Redis:
        defaults: dict[str, Any] = {
            "protocol": 2,
            "socket_timeout": SOCKET_TIMEOUT_SECONDS,
            "socket_connect_timeout": SOCKET_TIMEOUT_SECONDS,
            # One retry replaces a connection that a restart closed. Callers retry beyond that.
            "retry": Retry(NoBackoff(), 1, (redis.ConnectionError,)),
            "max_connections": 10_000,  # Each camera's thread may be waiting on one.
            "maint_notifications_config": MaintNotificationsConfig(enabled=False),
            "redis_connect_func": self._initialize_connection,
        }
        return redis.Redis.from_pool(redis.ConnectionPool(**defaults | self._options))

    def _initialize_connection(self, connection: Any) -> None:
        connection.on_connect()
        self._run_checks(connection)

    def _recheck_server(self, pool: Any) -> None:
        connection = pool.get_connection()
        try:
            self._run_checks(connection)
        except redis.ConnectionError:
            connection.disconnect()  # The server closed it. Reconnecting runs the checks.
        finally:
            pool.release(connection)

    def _run_checks(self, connection: Any) -> None:
        def send_command(*arguments: object) -> Any:
            connection.send_command(*arguments)
            return connection.read_response()

        check_server(send_command)
        if not self._allow_persistence:
            check_persistence(send_command, self._is_persistence_declared_off)


def _parse_options(url: str) -> dict[str, Any]:
    try:
        _reject_split_password(url)
        options: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
    except ValueError:
        # The error would quote part of the URL, which may be part of the password.
        raise UserError(
            "the Redis URL must look like redis://:PASSWORD@HOST:PORT/0, "
            "with any punctuation in the password percent-encoded"
        ) from None
    if options.get("connection_class") is redis.SSLConnection:
        # Strict RFC 5280 checks reject a CA made by `openssl req -x509`.
        options.setdefault("ssl_exclude_verify_flags", [ssl.VERIFY_X509_STRICT])
    return options


def _pop_persistence_option(options: dict[str, Any]) -> bool:
    value = options.pop("persistence", None)
    if value not in (None, "off"):
        raise UserError("the Redis URL's persistence option takes only the value off")
    return value is not None


def _reject_split_password(url: str) -> None:
    """An unescaped / ? or # in a password ends the authority early, which changes the host."""
    parts = urlsplit(url)
    if parts.scheme == "unix":
        return
    # An option's value, such as a password or a certificate's path, may hold an @.
    options = [option.partition("=")[0] for option in parts.query.split("&")]
    if any("@" in text for text in (parts.path, parts.fragment, *options)):
        raise ValueError


def _describe_error(error: redis.RedisError) -> str:
    """Return one line for logs and readiness. redis-py names the host but never the password."""
    return " ".join(str(error).split()) or type(error).__name__
