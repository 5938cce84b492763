"""Reads any source as a live camera: frames arrive in real time and carry Unix times."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from itertools import count
from pathlib import Path

from crowdgauge.config import Source
from crowdgauge.video.clocks import LiveClock
from crowdgauge.video.decoding.decoded_frame import DecodedFrame, LiveFrames
from crowdgauge.video.decoding.hardware import GpuProbe
from crowdgauge.video.sampling import FrameSampler
from crowdgauge.video.sources.network import read_stream
from crowdgauge.video.sources.recording import open_recording
from crowdgauge.video.sources.webcam import read_webcam

type DemoSource = Callable[[FrameSampler], Iterable[DecodedFrame]]
"""Generates the sampled frames of the source `demo`, with times in seconds from 0."""

_IMAGE_DURATION_SECONDS = 2
_IMAGE_FPS = 10
_HEARTBEAT_INTERVAL_SECONDS = 1.0


def read_live_source(
    source: Source,
    sampler: FrameSampler,
    stop_event: threading.Event,
    transport: str = "tcp",
    may_redirect: bool = True,
    gpu_probe: GpuProbe | None = None,
    certificate: str | None = None,
    *,
    demo_source: DemoSource,
) -> LiveFrames:
    """Yield frames until `stop_event` is set.

    Raises `UserError` when the source fails. Call it again to reconnect.
    """
    match source.kind:
        case "stream":
            frames = read_stream(source, sampler, transport, may_redirect, gpu_probe, certificate)
        case "webcam":
            frames = read_webcam(int(source.path), sampler)
        case "file":
            frames = _pace_frames(_loop_recording(Path(source.path), sampler), stop_event)
        case "demo":
            frames = _pace_frames(demo_source(sampler), stop_event)
    with closing(frames):
        for frame in frames:
            if stop_event.is_set():
                return
            yield frame


def _pace_frames(frames: Iterable[DecodedFrame], stop_event: threading.Event) -> LiveFrames:
    """Delay each frame until its time has elapsed, and replace that time with Unix time."""
    clock, start_time = LiveClock(), time.monotonic()
    decode_start_time = start_time
    for frame in frames:
        decode_seconds = time.monotonic() - decode_start_time
        while (remaining_seconds := start_time + frame.time - time.monotonic()) > 0:
            stop_event.wait(min(remaining_seconds, _HEARTBEAT_INTERVAL_SECONDS))
            yield None
        # After a suspend, resume from this frame instead of emitting the backlog in a burst.
        if remaining_seconds < -LiveClock.WINDOW_SECONDS:
            clock, start_time = LiveClock(), start_time - remaining_seconds
        unix_time = clock.assign_time(frame.time, time.time())
        yield replace(frame, time=unix_time, decode_seconds=decode_seconds)
        decode_start_time = time.monotonic()


def _loop_recording(path: Path, sampler: FrameSampler) -> Iterator[DecodedFrame]:
    """Repeat a recording indefinitely, with increasing times and indexes."""
    start_seconds, start_index = 0.0, 0
    while True:
        recording = open_recording(path, use_threads=False)
        for frame in _repeat_images(recording) if recording.is_image_sequence else recording:
            seconds = start_seconds + frame.time
            if sampler.sample_frame(seconds):
                yield replace(frame, time=seconds, index=start_index + frame.index, file=None)
        start_seconds = seconds + 1 / (recording.fps or _IMAGE_FPS)
        start_index += recording.read_frame_count


def _repeat_images(images: Iterable[DecodedFrame]) -> Iterator[DecodedFrame]:
    """Repeat each image for _IMAGE_DURATION_SECONDS, scaling it only once."""
    frame_indexes, memoize = count(), lru_cache(maxsize=1)
    for image in images:
        cached_image = replace(
            image, to_rgb=memoize(image.to_rgb), to_thumbnail=memoize(image.to_thumbnail)
        )
        for _ in range(_IMAGE_DURATION_SECONDS * _IMAGE_FPS):
            yield replace(cached_image, time=next(frame_indexes) / _IMAGE_FPS)
