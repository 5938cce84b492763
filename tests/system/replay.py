"""Records every frame that Redis accepts, and counts the recording in one offline pass."""

from collections import defaultdict
from contextlib import closing

import redis

from crowdgauge.analytics.rollups import aggregate_rollups
from crowdgauge.detection.runtimes.triton import TritonRuntimeProvider
from crowdgauge.pipeline.camera import CameraPipeline, create_camera_detector
from crowdgauge.video.frame_codec import JpegCodec


def start_recording(cluster):
    """Enable the append-only file, because a stream reader could miss frames that are trimmed."""
    with redis.Redis.from_url(cluster.redis.url) as client:
        client.config_set("auto-aof-rewrite-percentage", 0)
        client.config_set("appendonly", "yes")
        cluster.wait_until(lambda: not client.info("persistence")["aof_rewrite_in_progress"])


def stop_recording(cluster):
    """Return each camera's frames as (offset, encoded frame), by camera id."""
    with redis.Redis.from_url(cluster.redis.url) as client:
        client.config_set("appendonly", "no")
    [aof_path] = cluster.redis.directory.rglob("*.incr.aof")
    streams = defaultdict(list)
    for name, *arguments in _parse_commands(aof_path):
        if name.upper() == b"XADD":
            field_index = arguments.index(b"frame")
            offset = [int(part) for part in arguments[field_index - 1].split(b"-")]
            streams[arguments[0].decode().rpartition(":")[2]].append(
                (offset, arguments[field_index + 1])
            )
    return streams


def _parse_commands(aof_path):
    with aof_path.open("rb") as file:
        for header in file:
            yield [file.read(int(file.readline()[1:]) + 2)[:-2] for _ in range(int(header[1:]))]


def count_offline(cluster, camera, stream):
    """Return every frame's `Counts` and the minute rollups, using the cluster's Triton."""
    with closing(TritonRuntimeProvider(cluster.triton.url, timeout_seconds=60)) as runtimes:
        detector = create_camera_detector(camera, runtimes, "markers")
        pipeline, codec = CameraPipeline(camera, detector, cluster.site.alerts), JpegCodec()
        counts = [pipeline.process(codec.decode(data)) for _, data in stream]
    return counts, aggregate_rollups(
        pipeline.counter.drain_rollups(), "minute", cluster.site.timezone
    )
