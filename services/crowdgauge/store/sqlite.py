"""The SQLite engine: one file, with commits that are durable across a power failure."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event

from crowdgauge.store.query_spans import SqliteConnection


def create_sqlite_engine(url: URL, timeout_seconds: float, **options: Any) -> Engine:
    def check_file(*_: object) -> None:
        # SQLite would initialise a missing or empty file, and delete its write-ahead log.
        path = Path(str(url.database))
        if not has_content(path):
            raise sqlite3.OperationalError(f"{path} is missing, unreadable or empty")

    connect_arguments = {"timeout": timeout_seconds, "factory": SqliteConnection}
    engine = create_engine(url, connect_args=connect_arguments, **options)
    event.listen(engine, "do_connect", check_file)
    event.listen(engine, "connect", _configure_connection)
    event.listen(engine, "begin", _begin_transaction)
    return engine


def has_content(path: Path) -> bool:
    try:
        return path.stat().st_size > 0
    except OSError:
        return False


def create_file(path: Path) -> None:
    """Write a valid database without tables."""
    with closing(sqlite3.connect(path)) as driver_connection:
        _configure_connection(driver_connection, None)


def is_corruption(error: BaseException | None) -> bool:
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return primary_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _configure_connection(driver_connection: Any, _record: object) -> None:
    driver_connection.isolation_level = None  # `_begin_transaction` starts the transactions.
    driver_connection.execute("PRAGMA journal_mode = WAL")
    driver_connection.execute("PRAGMA synchronous = FULL")


def _begin_transaction(connection: Connection) -> None:
    # A transaction that reads and then writes can fail without waiting, unless it locks at BEGIN.
    is_write = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if is_write else "BEGIN")
