"""Chooses the model's input size: the long side, in pixels, to which an image is scaled.

The constants were measured with the default model, on images that the benchmarks do not use.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdgauge.detection.detector import Detector
from crowdgauge.detection.metadata import THIRD_PARTY_VERSION_PREFIX, ModelMetadata
from crowdgauge.vision.detections import Detections

FULL_SIZES = (640, 960, 1280)
"""Inference costs about 1, 2.25 and 4 times as much as at the first."""
SMALL_HEAD_LIMITS = ((7.0, 8), (16.0, 15))
"""Pairs of a height in pixels below which heads are often missed, and how many may be below it."""
MAX_UPSCALE_FACTOR = 1.5
"""Upscaling improves recall in a crowd, although it adds no information."""
INCREASE_DELAY_SECONDS = 1.0
DECREASE_DELAY_SECONDS = 30.0

REDUCED_SIZES = (384, 512)
"""For video in which all heads are large. Inference costs about 0.35 and 0.6 of that at 640."""
UNDETECTABLE_HEAD_PIXELS = 1.0
RELIABLE_HEAD_PIXELS = 10.0
"""The probability of missing a head or losing its track is about linear between these heights."""
MEAN_WINDOW_SECONDS = 10.0
MAX_MISS_RATIO = 0.05
MAX_MISS_COUNT = 0.5
HYSTERESIS_RATIO = 0.6
"""A smaller reduced size is selected only at this ratio of the miss limit, to avoid oscillation."""

MIN_FULL_SIZE_WALKER_PIXELS = 24
MIN_REDUCED_SIZE_WALKER_PIXELS = 48
"""The mean length that walkers need. Motion gives it, so undetected people raise the size too."""
MIN_WALKER_COUNT, WALKER_WINDOW_COUNT = 15, 100


class InputSizes(NamedTuple):
    """The size of the periodic full-size inference, and the size of those in between."""

    full: int
    reduced: int


@dataclass(slots=True)
class InputSizeState:
    """The checkpointed state of an `InputSizeController`.

    Attributes:
        full_size: 0 before the first frame.
        candidate_size: The size nearest to `full_size` that every frame since
            `candidate_start_time` has required.
        candidate_start_time: Since then all frames have required a larger size, or all a smaller.
        reduced_size: One of `REDUCED_SIZES`, or 0 if each would miss too many people.
        mean_person_count: The moving average of the number of high-confidence detections.
        mean_miss_counts: For each of `REDUCED_SIZES`, the moving average of the expected misses.
        window_seconds: The duration that the averages cover.
        mean_walker_length: The moving average, as a ratio of the frame's long side.
        walker_count: The number of observations that it covers.
    """

    full_size: int = 0
    candidate_size: int = 0
    candidate_start_time: float = 0.0
    reduced_size: int = 0
    mean_person_count: float = 0.0
    mean_miss_counts: list[float] = field(default_factory=lambda: [0.0] * len(REDUCED_SIZES))
    window_seconds: float = 0.0
    mean_walker_length: float = 0.0
    walker_count: int = 0


class InputSizeController:
    """Adapts the input size to the heads in the scene, within what the model supports.

    A member that reads the model's metadata may raise `RuntimeUnavailableError`.

    Args:
        fixed_size: Disables adaptation. A model with a static input shape overrides it.
    """

    def __init__(
        self, detector: Detector, fixed_size: int | None = None, state: InputSizeState | None = None
    ) -> None:
        self._detector = detector
        self._fixed_size = fixed_size
        self.state = state or InputSizeState()

    @property
    def input_sizes(self) -> InputSizes:
        """The sizes for the next video frame."""
        full_size, reduced_size = self.resolve_size(self.state.full_size), self.state.reduced_size
        is_reducible = reduced_size and full_size == FULL_SIZES[0]
        return InputSizes(full_size, self.resolve_size(reduced_size) if is_reducible else full_size)

    @property
    def max_frame_size(self) -> int:
        """The long side, in pixels, to which the source should scale its frames."""
        # At least `FULL_SIZES[0]`: a small square model takes its height from the short side.
        return self._fixed_size or max(self.state.full_size, FULL_SIZES[0])

    def resolve_size(self, requested_size: int = 0) -> int:
        """Return the size at which the model runs for `requested_size`. 0 requests its default."""
        metadata = self._detector.metadata
        if metadata.fixed_size:
            return metadata.side
        return self._fixed_size or max(_get_min_size(metadata), requested_size or metadata.side)

    def compute_required_size(self, detections: Detections, source_size: int) -> int:
        """Return the smallest full size at which neither heads nor walkers would be too small.

        Args:
            source_size: The long side of the image before any scaling, in pixels.
        """
        head_heights = _get_head_heights(detections)
        for size in FULL_SIZES:
            if self._are_walkers_larger(MIN_FULL_SIZE_WALKER_PIXELS / size) and all(
                np.count_nonzero(head_heights * size < min_height) <= max_count
                for min_height, max_count in SMALL_HEAD_LIMITS
            ):
                break
        size = min(size, round(source_size * MAX_UPSCALE_FACTOR))
        return self.resolve_size(max(self.resolve_size(), size))

    def update_full_size(self, required_size: int, time: float) -> None:
        """Debounce the `required_size` of the frame at `time`: increase fast, decrease slowly."""
        state = self.state
        if not state.full_size or required_size == state.full_size:
            state.full_size = state.candidate_size = required_size
            return
        is_increase = required_size > state.full_size
        is_same_direction = state.candidate_size != state.full_size and is_increase == (
            state.candidate_size > state.full_size
        )
        if is_same_direction and time >= state.candidate_start_time:
            select_nearest = min if is_increase else max
            state.candidate_size = select_nearest(state.candidate_size, required_size)
        else:
            state.candidate_size, state.candidate_start_time = required_size, time
        delay_seconds = INCREASE_DELAY_SECONDS if is_increase else DECREASE_DELAY_SECONDS
        if time - state.candidate_start_time >= delay_seconds:
            state.full_size = state.candidate_size

    def update_reduced_size(self, detections: Detections, sample_seconds: float) -> None:
        """Select the smallest reduced size whose expected misses are within the limits.

        Args:
            detections: From an inference at the full size.
            sample_seconds: The weight of `detections` in the moving averages.
        """
        state, person_count = self.state, int(detections.is_confident.sum())
        # An empty scene gives no information about the size of the next person.
        if not person_count:
            return
        state.window_seconds = min(state.window_seconds + sample_seconds, MEAN_WINDOW_SECONDS)
        weight = sample_seconds / state.window_seconds
        state.mean_person_count += (person_count - state.mean_person_count) * weight
        miss_counts = _estimate_miss_counts(detections)
        state.mean_miss_counts = [
            mean + (miss_count - mean) * weight
            for mean, miss_count in zip(state.mean_miss_counts, miss_counts, strict=True)
        ]
        miss_limit = min(MAX_MISS_COUNT, MAX_MISS_RATIO * state.mean_person_count)
        acceptable_sizes = (
            size
            for size, miss_count in zip(REDUCED_SIZES, state.mean_miss_counts, strict=True)
            if miss_count
            <= miss_limit * (1 if 0 < state.reduced_size <= size else HYSTERESIS_RATIO)
            and self._are_walkers_larger(MIN_REDUCED_SIZE_WALKER_PIXELS / size)
        )
        state.reduced_size = next(acceptable_sizes, 0)

    def record_walkers(self, lengths: NDArray[np.float64]) -> None:
        """Add the `lengths` of regions that move like people, as ratios of the long side."""
        if not len(lengths):
            return
        state = self.state
        state.walker_count = min(state.walker_count + len(lengths), WALKER_WINDOW_COUNT)
        weight = min(1, len(lengths) / state.walker_count)
        state.mean_walker_length += (float(lengths.mean()) - state.mean_walker_length) * weight

    def _are_walkers_larger(self, min_length: float) -> bool:
        state = self.state
        return state.walker_count < MIN_WALKER_COUNT or state.mean_walker_length >= min_length


def _get_min_size(metadata: ModelMetadata) -> int:
    """Allow reduced sizes only for the kind of model with which they were measured."""
    is_measured = (
        not metadata.version.startswith(THIRD_PARTY_VERSION_PREFIX)
        and metadata.side == FULL_SIZES[0]
        and set(metadata.finds) == {"head", "body"}
    )
    return REDUCED_SIZES[0] if is_measured else metadata.side


def _estimate_miss_counts(detections: Detections) -> list[float]:
    """Return the expected number of missed detections at each of `REDUCED_SIZES`."""
    deficit_pixels = RELIABLE_HEAD_PIXELS - np.outer(REDUCED_SIZES, _get_head_heights(detections))
    probabilities = deficit_pixels / (RELIABLE_HEAD_PIXELS - UNDETECTABLE_HEAD_PIXELS)
    return list(probabilities.clip(0, 1).sum(1).tolist())


def _get_head_heights(detections: Detections) -> NDArray[np.float32]:
    """Return the heights of the high-confidence heads, as ratios of the frame's long side."""
    heads = detections.heads[detections.is_confident]
    return np.asarray((heads[:, 3] - heads[:, 1]) / max(detections.aspect_ratio, 1), np.float32)
