import time

import pytest

from crowdgauge.app.doctor.media import check_media_directory
from crowdgauge.app.options import AggregatorOptions
from crowdgauge.store import media
from crowdgauge.store.media import MediaError, MediaFullError, MediaStorage
from crowdgauge.store.secret_cipher import SecretCipher

CONTENT = b"plaintext frame" * 20
TOMORROW = round(time.time()) + 86_400


def open_storage(directory, key="media-key", max_bytes=1_000_000):
    return MediaStorage(directory, SecretCipher(key), max_bytes)


def list_files(directory):
    return [path for path in directory.rglob("*") if path.is_file()]


def test_object_is_encrypted_and_readable_by_another_replica(tmp_path):
    open_storage(tmp_path).write_object("door", "first", CONTENT, TOMORROW)
    [path] = list_files(tmp_path)
    assert b"plaintext" not in path.read_bytes()
    replica = open_storage(tmp_path)
    assert replica.read_object("door", "first") == CONTENT
    assert replica.list_objects("door") == {"first": TOMORROW}
    assert replica.read_object("door", "second") is replica.read_object("yard", "first") is None
    with pytest.raises(MediaError, match="another CROWDGAUGE_SECRET_KEY"):
        open_storage(tmp_path, "other-key").read_object("door", "first")


@pytest.mark.parametrize("size", [0, 5, 100])
def test_truncated_object_is_rejected(tmp_path, size):
    storage = open_storage(tmp_path)
    storage.write_object("door", "first", CONTENT, TOMORROW)
    [path] = list_files(tmp_path)
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(MediaError, match="door/first is damaged"):
        storage.read_object("door", "first")


def test_replacement_leaves_one_file(tmp_path):
    storage = open_storage(tmp_path)
    storage.write_object("door", "first", b"old", TOMORROW)
    storage.write_object("door", "first", b"new", TOMORROW + 60)
    assert storage.read_object("door", "first") == b"new"
    assert len(list_files(tmp_path)) == 1


def test_expired_object_is_unreadable_and_deleted_with_interrupted_writes(tmp_path):
    storage = open_storage(tmp_path)
    storage.write_object("door", "first", CONTENT, time.time() - 2)
    storage.write_object("yard", "first", CONTENT, TOMORROW)
    (partial_directory := tmp_path / "door" / ".partial-x").mkdir()
    (partial_directory / "second.expires-1").write_bytes(b"interrupted")
    (unrelated_path := tmp_path / "notes.txt").write_text("the operator's file")
    assert storage.read_object("door", "first") is None
    assert storage.list_objects("door") == {}
    storage.delete_expired_objects(time.time())
    assert sorted(tmp_path.iterdir()) == [unrelated_path, tmp_path / "yard"]
    storage.delete_collection("yard")
    assert list(tmp_path.iterdir()) == [unrelated_path]


def test_size_limit_counts_every_replica_and_is_freed_by_deletion(tmp_path):
    open_storage(tmp_path).write_object("door", "first", CONTENT, TOMORROW)
    storage = open_storage(tmp_path, max_bytes=500)
    with pytest.raises(MediaFullError, match="--media-limit-gb"):
        storage.write_object("yard", "first", CONTENT, TOMORROW)
    storage.delete_collection("door")
    storage.write_object("yard", "first", CONTENT, TOMORROW)
    assert storage.get_used_bytes() == list_files(tmp_path)[0].stat().st_size


def test_write_leaves_disk_space_for_database(tmp_path, monkeypatch):
    monkeypatch.setattr(media, "RESERVED_DISK_BYTES", 10**18)
    with pytest.raises(MediaFullError, match="GB free"):
        open_storage(tmp_path).write_object("door", "first", CONTENT, TOMORROW)
    assert list_files(tmp_path) == []


@pytest.mark.parametrize("name", ["..", "a/b", "*", ""])
def test_invalid_collection_name_is_rejected(tmp_path, name):
    with pytest.raises(ValueError, match="invalid collection"):
        open_storage(tmp_path).read_object(name, "first")


def test_doctor_checks_directory_without_creating_it(tmp_path):
    (file_path := tmp_path / "file").touch()
    results = [
        check_media_directory(AggregatorOptions(media_dir=parent / "media")).result
        for parent in (tmp_path, file_path)
    ]
    assert results == ["ok", "failed"]
    assert list(tmp_path.iterdir()) == [file_path]
