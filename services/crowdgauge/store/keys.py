"""API keys. Only a digest of each secret is stored."""

import hashlib
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from pydantic import Field
from sqlalchemy import Connection, func, select, update

from crowdgauge.config.fields import ConfigModel, Id
from crowdgauge.config.validation import SiteError
from crowdgauge.errors import UserError
from crowdgauge.store.access_tables import keys
from crowdgauge.store.configuration import require_resources
from crowdgauge.store.database import build_now_expression, build_upsert

Role = Literal["viewer", "operator", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
"""In increasing order of privilege. Each role includes the previous ones."""

ENVIRONMENT_KEY_ID = "environment"
"""The id of the key in CROWDGAUGE_API_KEY. It is not stored, so unsetting that revokes it."""

MAX_KEYS = 1000


class KeyExistsError(UserError):
    """The id is in use. A revoked key keeps its id, so that the audit log stays unambiguous."""


class NewKey(ConfigModel):
    """A key to create."""

    id: Id
    """Identifies the key's holder in the audit log."""
    role: Role = "viewer"
    cameras: tuple[Id, ...] = Field(default=(), max_length=1000, fail_fast=True)
    """Limits the key to these cameras. Without cameras or spaces, it covers the whole site."""
    spaces: tuple[Id, ...] = Field(default=(), max_length=1000, fail_fast=True)
    """Limits the key to these spaces, without their cameras, and to `cameras`."""


@dataclass(frozen=True, slots=True)
class ApiKey:
    """A caller's identity and permissions. Times are Unix seconds."""

    id: str
    digest: str
    role: Role
    cameras: Sequence[str]
    created_at: float
    revoked_at: float | None = None
    spaces: Sequence[str] = ()
    expires_at: float | None = None

    @property
    def is_limited(self) -> bool:
        """False if the key covers the whole site."""
        return bool(self.cameras or self.spaces)

    def has_expired(self, now: float) -> bool:
        return self.expires_at is not None and self.expires_at <= now


def compute_digest(secret: str) -> str:
    # A stored key is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create_key(
    connection: Connection,
    key_id: str,
    role: Role,
    cameras: Sequence[str] = (),
    spaces: Sequence[str] = (),
    expires_at: float | None = None,
) -> str:
    """Store a new key and return its secret, which cannot be read again."""
    now = time.time()
    if sum(not key.has_expired(now) for key in read_keys(connection)) >= MAX_KEYS:
        raise UserError(f"there are {MAX_KEYS:,} keys already; revoke one first")
    if expires_at is not None and expires_at <= now:
        raise SiteError("expires_at must be in the future", ("expires_at",))
    require_resources(connection, "camera", cameras)
    require_resources(connection, "space", spaces)
    limits = {"spaces": list(spaces), "expires_at": expires_at}
    limits = {name: value for name, value in limits.items() if value}
    if not limits.keys() <= _read_column_names(connection):
        raise UserError("upgrade the site before creating a key that expires or has spaces")
    secret = f"cg_{secrets.token_urlsafe(32)}"
    row = {"id": key_id, "digest": compute_digest(secret), "role": role, "cameras": list(cameras)}
    statement = build_upsert(connection, keys).values(
        **row, **limits, created_at=build_now_expression(connection)
    )
    if key_id == ENVIRONMENT_KEY_ID or not connection.scalar(
        statement.on_conflict_do_nothing().returning(keys.c.id)
    ):
        raise KeyExistsError(f"the key id {key_id!r} is taken; choose another")
    return secret


def revoke_key(connection: Connection, key_id: str) -> bool:
    """Revoke the key idempotently. Return False if `key_id` is unknown."""
    revoked_at = func.coalesce(keys.c.revoked_at, build_now_expression(connection))
    statement = update(keys).where(keys.c.id == key_id).values(revoked_at=revoked_at)
    return connection.execute(statement).rowcount > 0


def read_keys(connection: Connection, *, with_revoked: bool = False) -> list[ApiKey]:
    """Return keys sorted by id. It also reads the schema of an older release."""
    column_names = _read_column_names(connection)
    query = select(*(column for column in keys.c if column.name in column_names))
    if not with_revoked:
        query = query.where(keys.c.revoked_at.is_(None))
    return [ApiKey(**row._mapping) for row in connection.execute(query.order_by(keys.c.id))]


def read_keys_by_digest(connection: Connection) -> dict[str, ApiKey]:
    """Return the unrevoked keys in one query. It requires the current schema."""
    rows = connection.execute(select(keys).where(keys.c.revoked_at.is_(None)))
    return {row.digest: ApiKey(**row._mapping) for row in rows}


def _read_column_names(connection: Connection) -> set[str]:
    """`crowdgauge keys` does not migrate, so the table may lack the newer columns."""
    return set(connection.exec_driver_sql("SELECT * FROM keys LIMIT 0").keys())
