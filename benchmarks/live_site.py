"""A site of RTSP cameras, counted by `run` or by the deployed services, and its cost."""

import json
import math
import os
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import av
import httpx
import numpy as np
import psutil

from crowdgauge.detection.export.triton_repository import write_repository
from crowdgauge.detection.models import load_model
from tests.support.servers import Postgres, Redis, Rtsp
from tests.support.tools import get_cached_directory
from tests.support.triton import Triton
from tests.support.waiting import wait_until
from tests.system.services import API_KEY, Service, make_camera

CORE_COUNT = 2
FPS = 10
KEYFRAME_SECONDS = 2
POLL_SECONDS = 0.05
WARM_UP_SECONDS = 8  # Covers graph compilation for each size, and the resulting backlog.


@dataclass(frozen=True)
class Measurement:
    """`fps` is the counted frame rate per camera. `cpu_ms` is per frame, by process name."""

    camera_count: int
    fps: float
    dropped_count: int
    cpu_ms: dict
    p50_ms: float
    p99_ms: float
    peak_mb: float

    @property
    def total_cpu_ms(self):
        return sum(self.cpu_ms.values())


def measure_live_site(recording, camera_count, seconds, flags=(), is_deployed=False):
    with run_live_site(recording, camera_count, flags, is_deployed) as (api, processes):
        return collect_measurement(api, processes, camera_count, seconds)


@contextmanager
def run_live_site(recording, camera_count, flags=(), is_deployed=False):
    """Yield the service that serves the API, and the measured processes by name."""
    with ExitStack() as stack:
        all_cpu_ids = os.sched_getaffinity(0)
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        rtsp, site = stack.enter_context(Rtsp()), []
        for index in range(camera_count):
            name = f"camera-{index}"
            site.append(
                make_camera(
                    name,
                    rtsp.serve_recording(name, _get_rotated_recording(recording, index)),
                    fps=FPS,
                )
            )
            time.sleep(KEYFRAME_SECONDS / camera_count)
        (config := directory / "site.yaml").write_text(json.dumps({"cameras": site}))
        # Children inherit it. The RTSP server and the poller keep every core.
        os.sched_setaffinity(0, sorted(all_cpu_ids)[:CORE_COUNT])
        try:
            start_services = _start_deployed if is_deployed else _start_run
            api, processes = start_services(stack, directory, ["--config", config, *flags])
        finally:
            os.sched_setaffinity(0, all_cpu_ids)
        wait_until(
            lambda: api.get_metric("crowdgauge_camera_online") == camera_count,
            description="the cameras",
        )
        time.sleep(WARM_UP_SECONDS)
        yield api, processes


def _start_run(stack, directory, flags):
    service = stack.enter_context(Service("run", *flags, data_dir=directory / "data"))
    return service, {"run": service}


def _start_deployed(stack, directory, flags):
    model = flags[flags.index("--model") + 1] if "--model" in flags else None
    write_repository(directory / "models", [load_model(model) if model else load_model()])
    servers = {"Redis": Redis(), "PostgreSQL": Postgres(), "Triton": Triton(directory / "models")}
    redis, postgres, triton = map(stack.enter_context, servers.values())
    settings = {"redis_url": redis.url, "database_url": postgres.url, "triton_url": triton.url}
    settings["secret_key"] = "a key that is only for this benchmark"
    aggregator = stack.enter_context(Service("aggregator", *flags, **settings))
    wait_until(lambda: not aggregator.get_failed_checks(), description="the aggregator")
    ingest = stack.enter_context(Service("ingest", **settings))
    return aggregator, {"ingest": ingest, "aggregator": aggregator, **servers}


def collect_measurement(api, processes, camera_count, seconds):
    """Poll the API for `seconds`, and return the `Measurement`."""
    process_trees = {name: _list_process_tree(process.pid) for name, process in processes.items()}

    def read_counters():
        names = ("crowdgauge_frames_counted_total", "crowdgauge_frames_dropped_total")
        frame_count, dropped_count = map(api.get_metric, names)
        cpu_times = [
            sum(sum(member.cpu_times()[:2]) for member in process_tree)
            for process_tree in process_trees.values()
        ]
        return np.array([time.monotonic(), frame_count, dropped_count, *cpu_times])

    start_counters = read_counters()
    latencies = _measure_latencies(api, seconds)
    elapsed_seconds, frame_count, dropped_count, *cpu_times = read_counters() - start_counters
    cpu_ms = {
        name: 1e3 * cpu_seconds / frame_count
        for name, cpu_seconds in zip(process_trees, cpu_times, strict=True)
    }
    p50_ms, p99_ms = 1e3 * np.percentile(latencies, [50, 99])
    fps = frame_count / camera_count / elapsed_seconds
    return Measurement(
        camera_count, fps, round(dropped_count), cpu_ms, p50_ms, p99_ms, _read_peak_mb(api.pid)
    )


def _measure_latencies(api, seconds):
    """Return, for each frame, the seconds from its arrival to the first response that covers it."""
    headers, deadline = {"authorization": f"Bearer {API_KEY}"}, time.time() + seconds
    latencies, latest_times = [], {}
    with httpx.Client(base_url=api.url, headers=headers, timeout=60, trust_env=False) as client:
        while (request_time := time.time()) < deadline:
            response, now = client.get("/v1/state").raise_for_status(), time.time()
            for state in response.json()["cameras"]:
                name, frame_time = (
                    state["camera_id"],
                    datetime.fromisoformat(state["time"]).timestamp(),
                )
                # This response also covers the frames since the last one, which are older.
                frame_count = round((frame_time - latest_times.get(name, frame_time)) * FPS)
                latencies += [
                    now - frame_time + frame_offset / FPS for frame_offset in range(frame_count)
                ]
                latest_times[name] = frame_time
            time.sleep(max(0, request_time + POLL_SECONDS - time.time()))
    for frame_time in latest_times.values():  # Include the frames of a stalled camera.
        overdue_count = math.floor((now - frame_time - 1) * FPS)
        latencies += [
            now - frame_time - frame_offset / FPS for frame_offset in range(overdue_count)
        ]
    return latencies


def _list_process_tree(pid):
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def _read_peak_mb(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def _get_rotated_recording(source, keyframe_offset):
    """Return the recording rotated to start at keyframe `keyframe_offset`, without re-encoding."""

    def write_recording(directory):
        with av.open(source) as container, av.open(directory / "video.mp4", "w") as output:
            input_stream = container.streams.video[0]
            output_stream = output.add_stream_from_template(input_stream)
            packets = [packet for packet in container.demux(input_stream) if packet.size]
            keyframes = [index for index, packet in enumerate(packets) if packet.is_keyframe]
            start_index, packet_duration = (
                keyframes[keyframe_offset % len(keyframes)],
                packets[0].duration,
            )
            for index, packet in enumerate(packets[start_index:] + packets[:start_index]):
                packet.pts = packet.dts = index * packet_duration
                packet.stream = output_stream
                output.mux(packet)

    return (
        get_cached_directory("turned", f"{source} {keyframe_offset}", write_recording) / "video.mp4"
    )
