"""Conversion of fixed-camera video to samples that have backgrounds and no targets yet."""

from pathlib import Path

import cv2
import numpy as np

from crowdgauge.training.fixed_camera.samples import (
    HEAD,
    Image,
    Sample,
    create_targets,
    encode_image,
)
from crowdgauge.vision.background import Background

SAMPLE_RATE = 5
"""Frames a second: enough to link detections from one frame to the next."""
BURST_LENGTH = 10
MEDIAN_FRAME_COUNT = 21


def sample_clip(path: Path, max_frame_count: int) -> list[Sample]:
    """Return evenly spread bursts of consecutive frames, each named `CLIP/FRAME_INDEX`.

    The backgrounds of a sample are the clip's median, then the causal estimate that the live
    pipeline would hold at the start of the burst. `FRAME_INDEX` counts at `SAMPLE_RATE`.
    """
    frames = read_frames(path)
    if len(frames) < 2:
        raise ValueError(f"{path} has {len(frames)} decodable frames; at least 2 are required")
    # The first frame only initializes the background: in some datasets it is a mean image.
    background = Background.from_thumbnail(frames.pop(0), -1 / SAMPLE_RATE)
    median = encode_image(compute_median(frames[:: -(-len(frames) // MEDIAN_FRAME_COUNT)]))
    burst_count = -(-len(frames) // BURST_LENGTH)
    kept_count = min(burst_count, max(1, max_frame_count // BURST_LENGTH))
    kept_bursts = {(2 * i + 1) * burst_count // (2 * kept_count) for i in range(kept_count)}
    no_targets = create_targets(HEAD, np.zeros((0, 4), np.float32))
    causal, samples = b"", []
    for index, frame in enumerate(frames):
        if index // BURST_LENGTH in kept_bursts:
            if index % BURST_LENGTH == 0:
                causal = encode_image(background.image)
            name, size = f"{path.stem}/{index}", (frame.shape[1], frame.shape[0])
            samples.append(Sample(name, size, encode_image(frame), no_targets, (median, causal)))
        background = background.update(frame, index / SAMPLE_RATE)
    return samples


def compute_median(frames: list[Image]) -> Image:
    """Return the per-pixel median of `frames`: the upper one, if their number is even."""
    middle = len(frames) // 2
    return np.sort(np.stack(frames, -1), kind="stable")[..., middle].copy()


def get_frame_index(sample: Sample) -> int:
    return int(sample.name.rpartition("/")[2])


def read_frames(path: Path) -> list[Image]:
    """Return the RGB frames of the video at `path`, at no more than `SAMPLE_RATE`."""
    capture = cv2.VideoCapture(str(path))
    stride = max(1, round(capture.get(cv2.CAP_PROP_FPS) / SAMPLE_RATE))
    frames, index = [], 0
    while capture.grab():
        if index % stride == 0:
            frames.append(
                np.asarray(cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB), np.uint8)
            )
        index += 1
    capture.release()
    return frames
