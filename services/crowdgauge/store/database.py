"""Connections and transactions, with one interface for SQLite and PostgreSQL."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock
from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Double,
    Engine,
    Table,
    exc,
    literal_column,
    make_url,
)
from sqlalchemy.dialects import postgresql, sqlite

from crowdgauge.errors import UserError
from crowdgauge.files import replace_atomically
from crowdgauge.store.migrations import HEAD_REVISION, check_revision, migrate, read_stored_revision
from crowdgauge.store.query_spans import trace_queries
from crowdgauge.store.secret_cipher import SecretCipher
from crowdgauge.store.sqlite import create_file, create_sqlite_engine, has_content, is_corruption
from crowdgauge.telemetry.tracing import start_call_span

STATEMENT_TIMEOUT_SECONDS = 8
MIGRATION_TIMEOUT_SECONDS = 600

_HOST_PATTERN = r"(?:\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::\d+)?"
_MULTI_HOST_URL = re.compile(
    rf"(\w[\w+]*://(?:[^@/]*@)?)({_HOST_PATTERN}(?:,{_HOST_PATTERN})+)([/?].*|)"
)


class StoreUnavailableError(UserError):
    """The database is unreachable, full or timed out. A failed write may still have committed."""


class DatabaseCorruptError(StoreUnavailableError):
    """An SQLite file is damaged. Retrying cannot succeed."""

    def __init__(self, path: Path | None, cause: str) -> None:
        super().__init__(
            f"the database {path} is corrupt ({cause}): move it and its -wal and -shm files "
            "away, then run `crowdgauge restore`, or start again with an empty site"
        )


class Database:
    """A thread-safe connection pool.

    Args:
        allow_standby: Accept a read-only PostgreSQL server, if the URL names only one host.

    Attributes:
        has_one_replica: No other process acquires leases in this database.
        path: The SQLite file, or None for PostgreSQL.
    """

    def __init__(
        self,
        url: str | URL,
        cipher: SecretCipher | None = None,
        timeout_seconds: float = STATEMENT_TIMEOUT_SECONDS,
        *,
        allow_standby: bool = False,
    ) -> None:
        self.cipher = cipher or SecretCipher()
        self.has_one_replica = False
        self.engine = _create_engine(url, timeout_seconds, allow_standby)
        trace_queries(self.engine)
        is_sqlite = self.engine.dialect.name == "sqlite"
        self.path = Path(str(self.engine.url.database)) if is_sqlite else None
        self._read_engine = self.engine
        if self.engine.dialect.name == "postgresql":
            # Avoids a BEGIN and a ROLLBACK, and leaves no transaction to time out.
            self._read_engine = self.engine.execution_options(isolation_level="AUTOCOMMIT")
        # SQLite's busy handler polls for the write lock, which would starve some threads.
        self._write_lock: AbstractContextManager[object] = (
            threading.Lock() if is_sqlite else nullcontext()
        )

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Yield a connection for queries. Each query may see newer commits than the previous."""
        with self._convert_errors(), _acquire_connection(self._read_engine) as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Yield a transaction that is committed if the block raises no exception."""
        with (
            self._convert_errors(),
            start_call_span("transaction"),
            self._write_lock,
            _acquire_connection(self.engine) as connection,
            connection.execution_options(writes=True).begin(),
        ):
            yield connection

    @contextmanager
    def read_snapshot(self) -> Iterator[Connection]:
        """Yield a connection whose queries all see one snapshot. It blocks no writer."""
        with self._convert_errors(), _acquire_connection(self.engine) as connection:
            if connection.dialect.name == "postgresql":
                connection.execution_options(isolation_level="REPEATABLE READ")
            extend_transaction_timeouts(connection)
            yield connection

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _convert_errors(self) -> Iterator[None]:
        try:
            yield
        except exc.IntegrityError, exc.DataError:
            raise
        except exc.DBAPIError as error:
            # The driver's message contains neither the bound parameters nor the password.
            cause = str(error.orig).strip().partition("\n")[0]
            if is_corruption(error.orig):
                raise DatabaseCorruptError(self.path, cause) from None
            raise StoreUnavailableError(f"the database is unavailable: {cause}") from None
        except exc.TimeoutError:
            raise StoreUnavailableError(
                "the database is unavailable: the connection pool timed out"
            ) from None


def update_schema(url: str | URL, revision: str = HEAD_REVISION) -> None:
    """Create the schema, and a missing SQLite file, or migrate the schema to `revision`."""
    with closing(Database(url, None, MIGRATION_TIMEOUT_SECONDS)) as database:
        if database.path:
            if not os.path.exists(database.path):  # noqa: PTH110 (Path.exists may raise)
                _create_sqlite_database(database.path, revision)
            read_schema_version(database)
        with database.write() as connection:
            extend_transaction_timeouts(connection)
            migrate(connection, revision)


def open_database(url: str | URL, cipher: SecretCipher | None = None) -> Database:
    """Migrate the schema to the latest revision, and connect."""
    update_schema(url)
    return Database(url, cipher)


def read_schema_version(database: Database) -> str | None:
    """Return the stored revision, or None for an empty PostgreSQL database. It writes nothing.

    Raises `UserError` for a newer release's revision, and for an SQLite file without one.
    """
    path = database.path
    if path and os.path.isfile(path) and not has_content(path):  # noqa: PTH113
        raise DatabaseCorruptError(path, "the file is empty")
    with database.read() as connection:
        revision = read_stored_revision(connection)
    if revision is not None:
        check_revision(revision)
    elif path:
        raise DatabaseCorruptError(path, "it has no crowdgauge schema")
    return revision


def check_integrity(database: Database, *, with_indexes: bool = False) -> None:
    """Read all of an SQLite file, and raise `DatabaseCorruptError` if it is damaged."""
    if database.path:
        pragma = "integrity_check" if with_indexes else "quick_check"
        with database.read() as connection:
            result = str(connection.exec_driver_sql(f"PRAGMA {pragma}(1)").scalar())
        if result != "ok":
            raise DatabaseCorruptError(database.path, result.splitlines()[-1])


def extend_transaction_timeouts(connection: Connection) -> None:
    """Raise this transaction's idle timeout to 60 s, and disable its total timeout."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(
            "SELECT set_config('idle_in_transaction_session_timeout', '60s', true),"
            " (SELECT set_config(name, '0', true) FROM pg_settings"
            " WHERE name = 'transaction_timeout')"
        )


