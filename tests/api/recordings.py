"""Seeds finished recordings through the real recording session, without an aggregator."""

import time

import numpy as np

from crowdgauge.aggregator.recording_session import CountedFrame, RecordingSession
from crowdgauge.analytics.counter import CameraCounter
from crowdgauge.store.recordings import (
    RecordingRow,
    delete_expired_recordings,
    insert_recording,
    read_recording,
    read_running_recordings,
    update_recording,
)
from crowdgauge.vision.frame import Frame
from tests.aggregator.walkers import FPS, make_detections

RECORDING_ID = "20260329-120000-abcdef"
START_TIME = 1_774_785_600.0
EXPIRY_TIME = 4_000_000_000.0
MODEL_VERSION = "seeded"


def seed_recording(store, camera_id="door", seconds=30, **row_fields):
    """Record `walkers.make_detections`. Return the crossings that were counted, as a tally's."""
    camera = store.read_config().entries["camera", camera_id].resource
    settings = camera.model_dump(mode="json", exclude_defaults=True)
    row = {"id": RECORDING_ID, "expires_at": EXPIRY_TIME, **row_fields}
    recording = RecordingRow(
        camera_id=camera_id,
        camera=settings,
        started_by="installer",
        started_at=START_TIME,
        ends_at=START_TIME + seconds,
        **row,
    )
    session, counter, crossings = (
        RecordingSession(recording, store.media),
        CameraCounter(camera),
        [],
    )
    for index in range(seconds * FPS + 1):
        detections, pixels = make_detections(index), np.full((36, 64, 3), index % 256, np.uint8)
        frame = Frame(pixels, START_TIME + index / FPS, index, (640, 360))
        counts = counter.update(detections, frame.time)
        session.enqueue_frame(CountedFrame(frame, detections, counts, camera, MODEL_VERSION))
        if index % (2 * FPS) == 0:
            session.write_frames(is_final=True)
        crossings += [
            {"time": index / FPS, "line": crossing.line, "direction": crossing.direction}
            for crossing in counts.crossings
        ]
    session.write_frames(is_final=True)
    with store.database.write() as connection:
        insert_recording(connection, recording)
        session.save_changes(connection)
    return [crossing for crossing in crossings if crossing["time"] < seconds]


def call_recording_operations(store, camera_id):
    """Yield each recording operation with its fields, as `call_every_operation` does."""
    recording_field = {"recording_id": RECORDING_ID}
    store.publish_state(camera_id)
    yield "StartRecording", {"camera_id": camera_id}
    with store.database.write() as connection:
        started = read_running_recordings(connection, time.time())[camera_id]
        update_recording(connection, started.id, expires_at=0)
        delete_expired_recordings(connection, time.time())
    seed_recording(store, camera_id, 6)
    for name in ("StopRecording", "GetRecording", "GetTimeline"):
        yield name, recording_field
    tally = {
        "crossings": [{"time": 3, "line": "gate", "direction": "in"}],
        "samples": [{"time": 1, "zone": "queue", "heads": [[0.5, 0.25]]}],
    }
    yield "UpdateTally", {**recording_field, "tally": tally, "revision": 0}
    for name in ("GetTally", "CompleteTally", "GetAccuracyReport", "GetRecordingFrames"):
        yield name, recording_field
    yield "ExportRecording", recording_field
    with store.database.write() as connection:
        score = read_recording(connection, RECORDING_ID).report["total"]
        improvement = {"recommended": True, "reason": "It is better.", "split_time": 3}
        improvement |= {
            "before": score,
            "after": score,
            "lines": [],
            "view": None,
            "threshold": 0.3,
        }
        update_recording(connection, RECORDING_ID, improvement=improvement)
    for name in ("FindImprovement", "ApplyImprovement"):
        yield name, recording_field
    yield "ListRecordings", {"camera_id": camera_id}
    yield "DeleteRecording", recording_field


def expire_recording(store, recording_id=RECORDING_ID):
    with store.database.write() as connection:
        update_recording(connection, recording_id, expires_at=time.time() - 1)
