"""API keys and the audit log."""

from datetime import datetime
from typing import Any

from crowdgauge.api.context import CallContext
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.fields import Timestamp, to_unix_time
from crowdgauge.api.operation import define_operation
from crowdgauge.api.pagination import (
    DEFAULT_PAGE_SIZE,
    Cursor,
    NumericCursor,
    PagedResponse,
    PageSize,
    paginate,
    paginate_by_key,
)
from crowdgauge.config.fields import Id
from crowdgauge.config.validation import SiteError
from crowdgauge.schemas.base import ResponseModel
from crowdgauge.store import audit, keys


class Key(ResponseModel):
    """An API key, without its secret."""

    id: str
    role: keys.Role
    cameras: list[str]
    created_at: datetime
    revoked_at: datetime | None
    spaces: list[str]
    expires_at: datetime | None


class NewKey(keys.NewKey):
    """A key to create."""

    expires_at: Timestamp = None
    """When the key stops working and its streams end. If null, it never expires."""


class ListKeysResponse(PagedResponse):
    """Keys, sorted by id."""

    keys: list[Key]


class CreateKeyResponse(ResponseModel):
    """A new key."""

    id: str
    secret: str
    """The token to send as `Authorization: Bearer`. It is returned only once."""


class GetOwnKeyResponse(ResponseModel):
    """The permissions of the caller's key."""

    id: str
    role: keys.Role
    cameras: list[str]
    spaces: list[str]
    """If `cameras` and `spaces` are both empty, the key covers the whole site."""
    expires_at: datetime | None


class AuditRecord(ResponseModel):
    """One change, or one read of an unblurred snapshot."""

    time: datetime
    actor: str
    """The id of the key, `user:` and the name of the signed-in person, or `(command)`."""
    operation: str
    request: dict[str, Any]
    """The request's fields, with secrets masked."""


class ListAuditRecordsResponse(PagedResponse):
    """Audit records, newest first."""

    records: list[AuditRecord]


@define_operation("GET /v1/key", "viewer")
async def get_own_key(call: CallContext) -> GetOwnKeyResponse:
    """Read the role, scope and expiry of the caller's key."""
    return GetOwnKeyResponse.model_validate(call.key)


@define_operation("GET /v1/keys", "admin", requires_site_scope=True)
def list_keys(
    call: CallContext, limit: PageSize = DEFAULT_PAGE_SIZE, cursor: Cursor = None
) -> ListKeysResponse:
    """List the keys, including revoked and expired ones."""
    with call.open_read_transaction() as connection:
        stored_keys = keys.read_keys(connection, with_revoked=True)
    page, next_cursor = paginate_by_key(stored_keys, lambda key: key.id, cursor, limit)
    return ListKeysResponse.model_validate({"keys": page, "next_cursor": next_cursor})


@define_operation(
    "POST /v1/keys",
    "admin",
    requires_site_scope=True,
    body_field="key",
    success_status=201,
    invalidates_cache=True,
)
def create_key(call: CallContext, key: NewKey) -> CreateKeyResponse:
    """Create a key."""
    expires_at = to_unix_time(key.expires_at, call.cache.read_config().site.timezone)
    try:
        with call.open_audited_transaction() as connection:
            secret = keys.create_key(
                connection, key.id, key.role, key.cameras, key.spaces, expires_at
            )
    except keys.KeyExistsError as error:
        raise ApiError(ErrorReason.EXISTS, str(error), "key", "id") from None
    except SiteError as error:
        raise ApiError(ErrorReason.INVALID, str(error), "key", *error.field_path) from None
    return CreateKeyResponse(id=key.id, secret=secret)


@define_operation(
    "DELETE /v1/keys/{key_id}", "admin", requires_site_scope=True, invalidates_cache=True
)
def revoke_key(call: CallContext, key_id: Id) -> None:
    """Revoke a key, and close its streams."""
    with call.open_audited_transaction() as connection:
        if not keys.revoke_key(connection, key_id):
            raise ApiError(ErrorReason.NOT_FOUND, f"there is no stored key {key_id!r}", "key_id")


@define_operation("GET /v1/audit", "admin", requires_site_scope=True)
def list_audit_records(
    call: CallContext, limit: PageSize = DEFAULT_PAGE_SIZE, cursor: NumericCursor = None
) -> ListAuditRecordsResponse:
    """List the audit records, newest first."""
    with call.open_read_transaction() as connection:
        records = audit.read_audit_records(connection, int(cursor) if cursor else None, limit + 1)
    page, next_cursor = paginate(records, lambda record: record.number, limit)
    return ListAuditRecordsResponse.model_validate({"records": page, "next_cursor": next_cursor})
