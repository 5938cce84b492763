"""Per-track arrays. Their last axis is the track index, in the tracker's order."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IndexArray = NDArray[np.intp]
BoolArray = NDArray[np.bool_]


def pad_tracks(array: FloatArray, track_count: int) -> FloatArray:
    """Append zeros along the last axis until its length is `track_count`."""
    missing_count = track_count - array.shape[-1]
    if not missing_count:
        return array
    return np.concatenate((array, np.zeros((*array.shape[:-1], missing_count))), axis=-1)


def drop_tracks(array: FloatArray, is_ended: BoolArray) -> FloatArray:
    return array.compress(~is_ended, axis=-1) if is_ended.any() else array


def restore_by_key(
    saved_array: FloatArray, saved_keys: Sequence[str], keys: Sequence[str]
) -> FloatArray:
    """Return (fields, keys, tracks): the saved values of each known key, and zeros for new keys."""
    field_count, _, track_count = saved_array.shape
    array = np.zeros((field_count, len(keys), track_count))
    for index, key in enumerate(keys):
        if key in saved_keys:
            array[:, index] = saved_array[:, saved_keys.index(key)]
    return array
