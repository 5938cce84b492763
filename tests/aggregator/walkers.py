"""A camera with deterministic detections, so that a live run can be checked exactly.

A frame's single pixel encodes its number, from which the detector computes the detections.
"""

import numpy as np

from crowdgauge.config import Site, validate_model
from crowdgauge.detection.metadata import ModelMetadata
from crowdgauge.detection.runtimes.base import RuntimeUnavailableError
from crowdgauge.transport.base import FrameMessage, StreamOffset
from crowdgauge.vision.detections import Detections
from crowdgauge.vision.frame import Frame

FPS = 5
PERSON_COUNT = 10
_SPEEDS = np.linspace(0.04, 0.11, PERSON_COUNT)
_FOOT_Y = np.linspace(0.25, 0.95, PERSON_COUNT)


def make_camera(camera_id, **settings):
    return {
        "id": camera_id,
        "source": "rtsp://camera.invalid/",
        "fps": FPS,
        "zones": [{"id": "left", "polygon": [[0, 0], [0.5, 0], [0.5, 1], [0, 1]], "area_m2": 20}],
        "lines": [{"id": "door", "start": [0.5, 1], "end": [0.5, 0]}],
        **settings,
    }


def make_site(*camera_ids, **settings):
    return validate_model(
        Site, {"cameras": [make_camera(camera_id) for camera_id in camera_ids], **settings}
    )


def make_detections(number):
    """Return `PERSON_COUNT` people who oscillate across the line, each at a different speed."""
    x = 0.5 + 0.4 * np.sin(number / FPS * _SPEEDS / 0.4 + np.arange(PERSON_COUNT) * 1.7 + 0.5)
    bodies = np.c_[x - 0.015, _FOOT_Y - 0.15, x + 0.015, _FOOT_Y].astype(np.float32)
    heads = np.c_[x - 0.007, _FOOT_Y - 0.15, x + 0.007, _FOOT_Y - 0.125].astype(np.float32)
    all_true = np.ones(PERSON_COUNT, bool)
    return Detections(
        bodies, heads, np.full(PERSON_COUNT, 0.9, np.float32), all_true, all_true, 16 / 9
    )


def make_message(number, time, fencing_token=1, received_time=None, **frame_fields):
    pixels = np.frombuffer(number.to_bytes(3, "big"), np.uint8).reshape(1, 1, 3)
    frame = Frame(pixels, time, number, (640, 360), **frame_fields)
    return FrameMessage(StreamOffset(fencing_token, number), frame, received_time or time)


class RecordedDetector:
    """A fake `Detector`. It is unavailable while `error_message` is set."""

    error_message = None
    model_version = "recorded"
    metadata = ModelMetadata("recorded", "recorded", "fp32", ["head"], 0.5, 640, fixed_size=True)

    def detect(self, pixels, input_size=None, difference=None):
        return self.postprocess(self.infer(pixels, input_size))

    def infer(self, pixels, input_size=None, difference=None):
        if self.error_message:
            raise RuntimeUnavailableError(self.error_message)
        return int.from_bytes(pixels.tobytes(), "big")

    def postprocess(self, number):
        return make_detections(number)
