"""Replicas balance the cameras, and keep reading while a server is unavailable."""

import sys
from contextlib import closing
from pathlib import Path

import pytest

from crowdgauge.store.database import open_database
from crowdgauge.store.secret_cipher import SecretCipher
from crowdgauge.transport.in_process import InProcessTransport
from crowdgauge.transport.redis_streams import RedisTransport
from crowdgauge.video.frame_codec import JpegCodec
from tests.ingest.replicas import IngestReplica
from tests.support.cameras import FakeServer
from tests.support.ports import allocate_port
from tests.support.process import Process
from tests.support.waiting import wait_until


@pytest.fixture
def postgres(postgres_server):
    with closing(open_database(postgres_server.url, SecretCipher("a key"))) as database:
        yield database


def test_replicas_balance_evenly_with_one_reader_per_camera(
    postgres, redis_server, rtsp_server, small_mp4
):
    camera_ids = ["a", "b", "c", "d"]

    def create_replica():
        return IngestReplica(postgres, RedisTransport(redis_server.url, JpegCodec))

    def get_online_ids(replica):
        return {camera_id for camera_id in camera_ids if replica.get_metric("online", camera_id)}

    with create_replica() as first_replica:
        for camera_id in camera_ids:
            first_replica.put_camera(camera_id, rtsp_server.serve_recording(camera_id, small_mp4))
        wait_until(lambda: len(get_online_ids(first_replica)) == 4)
        fencing_tokens = {
            camera_id: first_replica.read_next_frame(camera_id).offset.fencing_token
            for camera_id in camera_ids
        }
        with create_replica() as second_replica:
            wait_until(
                lambda: (
                    len(get_online_ids(first_replica)) == len(get_online_ids(second_replica)) == 2
                )
            )
            transferred_ids = get_online_ids(second_replica)
            assert transferred_ids.isdisjoint(get_online_ids(first_replica))
            wait_until(
                lambda: (
                    [rtsp_server.count_readers(camera_id) for camera_id in camera_ids] == [1] * 4
                )
            )
        wait_until(lambda: len(get_online_ids(first_replica)) == 4)
        for camera_id in camera_ids:
            assert (
                first_replica.read_next_frame(camera_id).offset.fencing_token
                > fencing_tokens[camera_id]
            ) == (camera_id in transferred_ids)


@pytest.mark.parametrize(
    ("fault_method", "recovery_method"), [("kill", "start"), ("pause", "resume")]
)
def test_reading_continues_during_database_outage(
    fault_method, recovery_method, postgres, postgres_server, small_mp4
):
    with IngestReplica(postgres, InProcessTransport()) as ingest:
        ingest.put_camera("a", small_mp4)
        first_message = ingest.read_next_frame("a")
        getattr(postgres_server, fault_method)()
        wait_until(lambda: ingest.service.check_readiness()["database"])
        outage_message = ingest.read_next_frame("a")
        wait_until(
            lambda: ingest.wait_for_status("a", "online").time > outage_message.received_time
        )
        getattr(postgres_server, recovery_method)()
        wait_until(lambda: not any(ingest.service.check_readiness().values()))
        assert (
            ingest.read_next_frame("a").offset.fencing_token == first_message.offset.fencing_token
        )
        assert ingest.get_metric("dropped_frames_total", "a") == 0


@pytest.mark.parametrize(
    ("fault_method", "recovery_method"), [("kill", "start"), ("pause", "resume")]
)
def test_frames_are_dropped_and_counted_during_redis_outage(
    fault_method, recovery_method, database, redis_server, rtsp_server, small_mp4
):
    with IngestReplica(database, RedisTransport(redis_server.url, JpegCodec)) as ingest:
        ingest.put_camera("a", rtsp_server.serve_recording("a", small_mp4))
        offset_before = ingest.read_next_frame("a").offset
        getattr(redis_server, fault_method)()
        wait_until(lambda: ingest.get_metric("dropped_frames_total", "a") >= 5)
        assert "Redis is unavailable" in ingest.service.check_readiness()["redis"]
        getattr(redis_server, recovery_method)()
        wait_until(lambda: not any(ingest.service.check_readiness().values()))
        offset_after = ingest.read_next_frame("a").offset
        assert (offset_after.fencing_token, offset_after.sequence > offset_before.sequence + 5) == (
            offset_before.fencing_token,
            True,
        )
        assert ingest.get_metric("failures_total", "a") == 0


def test_sigterm_does_not_wait_for_unresponsive_camera(postgres, postgres_server, redis_server):
    settings = {
        "CROWDGAUGE_DATABASE_URL": postgres_server.url,
        "CROWDGAUGE_REDIS_URL": redis_server.url,
        "CROWDGAUGE_PORT": allocate_port(),
    }
    command = [Path(sys.executable).with_name("crowdgauge"), "ingest"]
    with FakeServer() as silent_server, Process(command, settings) as ingest:
        IngestReplica(postgres, None).put_camera("a", f"rtsp://127.0.0.1:{silent_server.port}/a")
        wait_until(lambda: silent_server.connection_count or not ingest.is_running)
        assert ingest.stop() == 0
        # The process exited while its reader was blocked, or the read timeout would be logged.
        assert "sent nothing" not in ingest.output
        assert "Traceback" not in ingest.output
