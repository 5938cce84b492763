"""Loads a camera's detector, and schedules a retry if its model fails to load."""

import time
from collections.abc import Callable

from crowdgauge.config import Camera
from crowdgauge.detection.detector import Detector
from crowdgauge.errors import UserError

RETRY_INTERVAL_SECONDS = 5.0


class DetectorLoader:
    """Wraps `get_detector`, which raises `UserError` if a camera's model is unavailable.

    Attributes:
        error_message: Why the last load failed, or None. While it is set, the returned detector
            is a placeholder that must not be run.
    """

    def __init__(self, get_detector: Callable[[Camera], Detector]) -> None:
        self.error_message: str | None = None
        self._get_detector = get_detector
        self._retry_time = 0.0

    @property
    def is_retry_due(self) -> bool:
        return self.error_message is not None and time.monotonic() >= self._retry_time

    def load_detector(self, camera: Camera) -> Detector:
        try:
            detector = self._get_detector(camera)
        except UserError as error:
            self.error_message = str(error)
            self._retry_time = time.monotonic() + RETRY_INTERVAL_SECONDS
            # The camera's totals and alerts still need a pipeline, so use the default model.
            return self._get_detector(camera.model_copy(update={"model": None}))
        self.error_message = None
        return detector
