import math

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays

from crowdgauge.aggregator.leader.checkpoint import SiteState
from crowdgauge.ingest.reference_views import ReaderState
from crowdgauge.pipeline.checkpoint import PipelineState, load_pipeline_state
from crowdgauge.serialization import (
    FORMAT_VERSION,
    CheckpointFormatError,
    StateStruct,
    deserialize_state,
    serialize_state,
)
from crowdgauge.serialization.codec import MAGIC
from tests.serialization.fixtures import assert_keeps_stored_fields, read_checkpoint


class ArrayState(StateStruct):
    array: np.ndarray


def encode_envelope(format_version, state):
    return MAGIC + msgspec.msgpack.encode({"format_version": format_version, "state": state})


@given(arrays(np.float32, array_shapes(min_side=0)) | arrays(np.float64, array_shapes(min_side=0)))
def test_arrays_round_trip_bit_for_bit(array):
    restored = deserialize_state(serialize_state(ArrayState(array)), ArrayState).array
    assert (restored.dtype, restored.shape) == (array.dtype, array.shape)
    assert restored.tobytes() == array.tobytes()
    assert restored.flags.writeable


def test_initial_pipeline_state_keeps_infinite_times():
    state = load_pipeline_state(serialize_state(load_pipeline_state(None)))
    assert state == load_pipeline_state(None)
    assert state.last_plan.time == -math.inf


@pytest.mark.parametrize(
    ("role", "state_type"),
    [("camera", PipelineState), ("site", SiteState), ("reader", ReaderState)],
)
def test_current_format_fixture_round_trips(role, state_type):
    """If this fails, a stored field has changed: increment `FORMAT_VERSION` and add a migration."""
    data = read_checkpoint(role, FORMAT_VERSION)
    assert_keeps_stored_fields(serialize_state(deserialize_state(data, state_type)), data)


def test_newer_format_version_is_rejected():
    data = encode_envelope(FORMAT_VERSION + 1, ["an unknown layout"])
    with pytest.raises(
        CheckpointFormatError, match=f"format_version {FORMAT_VERSION + 1}.*upgrade"
    ):
        load_pipeline_state(data)


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(MAGIC, id="no envelope"),
        pytest.param(b"other data", id="no prefix"),
        pytest.param(
            encode_envelope(FORMAT_VERSION, {"reference_view": b"view"})[:-1], id="truncated"
        ),
        pytest.param(encode_envelope(FORMAT_VERSION, {}), id="missing field"),
        pytest.param(encode_envelope(FORMAT_VERSION, {"reference_view": 1}), id="wrong type"),
        pytest.param(
            encode_envelope(FORMAT_VERSION, {"reference_view": b"", "extra": 1}), id="unknown field"
        ),
    ],
)
def test_corrupt_data_is_rejected(data):
    with pytest.raises(CheckpointFormatError, match="corrupt"):
        deserialize_state(data, ReaderState)
