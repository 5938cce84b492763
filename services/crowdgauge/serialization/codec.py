"""Typed state to bytes and back, bit for bit.

The encoding is `MAGIC`, then the MessagePack map `{"format_version": ..., "state": ...}`. The field
names of the state's classes are its keys. A new field therefore needs a default, and removing or
renaming one requires a new `FORMAT_VERSION` and a migration.
"""

import zlib
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from crowdgauge.errors import UserError

FORMAT_VERSION = 2
MAGIC = b"\x89crowdgauge\n"
"""Format 1 has no prefix, so data that starts with anything else is format 1."""


class CheckpointFormatError(UserError):
    """A checkpoint cannot be decoded. The caller must not overwrite it."""


class StateStruct(msgspec.Struct, forbid_unknown_fields=True):
    """The base class of checkpointed state. Fields may be NumPy arrays and dataclasses."""


class _Envelope(msgspec.Struct):
    """The part that every format version shares. `state` is decoded once the version is known."""

    format_version: int
    state: msgspec.Raw = msgspec.Raw()


def serialize_state(state: StateStruct) -> bytes:
    return MAGIC + _encode({"format_version": FORMAT_VERSION, "state": state})


def deserialize_state[State: StateStruct](
    data: bytes,
    state_type: type[State],
    migrate_format_1: Callable[[bytes], dict[str, Any]] | None = None,
) -> State:
    """Decode `data`, or raise `CheckpointFormatError`. The arrays in the result are writable.

    Args:
        data: The result of `serialize_state`, or format 1.
        state_type: The class of the serialized state.
        migrate_format_1: Converts format 1 to the fields of `state_type`.
    """
    try:
        if data.startswith(MAGIC):
            envelope = msgspec.msgpack.decode(memoryview(data)[len(MAGIC) :], type=_Envelope)
            _check_format_version(envelope.format_version)
            encoded_state = memoryview(envelope.state)
        elif migrate_format_1:
            encoded_state = memoryview(_encode(migrate_format_1(data)))
        else:
            raise ValueError("it has no format_version")
        return msgspec.msgpack.decode(encoded_state, type=state_type, dec_hook=_decode_array)
    except (ValueError, LookupError, TypeError, AttributeError, zlib.error) as error:
        raise CheckpointFormatError(
            f"the checkpoint is corrupt ({type(error).__name__}: {error}); it was left unchanged"
        ) from error


def _check_format_version(format_version: int) -> None:
    if format_version != FORMAT_VERSION:
        raise CheckpointFormatError(
            f"the checkpoint has format_version {format_version}, but this release reads only 1 to "
            f"{FORMAT_VERSION}: upgrade crowdgauge; the checkpoint was left unchanged"
        )


def _encode(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_encode_numpy_value)


def _encode_numpy_value(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray):
        raise NotImplementedError(f"cannot serialize a value of type {type(value).__name__}")
    # Dense measurements barely compress, and compressing them costs more than counting a frame.
    is_compressed = bool(np.count_nonzero(value) < value.size / 2)
    buffer = zlib.compress(value.tobytes(), level=1) if is_compressed else value.tobytes()
    return value.dtype.str, value.shape, is_compressed, buffer


def _decode_array(_array_type: type, fields: tuple[str, list[int], bool, bytes]) -> np.ndarray:
    dtype, shape, is_compressed, buffer = fields
    buffer = zlib.decompress(buffer) if is_compressed else buffer
    return np.frombuffer(buffer, dtype).reshape(shape).copy()
