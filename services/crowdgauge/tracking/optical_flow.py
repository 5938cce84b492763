"""Propagates one frame's detections to the next by sparse optical flow, instead of inference.

The constants were chosen on footage that the benchmarks do not use.
"""

from dataclasses import replace
from typing import cast

import cv2
import numpy as np

from crowdgauge.vision.detections import Detections
from crowdgauge.vision.frame import Pixels

MOTION_THRESHOLD = 20
"""In 8-bit levels, in any channel. It is above sensor noise averaged over 16 pixels."""
MAX_UNEXPLAINED_MOTION_RATIO = 0.25
"""If a larger ratio of the moving pixels is outside all detections, a person may have entered."""
MOTION_MARGINS = np.array([-0.2, -0.1, 0.2, 0.1], np.float32)
"""How far a person's motion extends beyond (x1, y1, x2, y2), in body heights."""
MAX_LOST_RATIO = 0.25
"""Above 0 because, in a crowd, some heads become occluded in every frame."""
MAX_PATCH_ERROR = 30
"""A head is lost if its patch and the matched patch differ by more 8-bit levels, on average."""

_STATIC_RANGE = np.zeros(3), np.full(3, float(MOTION_THRESHOLD))
_WINDOW_SIZE, _MAX_PYRAMID_LEVEL = (9, 9), 3
_TERMINATION_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.1)


def propagate_detections(
    detections: Detections, previous_pixels: Pixels, pixels: Pixels
) -> Detections | None:
    """Shift both boxes of each detection by the Lucas-Kanade flow at the head's center.

    Args:
        detections: Those of `previous_pixels`.

    Returns:
        The detections in `pixels`, or None if the flow is unreliable and inference must run.
    """
    if previous_pixels.shape != pixels.shape:
        return None
    half_size_images = _halve_image(previous_pixels), _halve_image(pixels)
    if _has_unexplained_motion(detections, *half_size_images):
        return None
    if not len(detections):
        return detections
    previous_gray, gray = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in half_size_images)
    image_size = np.array(gray.shape[::-1], np.float32)
    start_points = ((detections.heads[:, :2] + detections.heads[:, 2:]) / 2).clip(0, 1) * image_size
    end_points, is_found, patch_errors = cv2.calcOpticalFlowPyrLK(
        previous_gray,
        gray,
        start_points,
        start_points.copy(),
        winSize=_WINDOW_SIZE,
        maxLevel=_MAX_PYRAMID_LEVEL,
        criteria=_TERMINATION_CRITERIA,
    )
    is_lost = (is_found[:, 0] == 0) | (patch_errors[:, 0] > MAX_PATCH_ERROR)
    if is_lost[detections.is_confident].sum() > MAX_LOST_RATIO * detections.is_confident.sum():
        return None
    offsets = np.tile((end_points - start_points) * is_found / image_size, 2)
    return replace(
        detections,
        heads=detections.heads + offsets,
        bodies=detections.bodies + offsets,
        is_propagated=True,
    )


def _has_unexplained_motion(
    detections: Detections, previous_pixels: Pixels, pixels: Pixels
) -> bool:
    difference = cv2.absdiff(_halve_image(previous_pixels), _halve_image(pixels))
    motion_mask = cv2.inRange(difference, *_STATIC_RANGE) == 0
    moving_pixel_count = np.count_nonzero(motion_mask)
    bodies = detections.bodies[detections.is_confident] * (motion_mask.shape[::-1] * 2)
    regions = bodies + (bodies[:, 3:] - bodies[:, 1:2]) * MOTION_MARGINS + (-1, -1, 2, 2)
    for left, top, right, bottom in np.maximum(regions, 0).astype(int).tolist():
        motion_mask[top:bottom, left:right] = False
    return bool(np.count_nonzero(motion_mask) > MAX_UNEXPLAINED_MOTION_RATIO * moving_pixel_count)


def _halve_image(pixels: Pixels) -> Pixels:
    return cast(Pixels, cv2.resize(pixels, (-(-pixels.shape[1] // 2), -(-pixels.shape[0] // 2))))
