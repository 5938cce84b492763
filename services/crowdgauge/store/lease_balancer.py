"""Distributes leases evenly among the replicas of one role."""

import logging
import secrets
import socket
import time
from collections.abc import Collection

from sqlalchemy import Connection

from crowdgauge.store import leases
from crowdgauge.store.database import Database, StoreUnavailableError
from crowdgauge.store.leases import LEASE_SECONDS, LeaseRole

logger = logging.getLogger(__name__)

BALANCE_INTERVAL_SECONDS = 0.5


class LeaseBalancer:
    """Acquires free leases up to this replica's quota, and releases those beyond it.

    Call `balance_leases` every `BALANCE_INTERVAL_SECONDS`, from one thread. A name that is no
    longer in its result stays leased until the next call, so that the caller can stop its work.

    Attributes:
        error_message: Why the last call could not reach the database, or None.
    """

    def __init__(self, database: Database, role: LeaseRole, lease_seconds: float = LEASE_SECONDS):
        self.holder = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self.error_message: str | None = None
        self._database = database
        self._role: LeaseRole = role
        self._lease_seconds = lease_seconds
        self._fencing_tokens: dict[str, int] = {}
        self._renewed_at: float | None = None
        self._grace_deadline = 0.0

    def balance_leases(
        self, names: Collection[str], busy_names: Collection[str] = ()
    ) -> dict[str, int]:
        """Renew and rebalance. Return this replica's fencing tokens by name.

        While the database is unavailable, the previous result is returned.

        Args:
            names: All names that the role's replicas divide among them.
            busy_names: Names that the caller is still working on. They are not released yet.
        """
        if self._can_skip_renewal(names):
            return dict(self._fencing_tokens)
        try:
            with self._database.write() as connection:
                fencing_tokens = self._rebalance(connection, set(names), set(busy_names))
        except StoreUnavailableError as error:
            if self.error_message is None:
                logger.warning("Cannot renew the %s leases: %s", self._role, error)
            self.error_message = str(error)
        else:
            self.error_message, self._fencing_tokens, self._renewed_at = (
                None,
                fencing_tokens,
                time.monotonic(),
            )
        return {name: token for name, token in self._fencing_tokens.items() if name in names}

    def release_leases(self) -> None:
        """Release all leases now. If the database is unavailable, they expire instead."""
        try:
            with self._database.write() as connection:
                leases.deregister_replica(connection, self._role, self.holder)
                held_tokens = leases.renew_leases(connection, self._role, self.holder, 0)
                leases.release_leases(connection, self._role, self.holder, list(held_tokens))
        except StoreUnavailableError as error:
            logger.warning("Cannot release the %s leases: %s", self._role, error)
        self._fencing_tokens = {}

    def _rebalance(
        self, connection: Connection, names: set[str], busy_names: set[str]
    ) -> dict[str, int]:
        role, holder, ttl_seconds = self._role, self.holder, self._lease_seconds
        live_replicas = leases.record_heartbeat(connection, role, holder, ttl_seconds)
        held_tokens = leases.renew_leases(connection, role, holder, ttl_seconds)
        if surplus_names := held_tokens.keys() - self._fencing_tokens.keys() - busy_names:
            leases.release_leases(connection, role, holder, surplus_names)

        base_quota, remainder = divmod(len(names), len(live_replicas))
        quota = base_quota + (live_replicas.index(holder) < remainder)
        retained_names = sorted(
            name for name in held_tokens if name in names and name in self._fencing_tokens
        )
        # Moving a role's only lease would not balance anything, so its holder keeps it.
        if len(names) == 1:
            quota = 1
        fencing_tokens = {name: held_tokens[name] for name in retained_names[:quota]}
        if len(fencing_tokens) < quota:
            leased_names = leases.list_leased_names(
                connection, role, include_expired=self._is_in_grace_period()
            )
            for name in sorted(names - leased_names)[: quota - len(fencing_tokens)]:
                if token := leases.acquire_lease(connection, role, name, holder, ttl_seconds):
                    fencing_tokens[name] = token
        return fencing_tokens

    def _can_skip_renewal(self, names: Collection[str]) -> bool:
        """A single replica renews less often, to reduce the wear of flash storage."""
        if not self._database.has_one_replica or self._renewed_at is None or self.error_message:
            return False
        is_recent = time.monotonic() - self._renewed_at < self._lease_seconds / 3
        return is_recent and self._fencing_tokens.keys() == set(names)

    def _is_in_grace_period(self) -> bool:
        """After an outage every lease has expired. Their holders get one lease period to renew.

        That is longer than a connection timeout. A holder that loses its lease loses its backlog.
        """
        now = time.monotonic()
        if self._renewed_at is not None and now - self._renewed_at > self._lease_seconds / 2:
            self._grace_deadline = now + self._lease_seconds
        return now < self._grace_deadline