def build_now_expression(connection: Connection) -> ColumnElement[float]:
    """Return SQL for the Unix time of the database's clock, which all replicas share."""
    if connection.dialect.name == "sqlite":
        return literal_column("((julianday('now') - 2440587.5) * 86400.0)", Double)
    return literal_column("date_part('epoch', clock_timestamp())", Double)


def build_upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """Return an INSERT that supports `on_conflict_do_update` and `on_conflict_do_nothing`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def cache_per_dialect[T](build_statement: Callable[[Connection], T]) -> Callable[[Connection], T]:
    """Cache a statement per dialect. Building an upsert takes longer than executing it."""
    statements: dict[str, T] = {}

    def get_statement(connection: Connection) -> T:
        if (dialect := connection.dialect.name) not in statements:
            statements[dialect] = build_statement(connection)
        return statements[dialect]

    return get_statement


def _acquire_connection(engine: Engine) -> Connection:
    with start_call_span("connect"):
        return engine.connect()


def _create_sqlite_database(path: Path, revision: str) -> None:
    """Create `path` atomically, so that a file without a schema is always a damaged one."""
    try:
        # Replicas that start together must create one file.
        with FileLock(f"{path}.lock"):
            if path.exists():
                return
            if has_content(Path(f"{path}-wal")):
                raise DatabaseCorruptError(path, "it is missing, but its -wal file exists")
            with replace_atomically(path.resolve()) as temporary_path:
                create_file(temporary_path)
                url = URL.create("sqlite", database=str(temporary_path))
                with closing(Database(url)) as database, database.write() as connection:
                    migrate(connection, revision)
    except OSError as error:
        raise UserError(f"cannot create the database {path}: {error.strerror}") from None


def _parse_url(url: str | URL) -> URL:
    """Also accept libpq's `host1:port1,host2:port2`, which SQLAlchemy takes only in the query."""
    if not (isinstance(url, str) and (match := _MULTI_HOST_URL.fullmatch(url))):
        return make_url(url)
    prefix, addresses, suffix = match.groups()
    parsed_addresses = [make_url(f"postgresql://{address}") for address in addresses.split(",")]
    hosts = ",".join(str(address.host) for address in parsed_addresses)
    ports = ",".join(str(address.port or "") for address in parsed_addresses)
    return make_url(prefix + suffix).update_query_dict({"host": hosts, "port": ports})


def _create_engine(url: str | URL, timeout_seconds: float, allow_standby: bool) -> Engine:
    try:
        parsed_url = _parse_url(url)
    except exc.ArgumentError, ValueError:
        parsed_url = URL.create("unreadable")
    backend = parsed_url.get_backend_name()
    options = {"pool_size": 8, "max_overflow": 8, "pool_timeout": 5, "hide_parameters": True}
    if backend == "sqlite" and parsed_url.database:
        return create_sqlite_engine(parsed_url, timeout_seconds, **options)
    # An unescaped @ would put part of the password into the host name, and so into errors.
    if (
        backend in ("postgres", "postgresql")
        and "@" not in f"{parsed_url.host}{parsed_url.database}"
    ):
        from crowdgauge.store.postgresql import (
            create_postgresql_engine,  # Lazy: psycopg is slow to import.
        )

        return create_postgresql_engine(parsed_url, timeout_seconds, allow_standby, **options)
    raise UserError(
        "the database URL must look like postgresql://user:password@host/name or "
        "sqlite:///file.db, with @ : / ? # % in a password percent-encoded"
    )
