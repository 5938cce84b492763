"""Detects people in an image, on any inference runtime."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdgauge.detection.ignore_region import IgnoreRegion, Polygons
from crowdgauge.detection.metadata import ModelMetadata
from crowdgauge.detection.motion_evidence import apply_motion_evidence
from crowdgauge.detection.postprocess import postprocess
from crowdgauge.detection.runtimes.base import Runtime
from crowdgauge.telemetry.tracing import start_span
from crowdgauge.vision.background import append_difference
from crowdgauge.vision.detections import Detections
from crowdgauge.vision.frame import Pixels
from crowdgauge.vision.resize import letterbox


class RawOutput(NamedTuple):
    """One image's output before NMS: `postprocess`'s arguments, and `Frame.difference`."""

    candidates: NDArray[np.float32]
    content_size: tuple[int, int]
    aspect_ratio: float
    threshold: float
    difference: Pixels | None = None


class Detector:
    """Runs a model and postprocesses its output. It is stateless, so threads may share one.

    Args:
        threshold: The minimum score of a counted detection. The default is the model's.
        ignore_regions: Polygons, in normalized coordinates, inside which detections are removed.
    """

    def __init__(
        self,
        runtime: Runtime,
        *,
        threshold: float | None = None,
        ignore_regions: Polygons = (),
    ) -> None:
        self.runtime = runtime
        self._threshold = threshold
        self._ignore_region = IgnoreRegion(ignore_regions)

    @property
    def metadata(self) -> ModelMetadata:
        return self.runtime.metadata

    @property
    def model_version(self) -> str:
        return self.metadata.version

    def detect(
        self, pixels: Pixels, input_size: int | None = None, difference: Pixels | None = None
    ) -> Detections:
        """Run `infer`, then `postprocess`."""
        return self.postprocess(self.infer(pixels, input_size, difference))

    def infer(
        self, pixels: Pixels, input_size: int | None = None, difference: Pixels | None = None
    ) -> RawOutput:
        """Run the model once. The GIL is released for most of the call.

        Args:
            pixels: (height, width, 3), RGB.
            input_size: The long side to which `pixels` is scaled, as `InputSizeController`
                chooses it. The default is the model's.
            difference: `Frame.difference`, or None for a single image.
        """
        metadata = self.metadata
        if metadata.uses_background:
            pixels = append_difference(pixels, difference)
        input_size = input_size or metadata.side
        image, content_size = letterbox(pixels, input_size, stretch=metadata.fixed_size)
        with start_span(
            "infer", "client", model=metadata.name, model_version=metadata.version, side=input_size
        ):
            candidates = self.runtime.infer(image[None])[0]
        threshold = metadata.threshold if self._threshold is None else self._threshold
        aspect_ratio = pixels.shape[1] / pixels.shape[0]
        return RawOutput(candidates, content_size, aspect_ratio, threshold, difference)

    def postprocess(self, raw_output: RawOutput) -> Detections:
        """Apply NMS and the evidence of motion, and remove detections in the ignore regions."""
        with start_span("nms"):
            detections = self._decode_candidates(raw_output)
            if raw_output.difference is not None and len(detections):
                detections = apply_motion_evidence(
                    detections, raw_output.difference, raw_output.threshold
                )
        return detections if self._ignore_region.is_empty else self._remove_ignored(detections)

    def _decode_candidates(self, raw_output: RawOutput) -> Detections:
        candidates, content_size, aspect_ratio, threshold, _ = raw_output
        return postprocess(candidates, content_size, aspect_ratio, threshold)

    def _remove_ignored(self, detections: Detections) -> Detections:
        # Test the body only if it was detected: a face on a poster has an estimated body far below
        # the poster, and a person in front of the poster has their head inside it.
        boxes = np.where(detections.is_body_detected[:, None], detections.bodies, detections.heads)
        return detections.select_rows(~self._ignore_region.contains_centers(boxes))
