import threading
from contextlib import closing, contextmanager

from prometheus_client import CollectorRegistry
from sqlalchemy import select, text, update

from crowdgauge.aggregator.leader.tasks import LeaderTasks
from crowdgauge.concurrency.threads import ThreadGroup
from crowdgauge.serialization.codec import MAGIC
from crowdgauge.store.checkpoints import claim_checkpoint
from crowdgauge.store.tables import checkpoints
from tests.api.harness import SeededStore
from tests.support.waiting import wait_until

UNREADABLE_STATE = MAGIC + b"\xc1"


def test_leader_keeps_delivering_and_resumes_after_documented_repair(tmp_path, caplog):
    delivery_running, registry, threads = threading.Event(), CollectorRegistry(), ThreadGroup()

    @contextmanager
    def start_delivery():
        delivery_running.set()
        yield
        delivery_running.clear()

    def read_state():
        with database.read() as connection:
            return connection.scalar(select(checkpoints.c.state))

    with closing(SeededStore(f"sqlite:///{tmp_path}/site.db")) as store:
        database = store.database
        store.fire_alert()
        with database.write() as connection:
            claim_checkpoint(connection, "site", "site", 0)
            connection.execute(update(checkpoints).values(state=UNREADABLE_STATE))
        threads.start_thread("site", LeaderTasks(database, start_delivery, registry=registry).run)
        try:
            get_value = registry.get_sample_value
            wait_until(lambda: get_value("crowdgauge_space_online", {"space": "hall"}) == 0)
            assert get_value("crowdgauge_space_occupancy", {"space": "hall"}) is None
            assert get_value("crowdgauge_alerts_open", {"severity": "warning"}) == 1
            assert read_state() == UNREADABLE_STATE
            assert delivery_running.is_set()

            with database.write() as connection:
                connection.execute(text("UPDATE checkpoints SET state = NULL WHERE role = 'site'"))
            wait_until(read_state)
            assert threads.is_running
        finally:
            threads.stop()
            threads.join()
    assert caplog.text.count("The spaces are offline") == 1
