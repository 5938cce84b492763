"""The committed results in a database, and the expected results of an offline pass."""

from crowdgauge.analytics.counter import CameraCounter
from crowdgauge.store.checkpoints import read_progress
from crowdgauge.store.events import EventFilter, read_events
from crowdgauge.store.gaps import read_gaps
from tests.aggregator.walkers import make_detections


def list_events(database, camera_id=None, types=None):
    with database.read() as connection:
        return read_events(connection, 0, 10**6, EventFilter(types, camera_id and [camera_id]))


def list_gaps(database, camera_id):
    with database.read() as connection:
        return read_gaps(connection, [camera_id], 0, 1e10)


def read_summary(database, camera_id):
    with database.read() as connection:
        progress = read_progress(connection, "owner", [camera_id]).get(camera_id)
    return progress.summary if progress else {}


def read_committed_sequence(database, camera_id):
    return read_summary(database, camera_id).get("position", (0, 0))[1]


def read_committed_timeline(database, camera_id):
    """Return a camera's crossings and alerts in the format of `build_timeline`."""
    return [
        (event.time, event.data["direction"], event.data["track"])
        if event.type == "line.crossed"
        else (event.time, event.type.removeprefix("alert."), event.data["rule"])
        for event in list_events(
            database, camera_id, ["line.crossed", "alert.fired", "alert.cleared"]
        )
    ]


def compute_offline_timeline(site, camera_id, times):
    """Count frames 1, 2, ... at `times`, using only the analytics."""
    camera = next(camera for camera in site.cameras if camera.id == camera_id)
    counter = CameraCounter(camera, site.alerts, site.timezone)
    return build_timeline(
        counter.update(make_detections(number), time) for number, time in enumerate(times, start=1)
    )


def build_timeline(frame_counts):
    timeline = []
    for counts in frame_counts:
        timeline += [
            (crossing.time, crossing.direction, crossing.track) for crossing in counts.crossings
        ]
        timeline += [(alert.time, alert.state, alert.rule) for alert in counts.alerts]
    return timeline


def count_crossings(timeline):
    return {
        direction: sum(entry[1] == direction for entry in timeline) for direction in ("in", "out")
    }
