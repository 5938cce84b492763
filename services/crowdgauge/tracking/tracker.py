"""The multi-object tracker: prediction, association and the track lifecycle."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crowdgauge.serialization import StateStruct
from crowdgauge.tracking import existence, kalman_filter, state_vector
from crowdgauge.tracking.association import associate_detections
from crowdgauge.tracking.kalman_filter import MEAN, VELOCITY
from crowdgauge.tracking.state_vector import FEET_OFFSET, HEAD_CENTER
from crowdgauge.tracking.track_arrays import (
    BoolArray,
    FloatArray,
    IndexArray,
    drop_tracks,
    pad_tracks,
)
from crowdgauge.tracking.track_table import FIELD_COUNT, TrackTable
from crowdgauge.vision.detections import Detections

MAX_LOST_SECONDS = 1.5
"""The maximum age of a track without a detection."""
MAX_STEP_SECONDS = 2.5
"""A track may still be matched this long after its last detection, if frames are that far apart."""
MAX_TENTATIVE_SECONDS = 0.3
"""The same limit for a track that was never counted, or that is exiting the frame."""
MAX_LOW_CONFIDENCE_SECONDS = 2.0
"""How long low-confidence detections alone keep an uncounted track alive."""
EXIT_LOOKAHEAD_SECONDS = 0.3
MIN_MOVED_BODY_HEIGHTS = 0.5
"""A track that has moved this far from its initial position is a person, not a static object."""
MIN_STATIONARY_SECONDS = 3.0
"""After this long without motion, no timer of a track or a crossing is pending."""
MAX_STATIONARY_SPEED = 0.03
"""In body heights per second."""
MAX_STATIONARY_PROBABILITY_ERROR = 0.1
"""The maximum difference between a stationary track's existence probability and its evidence."""
_MIN_THRESHOLD = 1e-6


@dataclass(frozen=True, slots=True)
class TrackerOutput:
    """All tracks after one frame. Tracks keep their order, and new tracks are appended.

    Attributes:
        ids: (n,). 0 until a track is first counted.
        state_vectors: (8, n). For an unmatched track, the prediction.
        velocities: (8, n), per second.
        scores: (n,), of the latest detection.
        detection_indices: (n,). The track's detection in this frame, or -1.
        is_matched: (n,). The track has a detection in this frame.
        is_counted: (n,). The track is part of this frame's count.
        is_confirmed: (n,). The track has an id and more than one detection.
        is_body_detected: (n,), in the latest detection.
        is_ended: (n,). The track is absent from the next output.
    """

    ids: NDArray[np.int64]
    state_vectors: FloatArray
    velocities: FloatArray
    scores: FloatArray
    detection_indices: IndexArray
    is_matched: BoolArray
    is_counted: BoolArray
    is_confirmed: BoolArray
    is_body_detected: BoolArray
    is_ended: BoolArray


class TrackerState(StateStruct):
    """The checkpointed state of a `Tracker`.

    Attributes:
        filter_state: (5, 8, n), see `kalman_filter`.
        track_table: (11, n), see `TrackTable`.
        score_threshold: The estimate of the detector's threshold.
        mean_count: The moving average of the number of high-confidence detections.
    """

    filter_state: NDArray[np.float32]
    track_table: FloatArray
    last_track_id: int = 0
    score_threshold: float = _MIN_THRESHOLD
    mean_count: float = 0.0
    stationary_seconds: float = 0.0


