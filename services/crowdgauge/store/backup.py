"""Backup and restore. A backup is one SQLite file, for both SQLite and PostgreSQL."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import (
    JSON,
    URL,
    Connection,
    MetaData,
    Table,
    TableClause,
    Text,
    cast,
    column,
    delete,
    func,
    insert,
    inspect,
    select,
)

from crowdgauge.errors import UserError
from crowdgauge.files import convert_write_errors, replace_atomically
from crowdgauge.store import access_tables, leases
from crowdgauge.store.database import (
    Database,
    StoreUnavailableError,
    check_integrity,
    extend_transaction_timeouts,
    open_database,
    read_schema_version,
    update_schema,
)
from crowdgauge.store.events import start_epoch
from crowdgauge.store.migrations import read_stored_revision

_CHUNK_ROW_COUNT = 2000
_SCHEMA = access_tables.keys.metadata  # Importing `access_tables` registers the last tables.
# These may have rows in an unused database. They hold no user data.
_BOOKKEEPING_TABLES = ("config_counter", "event_counter", "leases", "replicas", "site_heartbeat")


def write_backup(database: Database, path: Path) -> None:
    """Write a consistent snapshot of `database`, which may be in use, to `path` atomically."""
    if path.exists():
        raise UserError(f"{path} exists already; choose another name")
    check_integrity(database)
    try:
        with convert_write_errors(path), replace_atomically(path) as temporary_path:
            _copy_database(database, temporary_path)
            temporary_path.chmod(0o600)
    except sqlite3.Error as error:
        raise UserError(f"cannot write {path}: {error}") from None


@contextmanager
def open_backup(path: Path) -> Iterator[Database]:
    """Yield a verified temporary copy of the backup at `path`."""
    with tempfile.TemporaryDirectory(prefix="crowdgauge-restore-") as directory:
        try:
            # A backup of an older release is migrated, which must not change the file itself.
            copy_path = shutil.copyfile(path, Path(directory, "backup.db"))
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror}") from None
        if not _is_backup(copy_path):
            raise UserError(f"{path} is not a whole crowdgauge backup")
        with closing(open_database(_create_sqlite_url(copy_path))) as backup:
            yield backup


def restore_backup(backup: Database, database: Database) -> None:
    """Copy `backup` into the unused `database`, in one transaction."""
    with backup.read() as source, database.write() as target:
        extend_transaction_timeouts(target)
        _require_no_rows(target)
        _copy_tables(_SCHEMA.sorted_tables, source, target)
        leases.release_all_leases(target)
        start_epoch(target)


def require_unused(database: Database) -> None:
    """Raise `UserError` if `database` holds user data. It does not migrate the schema."""
    if read_schema_version(database):
        with database.read() as connection:
            _require_no_rows(connection)


def _require_no_rows(connection: Connection) -> None:
    stored_names = inspect(connection).get_table_names()
    for name in sorted(_SCHEMA.tables.keys() & set(stored_names)):
        has_rows = connection.scalar(select(1).select_from(TableClause(name)).limit(1))
        if has_rows and name not in _BOOKKEEPING_TABLES:
            raise UserError(
                f"that database has been used (its table {name!r} has rows); restore into a new one"
            )


def _is_backup(path: Path) -> bool:
    try:
        with closing(Database(_create_sqlite_url(path))) as database:
            read_schema_version(database)
            check_integrity(database)
    except StoreUnavailableError:
        return False
    return True


def _copy_database(database: Database, path: Path) -> None:
    """The copy has the source's schema revision, so the release that wrote it can restore it."""
    with database.read_snapshot() as source:
        if source.dialect.name == "sqlite":
            # Much faster than copying rows. SQLAlchemy would begin a transaction, so bypass it.
            source.connection.cursor().execute("VACUUM INTO ?", [str(path.absolute())])
            return
        update_schema(_create_sqlite_url(path), str(read_stored_revision(source)))
        with closing(Database(_create_sqlite_url(path))) as backup, backup.write() as target:
            schema = MetaData()
            schema.reflect(target, only=lambda name, _: name != "alembic_version")
            _copy_tables(schema.sorted_tables, source, target)


def _copy_tables(tables: Iterable[Table], source: Connection, target: Connection) -> None:
    for table in tables:
        if table.name in _BOOKKEEPING_TABLES:
            target.execute(delete(table))
        _copy_rows(table, source, target)
        serial_column = table.autoincrement_column
        if serial_column is not None and target.dialect.name == "postgresql":
            sequence = func.pg_get_serial_sequence(table.name, serial_column.name)
            target.execute(select(func.setval(sequence, func.max(serial_column))))


def _copy_rows(table: Table, source: Connection, target: Connection) -> None:
    """Copy JSON as text and pass tuples to SQLite's driver, since type conversion is slow."""
    column_names = table.c.keys()
    query = select(
        *(
            cast(table_column, Text) if isinstance(table_column.type, JSON) else table_column
            for table_column in table.c
        )
    )
    statement = insert(TableClause(table.name, *map(column, column_names)))
    for chunk in source.execute(query.execution_options(yield_per=_CHUNK_ROW_COUNT)).partitions():
        if target.dialect.name == "sqlite":
            target.exec_driver_sql(str(statement.compile(target)), list(map(tuple, chunk)))
        else:
            target.execute(statement, [dict(zip(column_names, row, strict=True)) for row in chunk])


def _create_sqlite_url(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))
