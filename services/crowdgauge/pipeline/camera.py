"""Turns one camera's frames into counts, for both `analyze` and the aggregator."""

from collections.abc import Iterable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from datetime import UTC, tzinfo

from crowdgauge.analytics.counter import CameraCounter
from crowdgauge.analytics.results import Counts
from crowdgauge.concurrency.inline_executor import INLINE_EXECUTOR
from crowdgauge.config import AlertRule, Camera
from crowdgauge.detection.detector import Detector, RawOutput
from crowdgauge.detection.fisheye import FisheyeDetector
from crowdgauge.detection.runtimes.base import RuntimeProvider
from crowdgauge.pipeline.checkpoint import PipelineState, load_pipeline_state
from crowdgauge.pipeline.input_size import InputSizeController, InputSizes, InputSizeState
from crowdgauge.pipeline.quality_sampler import QualitySampler, QualityState
from crowdgauge.pipeline.scheduler import InferencePlan, InferenceScheduler
from crowdgauge.serialization import serialize_state
from crowdgauge.telemetry.tracing import start_span
from crowdgauge.tracking.optical_flow import propagate_detections
from crowdgauge.vision.detections import Detections
from crowdgauge.vision.frame import Frame


def create_camera_detector(
    camera: Camera, runtimes: RuntimeProvider, model: str | None = None
) -> Detector:
    """Return a detector with the camera's settings. `model` applies if `camera.model` is unset."""
    runtime = runtimes.get_runtime(camera.model or model)
    if camera.view != "fisheye":
        return Detector(runtime, threshold=camera.threshold, ignore_regions=camera.ignore)
    circle = camera.image_circle
    return FisheyeDetector(
        runtime,
        threshold=camera.threshold,
        ignore_regions=camera.ignore,
        circle_size=(circle.width, circle.height) if circle else None,
    )


@dataclass(slots=True)
class PendingDetections:
    """A frame on its way through the pipeline.

    Attributes:
        raw_output: The running inference, if `plan.action` is `detect`.
        detections: None until `CameraPipeline.finish_detection`.
        is_repeat: `detections` are the previous frame's, unmodified.
    """

    frame: Frame
    plan: InferencePlan
    raw_output: Future[RawOutput] | None = None
    detections: Detections | None = None
    is_repeat: bool = False


