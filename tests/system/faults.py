"""Fault injection for a running cluster, and the consistency checks that follow it."""

import math
import time

import pytest
from sqlalchemy import func, select

from crowdgauge.aggregator.leader.checkpoint import load_site_state
from crowdgauge.analytics.occupancy import SpaceCounter
from crowdgauge.store.checkpoints import read_progress
from crowdgauge.store.events import EventFilter, read_events
from crowdgauge.store.gaps import read_gaps
from crowdgauge.store.tables import checkpoints, rollups
from tests.aggregator import records
from tests.system import replay

FAULT_KINDS = ("pause", "kill", "stop")


def inject_fault(process, fault_kind):
    """Return the function that recovers `process`."""
    getattr(process, fault_kind)()
    return process.resume if fault_kind == "pause" else process.start


def inject_aggregator_faults(cluster, rng, fault_count):
    """Return the seconds until every camera was counted again, by fault kind."""
    recovery_seconds = {fault_kind: [] for fault_kind in FAULT_KINDS}
    for number in range(fault_count):
        fault_kind = FAULT_KINDS[number % len(FAULT_KINDS)]
        time.sleep(rng.uniform(0, 2))
        fault_time = time.time()
        recover = inject_fault(rng.choice(cluster.aggregators), fault_kind)
        cluster.wait_until_counting(after=time.time())
        recovery_seconds[fault_kind].append(time.time() - fault_time)
        recover()
        cluster.wait_until_balanced()
    return recovery_seconds


def assert_matches_offline(cluster):
    """Stop the ingest replicas, and compare the committed results with an offline pass.

    Returns the space's minute rollups from that pass.
    """
    for ingest in cluster.ingests:
        ingest.stop()
    streams, crossings = replay.stop_recording(cluster), []
    for camera in cluster.site.cameras:
        camera_id, stream = camera.id, streams[camera.id]
        cluster.wait_until(
            lambda camera_id=camera_id, stream=stream: (
                cluster.read_progress()[camera_id].summary["position"] == stream[-1][0]
            )
        )
        counts, minutes = replay.count_offline(cluster, camera, stream)
        timeline = records.build_timeline(counts)
        assert {"in", "out", "fired", "cleared"} == {entry[1] for entry in timeline}
        assert records.read_committed_timeline(cluster.database, camera_id) == timeline, (
            "lost or duplicated"
        )
        assert cluster.read_progress()[camera_id].summary["lines"] == {
            "door": records.count_crossings(timeline)
        }
        assert _read_committed_minutes(cluster, camera_id) == {
            (minute.subject, minute.start): pytest.approx(_get_sums(minute)) for minute in minutes
        }, "lost or duplicated"
        crossings += [(camera_id, crossing) for frame in counts for crossing in frame.crossings]
    return assert_occupancy_matches(cluster, crossings)


def _get_sums(minute):
    return minute.observed_seconds, minute.person_seconds, minute.crossings_in, minute.crossings_out


def _read_committed_minutes(cluster, camera_id):
    query = select(rollups).where(rollups.c.interval == "minute", rollups.c.camera_id == camera_id)
    with cluster.database.read() as connection:
        return {(row.subject, row.start): _get_sums(row) for row in connection.execute(query)}


def assert_occupancy_matches(cluster, crossings):
    last_time = max(crossing.time for _, crossing in crossings)

    def read_folded_state():
        with cluster.database.read() as connection:
            site = connection.execute(select(checkpoints).where(checkpoints.c.role == "site")).one()
        return site.summary["spaces"]["room"]["time"] >= last_time and site.state

    # With both doors blind, the API reports a null occupancy, so read the checkpoint.
    counter_state = load_site_state(cluster.wait_until(read_folded_state)).spaces["room"].counter
    [room] = cluster.site.spaces
    counter = SpaceCounter(room, max_step_seconds=math.inf)
    expected = counter.advance(last_time, crossings)
    actual = SpaceCounter(room, state=counter_state).advance(last_time)
    assert (actual.occupancy, actual.unmatched_exits) == (
        expected.occupancy,
        expected.unmatched_exits,
    )
    return counter.drain_rollups()


def assert_history_consistent(database, camera_id):
    """Assert that the totals match the events, and that every second is observed or in a gap."""
    observed_query = select(func.sum(rollups.c.observed_seconds)).filter_by(
        interval="minute", subject="camera", camera_id=camera_id
    )
    with database.read_snapshot() as connection:
        summary = read_progress(connection, "owner")[camera_id].summary
        events = read_events(connection, 0, 10**6, EventFilter(camera_ids=[camera_id]))
        gaps = read_gaps(connection, [camera_id], 0, summary["seen_time"], 10**6)
        observed_seconds = connection.scalar(observed_query)
    directions = [event.data.get("direction") for event in events]
    assert summary["lines"]["door"] == {
        direction: directions.count(direction) for direction in ("in", "out")
    }
    first_time = next(event.time for event in events if event.data.get("status") == "online")
    gap_seconds = sum(gap.end - gap.start for gap in gaps)
    assert observed_seconds + gap_seconds >= summary["seen_time"] - first_time - 0.01
