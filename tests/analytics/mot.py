"""Converts MOTChallenge files to the counter's input."""

import numpy as np

from crowdgauge.detection.postprocess import estimate_head_boxes
from crowdgauge.vision.detections import Detections


def read_rows(path):
    """Return (n, 7): frame, id, left, top, width, height, score."""
    return np.loadtxt(path, delimiter=",", usecols=range(7))


def create_mot_detections(rows, size, threshold):
    """Return one frame's `rows` as the output of a body detector. `size` is (width, height)."""
    boxes = np.c_[rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]].astype(np.float32)
    scale = np.float32(size * 2)
    return Detections(
        bodies=boxes / scale,
        heads=estimate_head_boxes(boxes) / scale,
        scores=rows[:, 6].astype(np.float32),
        is_confident=rows[:, 6] >= threshold,
        is_body_detected=np.ones(len(rows), bool),
        aspect_ratio=size[0] / size[1],
    )
