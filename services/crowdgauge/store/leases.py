"""Leases, timed by the database's clock. Each acquisition increases the fencing token."""

from collections.abc import Collection
from typing import Literal

from sqlalchemy import BigInteger, Connection, case, cast, delete, select, update

from crowdgauge.store.database import build_now_expression, build_upsert
from crowdgauge.store.tables import leases, replicas

LEASE_SECONDS = 6.0

# A camera has a reader (ingest) and an owner (aggregator). The site has one lease of its own.
# `migration` has only a heartbeat.
LeaseRole = Literal["reader", "owner", "site", "migration"]


def record_heartbeat(
    connection: Connection, role: LeaseRole, holder: str, ttl_seconds: float
) -> list[str]:
    """Mark `holder` as live for `ttl_seconds`. Return the role's live replicas, sorted."""
    now = build_now_expression(connection)
    connection.execute(
        build_upsert(connection, replicas)
        .values(role=role, holder=holder, expires_at=now + ttl_seconds)
        .on_conflict_do_update(
            index_elements=["role", "holder"], set_={"expires_at": now + ttl_seconds}
        )
    )
    return list_live_replicas(connection, role)


def list_live_replicas(connection: Connection, role: LeaseRole) -> list[str]:
    is_live = (replicas.c.role == role) & (replicas.c.expires_at > build_now_expression(connection))
    return sorted(connection.scalars(select(replicas.c.holder).where(is_live)))


def deregister_replica(connection: Connection, role: LeaseRole, holder: str) -> None:
    """Delete the heartbeat of `holder`, and those that expired over an hour ago."""
    is_removable = (replicas.c.holder == holder) | (
        replicas.c.expires_at < build_now_expression(connection) - 3600
    )
    connection.execute(delete(replicas).where(replicas.c.role == role, is_removable))


def renew_leases(
    connection: Connection, role: LeaseRole, holder: str, ttl_seconds: float
) -> dict[str, int]:
    """Extend the leases of `holder`, even expired ones. Return their fencing tokens by name."""
    rows = connection.execute(
        update(leases)
        .where(leases.c.role == role, leases.c.holder == holder)
        .values(expires_at=build_now_expression(connection) + ttl_seconds)
        .returning(leases.c.name, leases.c.fence)
    )
    return {row.name: row.fence for row in rows}


def list_leased_names(
    connection: Connection, role: LeaseRole, *, include_expired: bool = False
) -> set[str]:
    """Return the held names. With `include_expired`, a lease is held until it is released."""
    is_held = (
        leases.c.holder != ""
        if include_expired
        else leases.c.expires_at > build_now_expression(connection)
    )
    return set(connection.scalars(select(leases.c.name).where(leases.c.role == role, is_held)))


def acquire_lease(
    connection: Connection, role: LeaseRole, name: str, holder: str, ttl_seconds: float
) -> int | None:
    """Acquire a free or expired lease. Return its new fencing token, or None if it is held."""
    now = build_now_expression(connection)
    # A token is at least the Unix time, so that tokens still increase after the database is
    # restored or replaced while Redis holds the old ones.
    min_token = cast(now, BigInteger)
    next_token = case((leases.c.fence < min_token, min_token), else_=leases.c.fence + 1)
    fencing_token: int | None = connection.scalar(
        build_upsert(connection, leases)
        .values(role=role, name=name, holder=holder, fence=min_token, expires_at=now + ttl_seconds)
        .on_conflict_do_update(
            index_elements=["role", "name"],
            set_={"holder": holder, "fence": next_token, "expires_at": now + ttl_seconds},
            where=leases.c.expires_at <= now,
        )
        .returning(leases.c.fence)
    )
    return fencing_token


def release_leases(
    connection: Connection, role: LeaseRole, holder: str, names: Collection[str]
) -> None:
    connection.execute(
        update(leases)
        .where(leases.c.role == role, leases.c.holder == holder, leases.c.name.in_(names))
        .values(holder="", expires_at=0)
    )


def release_all_leases(connection: Connection) -> None:
    """Release every lease. The caller must ensure that no other process uses the database."""
    connection.execute(update(leases).values(holder="", expires_at=0))
    connection.execute(delete(replicas))
