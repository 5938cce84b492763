"""Complete aggregator replicas, run as threads over the in-process transport."""

import threading
import time
from contextlib import closing
from dataclasses import replace

from crowdgauge.aggregator import batch_buffer, worker
from crowdgauge.aggregator.camera_processor import CameraProcessor
from crowdgauge.aggregator.leases import CameraLeases
from crowdgauge.detection.detector import Detector
from crowdgauge.pipeline.camera import CameraPipeline
from crowdgauge.pipeline.input_size import InputSizeController
from crowdgauge.store.checkpoints import claim_checkpoint
from crowdgauge.store.database import open_database
from crowdgauge.store.gaps import Gap
from crowdgauge.transport.base import FrameMessage, ReaderReport, StreamOffset
from crowdgauge.vision.frame import Frame
from tests.aggregator import records, walkers
from tests.aggregator.harness import AggregatorHarness
from tests.detection.markers import SpyRuntime, draw_markers, write_marker_model
from tests.support.waiting import wait_until


def test_handovers_neither_lose_nor_duplicate_events(db):
    harness = AggregatorHarness(db)
    harness.apply_site(walkers.make_site(*"abcd"))
    with harness.run_replica() as first_replica:
        harness.send_frames(50)
        wait_until(lambda: first_replica.get_metric("crowdgauge_cameras_owned") == 4)
        with harness.run_replica() as second_replica:
            wait_until(
                lambda: (
                    harness.send_frames()
                    or second_replica.get_metric("crowdgauge_cameras_owned") == 2
                )
            )
            assert first_replica.get_metric("crowdgauge_cameras_owned") == 2
            harness.send_frames(50)
        harness.send_frames(50)
        for camera_id in "abcd":
            harness.assert_matches_offline(camera_id)


def test_new_owner_propagates_from_last_committed_frame(harness, tmp_path):
    harness.detector = Detector(SpyRuntime(write_marker_model(tmp_path / "markers.onnx")))
    harness.apply_site(walkers.make_site(cameras=[walkers.make_camera("hall", fps=10)]))
    reference_pipeline, start_time = (
        CameraPipeline(harness.site.cameras[0], harness.detector),
        time.time(),
    )
    for number in range(1, 7):
        pixels = draw_markers([(0.2 + 0.011 * number, 0.3)])
        frame = Frame(pixels, start_time + number / 10, number, (640, 360))
        harness.transport.publish_frame(
            "hall", FrameMessage(StreamOffset(1, number), frame, time.time()), 100
        )
        harness.frame_times.append(frame.time)
        with harness.run_replica():
            harness.wait_for_commit()
        reference_pipeline.process(frame)
    with harness.database.write() as connection:
        state = claim_checkpoint(connection, "owner", "hall", 2**62).state
    restored_pipeline = CameraPipeline(
        reference_pipeline.camera, harness.detector, checkpoint=state
    )
    next_frame = replace(frame, time=frame.time + 0.2)
    actual, expected = (
        pipeline.process(next_frame).tracks.bodies
        for pipeline in (restored_pipeline, reference_pipeline)
    )
    assert actual.tolist() == expected.tolist()


def test_count_is_published_and_committed_frames_are_trimmed(harness):
    harness.enter_context(harness.run_replica())
    wait_until(lambda: harness.send_frames() or harness.get_state().count == walkers.PERSON_COUNT)
    state = harness.get_state()
    assert (state.status, state.cause) == ("online", None)
    assert state.zones["left"].density == state.zones["left"].count / 20
    wait_until(lambda: len(harness.transport.read_frames({"hall": (0, 0)}, 1000, 0)["hall"]) == 1)


def test_blocked_worker_does_not_delay_other_cameras(harness, monkeypatch):
    harness.apply_site(walkers.make_site("hall", "slow"))
    harness.enter_context(harness.run_replica())
    harness.send_frames(10)
    wait_until(
        lambda: (
            harness.get_state().time == harness.get_state("slow").time == harness.frame_times[-1]
        )
    )
    process_frame, resume_event = CameraProcessor.process_frame, threading.Event()
    harness.callback(resume_event.set)

    def process_frame_blocking(processor, *arguments):
        if processor.settings.camera.id == "slow":
            resume_event.wait()
        return process_frame(processor, *arguments)

    monkeypatch.setattr(CameraProcessor, "process_frame", process_frame_blocking)
    for _ in range(10):
        harness.send_frames()
        wait_until(lambda: harness.get_state().time == harness.frame_times[-1])
    assert harness.get_state("slow").time == harness.frame_times[9]
    resume_event.set()
    harness.send_frames(40)
    harness.assert_matches_offline("slow")


