"""The data directory, in which `run` stores its database and key file."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_data_path
from sqlalchemy import URL

from crowdgauge.errors import UserError
from crowdgauge.store.database import Database, open_database, read_schema_version, update_schema
from crowdgauge.store.secret_cipher import SecretCipher

DATABASE_FILE = "crowdgauge.db"
KEY_FILE = "secret.key"


def resolve_data_directory(data_dir: Path | None = None) -> Path:
    if data_dir is None:
        return user_data_path("crowdgauge", False)
    # Path.expanduser raises on a name such as ~data.
    return Path(os.path.expanduser(data_dir)).absolute()  # noqa: PTH111


@contextmanager
def open_data_directory(directory: Path, secret_key: str | None = None) -> Iterator[Database]:
    """Lock `directory`, and open its database."""
    cipher = SecretCipher(secret_key, directory / KEY_FILE)
    with (
        lock_directory(directory),
        closing(open_database(build_sqlite_url(directory), cipher)) as database,
    ):
        database.has_one_replica = True
        yield database


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create `directory` and lock it exclusively. The OS releases the lock on process exit."""
    lock = FileLock(directory / "run.lock", thread_local=False)
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(
            f"another crowdgauge is running on {directory}; stop it, or choose another --data-dir"
        ) from None
    except OSError as error:
        raise UserError(f"cannot use {directory} for data: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()


def select_database_url(data_dir: Path | None, database_url: str | None) -> str | None:
    """Return `database_url`, or None if `data_dir` is set, which takes precedence."""
    return None if data_dir else database_url


def open_existing_database(
    data_dir: Path | None, database_url: str | None, *, is_read_only: bool = False
) -> Database:
    """Open the database of a site that may be running an older release, without migrating it.

    Unless `is_read_only`, an empty PostgreSQL database is migrated to the current schema.
    """
    url, directory = select_database_url(data_dir, database_url), resolve_data_directory(data_dir)
    if not url and not (directory / DATABASE_FILE).is_file():
        raise UserError(f"there is no database in {directory}; give --data-dir or --database-url")
    database = Database(url or build_sqlite_url(directory), allow_standby=is_read_only)
    with ExitStack() as error_stack:
        error_stack.callback(database.close)
        if database.path and not database.path.is_file():
            raise UserError(f"there is no database at {database.path}; check the database URL")
        if read_schema_version(database) is None:
            if is_read_only:
                raise UserError("the database has no crowdgauge schema; check the database URL")
            update_schema(database.engine.url)
        error_stack.pop_all()
    return database


def build_sqlite_url(directory: Path) -> URL:
    return URL.create("sqlite", database=str(directory / DATABASE_FILE))
