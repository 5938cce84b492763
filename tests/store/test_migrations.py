from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, text

from crowdgauge.errors import UserError
from crowdgauge.store import access_tables, migrations
from crowdgauge.store.database import open_database, update_schema
from crowdgauge.store.events import read_log_head


def test_migrations_match_table_definitions(db):
    with db.read() as connection:
        assert (
            compare_metadata(MigrationContext.configure(connection), access_tables.metadata) == []
        )
        for table in access_tables.metadata.sorted_tables:
            primary_key_columns = inspect(connection).get_pk_constraint(table.name)[
                "constrained_columns"
            ]
            assert primary_key_columns == [column.name for column in table.primary_key]


def test_head_revision_is_latest_migration():
    assert (
        ScriptDirectory(Path(migrations.__file__).parent).get_current_head()
        == migrations.HEAD_REVISION
    )


def test_concurrent_replicas_migrate_once(db_url):
    def start_replica(_):
        database = open_database(db_url)
        with database.read() as connection:
            head = read_log_head(connection)
        database.close()
        return head

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(start_replica, range(8)))) == 1


def test_newer_schema_is_rejected(db, db_url):
    with db.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = 'future'"))
    with pytest.raises(UserError, match="newer crowdgauge"):
        update_schema(db_url)