def test_checkpoint_bytes_triggers_early_commit(harness, monkeypatch):
    monkeypatch.setattr("crowdgauge.aggregator.committer.CHECKPOINT_INTERVAL_SECONDS", 1e9)
    harness.apply_site(walkers.make_site(cameras=[walkers.make_camera("hall", lines=[])]))
    harness.enter_context(
        harness.run_replica(checkpoint_bytes=5 * walkers.make_message(1, 0).frame.pixels.nbytes)
    )
    harness.send_frames()
    harness.wait_for_commit()  # The `online` status event forces this commit.
    harness.send_frames(4)
    harness.send_frames(6, reference_frame_index=0)
    wait_until(lambda: harness.get_state().time == harness.frame_times[-1])
    time.sleep(0.5)
    assert records.read_committed_sequence(harness.database, "hall") == 1
    harness.send_frames()
    harness.wait_for_commit()


def test_stop_commits_processed_frames(harness):
    with harness.run_replica() as replica:
        harness.send_frames(60)
        wait_until(
            lambda: replica.get_metric("crowdgauge_frames_counted_total", {"camera": "hall"}) == 60
        )
    assert records.read_committed_sequence(harness.database, "hall") == 60


def test_unauthorized_or_covered_camera_has_null_count(harness):
    harness.enter_context(harness.run_replica())
    harness.send_frames(10)
    harness.wait_for_commit()

    def report_unauthorized():
        report = ReaderReport(1, "unauthorized", "the password is wrong", time.time())
        harness.transport.put_reports({"hall": report})
        return harness.get_state().status == "unauthorized"

    wait_until(report_unauthorized)
    assert (harness.get_state().count, harness.get_state().cause) == (None, "the password is wrong")
    wait_until(
        lambda: (
            harness.send_frames(tamper_kind="covered") or harness.get_state().status == "covered"
        )
    )
    assert harness.get_state().count is None


def test_frames_are_retained_while_detector_is_unavailable(harness):
    harness.detector.error_message = "Triton is loading"
    harness.enter_context(harness.run_replica())
    harness.send_frames(60)
    wait_until(lambda: harness.get_state().cause == "Triton is loading")
    assert (harness.get_state().status, harness.get_state().count) == ("delayed", None)
    harness.detector.error_message = None
    harness.assert_matches_offline()


def test_trimmed_unprocessed_frames_are_recorded_as_gap(harness, monkeypatch):
    monkeypatch.setattr(worker, "REPLAY_SECONDS", 0.5)
    replica = harness.enter_context(harness.run_replica())
    harness.send_frames(10)
    harness.wait_for_commit()
    harness.detector.error_message = "Triton is unavailable"
    harness.send_frames(30, max_frames=5)
    wait_until(lambda: records.read_summary(harness.database, "hall")["status"] == "offline")
    assert replica.get_metric("crowdgauge_camera_people", {"camera": "hall"}) is None
    harness.detector.error_message = None
    harness.wait_for_commit()
    assert records.list_gaps(harness.database, "hall") == [
        Gap("hall", harness.frame_times[9], harness.frame_times[35], "lost", 25)
    ]


def test_reconfiguration_keeps_totals_and_isolates_model_errors(harness):
    harness.enter_context(harness.run_replica())
    harness.send_frames(40)
    harness.wait_for_commit()
    zones = [{"id": "all", "polygon": [[0, 0], [1, 0], [1, 1], [0, 1]]}]
    cameras = [
        walkers.make_camera("hall", zones=zones),
        walkers.make_camera("bad", model="missing"),
    ]
    harness.apply_site(walkers.make_site(cameras=cameras))
    wait_until(lambda: harness.send_frames() or "all" in harness.get_state().zones)
    wait_until(
        lambda: (
            harness.send_frames() or harness.get_state("bad").cause == "there is no model missing"
        )
    )
    harness.assert_matches_offline()


