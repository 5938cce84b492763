"""`backup`, `restore`, `keys` and `doctor` on used, older and damaged databases."""

import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import insert, select, text
from typer.testing import CliRunner

from crowdgauge.app.data_directory import open_data_directory
from crowdgauge.app.doctor.database import check_database
from crowdgauge.app.options import StorageOptions
from crowdgauge.cli.app import app
from crowdgauge.config import Camera, validate_model
from crowdgauge.errors import UserError
from crowdgauge.store.access_tables import audit, keys, receivers
from crowdgauge.store.database import Database, open_database, update_schema
from crowdgauge.store.keys import create_key, read_keys
from crowdgauge.store.migrations import read_stored_revision
from crowdgauge.store.secret_cipher import SecretCipher
from crowdgauge.store.source_bindings import read_bindings
from crowdgauge.store.tables import config, gaps
from tests.store.databases import create_database
from tests.store.format_1 import FIXTURE_DIRECTORY, copy_data_directory

BACKUP_PATH = FIXTURE_DIRECTORY / "site.backup"
PAGE_BYTES = 4096
FORMAT_1_FIELDS = {"id", "name", "source", "transport", "fps", "view", "zones", "lines"}


def run_command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def read_revision(url):
    with closing(Database(url)) as database, database.read() as connection:
        return read_stored_revision(connection)


@pytest.mark.parametrize(
    "table, row",
    [
        (keys, {"id": "a", "digest": "0", "role": "admin", "cameras": [], "created_at": 1}),
        (audit, {"time": 1, "actor": "admin", "operation": "test", "request": {}}),
        (receivers, {"id": "mqtt", "event_number": 0, "next_minute": 0}),
        (gaps, {"camera_id": "a", "start": 1, "end": 2, "cause": "lost", "lost_frames": 0}),
    ],
    ids=["keys", "audit", "receivers", "gaps"],
)
def test_restore_rejects_target_with_any_row(db, db_url, table, row):
    with db.write() as connection:
        expected = connection.execute(insert(table).values(row).returning(table)).all()
    with pytest.raises(UserError, match="restore into a new one"):
        run_command("restore", BACKUP_PATH, "--database-url", db_url)
    with db.read() as connection:
        assert connection.execute(select(table)).all() == expected


def test_commands_do_not_migrate_older_schema(db_url, tmp_path):
    update_schema(db_url, "initial")
    with closing(Database(db_url)) as database, database.write() as connection:
        create_key(connection, "first", "admin")
    backup = tmp_path / "site.backup"
    for command in (
        ["keys", "create", "second"],
        ["keys", "revoke", "first"],
        ["backup", backup],
        ["restore", "--external"],
    ):
        run_command(*command, "--database-url", db_url)
    assert "second" in run_command("keys", "list", "--database-url", db_url)
    with pytest.raises(UserError, match="restore into a new one"):
        run_command("restore", BACKUP_PATH, "--database-url", db_url)
    assert read_revision(db_url) == read_revision(f"sqlite:///{backup}") == "initial"

    run_command("restore", backup, "--data-dir", tmp_path / "new")
    with open_data_directory(tmp_path / "new") as database, database.read() as connection:
        assert [key.id for key in read_keys(connection)] == ["second"]


def test_migration_binds_only_command_line_cameras(db_url):
    cameras = [
        {"id": "nvr.invalid-2", "source": "rtsp://nvr.invalid:554/ch2"},
        {"id": "2001-db8-1", "source": "rtsp://[2001:db8::1]/"},
        {"id": "lobby-1", "source": "/clips/lobby (1).mp4"},
        {"id": "webcam-1", "source": "webcam:1"},
        {"id": "hall", "source": "rtsp://nvr.invalid/ch3"},
        {"id": "nvr.invalid", "source": "rtsp://nvr.invalid/ch1", "fps": 5},
    ]
    rows = [
        {"kind": "camera", "id": camera["id"], "origin": "file", "revision": 1}
        | {"body": validate_model(Camera, camera).model_dump(mode="json", include=FORMAT_1_FIELDS)}
        for camera in cameras
    ]
    update_schema(db_url, "initial")
    with closing(Database(db_url)) as database, database.write() as connection:
        connection.execute(insert(config), rows)
    with closing(open_database(db_url)) as database, database.read() as connection:
        bindings = read_bindings(connection, database.cipher)
    assert {camera_id: str(binding.source) for camera_id, binding in bindings.items()} == {
        camera["id"]: camera["source"] for camera in cameras[:4]
    }


