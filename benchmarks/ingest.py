"""CPU cost of reading a camera, for each step and for the whole service.

python -m benchmarks.ingest [steps] [scaling] [service]
"""

import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
import psutil
from av.video.reformatter import VideoReformatter

from benchmarks.processes import get_data_directory, print_table
from crowdgauge.config import Camera, Source
from crowdgauge.store.configuration import change_config
from crowdgauge.store.database import open_database
from crowdgauge.store.secret_cipher import SecretCipher
from crowdgauge.transport.redis_streams import RedisTransport
from crowdgauge.video.decoding.scaling import Scaler
from crowdgauge.video.frame_codec import JpegCodec
from crowdgauge.video.motion import MotionDetector
from crowdgauge.video.sources.recording import open_recording
from crowdgauge.video.tamper import TamperDetector
from tests.support.ports import allocate_port
from tests.support.process import Process
from tests.support.servers import Redis, Rtsp
from tests.support.waiting import wait_until

FILES = {"640x360": "mot16-09/sub.mp4", "1920x1080": "mot16-09/main.mp4"}
SIZE = (640, 360)
SECRET_KEY = "a key that is only for this benchmark"


def measure_cpu_ms(function, items):
    """Return the CPU milliseconds per item. Results are discarded, to exclude page faults."""
    start_time = time.process_time()
    item_count = sum(1 for _ in map(function, items))
    return f"{1e3 * (time.process_time() - start_time) / item_count:.2f}"


def benchmark_steps(data_directory):
    columns = []
    for file in FILES.values():
        with av.open(data_directory / file) as container:
            container.streams.video[0].thread_count = 1
            decode_ms = measure_cpu_ms(lambda _: None, container.decode(video=0))
        read_ms = measure_cpu_ms(
            lambda _: None, open_recording(data_directory / file, use_threads=False)
        )
        decoded_frames = list(islice(open_recording(data_directory / file, 10), 100))
        frames = [decoded_frame.to_frame(640) for decoded_frame in decoded_frames]
        scale_ms = measure_cpu_ms(lambda decoded_frame: decoded_frame.to_frame(640), decoded_frames)
        motion_ms = measure_cpu_ms(
            partial(MotionDetector().create_frame, max_frame_size=640), decoded_frames
        )
        tamper_ms = measure_cpu_ms(
            partial(TamperDetector().inspect_frame, max_frame_size=640), decoded_frames
        )
        messages = list(map(JpegCodec().encode, frames))
        jpeg_encode_ms = measure_cpu_ms(JpegCodec().encode, frames)
        jpeg_decode_ms = measure_cpu_ms(JpegCodec().decode, messages)
        columns.append(
            [decode_ms, read_ms, scale_ms, motion_ms, tamper_ms, jpeg_encode_ms, jpeg_decode_ms]
        )
    names = [
        "Decoding a camera's frame, sampled or not",
        "Decoding a recording's frame",
        "Scaling to 640x360 RGB",
        "That and motion detection",
        "Those and the covered, frozen and moved checks",
        "Encoding for Redis",
        "Decoding from Redis",
    ]
    print_table(["CPU ms", *FILES], zip(names, *columns, strict=True))


def benchmark_scaling(data_directory):
    def create_reformatter(interpolation):
        reformat = partial(VideoReformatter().reformat, interpolation=interpolation, threads=1)
        return lambda frame: reformat(frame, *SIZE, "rgb24").to_ndarray()

    def resize_reference(frame):
        return cv2.resize(frame.to_ndarray(format="rgb24"), SIZE, interpolation=cv2.INTER_AREA)

    with av.open(data_directory / FILES["1920x1080"]) as container:
        frames = list(islice(container.decode(video=0), 100))
    scalers = {
        "Area average in YUV, then RGB (used)": partial(Scaler().to_rgb, size=SIZE),
        "Area average straight to RGB": create_reformatter("AREA"),
        "Bilinear straight to RGB (FFmpeg's default)": create_reformatter("BILINEAR"),
        "Fast bilinear straight to RGB": create_reformatter("FAST_BILINEAR"),
    }
    rows = []
    for name, scale_frame in scalers.items():
        psnr_db = cv2.PSNR(scale_frame(frames[-1]), resize_reference(frames[-1]))
        rows.append([name, measure_cpu_ms(scale_frame, frames), f"{psnr_db:.0f}"])
    print_table(["1080p to 640x360", "CPU ms", "dB against an exact average in RGB"], rows)


def benchmark_service(data_directory):
    rows = [
        [name, camera_count, *_run_service(data_directory / FILES[name], camera_count)]
        for name, camera_count in (("640x360", 1), ("640x360", 20), ("1920x1080", 4))
    ]
    headings = ["Source at 30 fps", "Cameras", "Published a second, each", "CPU ms a frame", "MB"]
    print_table(headings, rows)


def _run_service(recording, camera_count, seconds=15):
    """Run the `ingest` command between a real RTSP server and a real Redis."""
    with Rtsp() as rtsp, Redis() as redis, tempfile.TemporaryDirectory() as directory:
        source = Source.parse(rtsp.serve_recording("camera", recording))
        names = [f"camera-{index}" for index in range(camera_count)]
        url = f"sqlite:///{directory}/site.db"
        with (
            closing(open_database(url, SecretCipher(SECRET_KEY))) as database,
            database.write() as connection,
        ):
            cameras = [Camera(id=name, source=source) for name in names]
            change_config(connection, database.cipher, "file", cameras)
        transport = RedisTransport(redis.url, JpegCodec)
        settings = {
            "DATABASE_URL": url,
            "REDIS_URL": redis.url,
            "PORT": allocate_port(),
            "SECRET_KEY": SECRET_KEY,
        }
        environment = {f"CROWDGAUGE_{name}": value for name, value in settings.items()}
        with Process(
            [Path(sys.executable).with_name("crowdgauge"), "ingest"], environment
        ) as ingest:
            wait_until(lambda: all(map(transport.get_latest_frame, names)))
            process = psutil.Process(ingest.pid)

            def read_counters():
                frames = sum(transport.get_latest_frame(name).offset.sequence for name in names)
                return np.array([frames, sum(process.cpu_times()[:2]), time.monotonic()])

            start_counters = read_counters()
            time.sleep(seconds)
            frames, cpu_seconds, seconds = read_counters() - start_counters
            megabytes = process.memory_info().rss / 1e6
    return (
        f"{frames / camera_count / seconds:.1f}",
        f"{1e3 * cpu_seconds / frames:.2f}",
        f"{megabytes:.0f}",
    )


if __name__ == "__main__":
    cv2.setNumThreads(0)
    benchmarks = {
        "steps": benchmark_steps,
        "scaling": benchmark_scaling,
        "service": benchmark_service,
    }
    for name, run_benchmark in benchmarks.items():
        if name in sys.argv[1:] or not sys.argv[1:]:
            run_benchmark(get_data_directory())