def test_camera_removal_deletes_frames_and_keeps_totals(harness):
    harness.enter_context(harness.run_replica())
    harness.send_frames(40)
    harness.wait_for_commit()
    harness.apply_site(walkers.make_site())
    wait_until(lambda: harness.transport.get_latest_frame("hall") is None)
    harness.apply_site(walkers.make_site("hall"))
    harness.send_frames(40)
    harness.assert_matches_offline()


def test_crashed_worker_replays_from_checkpoint(harness, monkeypatch, caplog):
    harness.enter_context(harness.run_replica())
    with monkeypatch.context() as patch:
        patch.setattr(InputSizeController, "compute_required_size", lambda *_: 1 / 0)
        harness.send_frames(60)
        wait_until(lambda: "restarts from its checkpoint" in caplog.text)
    harness.assert_matches_offline()


def test_overload_sheds_evenly_and_counts_dropped_frames(harness, monkeypatch):
    harness.apply_site(walkers.make_site(*"abc"))
    infer = harness.detector.infer
    monkeypatch.setattr(harness.detector, "infer", lambda *args: time.sleep(0.15) or infer(*args))
    replica = harness.enter_context(harness.run_replica(max_lag_seconds=0.2))

    def get_frame_total(name, camera, **labels):
        return (
            replica.get_metric(f"crowdgauge_frames_{name}_total", {"camera": camera, **labels}) or 0
        )

    wait_until(
        lambda: (
            harness.send_frames()
            or all(
                get_frame_total("dropped", camera_id, cause="overload") > 40 for camera_id in "abc"
            )
        )
    )
    for camera in "abc":
        harness.wait_for_commit(camera)
        dropped_count = get_frame_total("dropped", camera, cause="overload")
        assert dropped_count + get_frame_total("counted", camera) == len(harness.frame_times)
        assert (
            sum(gap.lost_frames for gap in records.list_gaps(harness.database, camera))
            <= dropped_count
        )
    processed_counts = [get_frame_total("counted", camera) for camera in "abc"]
    assert max(processed_counts) < 1.5 * min(processed_counts)


def test_counts_during_postgresql_outage_are_committed_afterwards(postgres_server, monkeypatch):
    with (
        closing(open_database(postgres_server.url)) as database,
        AggregatorHarness(database) as harness,
    ):
        harness.apply_site(walkers.make_site("hall"))
        replica = harness.enter_context(harness.run_replica())
        harness.send_frames(30)
        harness.wait_for_commit()
        postgres_server.kill()
        harness.send_frames(60)
        wait_until(
            lambda: (
                replica.get_database_error() and harness.get_state().time == harness.frame_times[-1]
            )
        )
        monkeypatch.setattr(batch_buffer, "MAX_PENDING_EVENTS", 10)
        harness.send_frames(300)
        wait_until(lambda: harness.get_state().cause == "counting waits for the database")
        assert harness.get_state().time < harness.frame_times[-1]
        postgres_server.start()
        wait_until(lambda: replica.get_database_error() is None)
        database.engine.dispose()
        harness.assert_matches_offline()


def test_slow_workers_do_not_block_lease_renewal(harness, monkeypatch):
    harness.apply_site(walkers.make_site(*(f"door-{number}" for number in range(12))))
    take_batch, renew_leases, calls = worker.CameraWorker.take_batch, CameraLeases.renew_leases, []

    def take_batch_slowly(self, *limits):
        calls.append("t")
        time.sleep(0 if self.is_stopped else 0.3)
        return take_batch(self, *limits)

    monkeypatch.setattr(worker.CameraWorker, "take_batch", take_batch_slowly)
    monkeypatch.setattr(
        CameraLeases,
        "renew_leases",
        lambda self, busy_ids: calls.append(" ") or renew_leases(self, busy_ids),
    )
    with harness.run_replica():
        harness.send_frames(5)
        for camera in harness.site.cameras:
            harness.wait_for_commit(camera.id)
        assert max(map(len, "".join(calls).split())) < 12
