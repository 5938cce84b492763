"""Runs a whole recording through a camera's pipeline, with inference on several cores."""

import math
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

from crowdgauge.analytics.results import Counts
from crowdgauge.concurrency.inline_executor import INLINE_EXECUTOR
from crowdgauge.pipeline.camera import CameraPipeline, PendingDetections
from crowdgauge.pipeline.image import detect_image
from crowdgauge.video.decoding.decoded_frame import DecodedFrame
from crowdgauge.video.motion import MotionDetector
from crowdgauge.video.sources.recording import Recording
from crowdgauge.video.tamper import is_blank
from crowdgauge.vision.background import Background
from crowdgauge.vision.detections import Detections
from crowdgauge.vision.frame import Frame

MAX_BATCH_FRAMES = 8
MAX_BATCH_PIXELS = 8_000_000
"""Frames are decoded in batches, then detected, then counted, because a step's code and data stay
in the CPU's caches only if it runs several times in a row."""


class _QueuedFrame(NamedTuple):
    """`background` is the estimate after this frame. `pending` is None for a blank frame."""

    decoded_frame: DecodedFrame
    frame: Frame
    background: Background | None
    pending: PendingDetections | None


@dataclass(frozen=True, slots=True)
class FrameResult:
    """One frame with its detections and counts.

    Attributes:
        has_scene: False for a blank frame or a no-signal card. The count is then unknown, and
            `counts` holds only the line totals and the alert changes.
        quality_reasons: `CameraPipeline.quality_reasons` after the frame.
    """

    decoded_frame: DecodedFrame
    detections: Detections
    counts: Counts
    has_scene: bool = True
    quality_reasons: dict[str, str] = field(default_factory=dict)

    @property
    def count(self) -> int | None:
        return self.counts.count if self.has_scene else None


def count_recording(
    recording: Recording, pipeline: CameraPipeline, core_count: int = 1, start_time: float = 0.0
) -> Generator[FrameResult]:
    """Yield each frame's result in order. The results do not depend on `core_count`.

    Args:
        core_count: Above 1, inference runs on later frames while earlier frames are counted.
        start_time: Added to each frame's time, for the rules that depend on the time of day.
    """
    # Enough frames to keep the model busy while a batch is counted.
    lookahead_count = 2 * core_count + MAX_BATCH_FRAMES // 2 if core_count > 1 else 0
    frames = (frame.rotate(pipeline.camera.rotate) for frame in recording)
    with ThreadPoolExecutor(core_count + 1) if lookahead_count else INLINE_EXECUTOR as executor:
        if recording.is_image_sequence:
            yield from _count_images(frames, pipeline, executor, lookahead_count)
        else:
            yield from _count_video(frames, pipeline, executor, lookahead_count, start_time)


def _count_images(
    images: Iterable[DecodedFrame],
    pipeline: CameraPipeline,
    executor: Executor,
    lookahead_count: int,
) -> Iterator[FrameResult]:
    detector, fixed_size = pipeline.detector, pipeline.camera.max_side
    batches = (
        [(image, executor.submit(detect_image, detector, image.to_frame().pixels, fixed_size))]
        for image in images
    )
    for image, future in _read_ahead(batches, deque(), lookahead_count):
        detections = future.result()
        counts = pipeline.counter.count_image(detections)
        if counts.count or not is_blank(
            image.undo_rotation(image.to_frame(pipeline.max_frame_size).pixels)
        ):
            yield FrameResult(image, detections, counts)
        else:
            yield FrameResult(image, detections, replace(counts, zones={}), has_scene=False)


def _count_video(
    decoded_frames: Iterable[DecodedFrame],
    pipeline: CameraPipeline,
    executor: Executor,
    lookahead_count: int,
    start_time: float,
) -> Iterator[FrameResult]:
    has_scene = True

    def start_frame(decoded_frame: DecodedFrame) -> _QueuedFrame:
        nonlocal has_scene
        frame = motion_detector.create_frame(
            decoded_frame, pipeline.max_frame_size, pipeline.camera.detect_every_frame
        ).shift_time(start_time)
        if not frame.is_unchanged:
            has_scene = not is_blank(decoded_frame.undo_rotation(frame.pixels))
        previous = next((item.pending for item in reversed(queue) if item.pending), None)
        pending = pipeline.start_detection(frame, executor, previous) if has_scene else None
        return _QueuedFrame(decoded_frame, frame, motion_detector.background, pending)

    motion_detector, sizes = MotionDetector(), (pipeline.max_frame_size, pipeline.input_sizes)
    queue: deque[_QueuedFrame] = deque()
    batches = _batch_frames(decoded_frames)
    if lookahead_count:
        batches = _prefetch_batches(batches)
    started_batches = (map(start_frame, batch) for batch in batches)
    for item in _read_ahead(started_batches, queue, lookahead_count):
        decoded_frame, frame, background, pending = item
        if pending is None:
            yield _skip_blank_frame(decoded_frame, frame, pipeline)
            continue
        detections = pipeline.finish_detection(pending)
        counts = pipeline.count_detections(pending)
        # Nothing stores these for a recording, so they would accumulate.
        pipeline.counter.drain_rollups()
        pipeline.counter.drain_heatmaps()
        if (new_sizes := (pipeline.max_frame_size, pipeline.input_sizes)) != sizes:
            # The queued frames were scaled and planned for the old sizes.
            motion_detector, sizes = MotionDetector(background), new_sizes
            stale_frames = [stale_item.decoded_frame for stale_item in queue]
            queue.clear()
            for stale_frame in stale_frames:
                queue.append(start_frame(stale_frame))
        yield FrameResult(decoded_frame, detections, counts, True, pipeline.quality_reasons)


def _skip_blank_frame(
    decoded_frame: DecodedFrame, frame: Frame, pipeline: CameraPipeline
) -> FrameResult:
    counter, detections = pipeline.counter, Detections.create_empty()
    alerts = counter.mark_blind(frame.time, "covered")
    counts = counter.count_image(detections)
    counts = replace(counts, time=frame.time, zones={}, lines=counter.line_readings, alerts=alerts)
    return FrameResult(decoded_frame, detections, counts, has_scene=False)


def _batch_frames(decoded_frames: Iterable[DecodedFrame]) -> Iterator[list[DecodedFrame]]:
    """The first batches are small, so that the first count is early and sets the input sizes."""
    remaining_frames = iter(decoded_frames)
    for batch_index, first_frame in enumerate(remaining_frames):
        extra_count = min(
            batch_index // 2, MAX_BATCH_FRAMES - 1, MAX_BATCH_PIXELS // math.prod(first_frame.size)
        )
        yield [first_frame, *islice(remaining_frames, extra_count)]


def _prefetch_batches(batches: Iterator[list[DecodedFrame]]) -> Iterator[list[DecodedFrame]]:
    """Decode each batch on another thread, while the preceding batch is processed."""
    with ThreadPoolExecutor(1) as executor:
        next_batch = executor.submit(next, batches, None)
        while batch := next_batch.result():
            next_batch = executor.submit(next, batches, None)
            yield batch


def _read_ahead[Item](
    batches: Iterable[Iterable[Item]], queue: deque[Item], lookahead_count: int
) -> Iterator[Item]:
    """Append each batch to `queue`, and yield from it until `lookahead_count` items remain."""
    for batch in batches:
        for item in batch:
            queue.append(item)  # One at a time, because creating an item may read `queue`.
        while len(queue) > lookahead_count:
            yield queue.popleft()
    while queue:
        yield queue.popleft()
