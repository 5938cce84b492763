import time
from contextlib import closing

import pytest
from sqlalchemy import delete, update

from crowdgauge.store import leases, tables
from crowdgauge.store.database import open_database
from crowdgauge.store.lease_balancer import LeaseBalancer
from tests.support.waiting import wait_until

CAMERA_IDS = [f"camera-{number}" for number in range(10)]


def expire_leases(db, *balancers):
    """Expire the leases and heartbeats of `balancers` without waiting."""
    with db.write() as connection:
        for table in (tables.leases, tables.replicas):
            is_theirs = table.c.holder.in_([balancer.holder for balancer in balancers])
            connection.execute(update(table).where(is_theirs).values(expires_at=1))


def balance_until_stable(balancers, names=CAMERA_IDS):
    tokens_by_replica = [{} for _ in balancers]
    for _ in range(4):
        for index, balancer in enumerate(balancers):
            tokens_by_replica[index] = balancer.balance_leases(names)
            leased_names = [name for tokens in tokens_by_replica for name in tokens]
            assert len(leased_names) == len(set(leased_names))
    return tokens_by_replica


def create_balancers(db, count, role="owner"):
    return [LeaseBalancer(db, role, lease_seconds=600) for _ in range(count)]


@pytest.mark.parametrize(
    ("replica_count", "lease_counts"), [(1, [10]), (3, [3, 3, 4]), (4, [2, 2, 3, 3])]
)
def test_leases_are_distributed_evenly(db, replica_count, lease_counts):
    assert (
        sorted(map(len, balance_until_stable(create_balancers(db, replica_count)))) == lease_counts
    )


def test_new_replica_acquires_its_quota_with_higher_tokens(db):
    existing_replica, new_replica = create_balancers(db, 2)
    [initial_tokens] = balance_until_stable([existing_replica])
    retained_tokens, acquired_tokens = balance_until_stable([existing_replica, new_replica])
    assert len(retained_tokens) == len(acquired_tokens) == 5
    assert all(token == initial_tokens[name] for name, token in retained_tokens.items())
    assert all(token > initial_tokens[name] for name, token in acquired_tokens.items())


def test_busy_lease_is_not_released(db):
    existing_replica, new_replica = create_balancers(db, 2)
    balance_until_stable([existing_replica])
    for _ in range(3):
        assert new_replica.balance_leases(CAMERA_IDS) == {}
        assert len(existing_replica.balance_leases(CAMERA_IDS, busy_names=CAMERA_IDS)) == 5
    existing_replica.balance_leases(CAMERA_IDS)
    assert len(new_replica.balance_leases(CAMERA_IDS)) == 5


def test_release_allows_immediate_takeover(db):
    stopping_replica, remaining_replica = balancers = create_balancers(db, 2)
    balance_until_stable(balancers)
    stopping_replica.release_leases()
    assert sorted(remaining_replica.balance_leases(CAMERA_IDS)) == CAMERA_IDS


def test_expired_leases_of_failed_replica_are_acquired(db):
    failed_replica, live_replica = balancers = create_balancers(db, 2)
    balance_until_stable(balancers)
    assert len(live_replica.balance_leases(CAMERA_IDS)) == 5
    expire_leases(db, failed_replica)
    assert len(live_replica.balance_leases(CAMERA_IDS)) == 10
    assert failed_replica.balance_leases(CAMERA_IDS) == {}


def test_expired_unclaimed_lease_keeps_its_token(db):
    [initial_tokens] = balance_until_stable(balancers := create_balancers(db, 1))
    expire_leases(db, *balancers)
    assert balance_until_stable(balancers) == [initial_tokens]


def test_single_lease_is_not_rebalanced(db):
    first, *others = create_balancers(db, 4, "site")
    [initial_tokens] = balance_until_stable([first], ["site"])
    assert balance_until_stable([first, *others], ["site"]) == [initial_tokens, {}, {}, {}]


def test_single_replica_applies_name_changes_immediately(db):
    db.has_one_replica = True
    [balancer] = create_balancers(db, 1)
    for names in (CAMERA_IDS, CAMERA_IDS, CAMERA_IDS[:3], CAMERA_IDS[:3], CAMERA_IDS[:5]):
        assert sorted(balance_until_stable([balancer], names)[0]) == names


def test_roles_have_independent_leases(db):
    assert (
        len(LeaseBalancer(db, "reader").balance_leases(CAMERA_IDS))
        == len(LeaseBalancer(db, "owner").balance_leases(CAMERA_IDS))
        == 10
    )


def test_fencing_tokens_increase_after_lease_rows_are_lost(db):
    with db.write() as connection:
        first_token = leases.acquire_lease(connection, "reader", "hall", "one", 6)
        connection.execute(delete(tables.leases))
    wait_until(lambda: time.time() > first_token + 1)
    with db.write() as connection:
        assert leases.acquire_lease(connection, "reader", "hall", "two", 6) > first_token


def test_database_outage_moves_no_lease(postgres_server):
    with closing(open_database(postgres_server.url)) as db:
        first, second = balancers = [LeaseBalancer(db, "reader", lease_seconds=3) for _ in range(2)]
        initial_tokens = wait_until(
            lambda: (
                (tokens_by_replica := balance_until_stable(balancers))
                and len(tokens_by_replica[0]) == 5
                and tokens_by_replica
            )
        )
        postgres_server.kill()
        assert first.balance_leases(CAMERA_IDS) == initial_tokens[0]
        assert "unavailable" in first.error_message
        time.sleep(3)
        postgres_server.start()
        wait_until(lambda: first.balance_leases(CAMERA_IDS) and first.error_message is None)
        time.sleep(1.2)  # The second replica reconnects later, within one lease period.
        assert [
            first.balance_leases(CAMERA_IDS),
            second.balance_leases(CAMERA_IDS),
        ] == initial_tokens
