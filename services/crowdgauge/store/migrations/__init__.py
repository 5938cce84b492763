"""Schema migrations, which Alembic applies when a service starts."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, inspect, text

from crowdgauge.errors import UserError

if TYPE_CHECKING:
    from alembic.config import Config

# Lets a start on a current schema skip Alembic, whose import is slow. A test verifies it.
HEAD_REVISION = "webhook_headers_heartbeat"
_ADVISORY_LOCK_KEY = 0x63726F7764


def read_stored_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def check_revision(revision: str) -> None:
    """Raise `UserError` if `revision` is not a revision of this release."""
    if revision == HEAD_REVISION:
        return

    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory.from_config(_create_config())
    if revision not in {script.revision for script in scripts.walk_revisions()}:
        raise UserError("the database was written by a newer crowdgauge: upgrade this one")


def migrate(connection: Connection, revision: str = HEAD_REVISION) -> None:
    """Upgrade within the caller's write transaction. A lock serializes concurrent replicas."""
    if connection.dialect.name == "postgresql":
        connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _ADVISORY_LOCK_KEY})
    stored_revision = read_stored_revision(connection)
    if stored_revision == revision:
        return
    if stored_revision is not None:
        check_revision(stored_revision)

    from alembic import command

    command.upgrade(_create_config(connection), revision)


def _create_config(connection: Connection | None = None) -> Config:
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config
