"""Wires `keys`. It writes to the database directly, so creating the first key needs no key."""

from collections.abc import Sequence
from contextlib import closing
from datetime import datetime
from pathlib import Path

from crowdgauge.app.data_directory import open_existing_database
from crowdgauge.errors import UserError
from crowdgauge.store.audit import record_change
from crowdgauge.store.keys import ApiKey, NewKey, create_key, read_keys, revoke_key

AUDIT_ACTOR = "(command)"
"""The actor in audit records. It is not a valid key id, so it cannot collide with one."""


def create_api_key(
    key: NewKey, expiry_time: datetime | None, data_dir: Path | None, database_url: str | None
) -> str:
    """Store `key` with an audit record, and return its secret."""
    database = open_existing_database(data_dir, database_url)
    with closing(database), database.write() as connection:
        expires_at = expiry_time.timestamp() if expiry_time else None
        secret = create_key(connection, key.id, key.role, key.cameras, key.spaces, expires_at)
        fields = key.model_dump(mode="json")
        fields["expires_at"] = expiry_time.isoformat() if expiry_time else None
        record_change(connection, AUDIT_ACTOR, "CreateKey", {"key": fields})
    return secret


def list_api_keys(data_dir: Path | None, database_url: str | None) -> Sequence[ApiKey]:
    """Return every key, including revoked ones."""
    database = open_existing_database(data_dir, database_url, is_read_only=True)
    with closing(database), database.read() as connection:
        return read_keys(connection, with_revoked=True)


def revoke_api_key(key_id: str, data_dir: Path | None, database_url: str | None) -> None:
    database = open_existing_database(data_dir, database_url)
    with closing(database), database.write() as connection:
        if not revoke_key(connection, key_id):
            raise UserError(f"there is no key {key_id!r}; `crowdgauge keys list` shows them")
        record_change(connection, AUDIT_ACTOR, "RevokeKey", {"key_id": key_id})
