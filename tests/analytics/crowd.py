"""A simulated crowd with ground truth, and the output of a noisy detector on it.

Each person's score has a constant bias, a slow drift and white noise. People are occluded at times,
and clutter produces false positives. The threshold makes single-frame counts unbiased, like the
calibrated threshold of a trained model.
"""

from dataclasses import dataclass

import numpy as np

from crowdgauge.vision.detections import Detections

ASPECT_RATIO = 16 / 9
PIXEL_SIZE = 1 / 360
SCORE_THRESHOLD = 0.4


@dataclass(frozen=True)
class CrowdSpec:
    """`body_height` is in frame heights, and `mean_score` in standard deviations."""

    person_count: int
    body_height: float
    mean_score: float
    visible_body_ratio: float
    clutter_ratio: float = 0.5
    occluded_ratio: float = 0.0
    standing_ratio: float = 0.3


@dataclass(frozen=True)
class SimulatedFrame:
    """One frame. `person_indices` has each detection's person, or -1 for a false positive."""

    time: float
    detections: Detections
    person_indices: np.ndarray
    positions: np.ndarray
    is_in_view: np.ndarray


def simulate_crowd(spec, fps, seconds, seed=0):
    rng = np.random.default_rng(seed)
    # The x axis wraps around at more than the frame's width, so people exit and enter again.
    world_width = ASPECT_RATIO + 4 * spec.body_height
    person_count = round(spec.person_count * world_width / ASPECT_RATIO)
    object_count = person_count + round(person_count * spec.clutter_ratio)
    is_person = np.arange(object_count) < person_count
    y_values = np.linspace(min(1.1 * spec.body_height, 0.6), 0.98, object_count)
    positions = np.c_[rng.uniform(0, world_width, object_count), rng.permutation(y_values)]
    heights = spec.body_height * rng.normal(1, 0.07, object_count)
    is_walking = is_person & (rng.random(object_count) > spec.standing_ratio)
    directions = is_walking * rng.choice([-1, 1], object_count)
    speeds = directions * rng.uniform(0.3, 0.9, object_count) * heights
    size_biases = rng.normal(0, 0.08, object_count)
    mean_logits = np.where(is_person, spec.mean_score, -1.5) + rng.normal(0, 0.6, object_count)
    drifts = rng.normal(size=(5, object_count))
    decay = np.exp(-1 / fps / np.array([[1.0], [1.0], [0.7], [1.5], [1.5]]))

    raw_frames = []
    for frame_index in range(round(fps * seconds)):
        drifts = decay * drifts + np.sqrt(1 - decay**2) * rng.normal(size=drifts.shape)
        x, y = positions.T
        x[:] = (x + speeds * (1 + 0.25 * drifts[3]) / fps) % world_width
        y[:] = (y + speeds * 0.2 * drifts[4] / fps).clip(y_values[0], y_values[-1])
        is_in_view = x < ASPECT_RATIO
        is_occluded = is_person & (_to_uniform(drifts[2]) < spec.occluded_ratio)
        logits = mean_logits + 0.6 * drifts[0] + rng.normal(0, 0.5, object_count) - 6 * is_occluded
        body_noise = _to_uniform(0.9 * drifts[1] + rng.normal(0, 0.4, object_count))
        is_body_detected = body_noise < spec.visible_body_ratio
        boxes = _create_noisy_boxes(positions, heights, is_body_detected, size_biases, rng)
        logits = np.where(is_in_view, logits, -9)
        raw_frames.append(
            (frame_index / fps, logits, is_body_detected, boxes, positions.copy(), is_in_view)
        )

    true_count = sum((raw_frame[-1] & is_person).sum() for raw_frame in raw_frames)
    sorted_logits = np.sort(np.concatenate([raw_frame[1] for raw_frame in raw_frames]))
    logit_threshold = min(max(sorted_logits[-true_count] if true_count else 0, -0.3), 0.5)
    return [_create_frame(*raw_frame, person_count, logit_threshold) for raw_frame in raw_frames]


def _to_uniform(normal_samples):
    """Apply the logistic approximation of the standard normal CDF."""
    return 1 / (1 + np.exp(-1.7 * normal_samples))


def _create_noisy_boxes(positions, heights, is_body_detected, size_biases, rng):
    """Return (2, n, 4): the body boxes and the head boxes, in frame heights."""

    def sample_noise(std):
        return rng.normal(0, 1, len(heights)) * std

    feet_x, feet_y = positions.T
    head_sizes = heights / 6.5
    position_std = 0.08 * head_sizes + 0.4 * PIXEL_SIZE
    x = feet_x + sample_noise(position_std)
    y = feet_y - heights + head_sizes / 2 + sample_noise(position_std)
    size_noise = sample_noise(0.05 + 0.5 * PIXEL_SIZE / head_sizes)
    radii = head_sizes * np.exp(size_biases + size_noise) / 2
    center_x = np.where(is_body_detected, feet_x + sample_noise(0.02 * heights), x)
    bottom = np.where(is_body_detected, feet_y + sample_noise(0.025 * heights), y + 12 * radii)
    half_widths = np.where(is_body_detected, 0.2 * heights, 2.6 * radii)
    bodies = np.c_[center_x - half_widths, y - radii, center_x + half_widths, bottom]
    return np.stack((bodies, np.c_[x - radii, y - radii, x + radii, y + radii]))


def _create_frame(
    time, logits, is_body_detected, boxes, positions, is_in_view, person_count, logit_threshold
):
    scores = 1 / (1 + (1 / SCORE_THRESHOLD - 1) * np.exp(1.1 * (logit_threshold - logits)))
    indices = np.argsort(-scores)[: (scores >= 0.3 * SCORE_THRESHOLD).sum()]
    bodies, heads = (boxes[:, indices] / (ASPECT_RATIO, 1, ASPECT_RATIO, 1)).astype(np.float32)
    scores = scores[indices].astype(np.float32)
    detections = Detections(
        bodies, heads, scores, scores >= SCORE_THRESHOLD, is_body_detected[indices], ASPECT_RATIO
    )
    person_indices = np.where(indices < person_count, indices, -1)
    positions = positions[:person_count] / (ASPECT_RATIO, 1)
    return SimulatedFrame(time, detections, person_indices, positions, is_in_view[:person_count])


def count_true_crossings(frames, line_x):
    """Return the number of rightward and leftward crossings of the vertical line at `line_x`."""
    x = np.array([frame.positions[:, 0] for frame in frames])
    is_continuous = abs(np.diff(x, axis=0)) < 0.5
    side_changes = np.diff((x > line_x).astype(int), axis=0) * is_continuous
    return int((side_changes > 0).sum()), int((side_changes < 0).sum())
