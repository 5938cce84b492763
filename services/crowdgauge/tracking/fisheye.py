"""Finds the feet in a ceiling fisheye's frame, where a person may lie at any angle."""

from dataclasses import replace

import numpy as np

from crowdgauge.tracking.state_vector import FEET_DX, FEET_DY, FEET_OFFSET, TOP_DY
from crowdgauge.tracking.track_arrays import FloatArray
from crowdgauge.tracking.tracker import TrackerOutput

# From the head's center, the feet are 6 head heights away, and the body's center 2.75.
_FEET_DISTANCE_RATIO = 6 / 2.75


def orient_state_vectors(state_vectors: FloatArray) -> FloatArray:
    """Return (8, n) state vectors with the feet opposite the head, across the body box's center.

    The feet offset is linear in the input, so velocities convert too. The result gives anchor
    points and scales, but no longer the body box.
    """
    oriented = state_vectors.copy()
    oriented[FEET_DY] = (state_vectors[FEET_DY] + state_vectors[TOP_DY]) / 2
    oriented[FEET_OFFSET] *= _FEET_DISTANCE_RATIO
    oriented[TOP_DY] = oriented[FEET_DY] - np.hypot(oriented[FEET_DX], oriented[FEET_DY])
    return oriented


def orient_tracks(tracks: TrackerOutput) -> TrackerOutput:
    return replace(
        tracks,
        state_vectors=orient_state_vectors(tracks.state_vectors),
        velocities=orient_state_vectors(tracks.velocities),
    )
