"""The audit log."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, insert, select

from crowdgauge.store.access_tables import audit
from crowdgauge.store.database import build_now_expression


@dataclass(frozen=True, slots=True)
class AuditRecord:
    """One change. `actor` is an API key's id, and `request` holds the arguments without secrets."""

    number: int
    time: float
    actor: str
    operation: str
    request: dict[str, Any]


def record_change(
    connection: Connection, actor: str, operation: str, request: Mapping[str, Any]
) -> None:
    """Append an audit record. Call this in the transaction that makes the change."""
    row = {"actor": actor, "operation": operation, "request": dict(request)}
    connection.execute(insert(audit).values(**row, time=build_now_expression(connection)))


def read_audit_records(connection: Connection, before: int | None, limit: int) -> list[AuditRecord]:
    """Return up to `limit` records with a number below `before`, newest first."""
    query = select(audit).order_by(audit.c.number.desc()).limit(limit)
    if before is not None:
        query = query.where(audit.c.number < before)
    return [AuditRecord(*row) for row in connection.execute(query)]
