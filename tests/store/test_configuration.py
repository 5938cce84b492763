import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from crowdgauge.config import Camera, Site, Space, parse_site, validate_model
from crowdgauge.errors import UserError
from crowdgauge.store import tables
from crowdgauge.store.config_cache import ConfigCache
from crowdgauge.store.configuration import (
    ReadOnlyError,
    apply_site_file,
    change_config,
    load_config,
)
from crowdgauge.store.secret_cipher import SecretCipher

SECRET_SOURCE = "rtsp://admin:hunter2@camera.invalid/live?token=s3cret"
SITE_YAML = f"""
site: {{id: tower, timezone: Asia/Kolkata}}
cameras:
  - id: hall
    source: "{SECRET_SOURCE}"
    lines: [{{id: door, start: [0.5, 1], end: [0.5, 0]}}]
spaces: [{{id: room, capacity: 5, reset_at: "03:00", doors: [{{camera: hall, line: door}}]}}]
alerts: [{{id: full, kind: capacity, space: room}}]
"""


def create_camera(camera_id="gate", source="rtsp://camera.invalid/gate", **fields):
    return validate_model(Camera, {"id": camera_id, "source": source, **fields})


def apply_yaml(db, text=SITE_YAML, cipher=None):
    with db.write() as connection:
        return apply_site_file(
            connection, cipher or db.cipher, parse_site(text) if text else Site()
        )


def change_via_api(db, put=(), remove=()):
    with db.write() as connection:
        return change_config(connection, db.cipher, "api", put, remove)


def read_config(db, cipher=None):
    with db.read() as connection:
        return load_config(connection, cipher or db.cipher)


def test_site_round_trips_and_reapplying_keeps_revision(db):
    first_config = apply_yaml(db)
    assert read_config(db).site.model_dump() == parse_site(SITE_YAML).model_dump()
    assert read_config(db).site.cameras[0].source.format_unmasked() == SECRET_SOURCE
    assert apply_yaml(db).revision == first_config.revision


def test_secrets_are_not_stored_in_plaintext(db):
    apply_yaml(db)
    with db.read() as connection:
        stored_text = str(connection.execute(select(tables.config)).all())
    assert "camera.invalid" in stored_text
    assert "hunter2" not in stored_text
    assert "s3cret" not in stored_text


def test_file_resources_are_read_only_and_api_resources_are_kept(db):
    apply_yaml(db)
    change_via_api(db, [create_camera()])
    with pytest.raises(ReadOnlyError, match="camera 'hall' comes from the site file"):
        change_via_api(db, [create_camera("hall")])
    with pytest.raises(ReadOnlyError):
        change_via_api(db, remove=[("alert", "full")])
    assert sorted(apply_yaml(db, "").entries) == [("camera", "gate"), ("site", "")]


def test_file_adopts_exported_camera_with_its_secret(db):
    api_camera = change_via_api(db, [create_camera(source=SECRET_SOURCE)]).site.cameras[0]
    entry = apply_yaml(db, f'cameras: [{{id: gate, source: "{api_camera.source}"}}]').entries[
        "camera", "gate"
    ]
    assert entry.origin == "file"
    assert read_config(db).site.cameras[0].source.format_unmasked() == SECRET_SOURCE


def test_masked_secret_is_rejected_for_another_host(db):
    api_camera = change_via_api(db, [create_camera(source=SECRET_SOURCE)]).site.cameras[0]
    with pytest.raises(UserError, match="write its secret"):
        change_via_api(
            db, [create_camera(source=str(api_camera.source).replace("camera.", "other."))]
        )


def test_change_with_dangling_reference_is_rejected_atomically(db):
    line = {"id": "door", "start": [0, 0], "end": [1, 1]}
    space = validate_model(Space, {"id": "room", "doors": [{"camera": "gate", "line": "door"}]})
    previous_config = change_via_api(db, [create_camera(lines=[line]), space])
    with pytest.raises(UserError, match=r"space 'room'.*no camera 'gate'"):
        change_via_api(db, [create_camera("other")], [("camera", "gate")])
    assert read_config(db).entries == previous_config.entries


def test_file_that_breaks_api_resource_gives_actionable_error(db):
    apply_yaml(db)
    change_via_api(
        db, [validate_model(Space, {"id": "lift", "doors": [{"camera": "hall", "line": "door"}]})]
    )
    with pytest.raises(UserError, match=r"space 'lift'.*made through the API"):
        apply_yaml(db, "")


def test_wrong_key_affects_only_encrypted_camera_until_file_is_applied(db):
    apply_yaml(db)
    change_via_api(db, [create_camera()])
    other_cipher = SecretCipher("another key")
    entries = read_config(db, other_cipher).entries
    assert "CROWDGAUGE_SECRET_KEY" in entries["camera", "hall"].decryption_error
    assert entries["camera", "gate"].decryption_error is None
    apply_yaml(db, cipher=other_cipher)
    assert read_config(db, other_cipher).site.cameras[1].source.format_unmasked() == SECRET_SOURCE


def test_concurrent_changes_are_all_committed(db):
    with ThreadPoolExecutor(6) as pool:
        revisions = pool.map(
            lambda index: change_via_api(db, [create_camera(f"c{index}")]).revision, range(12)
        )
        assert sorted(revisions) == list(range(1, 13))
    assert len(read_config(db).site.cameras) == 12


def test_cache_reuses_unchanged_resources(db):
    apply_yaml(db)
    cache = ConfigCache(db)
    previous_config = cache.refresh()
    assert cache.refresh() is previous_config
    change_via_api(db, [create_camera()])
    assert cache.refresh().site.cameras[1] is previous_config.site.cameras[0]


def test_key_file_is_created_lazily_with_private_permissions(tmp_path):
    key_file = tmp_path / "data" / "secret.key"
    ciphers = [SecretCipher(None, key_file) for _ in range(4)]
    assert not key_file.parent.exists()
    with ThreadPoolExecutor(4) as pool:
        tokens = list(pool.map(lambda cipher: cipher.encrypt("hunter2"), ciphers))
    assert {SecretCipher(None, key_file).decrypt(token) for token in tokens} == {"hunter2"}
    assert os.name == "nt" or key_file.stat().st_mode & 0o077 == 0


def test_encryption_fails_without_key_or_writable_key_file(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="set CROWDGAUGE_SECRET_KEY"):
        SecretCipher(None, tmp_path / "file" / "secret.key").encrypt("hunter2")
