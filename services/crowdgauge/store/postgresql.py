"""The PostgreSQL engine, with a timeout on every operation."""

import time
from typing import Any

import psycopg
from psycopg.abc import PQGen
from sqlalchemy import URL, Engine, create_engine, event
from sqlalchemy.engine import ExceptionContext

# Shorter than a lease: a paused owner's locks are released before its successor needs them.
IDLE_TRANSACTION_TIMEOUT_SECONDS = 3

# TCP keepalives detect a host that failed without closing its connections.
_DEFAULT_PARAMETERS = {
    "application_name": "crowdgauge",
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
}


class _TimeoutConnection(psycopg.Connection[Any]):
    """Enforces a client-side timeout, since a frozen server cannot enforce its own."""

    reply_timeout_seconds: float | None = None

    def wait[Reply](
        self, gen: PQGen[Reply], interval: float = 0.1, timeout: float | None = None
    ) -> Reply:
        if timeout or self.reply_timeout_seconds is None:
            return super().wait(gen, interval, timeout)
        deadline = time.monotonic() + self.reply_timeout_seconds
        try:
            return super().wait(gen, interval, self.reply_timeout_seconds)
        except psycopg.OperationalError:
            # psycopg has no public exception class for this timeout, so the deadline identifies it.
            if time.monotonic() < deadline:
                raise
            self.close()
            raise psycopg.OperationalError(
                f"the server does not answer within {self.reply_timeout_seconds:g} s"
            ) from None


def create_postgresql_engine(
    url: URL, timeout_seconds: float, allow_standby: bool, **options: Any
) -> Engine:
    def connect(_dialect: object, _record: object, args: Any, kwargs: Any) -> Any:
        driver_connection = _TimeoutConnection.connect(*args, **kwargs)
        driver_connection.reply_timeout_seconds = timeout_seconds + 1
        # transaction_timeout, from version 17 on, also covers a client paused in mid-message.
        driver_connection.execute(
            "SELECT set_config('idle_in_transaction_session_timeout', %s, false),"
            " set_config(name, %s, false) FROM pg_settings"
            " WHERE name IN ('statement_timeout', 'transaction_timeout')",
            [f"{IDLE_TRANSACTION_TIMEOUT_SECONDS}s", f"{timeout_seconds}s"],
        )
        driver_connection.commit()
        return driver_connection

    hosts = ",".join(url.normalized_query.get("host", ()))
    # libpq skips the hosts that do not match, so after a failover it finds the new primary.
    session_parameters = {
        "target_session_attrs": "any" if allow_standby and "," not in hosts else "read-write"
    }
    url = url.set(
        drivername="postgresql+psycopg",
        query={**_DEFAULT_PARAMETERS, **session_parameters, **url.query},
    )
    engine = create_engine(url, **options)
    # Send multi-row inserts as one statement. After psycopg's executemany the server's idle timeout
    # does not run, so an owner that was paused there would keep its locks.
    engine.dialect.use_insertmanyvalues_wo_returning = True
    event.listen(engine, "do_connect", connect)
    event.listen(engine, "handle_error", _disconnect_if_read_only)
    return engine


def _disconnect_if_read_only(context: ExceptionContext) -> None:
    """Invalidate the pool once its server is a standby. New connections resolve the host again."""
    if isinstance(context.original_exception, psycopg.errors.ReadOnlySqlTransaction):
        context.is_disconnect = True
