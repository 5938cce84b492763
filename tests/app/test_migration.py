"""An outdated database is migrated only after its backup, and after its aggregators stop."""

from contextlib import closing
from unittest.mock import Mock

import pytest

from crowdgauge.app import migration
from crowdgauge.app.backup import write_rotated_backup
from crowdgauge.concurrency.threads import ThreadGroup
from crowdgauge.errors import UserError
from crowdgauge.store import leases, upgrade
from crowdgauge.store.database import Database, update_schema
from crowdgauge.store.upgrade import read_schema_state
from tests.support.waiting import wait_until


@pytest.fixture
def database(tmp_path, monkeypatch):
    monkeypatch.setattr(migration, "RETRY_SECONDS", 0.05)
    update_schema(url := f"sqlite:///{tmp_path}/site.db", "initial")
    (tmp_path / "backups").mkdir()
    with closing(Database(url)) as database:
        yield database


def record_old_aggregator(database, ttl_seconds):
    with database.write() as connection:
        leases.record_heartbeat(connection, "owner", "old-pod", ttl_seconds)


def test_rolling_update_backs_up_then_replaces_old_aggregator_then_migrates(database, tmp_path):
    record_old_aggregator(database, 600)
    report_started, threads = Mock(), ThreadGroup()
    attempt = migration.create_schema_attempt(database, True, report_started)
    assert "crowdgauge migrate" in attempt()
    assert not report_started.called

    url, directory = str(database.engine.url), tmp_path / "backups"
    threads.start_thread("migrate", lambda _: migration.migrate_database(url, directory, 1))
    wait_until(lambda: attempt() and report_started.called)
    (backup_path,) = directory.iterdir()
    assert read_schema_state(database) == "outdated"

    with database.write() as connection:
        leases.deregister_replica(connection, "owner", "old-pod")
    wait_until(lambda: attempt() is None)
    threads.join()
    threads.raise_first_error()
    migration.migrate_database(url, directory, 1)
    assert list(directory.iterdir()) == [backup_path]


def test_failed_backup_leaves_old_release_running(database, tmp_path):
    with pytest.raises(UserError, match="cannot write"):
        migration.migrate_database(str(database.engine.url), tmp_path / "missing", 1)
    assert read_schema_state(database) == "outdated"
    assert not upgrade.is_migration_announced(database)


def test_service_waits_for_live_and_recently_expired_aggregators(database, monkeypatch):
    attempt = migration.create_schema_attempt(database, False, Mock())
    record_old_aggregator(database, 600)
    assert "(old-pod)" in attempt()
    record_old_aggregator(database, -1)
    assert attempt()
    assert read_schema_state(database) == "outdated"
    monkeypatch.setattr(upgrade, "LEASE_SECONDS", 0)
    assert attempt() is None
    assert read_schema_state(database) == "current"


def test_rotation_deletes_only_its_own_oldest_backups(database, tmp_path):
    directory = tmp_path / "backups"
    kept_names = {
        "site-20200103T000000Z.backup",
        "site-manual.backup",
        "before-migration-20200101T000000Z.backup",
    }
    for name in (*kept_names, "site-20200101T000000Z.backup", "site-20200102T000000Z.backup"):
        (directory / name).touch()
    new_path = write_rotated_backup(database, directory, "site", 2)
    assert {path.name for path in directory.iterdir()} == {*kept_names, new_path.name}
