"""Follows fused people from step to step.

A track's prediction joins the next clustering as one more observation. That resolves which rays
belong together where people stand in line, and its history tells a person whom only some cameras
see from a false detection.
"""

from typing import NamedTuple

import numpy as np

from crowdgauge.analytics.floors.observations import MAX_SPEED_MPS
from crowdgauge.tracking.track_arrays import BoolArray, FloatArray, IndexArray

POSITION, COVARIANCE, VELOCITY = slice(0, 2), slice(2, 5), slice(5, 7)
GAUSSIAN = slice(0, 5)
ID, STEP_COUNT, IS_OBSERVED, LOG_ODDS = range(7, 11)
"""The rows of a track array. A track ends after a step without any observation."""
FIELD_COUNT = 11

MAX_STEP_SECONDS = 1.5
"""After a longer step, all tracks start again."""
NEW_VELOCITY_STD_MPS = 1.0
VELOCITY_STD_MPS = 0.4
PREDICTION_VARIANCE_FACTOR = 1.5
MIN_VELOCITY_GAIN = 0.6

INITIAL_LOG_ODDS = -2.0
MIN_LOG_ODDS, MAX_LOG_ODDS = -2.0, 2.5
DETECTION_LOG_ODDS = 1.5
"""For each camera that detects the person."""
MISS_LOG_ODDS = -1.3
"""For each camera that has the position in view and does not."""
CONTINUATION_LOG_ODDS = 0.5
MIN_FRAME_LOG_ODDS = 0.5
"""Walls may hide a person from all cameras but one, so each frame of a track adds at least this."""


class Votes(NamedTuple):
    """The evidence for each of m clusters.

    Attributes:
        view_counts: The number of cameras that have its position in view.
        track_counts: Of those, the number that track it.
        detection_counts: Of those, the number that detect it in their sample.
        frame_counts: The number of those cameras' frames since the previous step that support it.
    """

    view_counts: IndexArray
    track_counts: IndexArray
    detection_counts: FloatArray
    frame_counts: FloatArray


def predict_tracks(tracks: FloatArray, step_seconds: float) -> FloatArray:
    """Return the tracks that are still alive, `step_seconds` later."""
    is_alive = (tracks[IS_OBSERVED] > 0) & (0 < step_seconds <= MAX_STEP_SECONDS)
    tracks = tracks.compress(is_alive, axis=1)
    tracks[POSITION] += step_seconds * tracks[VELOCITY]
    has_velocity = tracks[STEP_COUNT] > 1
    velocity_stds = np.where(has_velocity, VELOCITY_STD_MPS, NEW_VELOCITY_STD_MPS)
    tracks[COVARIANCE] *= PREDICTION_VARIANCE_FACTOR
    tracks[COVARIANCE][::2] += (velocity_stds * step_seconds) ** 2
    return tracks


def update_tracks(
    predictions: FloatArray,
    labels: IndexArray,
    gaussians: FloatArray,
    votes: Votes,
    step_seconds: float,
) -> FloatArray:
    """Return one track for each cluster. A new track has the id 0.

    Args:
        predictions: The result of `predict_tracks`.
        labels: The cluster of each prediction. Of several in one cluster, the oldest continues.
        gaussians: (5, m), the clusters' positions and covariances.
    """
    parents = np.full(gaussians.shape[1], len(labels))
    np.minimum.at(parents, labels, np.arange(len(labels)))
    tracks: FloatArray = np.c_[predictions, np.zeros(FIELD_COUNT)].take(parents, 1)
    is_continued = parents < len(labels)

    gains = is_continued * np.maximum(MIN_VELOCITY_GAIN, 1 / tracks[STEP_COUNT].clip(1))
    innovations = gaussians[POSITION] - tracks[POSITION]
    tracks[VELOCITY] += gains / max(step_seconds, 1e-3) * innovations
    tracks[VELOCITY] /= np.maximum(np.hypot(*tracks[VELOCITY]) / MAX_SPEED_MPS, 1)
    tracks[GAUSSIAN] = gaussians

    evidence = DETECTION_LOG_ODDS * votes.detection_counts
    evidence += MISS_LOG_ODDS * (votes.view_counts - votes.detection_counts)
    is_repeated = is_continued & (votes.frame_counts > 0)
    repeated_evidence = np.maximum(
        evidence + CONTINUATION_LOG_ODDS, MIN_FRAME_LOG_ODDS * votes.frame_counts
    )
    evidence = np.where(is_repeated, repeated_evidence, evidence)
    log_odds = np.where(is_continued, tracks[LOG_ODDS], INITIAL_LOG_ODDS) + evidence
    tracks[LOG_ODDS] = log_odds.clip(MIN_LOG_ODDS, MAX_LOG_ODDS)
    tracks[STEP_COUNT] += 1
    tracks[IS_OBSERVED] = votes.track_counts > 0
    return tracks


def select_people(tracks: FloatArray, votes: Votes) -> BoolArray:
    """Return (m,): whether each track counts. It always does if every camera in view agrees."""
    is_unanimous = votes.track_counts == votes.view_counts
    is_person: BoolArray = (votes.track_counts > 0) & (is_unanimous | (tracks[LOG_ODDS] > 0))
    return is_person
