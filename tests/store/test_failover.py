"""Failover between a real PostgreSQL primary and its streaming standby."""

import shutil
import socket
import threading
from contextlib import ExitStack, closing, suppress

import psycopg
import pytest

from crowdgauge.app.data_directory import open_existing_database
from crowdgauge.store.backup import write_backup
from crowdgauge.store.database import Database, StoreUnavailableError, open_database
from crowdgauge.store.events import NewEvent, append_events, read_log_head
from tests.aggregator import walkers
from tests.aggregator.harness import AggregatorHarness
from tests.support.servers import Postgres
from tests.support.waiting import wait_until


class TcpProxy(ExitStack):
    """One address for two servers. As with DNS, open connections stay with their server."""

    def __init__(self, target):
        super().__init__()
        self.target = target
        self._listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self._listener.settimeout(0.1)
        self.url = f"postgresql://crowdgauge@127.0.0.1:{self._listener.getsockname()[1]}/postgres"
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def _accept_connections(self):
        while self._listener.fileno() >= 0:
            with suppress(OSError):
                client = self.enter_context(self._listener.accept()[0])
                server = self.enter_context(
                    socket.create_connection(("127.0.0.1", self.target.port))
                )
                for pair in ((client, server), (server, client)):
                    threading.Thread(target=self._copy_bytes, args=pair, daemon=True).start()

    def _copy_bytes(self, source, destination):
        with suppress(OSError):
            while data := source.recv(65536):
                destination.sendall(data)
            destination.shutdown(socket.SHUT_RDWR)


def execute_sql(server, statement):
    """Return the first row, if the statement has a result."""
    with psycopg.connect(server.url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.description and cursor.fetchone()


def demote_primary(server):
    """Make the server read-only without closing its connections."""
    execute_sql(server, "ALTER SYSTEM SET default_transaction_read_only = on")
    execute_sql(server, "SELECT pg_reload_conf()")


def try_append_event(database):
    with suppress(StoreUnavailableError):
        with database.write() as connection:
            append_events(connection, [NewEvent("line.crossed", 1.0, {})])
        return True
    return False


def count_events(url):
    database = open_existing_database(None, url, is_read_only=True)
    with closing(database), database.read() as connection:
        return read_log_head(connection).last_number


@pytest.fixture
def primary(postgres_server):
    open_database(postgres_server.url).close()
    return postgres_server


@pytest.fixture
def standby(primary):
    with closing(Postgres()) as server:
        primary.stop()
        data_directory = server.directory / "data"
        shutil.rmtree(data_directory)
        shutil.copytree(primary.directory / "data", data_directory)
        (data_directory / "standby.signal").touch()
        server._chown_recursively(server.directory)
        server.args += ["-c", f"primary_conninfo={primary.url}"]
        primary.start()
        yield server.start()


def test_writes_recover_when_address_moves_from_standby_to_primary(primary, standby):
    with TcpProxy(standby) as proxy, closing(Database(proxy.url)) as database:
        assert not try_append_event(database)
        proxy.target = primary
        wait_until(lambda: try_append_event(database), 20)
    assert count_events(primary.url) == 1


def test_writes_recover_when_open_connections_become_read_only(primary, standby):
    with TcpProxy(primary) as proxy, closing(Database(proxy.url)) as database:
        assert try_append_event(database)
        wait_until(lambda: count_events(standby.url) == 1)
        execute_sql(standby, "SELECT pg_promote()")
        demote_primary(primary)
        wait_until(lambda: not try_append_event(database))
        proxy.target = standby
        wait_until(lambda: try_append_event(database), 20)
    assert count_events(standby.url) == 2


def test_aggregator_commits_every_crossing_across_failover(primary, standby):
    with TcpProxy(primary) as proxy, closing(Database(proxy.url)) as database:
        harness = AggregatorHarness(database)
        harness.apply_site(walkers.make_site("hall"))
        with harness.run_replica() as aggregator:
            harness.send_frames(50)
            harness.wait_for_commit()
            demote_primary(primary)
            harness.send_frames(50)
            wait_until(aggregator.get_database_error)
            [wal_lsn] = execute_sql(primary, "SELECT pg_current_wal_flush_lsn()")
            query = f"SELECT pg_last_wal_replay_lsn() >= '{wal_lsn}'"
            wait_until(lambda: execute_sql(standby, query)[0])
            execute_sql(standby, "SELECT pg_promote()")
            proxy.target = standby
            harness.send_frames(50)
            harness.assert_matches_offline()
            wait_until(lambda: not aggregator.get_database_error())


def test_multi_host_url_follows_primary(primary, standby):
    url = f"postgresql://crowdgauge@127.0.0.1:{standby.port},127.0.0.1:{primary.port}/postgres"
    with closing(open_database(url)) as database:
        assert try_append_event(database)
        wait_until(lambda: count_events(standby.url) == 1)
        primary.kill()
        assert not try_append_event(database)
        execute_sql(standby, "SELECT pg_promote()")
        wait_until(lambda: try_append_event(database), 20)
    assert count_events(url) == 2


def test_backup_reads_from_standby(standby, tmp_path):
    with closing(open_existing_database(None, standby.url, is_read_only=True)) as database:
        write_backup(database, tmp_path / "site.backup")
    assert count_events(f"sqlite:///{tmp_path}/site.backup") == 0


@pytest.mark.parametrize(
    "hosts, expected",
    [
        ("a.invalid,b.invalid", ("a.invalid,b.invalid", ",")),
        (
            "a.invalid:5433,[2001:db8::1],b.invalid:1",
            ("a.invalid,2001:db8::1,b.invalid", "5433,,1"),
        ),
    ],
)
def test_multi_host_url_keeps_credentials_and_options(hosts, expected):
    engine = Database(f"postgresql://user:p%40ss,word@{hosts}/name?sslmode=require").engine
    _, options = engine.dialect.create_connect_args(engine.url)
    assert (options["host"], options["port"]) == expected
    assert (options["password"], options["dbname"]) == ("p@ss,word", "name")
    assert options["sslmode"] == "require"