def test_read_only_commands_create_no_schema(shared_postgres, tmp_path):
    url = create_database(shared_postgres)
    for command in (["keys", "list"], ["backup", tmp_path / "site.backup"]):
        with pytest.raises(UserError, match="no crowdgauge schema"):
            run_command(*command, "--database-url", url)
    assert read_revision(url) is None
    assert run_command("keys", "create", "first", "--database-url", url).startswith("cg_")


def test_commands_reject_newer_schema(db, db_url):
    with db.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = 'future'"))
    with pytest.raises(UserError, match="newer crowdgauge"):
        run_command("keys", "create", "first", "--database-url", db_url)


def overwrite_table_page(path):
    with closing(sqlite3.connect(path)) as connection:
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'rollups'"
        [page_number] = connection.execute(query).fetchone()
    with path.open("r+b") as file:
        file.seek((page_number - 1) * PAGE_BYTES)
        file.write(b"\xff" * PAGE_BYTES)


def remove_schema(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")


FATAL_CORRUPTIONS = {
    "zero bytes": lambda path: path.write_bytes(b""),
    "no schema": remove_schema,
    "truncated": lambda path: path.write_bytes(path.read_bytes()[: 10 * PAGE_BYTES]),
    "not SQLite": lambda path: path.write_bytes(b"text " * 2000),
}
ALL_CORRUPTIONS = FATAL_CORRUPTIONS | {"bad page": overwrite_table_page}


@pytest.mark.parametrize("corruption", ALL_CORRUPTIONS)
def test_doctor_and_backup_report_corrupt_database(tmp_path, corruption):
    directory = copy_data_directory(tmp_path)
    path = directory / "crowdgauge.db"
    open_database(f"sqlite:///{path}").close()
    ALL_CORRUPTIONS[corruption](path)
    content = path.read_bytes()
    finding = check_database(directory, StorageOptions())[0][-1]
    assert (finding.check, finding.result) == ("database", "failed")
    assert f"{path} is corrupt" in finding.detail
    with pytest.raises(UserError, match=r"crowdgauge\.db is corrupt"):
        run_command("backup", tmp_path / "site.backup", "--data-dir", directory)
    assert not (tmp_path / "site.backup").exists()
    assert path.read_bytes() == content


@pytest.mark.parametrize("corruption", FATAL_CORRUPTIONS)
def test_corrupt_database_does_not_open_as_empty_site(tmp_path, corruption):
    path = copy_data_directory(tmp_path) / "crowdgauge.db"
    FATAL_CORRUPTIONS[corruption](path)
    content = path.read_bytes()
    with (
        pytest.raises(UserError, match=r"crowdgauge\.db is corrupt"),
        open_data_directory(path.parent),
    ):
        pass
    assert path.read_bytes() == content


@pytest.mark.parametrize("is_file_present", [True, False])
def test_wal_file_of_missing_database_is_kept(tmp_path, is_file_present):
    if is_file_present:
        (tmp_path / "crowdgauge.db").touch()
    (wal_path := tmp_path / "crowdgauge.db-wal").write_bytes(b"committed pages")
    with pytest.raises(UserError, match="is corrupt"), open_data_directory(tmp_path):
        pass
    assert wal_path.read_bytes() == b"committed pages"


def test_interrupted_first_start_leaves_no_database_file(tmp_path, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("crowdgauge.store.database.migrate", raise_interrupt)
        open_database(f"sqlite:///{tmp_path}/crowdgauge.db")
    assert not (tmp_path / "crowdgauge.db").exists()


def test_empty_key_file_is_rejected(tmp_path):
    (key_file := tmp_path / "secret.key").touch()
    with pytest.raises(UserError, match=r"secret\.key is empty"):
        SecretCipher(None, key_file).encrypt("hunter2")
