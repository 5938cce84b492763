"""The deployed services as separate processes, on real servers, under fault injection.

CROWDGAUGE_FAULTS=50 runs the long form; CROWDGAUGE_FAULT_SEED varies the times and targets.
"""

import json
import os
import random
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
import redis

from tests.aggregator import records
from tests.api.clients import GrpcClient, RestClient
from tests.system import faults, replay
from tests.system.cluster import CAMERA_FPS, Cluster
from tests.system.services import API_KEY, WALKER_COUNT

FAULT_COUNT = int(os.environ.get("CROWDGAUGE_FAULTS", "0"))
SEED = int(os.environ.get("CROWDGAUGE_FAULT_SEED", "7"))
# A loaded test machine must not trigger shedding, and the recording is Redis's append-only file.
SETTINGS = {"max_lag_seconds": 25, "allow_redis_persistence": True}

pytestmark = pytest.mark.timeout(600 + 60 * FAULT_COUNT)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), **SETTINGS) as cluster:
        replay.start_recording(cluster)
        cluster.start_ingests()
        yield cluster


def count_dropped_frames(cluster):
    return sum(
        replica.get_metric("crowdgauge_ingest_dropped_frames_total") for replica in cluster.ingests
    )


def test_rest_and_grpc_counts_match_across_replicas(cluster):
    first_replica, second_replica = cluster.aggregators
    with (
        closing(RestClient(first_replica, API_KEY)) as rest,
        closing(GrpcClient(second_replica, API_KEY)) as grpc,
    ):

        def get_agreed_state(camera_id):
            states = [client.GetCameraState(camera_id=camera_id) for client in (rest, grpc)]
            rest_state, grpc_state = [
                (state["status"], state["count"], state["zones"]["left"]["density"], state["lines"])
                for state in states
            ]
            return (
                rest_state == grpc_state
                and rest_state[1] == WALKER_COUNT
                and all(rest_state[3]["door"].values())
                and rest_state
            )

        for camera_id in CAMERA_FPS:
            status, _, density, _ = cluster.wait_until(
                lambda camera_id=camera_id: get_agreed_state(camera_id)
            )
            assert status == "online"
            assert density in (0.2, 0.3)
        events = rest.ListEvents(limit=4)["events"]
        assert len(events) == 4
        assert [event["id"] for event in grpc.ListEvents(limit=4)["events"]] == [
            event["id"] for event in events
        ]
        assert cluster.wait_until(lambda: grpc.GetSpaceState(space_id="room")["occupancy"])
    assert first_replica.get("/v1/cameras", key="wrong").status_code == 401
    assert (
        sum(
            replica.get_metric("crowdgauge_frames_counted_total") > 0
            for replica in (first_replica, second_replica)
        )
        == 2
    )
    assert [ingest.get_failed_checks() for ingest in cluster.ingests] == [set(), set()]


def test_aggregator_faults_neither_lose_nor_duplicate_events(cluster):
    recovery_seconds = faults.inject_aggregator_faults(
        cluster, random.Random(SEED), FAULT_COUNT or len(faults.FAULT_KINDS)
    )
    print(
        {
            kind: f"{len(durations)} times, at most {max(durations):.1f} s"
            for kind, durations in recovery_seconds.items()
        }
    )
    try:
        faults.assert_matches_offline(cluster)
    finally:
        cluster.start_ingests()


@pytest.mark.parametrize("fault_kind", faults.FAULT_KINDS if FAULT_COUNT else ["kill"])
@pytest.mark.parametrize(
    ("target", "check_name"),
    [
        ("ingests", None),
        ("rtsp", None),
        ("redis", "transport"),
        ("postgres", "database"),
        ("triton", "detector"),
    ],
)
def test_dependency_fault_keeps_committed_data(cluster, target, check_name, fault_kind):
    rng, observer = random.Random(f"{SEED}{target}{fault_kind}"), cluster.aggregators[0]
    cluster.wait_until_counting(after=time.time() + rng.random())
    process = getattr(cluster, target)
    if target == "ingests":
        process = cluster.wait_until(
            lambda: [
                replica for replica in process if replica.get_metric("crowdgauge_ingest_online")
            ]
        )[0]
    events_before = records.list_events(cluster.database)
    fault_time = time.time()
    recover = faults.inject_fault(process, fault_kind)
    if check_name:
        cluster.wait_until(
            lambda: check_name in observer.get_failed_checks(), f"/readyz to name the {check_name}"
        )
        assert observer.get("/healthz").status_code == 200
    if target == "ingests":
        cluster.wait_until_counting(after=time.time())
    elif target != "postgres":
        cluster.wait_until(
            lambda: (
                (state := observer.get_camera_state("front"))
                and state["count"] is None
                and state["cause"]
            )
        )
        assert "door" in observer.get_camera_state("front")["lines"]
    if target == "redis":  # It can restart between two frames, which would leave no gap.
        dropped_count = count_dropped_frames(cluster)
        cluster.wait_until(
            lambda: count_dropped_frames(cluster) > dropped_count, "a frame to be dropped"
        )
    recover()
    cluster.database.engine.dispose()
    cluster.wait_until_balanced()
    cluster.wait_until_counting(after=time.time())

    assert records.list_events(cluster.database)[: len(events_before)] == events_before
    for camera_id in CAMERA_FPS:
        faults.assert_history_consistent(cluster.database, camera_id)
    if target in ("ingests", "rtsp", "redis"):
        assert any(
            gap.end > fault_time
            for camera_id in CAMERA_FPS
            for gap in records.list_gaps(cluster.database, camera_id)
        )


def test_logs_are_json_and_password_is_not_leaked(cluster):
    password = cluster.rtsp.password
    for service in (*cluster.aggregators, *cluster.ingests):
        assert password not in service.output
        assert {json.loads(line)["level"] for line in service.output.splitlines()} <= {
            "info",
            "warning",
        }
    with redis.Redis.from_url(cluster.redis.url) as client:
        keys = client.keys()
        values = [client.get(key) or b"" for key in keys if client.type(key) == b"string"]
    assert values
    assert not any(password.encode() in text for text in (*keys, *values))


@pytest.mark.skipif(not FAULT_COUNT, reason="only in the long form: set CROWDGAUGE_FAULTS")
def test_suite_fails_without_fencing(tmp_path):
    program = (sys.executable, Path(__file__).with_name("unfenced.py"))
    with Cluster(tmp_path, program, **SETTINGS) as cluster:
        replay.start_recording(cluster)
        cluster.start_ingests()
        faults.inject_aggregator_faults(cluster, random.Random(SEED), 7)
        with pytest.raises(AssertionError, match="lost or duplicated"):
            faults.assert_matches_offline(cluster)
