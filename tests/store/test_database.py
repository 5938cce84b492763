import time
from contextlib import closing, suppress

import pytest
from sqlalchemy import select, text

from crowdgauge.errors import UserError
from crowdgauge.store.database import (
    Database,
    StoreUnavailableError,
    build_now_expression,
    open_database,
)
from crowdgauge.store.events import NewEvent, append_events, read_log_head
from tests.store.databases import create_database
from tests.support.ports import allocate_port
from tests.support.waiting import wait_until

EVENT = NewEvent("line.crossed", 1.0, {})


def read_last_number(database):
    with database.read() as connection:
        return read_log_head(connection).last_number


def is_available(database):
    with suppress(StoreUnavailableError):
        return read_last_number(database) >= 0
    return False


def test_database_clock_is_unix_time(db):
    start_time = time.time()
    with db.read() as connection:
        assert (
            start_time - 0.01
            <= connection.scalar(select(build_now_expression(connection)))
            <= time.time() + 0.01
        )


def test_exception_rolls_back_transaction(db):
    with pytest.raises(KeyError), db.write() as connection:
        append_events(connection, [EVENT])
        raise KeyError
    assert read_last_number(db) == 0


def test_sqlite_synchronous_mode_is_full(tmp_path):
    with closing(open_database(f"sqlite:///{tmp_path}/a.db")) as db, db.write() as connection:
        assert connection.scalar(text("PRAGMA synchronous")) == 2


@pytest.mark.parametrize(
    "url",
    [
        "hunter2",
        "mysql://user:hunter2@127.0.0.1/db",
        "postgresql://user:p@hunter2@127.0.0.1/db",
        "postgresql://user:hunter2@127.0.0.1:port/db",
        "postgresql://user:hunter2@127.0.0.1:{port}/db",
        "postgres://user:hunter2@127.0.0.1:{port}/db",
    ],
)
def test_invalid_url_error_is_one_line_without_password(url):
    with pytest.raises(UserError) as error_info:
        open_database(url.format(port=allocate_port()))
    assert "hunter2" not in str(error_info.value)
    assert "\n" not in str(error_info.value)


def test_connection_recovers_after_server_pause_and_restart(postgres_server):
    open_database(postgres_server.url).close()
    with closing(Database(postgres_server.url, timeout_seconds=1)) as database:
        wait_until(lambda: is_available(database))
        postgres_server.pause()
        with pytest.raises(StoreUnavailableError, match="does not answer"):
            read_last_number(database)
        postgres_server.resume()
        wait_until(lambda: is_available(database))
        postgres_server.kill()
        assert not is_available(database)
        postgres_server.start()
        wait_until(lambda: is_available(database))


def test_paused_writer_loses_its_locks(shared_postgres):
    with closing(open_database(create_database(shared_postgres))) as database:
        with pytest.raises(StoreUnavailableError), database.write() as paused_writer:
            append_events(paused_writer, [EVENT, EVENT])
            with database.write() as successor:
                append_events(successor, [EVENT])
        assert read_last_number(database) == 1
