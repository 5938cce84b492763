"""Detection in a single image, which has no preceding frames to determine its input size."""

from crowdgauge.detection.detector import Detector
from crowdgauge.pipeline.input_size import InputSizeController
from crowdgauge.vision.detections import Detections
from crowdgauge.vision.frame import Pixels


def detect_image(
    detector: Detector, pixels: Pixels, fixed_input_size: int | None = None
) -> Detections:
    """Detect at the model's default size, and again at a larger size while heads are too small.

    Args:
        pixels: (height, width, 3), RGB, at the source's resolution.
        fixed_input_size: Runs the model once, with this long side in pixels.
    """
    controller = InputSizeController(detector, fixed_input_size)
    input_size = controller.resolve_size()
    while True:
        detections = detector.detect(pixels, input_size)
        required_size = controller.compute_required_size(detections, max(pixels.shape[:2]))
        if required_size <= input_size:
            return detections
        input_size = required_size