class Tracker:
    """One camera's tracks. Lifetimes are in seconds, so results do not depend on the frame rate."""

    def __init__(self, state: TrackerState | None = None) -> None:
        state = state or TrackerState(np.zeros((5, 8, 0), np.float32), np.zeros((FIELD_COUNT, 0)))
        self._filter_state = state.filter_state.astype(np.float64)
        self._tracks = TrackTable(state.track_table)
        self._last_track_id = state.last_track_id
        self._score_threshold = state.score_threshold
        self._mean_count = state.mean_count
        self._stationary_seconds = state.stationary_seconds

    def __len__(self) -> int:
        return len(self._tracks.ids)

    def get_state(self) -> TrackerState:
        return TrackerState(
            filter_state=self._filter_state.astype(np.float32),
            track_table=self._tracks.array,
            last_track_id=self._last_track_id,
            score_threshold=self._score_threshold,
            mean_count=self._mean_count,
            stationary_seconds=self._stationary_seconds,
        )

    def skip_empty_frame(self, detections: Detections, step_seconds: float) -> bool:
        """Process the frame and return True only if there is no track, and none would start."""
        if len(self) or detections.is_confident.any():
            return False
        self._mean_count = existence.update_mean_count(self._mean_count, 0, step_seconds)
        return True

    @property
    def is_stationary(self) -> bool:
        """Whether another update with the previous detections would change nothing."""
        return self._stationary_seconds >= MIN_STATIONARY_SECONDS

    def freeze_tracks(self) -> TrackerOutput:
        """Zero all velocities, and return the output for each repeated frame of a static scene."""
        self._filter_state[VELOCITY] = 0
        return self._create_output(np.full(len(self), -1), is_ended=np.zeros(len(self), np.bool_))

    def update(self, detections: Detections, step_seconds: float) -> TrackerOutput:
        """Process a frame `step_seconds` after the previous one. Pass infinity for the first."""
        measurements = state_vector.from_detections(detections)
        self._estimate_threshold(detections)
        kalman_filter.predict(self._filter_state, min(step_seconds, MAX_STEP_SECONDS))
        self._tracks.lost_seconds += step_seconds
        self._tracks.low_confidence_seconds += step_seconds
        detection_indices = self._match_tracks(measurements, detections)
        if len(detections):
            kalman_filter.update(
                self._filter_state,
                measurements[:, detection_indices],
                detections.is_body_detected[detection_indices],
                detection_indices >= 0,
                detections.is_propagated,
            )

        is_new = detections.is_confident.copy()
        is_new[detection_indices[detection_indices >= 0]] = False
        if is_new.any():
            self._start_tracks(measurements[:, is_new], detections.is_body_detected[is_new])
            detection_indices = np.concatenate((detection_indices, is_new.nonzero()[0]))
        output = self._update_lifecycle(detection_indices, detections, step_seconds)
        if output.is_ended.any():
            self._filter_state = drop_tracks(self._filter_state, output.is_ended)
            self._tracks = TrackTable(drop_tracks(self._tracks.array, output.is_ended))
        # Rounding in every frame lets a checkpoint store float32 and still restore exactly.
        self._filter_state[:] = self._filter_state.astype(np.float32)
        return output

    def _estimate_threshold(self, detections: Detections) -> None:
        """The detector's threshold lies between the low-confidence and high-confidence scores."""
        lower_bound = float(detections.scores.max(where=~detections.is_confident, initial=0))
        upper_bound = float(detections.scores.min(where=detections.is_confident, initial=1))
        clamped = min(max(self._score_threshold, lower_bound), upper_bound)
        self._score_threshold = max(clamped, _MIN_THRESHOLD)

    def _match_tracks(self, measurements: FloatArray, detections: Detections) -> IndexArray:
        """Return each track's detection index, or -1."""
        tracks = self._tracks
        detection_indices = np.full(len(self), -1)
        # A track is expired here only if this time step took it past `MAX_STEP_SECONDS`.
        live_indices = (tracks.lost_seconds <= MAX_STEP_SECONDS).nonzero()[0]
        if len(live_indices) and len(detections):
            is_all_live = len(live_indices) == len(detection_indices)
            rows, columns = associate_detections(
                self._filter_state if is_all_live else self._filter_state[..., live_indices],
                tracks.existence_probability[live_indices],
                tracks.is_body_detected[live_indices] > 0,
                measurements,
                detections,
            )
            detection_indices[live_indices[rows]] = columns
        return detection_indices

    def _start_tracks(self, measurements: FloatArray, is_body_detected: BoolArray) -> None:
        previous_count, new_count = len(self), len(is_body_detected)
        self._tracks = TrackTable(pad_tracks(self._tracks.array, previous_count + new_count))
        self._tracks.initial_positions[:, previous_count:] = measurements[HEAD_CENTER]
        new_state = kalman_filter.create_filter_state(measurements, is_body_detected)
        self._filter_state = np.concatenate((self._filter_state, new_state), axis=-1)

    def _update_lifecycle(
        self, detection_indices: IndexArray, detections: Detections, step_seconds: float
    ) -> TrackerOutput:
        """Decide which tracks are counted, which get an id, and which end."""
        tracks, means, velocities = self._tracks, *self._filter_state[: VELOCITY + 1]
        is_matched, scales = detection_indices >= 0, state_vector.get_scales(means)
        is_confident = self._record_matches(detection_indices, is_matched, detections, scales)
        evidence = self._update_existence(
            is_matched, is_confident, detections.aspect_ratio, step_seconds
        )
        predicted_means = means + EXIT_LOOKAHEAD_SECONDS * velocities
        is_exiting = ~is_matched & _is_outside_frame(predicted_means, detections.aspect_ratio)
        self._mean_count = existence.update_mean_count(
            self._mean_count, int(detections.is_confident.sum()), step_seconds
        )
        is_counted = existence.select_counted_tracks(
            tracks.existence_probability * ~is_exiting, is_matched, self._mean_count
        )

        new_indices = (is_counted & (tracks.ids == 0)).nonzero()[0]
        tracks.ids[new_indices] = self._last_track_id + 1 + np.arange(len(new_indices))
        self._last_track_id += len(new_indices)
        max_age_seconds = np.where(
            (tracks.ids > 0) & ~is_exiting, MAX_LOST_SECONDS, MAX_TENTATIVE_SECONDS
        )
        is_ended = (tracks.lost_seconds > max_age_seconds) | (
            ~is_counted & (tracks.low_confidence_seconds > MAX_LOW_CONFIDENCE_SECONDS)
        )
        tracks.is_counted[:] = is_counted & ~is_ended
        is_stationary = (
            is_matched.all()
            and (abs(velocities) < MAX_STATIONARY_SPEED * scales).all()
            and abs(tracks.existence_probability - evidence).max(initial=0)
            < MAX_STATIONARY_PROBABILITY_ERROR
            and step_seconds < MIN_STATIONARY_SECONDS
        )
        self._stationary_seconds = self._stationary_seconds + step_seconds if is_stationary else 0.0
        return self._create_output(detection_indices, is_ended)

    def _record_matches(
        self,
        detection_indices: IndexArray,
        is_matched: BoolArray,
        detections: Detections,
        scales: FloatArray,
    ) -> BoolArray:
        """Update the matched tracks. Return (n,): whether each has a high-confidence detection."""
        tracks, matched_indices = self._tracks, detection_indices[is_matched]
        is_confident = is_matched.copy()
        is_confident[is_matched] = detections.is_confident[matched_indices]
        tracks.scores[is_matched] = detections.scores[matched_indices]
        tracks.is_body_detected[is_matched] = detections.is_body_detected[matched_indices]
        tracks.hit_counts += is_matched & (not detections.is_propagated)
        tracks.lost_seconds[is_matched] = 0
        tracks.low_confidence_seconds[is_confident] = 0
        distances = np.hypot(*(self._filter_state[MEAN, HEAD_CENTER] - tracks.initial_positions))
        tracks.has_moved[is_confident & (distances > MIN_MOVED_BODY_HEIGHTS * scales)] = 1
        return is_confident

    def _update_existence(
        self,
        is_matched: BoolArray,
        is_confident: BoolArray,
        aspect_ratio: float,
        step_seconds: float,
    ) -> FloatArray:
        """Update each track's existence probability, and return this frame's (n,) evidence."""
        tracks, threshold = self._tracks, self._score_threshold
        probability, is_body_detected = tracks.existence_probability, tracks.is_body_detected > 0
        body_boxes = state_vector.to_boxes(self._filter_state[MEAN], aspect_ratio)[1]
        # A track that is lost at the left or right border has exited the frame: it is not occluded.
        is_in_view = is_matched | ((body_boxes[:, 0] > 0) & (body_boxes[:, 2] < 1))
        is_verified = is_body_detected & (tracks.has_moved > 0) & is_in_view
        scores = is_matched * tracks.scores
        evidence = existence.compute_evidence(scores / threshold, is_confident, is_verified)
        person_count = max(self._mean_count, int(is_confident.sum()))
        if existence.should_weight_evidence(person_count, step_seconds):
            margins = (scores - threshold) / max(1 - threshold, 1e-6)
            evidence *= existence.compute_evidence_weights(margins, is_confident, body_boxes)
            is_certain = existence.is_unambiguous(margins, body_boxes) & is_body_detected
            probability[is_certain] = probability[is_certain].clip(
                existence.MIN_COUNTED_PROBABILITY
            )
        probability[:] = existence.update_probability(
            probability, evidence, is_verified, step_seconds
        )
        return evidence

    def _create_output(self, detection_indices: IndexArray, is_ended: BoolArray) -> TrackerOutput:
        tracks, means, velocities = self._tracks, *self._filter_state[: VELOCITY + 1].copy()
        return TrackerOutput(
            ids=tracks.ids.astype(np.int64),
            state_vectors=means,
            velocities=velocities,
            scores=tracks.scores.copy(),
            detection_indices=detection_indices,
            is_matched=detection_indices >= 0,
            is_counted=tracks.is_counted > 0,
            is_confirmed=(tracks.ids > 0) & (tracks.hit_counts > 1),
            is_body_detected=tracks.is_body_detected > 0,
            is_ended=is_ended,
        )


def _is_outside_frame(state_vectors: FloatArray, aspect_ratio: float) -> BoolArray:
    """Return (n,): whether both the head center and the body center are outside the frame."""
    half_size = np.array([[aspect_ratio / 2], [0.5]])
    head_centers = state_vectors[HEAD_CENTER] - half_size
    body_centers = head_centers + state_vectors[FEET_OFFSET] / 2
    is_head_outside = (abs(head_centers) > half_size).any(axis=0)
    is_outside: BoolArray = is_head_outside & (abs(body_centers) > half_size).any(axis=0)
    return is_outside
