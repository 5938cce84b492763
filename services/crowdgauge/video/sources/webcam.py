"""Reads a local webcam."""

import time
from dataclasses import replace
from itertools import count
from typing import cast

import cv2

from crowdgauge.errors import UserError
from crowdgauge.video.clocks import LiveClock
from crowdgauge.video.decoding.decoded_frame import DecodedFrame, LiveFrames
from crowdgauge.video.sampling import FrameSampler
from crowdgauge.vision.frame import Pixels


def read_webcam(device_index: int, sampler: FrameSampler) -> LiveFrames:
    """Yield frames until the device fails, then raise `UserError`."""
    # OpenCV opens a webcam by index on every platform, whereas FFmpeg needs its name on Windows.
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    capture = cv2.VideoCapture(device_index)
    try:
        if not capture.isOpened():
            raise UserError(
                f"cannot open webcam {device_index}: it is missing, in use or not permitted"
            )
        clock = LiveClock()
        for index in count():
            is_read, bgr_pixels = capture.read()
            if not is_read:
                raise UserError(f"webcam {device_index} stopped sending frames")
            if sampler.sample_frame(frame_time := clock.assign_time(None, time.time())):
                pixels = cast(Pixels, cv2.cvtColor(bgr_pixels, cv2.COLOR_BGR2RGB))
                frame = DecodedFrame.from_pixels(pixels, frame_time, index)
                yield replace(frame, follows_keyframe=True)
            else:
                yield None
    finally:
        capture.release()