class CameraPipeline:
    """Detects, tracks and counts. It takes frames in order, from one thread at a time.

    A call that raises `RuntimeUnavailableError` has changed no state, so it can be retried.

    Args:
        rules: The site's alert rules. Those of other cameras are ignored.
        checkpoint: The result of `create_checkpoint`. `camera` may have been edited since.

    Attributes:
        counter: Holds the tracks, totals, rollups and alerts.
    """

    def __init__(
        self,
        camera: Camera,
        detector: Detector,
        rules: Iterable[AlertRule] = (),
        timezone: tzinfo = UTC,
        checkpoint: bytes | None = None,
    ) -> None:
        state = load_pipeline_state(checkpoint)
        self.counter = CameraCounter(camera, tuple(rules), timezone, state.counter)
        self._configure_detection(camera, detector, state.last_plan, state.input_size)
        self._quality_sampler = QualitySampler(camera, state.quality or QualityState())

    def _configure_detection(
        self, camera: Camera, detector: Detector, last_plan: InferencePlan, state: InputSizeState
    ) -> None:
        self.camera = camera
        self.detector = detector
        self._scheduler = InferenceScheduler(camera.detect_every_frame, last_plan)
        self._size_controller = InputSizeController(detector, camera.max_side, state)
        self._previous_frame: Frame | None = None
        self._previous_detections: Detections | None = None

    @property
    def input_sizes(self) -> InputSizes:
        return self._size_controller.input_sizes

    @property
    def max_frame_size(self) -> int:
        """The long side, in pixels, to which the source should scale this camera's frames."""
        return self._size_controller.max_frame_size

    @property
    def quality_reasons(self) -> dict[str, str]:
        """The reasons to doubt the counts, by code, as of the last counted frame."""
        return self._quality_sampler.monitor.get_reasons(self._scheduler.last_plan.time)

    def process(self, frame: Frame) -> Counts:
        """Count the next frame. Callers that overlap or trace the steps call them directly."""
        pending = self.start_detection(frame)
        self.finish_detection(pending)
        return self.count_detections(pending)

    def start_detection(
        self,
        frame: Frame,
        executor: Executor = INLINE_EXECUTOR,
        previous: PendingDetections | None = None,
    ) -> PendingDetections:
        """Step 1: plan the frame and, if the plan is to detect, submit inference to `executor`.

        The result must be discarded if `input_sizes` changes before it is counted.

        Args:
            previous: The preceding frame, if it has not been counted yet.
        """
        previous_frame = previous.frame if previous else self._previous_frame
        previous_plan = previous.plan if previous else None
        plan = self._scheduler.plan_inference(
            frame, self.input_sizes, previous_frame, previous_plan
        )
        if plan.action != "detect":
            return PendingDetections(frame, plan)
        raw_output = executor.submit(
            self.detector.infer, frame.pixels, plan.input_size, frame.difference
        )
        return PendingDetections(frame, plan, raw_output)

    def finish_detection(self, pending: PendingDetections) -> Detections:
        """Step 2: postprocess, reuse or propagate. The preceding frame must have been counted.

        This runs on the counting thread, not the executor's, so that the Python code of
        consecutive frames stays in one core's caches. A second call returns the same result.
        """
        if pending.detections is not None:
            return pending.detections
        frame, plan = pending.frame, pending.plan
        if pending.raw_output is not None:
            detections = self.detector.postprocess(pending.raw_output.result())
        elif plan.action == "reuse" and self._previous_detections is not None:
            detections, pending.is_repeat = self._previous_detections, True
        elif (propagated := self._propagate_detections(frame)) is not None:
            detections, pending.is_repeat = propagated, len(propagated) == 0
        else:
            detections = self.detector.detect(frame.pixels, plan.input_size, frame.difference)
        pending.detections = detections
        return detections

    def _propagate_detections(self, frame: Frame) -> Detections | None:
        """Return the previous detections moved to `frame`, or None if inference must run."""
        if self._previous_frame is None or self._previous_detections is None:
            return None
        # An alert fires on fresh detections, so that its trace contains the inference.
        if self.counter.is_alert_due(frame.time):
            return None
        with start_span("follow"):
            return propagate_detections(
                self._previous_detections, self._previous_frame.pixels, frame.pixels
            )

    def count_detections(self, pending: PendingDetections) -> Counts:
        """Step 3: update the input sizes, the tracks, the analytics and the quality."""
        frame, plan, detections = pending.frame, pending.plan, self.finish_detection(pending)
        controller = self._size_controller
        if plan.action != "propagate":
            required_size = controller.compute_required_size(detections, max(frame.source_size))
            controller.update_full_size(required_size, frame.time)
        step_seconds = frame.time - self._scheduler.last_plan.time
        if sample_seconds := self._scheduler.record_plan(plan):
            controller.update_reduced_size(detections, sample_seconds)
        self._previous_frame, self._previous_detections = frame, detections
        is_moved = frame.tamper_kind == "moved"
        counts = self.counter.update(detections, frame.time, pending.is_repeat, is_moved)
        controller.record_walkers(
            self._quality_sampler.observe_frame(frame, counts, step_seconds, self.input_sizes.full)
        )
        return counts

    def restore_previous_detections(self, frame: Frame) -> None:
        """Detect the last frame before the checkpoint again, for the next to reuse or propagate."""
        plan = self._scheduler.last_plan
        if frame.time == plan.time and plan.action != "propagate":
            # The camera or its model may have been edited since the plan was made.
            input_size = self._size_controller.resolve_size(plan.input_size)
            self._previous_detections = self.detector.detect(
                frame.pixels, input_size, frame.difference
            )
            self._previous_frame = frame

    def reconfigure(
        self, camera: Camera, detector: Detector, rules: Iterable[AlertRule], timezone: tzinfo
    ) -> None:
        """Apply edited settings, and keep the tracks and totals."""
        if camera != self.camera:
            # The edit may be the remedy, so the quality is observed again.
            self._quality_sampler = QualitySampler(camera, QualityState())
        self.counter.reconfigure(camera, tuple(rules), timezone)
        self._configure_detection(
            camera, detector, self._scheduler.last_plan, self._size_controller.state
        )

    def create_checkpoint(self) -> bytes:
        """Serialize the state from which, with `restore_previous_detections`, to resume exactly."""
        state = PipelineState(
            self._scheduler.last_plan,
            self._size_controller.state,
            self.counter.get_state(),
            self._quality_sampler.get_state(),
        )
        return serialize_state(state)
