"""Stored checkpoint states. The README in their directory describes them."""

from pathlib import Path

import msgspec

from crowdgauge.serialization.codec import MAGIC

CHECKPOINT_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "checkpoints"


def read_checkpoint(role, format_version):
    return (CHECKPOINT_DIRECTORY / f"{role}-{format_version}.bin").read_bytes()


def assert_keeps_stored_fields(data, stored_data):
    """`data` has every field of `stored_data` with the same value, and may have newer fields."""
    actual, stored = (
        msgspec.msgpack.decode(item.removeprefix(MAGIC)) for item in (data, stored_data)
    )
    assert _select_stored_fields(actual, stored) == stored


def _select_stored_fields(actual, stored):
    if isinstance(stored, dict):
        return {key: _select_stored_fields(actual[key], value) for key, value in stored.items()}
    if isinstance(stored, list):
        return [_select_stored_fields(*pair) for pair in zip(actual, stored, strict=True)]
    return actual
