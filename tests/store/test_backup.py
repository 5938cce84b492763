from contextlib import closing
from datetime import UTC

import pytest
from sqlalchemy import insert, select
from typer.testing import CliRunner

from crowdgauge.analytics.rollups import Rollup
from crowdgauge.cli.app import app
from crowdgauge.config import parse_site
from crowdgauge.errors import UserError
from crowdgauge.store.access_tables import audit, metadata
from crowdgauge.store.backup import write_backup
from crowdgauge.store.checkpoints import claim_checkpoint
from crowdgauge.store.configuration import apply_site_file, load_config
from crowdgauge.store.database import open_database
from crowdgauge.store.events import NewEvent, append_events, read_log_head
from crowdgauge.store.history import add_rollups
from crowdgauge.store.lease_balancer import LeaseBalancer
from tests.store.databases import create_database

INSERT_AUDIT_RECORD = insert(audit).values(time=1, actor="admin", operation="test", request={})
TABLES_RESET_BY_RESTORE = ("leases", "replicas", "event_counter")


@pytest.fixture
def populated_database(db):
    site = parse_site("cameras: [{id: hall, source: 'rtsp://a:hunter2@camera.invalid/'}]")
    with db.write() as connection:
        apply_site_file(connection, db.cipher, site)
        claim_checkpoint(connection, "owner", "hall", 1)
        add_rollups(connection, {"hall": [Rollup("camera", "hall", 60, 1)]}, UTC)
        connection.execute(INSERT_AUDIT_RECORD)
        append_events(connection, [NewEvent("line.crossed", 1, {"line": "door"}, "hall")] * 2500)
    LeaseBalancer(db, "owner", 600).balance_leases(["hall"])
    return db


def read_tables(database):
    with database.read() as connection:
        return {
            table.name: connection.execute(select(table).order_by(*table.primary_key)).all()
            for table in metadata.sorted_tables
            if table.name not in TABLES_RESET_BY_RESTORE
        }


def read_head(database):
    with database.read() as connection:
        return read_log_head(connection)


def run_command(*arguments):
    CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("target", ["directory", "postgresql"])
def test_backup_restores_into_sqlite_and_postgresql(
    populated_database, db_url, target, tmp_path, shared_postgres
):
    backup_path = tmp_path / "site.backup"
    run_command("backup", backup_path, "--database-url", db_url)
    assert b"hunter2" not in backup_path.read_bytes()
    if target == "directory":
        url = f"sqlite:///{tmp_path}/new/crowdgauge.db"
        run_command("restore", backup_path, "--data-dir", tmp_path / "new")
    else:
        url = create_database(shared_postgres)
        run_command("restore", backup_path, "--database-url", url)
    with closing(open_database(url, populated_database.cipher)) as restored:
        assert read_tables(restored) == read_tables(populated_database)
        assert read_head(restored).last_number == 2500
        assert read_head(restored).epoch != read_head(populated_database).epoch
        assert "hall" in LeaseBalancer(restored, "owner").balance_leases(["hall"])
        with restored.write() as connection:
            connection.execute(INSERT_AUDIT_RECORD)
            [camera] = load_config(connection, restored.cipher).site.cameras
        assert camera.source.password == "hunter2"


def test_backup_and_restore_overwrite_nothing(populated_database, db_url, tmp_path):
    expected_tables, backup_path = read_tables(populated_database), tmp_path / "site.backup"
    write_backup(populated_database, backup_path)
    with pytest.raises(UserError, match="exists already"):
        write_backup(populated_database, backup_path)
    with pytest.raises(UserError, match="restore into a new one"):
        run_command("restore", backup_path, "--database-url", db_url)
    assert read_tables(populated_database) == expected_tables


def test_truncated_or_invalid_backup_is_rejected(db, tmp_path):
    write_backup(db, backup_path := tmp_path / "site.backup")
    for data in (backup_path.read_bytes()[:20_000], b"", b"hello" * 500):
        backup_path.write_bytes(data)
        with pytest.raises(UserError, match="not a whole crowdgauge backup"):
            run_command("restore", backup_path, "--data-dir", tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_external_restore_starts_new_epoch(populated_database, db_url):
    previous_head = read_head(populated_database)
    run_command("restore", "--external", "--database-url", db_url)
    assert read_head(populated_database).epoch != previous_head.epoch
