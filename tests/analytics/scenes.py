"""Small exact scenes. A person is the normalized position of their feet in a square frame."""

from dataclasses import astuple, replace

import numpy as np

from crowdgauge.analytics.counter import CameraCounter
from crowdgauge.config import AlertRule, Camera
from crowdgauge.serialization import deserialize_state, serialize_state
from crowdgauge.vision.detections import Detections

DOOR_LINE = {"id": "door", "start": [0.5, 0.9], "end": [0.5, 0.3]}
"""A crossing from left to right has the direction `in`."""
FULL_FRAME_POLYGON = [[0, 0], [1, 0], [1, 1], [0, 1]]
TEN_METER_CALIBRATION = {
    "points": [{"image": [x, y], "floor": [10 * x, 10 * y]} for x, y in FULL_FRAME_POLYGON]
}


def create_detections_at(
    positions, height=0.2, score=0.9, is_body_detected=True, is_saturated=False
):
    x, y = np.reshape(positions, (-1, 2)).T
    head_size, top = height / 6.5, y - height
    bodies = np.c_[x - height / 5, top, x + height / 5, y].astype(np.float32)
    heads = np.c_[x - head_size / 2, top, x + head_size / 2, top + head_size].astype(np.float32)
    scores = np.broadcast_to(score, x.shape).astype(np.float32)
    return Detections(
        bodies, heads, scores, scores >= 0.5, np.full(len(x), is_body_detected), 1.0, is_saturated
    )


def create_grid_positions(count):
    """Return (count, 2) evenly spaced positions."""
    column_count = int(np.ceil(np.sqrt(count))) or 1
    rows, columns = np.divmod(np.arange(count), column_count)
    return np.c_[columns + 0.5, rows + 0.5] / column_count


def create_camera(**fields):
    return Camera.model_validate({"id": "cam", "source": "clip.mp4", **fields})


def create_rule(**fields):
    subject = {} if "space" in fields else {"camera": "cam"}
    return AlertRule.model_validate({"id": "rule", **subject, **fields})


def interpolate_path(*waypoints, fps=10, speed=0.15):
    """Return one person's position in each frame."""
    waypoints = np.array(waypoints, float)
    arrival_times = np.r_[0, np.hypot(*np.diff(waypoints, axis=0).T).cumsum()] / speed
    times = np.arange(0, arrival_times[-1] + 1 / fps, 1 / fps)
    return list(np.column_stack([np.interp(times, arrival_times, axis) for axis in waypoints.T]))


def count_frames(counter, frames, fps=10, start_time=0.0):
    """Return the `Counts` of each frame, which is either `Detections` or positions."""
    return [
        counter.update(
            frame if isinstance(frame, Detections) else create_detections_at(frame),
            start_time + index / fps,
        )
        for index, frame in enumerate(frames)
    ]


def count_line_totals(frames, line=DOOR_LINE, fps=10, **camera_fields):
    """Return the (in, out) totals after every track has ended."""
    counter = CameraCounter(create_camera(lines=[line], **camera_fields))
    reading = count_frames(counter, [*frames, *[[]] * 4 * fps], fps)[-1].lines[line["id"]]
    return reading.total_in, reading.total_out


def list_alert_changes(results):
    return [(change.state, round(change.time, 1)) for result in results for change in result.alerts]


def serialize_counter(counter):
    return serialize_state(counter.get_state())


def round_trip_state(counter):
    """Return a copy of the counter's state that has been serialized and deserialized."""
    return deserialize_state(serialize_counter(counter), type(counter.get_state()))


def to_comparable(counts):
    """Return all of `counts` as a value that supports `==`, which its arrays do not."""
    *arrays, motion = astuple(counts.tracks)
    arrays += [*(motion or ()), np.asarray(counts.zone_membership, float)]
    values = [(array.shape, array.tobytes()) for array in arrays]
    return replace(counts, tracks=None, zone_membership=None), values
