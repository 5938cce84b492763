"""A commit that succeeds while its reply is lost."""

import threading
from contextlib import contextmanager

from crowdgauge.store.database import StoreUnavailableError
from tests.aggregator import records, walkers
from tests.aggregator.harness import AggregatorHarness
from tests.support.waiting import wait_until


def test_backlog_survives_outage_after_lost_reply(db, monkeypatch):
    harness, write, outage_event = AggregatorHarness(db), db.write, threading.Event()
    harness.apply_site(walkers.make_site("hall"))

    @contextmanager
    def write_until_first_frame():
        if outage_event.is_set():
            raise StoreUnavailableError("the connection was refused")
        with write() as connection:
            yield connection
        if records.read_committed_sequence(db, "hall"):
            outage_event.set()
            raise StoreUnavailableError("the connection was closed")

    monkeypatch.setattr(db, "write", write_until_first_frame)
    with harness.run_replica():
        harness.send_frames()
        wait_until(outage_event.is_set)
        for _ in range(10):
            harness.send_frames(10, max_frames=20)
            wait_until(lambda: harness.get_state().time == harness.frame_times[-1])
        monkeypatch.undo()
        harness.assert_matches_offline()
