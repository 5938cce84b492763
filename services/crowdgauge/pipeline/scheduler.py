"""Decides for each video frame whether to run inference, propagate detections or reuse them."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from crowdgauge.pipeline.input_size import InputSizes
from crowdgauge.vision.frame import Frame

FULL_SIZE_INTERVAL_SECONDS = 1.0
"""While the scene changes, the longest interval between two inferences at the full input size.
It bounds how long a person who is too small for the reduced size stays undetected."""
MAX_PROPAGATION_SECONDS = 0.125
"""Detections are propagated only to a frame that follows them by less than this."""

InferenceAction = Literal["detect", "propagate", "reuse"]


@dataclass(frozen=True, slots=True)
class InferencePlan:
    """How one frame gets its detections. The default value precedes a camera's first frame.

    Attributes:
        action: `detect` runs the model. `reuse` takes the previous frame's detections as they
            are. `propagate` moves them by optical flow, and runs the model if that fails.
        input_size: The long side of the model's input, in pixels, if the model runs.
        is_reduced: `input_size` is smaller than the full input size.
        is_moving: The frame differs from the previous frame.
        time: `Frame.time`.
        full_size_time: The time of the latest inference at the full size, this frame included.
    """

    action: InferenceAction = "detect"
    input_size: int = 0
    is_reduced: bool = False
    is_moving: bool = False
    time: float = -math.inf
    full_size_time: float = -math.inf


class InferenceScheduler:
    """Plans one camera's frames. A plan needs no detections, so frames can be planned ahead.

    Attributes:
        last_plan: The plan of the last counted frame. It is the scheduler's checkpointed state.
    """

    def __init__(self, detect_every_frame: bool, last_plan: InferencePlan) -> None:
        self._detect_every_frame = detect_every_frame
        self.last_plan = last_plan

    def plan_inference(
        self,
        frame: Frame,
        sizes: InputSizes,
        previous_frame: Frame | None,
        previous_plan: InferencePlan | None = None,
    ) -> InferencePlan:
        """Return the plan for `frame`, without changing the scheduler's state.

        Args:
            previous_frame: The preceding frame, or None if its detections are unavailable.
            previous_plan: That frame's plan. The default is `last_plan`.
        """
        previous, time = previous_plan or self.last_plan, frame.time
        # Propagated detections are never reused or propagated again, so errors cannot accumulate
        # and a scene that stops moving gets one more inference.
        can_skip_inference = not self._detect_every_frame and previous.action != "propagate"
        is_size_current = previous.input_size == (
            sizes.reduced if previous.is_reduced else sizes.full
        )
        if can_skip_inference and frame.is_unchanged and is_size_current:
            # If the reference frame was dropped, the previous detections are of another image.
            can_reuse = previous_frame is not None and frame.repeats_image_of(previous_frame)
            action: InferenceAction = "reuse" if can_reuse else "detect"
            return replace(previous, action=action, is_moving=False, time=time)

        is_moving = previous.input_size > 0 and not frame.is_unchanged
        if 0 < time - previous.full_size_time < FULL_SIZE_INTERVAL_SECONDS:
            is_reduced = sizes.reduced < sizes.full
            can_propagate = (
                can_skip_inference
                and previous.is_moving
                and is_moving
                and time - previous.time < MAX_PROPAGATION_SECONDS
            )
            if can_propagate or is_reduced:
                action = "propagate" if can_propagate else "detect"
                return InferencePlan(
                    action, sizes.reduced, is_reduced, is_moving, time, previous.full_size_time
                )
        return InferencePlan("detect", sizes.full, False, is_moving, time, full_size_time=time)

    def record_plan(self, plan: InferencePlan) -> float:
        """Advance to `plan`, whose frame has been counted.

        Returns:
            The seconds of video that the frame represents as a full-size sample, or 0 if it is
            not a new one.
        """
        interval_seconds = plan.full_size_time - self.last_plan.full_size_time
        self.last_plan = plan
        return min(interval_seconds, FULL_SIZE_INTERVAL_SECONDS) if interval_seconds > 0 else 0.0
