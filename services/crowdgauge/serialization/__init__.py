"""The encoding of every checkpoint's state, and the migrations from its earlier formats."""

from crowdgauge.serialization.codec import (
    FORMAT_VERSION,
    CheckpointFormatError,
    StateStruct,
    deserialize_state,
    serialize_state,
)

__all__ = [
    "FORMAT_VERSION",
    "CheckpointFormatError",
    "StateStruct",
    "deserialize_state",
    "serialize_state",
]
