"""Wires `backup` and `restore` to the database that `data_dir` or `database_url` selects."""

from contextlib import closing, nullcontext
from datetime import UTC, datetime
from pathlib import Path

from crowdgauge.app.data_directory import (
    build_sqlite_url,
    lock_directory,
    open_existing_database,
    resolve_data_directory,
    select_database_url,
)
from crowdgauge.errors import UserError
from crowdgauge.store.backup import open_backup, require_unused, restore_backup, write_backup
from crowdgauge.store.database import Database, update_schema
from crowdgauge.store.events import start_epoch


def back_up_database(
    backup_path: Path,
    data_dir: Path | None,
    database_url: str | None,
    keep_count: int | None = None,
) -> Path:
    """Return the written file. With `keep_count`, `backup_path` is a directory of backups."""
    with closing(open_existing_database(data_dir, database_url, is_read_only=True)) as database:
        if keep_count:
            return write_rotated_backup(database, backup_path, "site", keep_count)
        write_backup(database, backup_path)
        return backup_path


def write_rotated_backup(database: Database, directory: Path, prefix: str, keep_count: int) -> Path:
    """Write `PREFIX-TIME.backup`, and then delete such files beyond the newest `keep_count`."""
    if directory.is_file():
        raise UserError(f"{directory} must be a directory of backups, not a file")
    path = directory / f"{prefix}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.backup"
    write_backup(database, path)
    digit = "[0-9]"
    older_paths = set(directory.glob(f"{prefix}-{digit * 8}T{digit * 6}Z.backup")) - {path}
    for expired_path in sorted(older_paths, reverse=True)[keep_count - 1 :]:
        expired_path.unlink()
    return path


def restore_database(backup_path: Path, data_dir: Path | None, database_url: str | None) -> None:
    """Restore `backup_path` into a database that is new or holds no user data."""
    url, directory = select_database_url(data_dir, database_url), resolve_data_directory(data_dir)
    with (
        open_backup(backup_path) as backup,
        nullcontext() if url else lock_directory(directory),
        closing(Database(url or build_sqlite_url(directory))) as database,
    ):
        # Checked before migrating, so that a rejected database is left unchanged.
        if database.path is None or database.path.exists():
            require_unused(database)
        update_schema(database.engine.url)
        restore_backup(backup, database)


def expire_event_cursors(data_dir: Path | None, database_url: str | None) -> None:
    """Start a new event epoch in a database that another tool has restored."""
    database = open_existing_database(data_dir, database_url)
    with closing(database), database.write() as connection:
        start_epoch(connection)
