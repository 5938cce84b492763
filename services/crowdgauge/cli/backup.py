"""`crowdgauge backup`, `restore` and `migrate`."""

from pathlib import Path
from typing import Annotated

import typer

from crowdgauge.app.options import DatabaseUrl, DataDir
from crowdgauge.cli.flags import expand_options
from crowdgauge.errors import UserError


@expand_options
def backup(
    file: Annotated[Path, typer.Argument(help="The file to write, or with --keep a directory.")],
    keep: Annotated[
        int | None, typer.Option(help="Name the file by time, and keep this many.", min=1)
    ] = None,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Copy a site's database into one file, while it runs."""
    from crowdgauge.app.backup import back_up_database

    path = back_up_database(file, data_dir, database_url, keep)
    print(f"Wrote {path}. Its passwords need CROWDGAUGE_SECRET_KEY or secret.key: keep that too.")


@expand_options
def restore(
    file: Annotated[Path | None, typer.Argument(help="A file that `backup` wrote.")] = None,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    external: Annotated[
        bool, typer.Option("--external", help="Another tool has restored it: only expire cursors.")
    ] = False,
) -> None:
    """Restore a backup into a new database or data directory. Earlier event cursors expire."""
    from crowdgauge.app.backup import expire_event_cursors, restore_database

    if (file is None) != external:
        raise UserError("give either a backup file or --external")
    if file is None:
        expire_event_cursors(data_dir, database_url)
    else:
        restore_database(file, data_dir, database_url)
    print("Restored. Clients that resume from an older event cursor will be told it has expired.")


@expand_options
def migrate(
    database_url: DatabaseUrl = None,
    backup_dir: Annotated[
        Path | None, typer.Option(help="First back up an outdated database into this directory.")
    ] = None,
    keep: Annotated[int, typer.Option(help="How many such backups to keep.", min=1)] = 7,
) -> None:
    """Migrate a deployed site's database, once its old aggregators have stopped."""
    from crowdgauge.app.migration import migrate_database
    from crowdgauge.telemetry.logs import configure_logging

    if not database_url:
        raise UserError("give --database-url; `crowdgauge run` migrates its own database")
    configure_logging("info", "text")
    migrate_database(database_url, backup_dir, keep)
    print("The database has the current schema.")
