"""Samples a camera's recording, with the backgrounds that its frames are compared with."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path
from random import Random
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from crowdgauge.training.fixed_camera.clips import (
    BURST_LENGTH,
    MEDIAN_FRAME_COUNT,
    SAMPLE_RATE,
    compute_median,
)
from crowdgauge.training.fixed_camera.samples import (
    HEAD,
    Image,
    Sample,
    create_targets,
    decode_image,
    encode_image,
)
from crowdgauge.video.decoding.decoded_frame import DecodedFrame, Size
from crowdgauge.video.sources.recording import open_recording
from crowdgauge.vision.background import (
    FOREGROUND_LEVEL,
    Background,
    compute_difference,
    create_thumbnail,
)

MAX_FRAME_SIZE = 1280
MAX_CLIP_LENGTH = 200
MIN_ACTIVE_CELLS = 8
"""A burst is active if this many thumbnail cells differ between its first and last frames."""
IDLE_WEIGHT = 0.02
"""The sampling weight of other bursts, so that a mostly empty recording still yields people."""
DUPLICATE_THRESHOLD_LEVELS = 8
"""Two frames are duplicates if every signature pixel differs by fewer gray levels than this."""

Clip = list[Sample]
"""Samples in time order, whose first background is the same median."""


class _Burst(NamedTuple):
    """Consecutive frames by index, and the live estimate of the background at the first."""

    frames: dict[int, Image]
    background: Image


def sample_footage(
    path: Path, rotation_degrees: int, max_frame_count: int, excluded_images: Sequence[Image]
) -> list[Clip]:
    """Return a random sample of the recording's bursts, without targets, in one pass.

    Args:
        excluded_images: Frames that duplicate one of these are left out.
    """
    recording = open_recording(path, SAMPLE_RATE)
    burst_length = 1 if recording.is_image_sequence else BURST_LENGTH
    frames = (frame.rotate(rotation_degrees) for frame in recording)
    signatures = [compute_signature(image) for image in excluded_images]
    # Weighted reservoir sampling (Efraimidis and Spirakis 2006).
    reservoir: list[tuple[float, int, list[Sample]]] = []
    random, capacity = Random(0), max(1, max_frame_count // burst_length)
    for order, burst in enumerate(_read_bursts(frames, burst_length)):
        key = -random.expovariate(1 if _is_active(burst) else IDLE_WEIGHT)
        if len(reservoir) == capacity and key < reservoir[0][0]:
            continue
        if samples := list(_encode_burst(burst, signatures)):
            push = heapq.heappush if len(reservoir) < capacity else heapq.heappushpop
            push(reservoir, (key, order, samples))
    bursts = [burst for _, _, burst in sorted(reservoir, key=lambda entry: entry[1])]
    clip_count = math.ceil(len(bursts) * burst_length / MAX_CLIP_LENGTH)
    groups = batched(bursts, math.ceil(len(bursts) / clip_count)) if bursts else ()
    return [_add_median([sample for burst in group for sample in burst]) for group in groups]


def resize_clip(clip: Clip, long_side: int) -> Clip:
    """Scale the images and backgrounds of a clip that has no targets."""
    size = scale_size(clip[0].size, long_side)
    if size == clip[0].size:
        return clip
    images = {image for sample in clip for image in (sample.image, *sample.backgrounds)}
    resized = {image: encode_resized(decode_image(image), size) for image in images}
    return [
        replace(
            sample,
            size=size,
            image=resized[sample.image],
            backgrounds=tuple(resized[image] for image in sample.backgrounds),
        )
        for sample in clip
    ]


def scale_size(size: Size, long_side: int) -> Size:
    scale = long_side / max(size)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def encode_resized(image: Image, size: Size) -> bytes:
    interpolation = cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_LINEAR
    return encode_image(cast(Image, cv2.resize(image, size, interpolation=interpolation)))


def compute_signature(image: Image) -> NDArray[np.float64]:
    """Return a gray thumbnail of a fixed size, by which images of any size are compared."""
    return np.asarray(cv2.resize(image, (48, 32), interpolation=cv2.INTER_AREA).mean(2))


def _read_bursts(frames: Iterable[DecodedFrame], burst_length: int) -> Iterator[_Burst]:
    """All frames get the size of the first. Indices count at `SAMPLE_RATE`, so they show gaps."""
    background: Background | None = None
    index = -1
    for batch in batched(frames, burst_length):
        if background is None:
            size = batch[0].get_scaled_size(MAX_FRAME_SIZE)
            background = Background.from_thumbnail(batch[0].to_rgb(size), batch[0].time)
        burst = _Burst({}, background.image)
        for frame in batch:
            index = max(index + 1, round(frame.time * SAMPLE_RATE))
            burst.frames[index] = frame.to_rgb(size)
            background = background.update(burst.frames[index], frame.time)
        yield burst


def _is_active(burst: _Burst) -> bool:
    first, last = (create_thumbnail(burst.frames[select(burst.frames)]) for select in (min, max))
    changed_count = np.count_nonzero(compute_difference(first, last) > FOREGROUND_LEVEL)
    return bool(changed_count >= MIN_ACTIVE_CELLS)


def _encode_burst(
    burst: _Burst, excluded_signatures: Sequence[NDArray[np.float64]]
) -> Iterator[Sample]:
    backgrounds = (encode_image(burst.background),)
    no_targets = create_targets(HEAD, np.zeros((0, 4), np.float32))
    for index, image in burst.frames.items():
        signature = compute_signature(image)
        if all(
            abs(signature - excluded).max() >= DUPLICATE_THRESHOLD_LEVELS
            for excluded in excluded_signatures
        ):
            size = image.shape[1], image.shape[0]
            yield Sample(f"footage/{index}", size, encode_image(image), no_targets, backgrounds)


def _add_median(samples: list[Sample]) -> Clip:
    stride = math.ceil(len(samples) / MEDIAN_FRAME_COUNT)
    median = encode_image(compute_median([decode_image(each.image) for each in samples[::stride]]))
    return [replace(sample, backgrounds=(median, *sample.backgrounds)) for sample in samples]
