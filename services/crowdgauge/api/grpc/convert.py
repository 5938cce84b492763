"""Converts between protobuf messages and the plain data of pydantic models, by field name.

None maps to an unset field. A pair `[x, y]` maps to a `Point`. A polygon inside a list maps to a
`Polygon`, because protobuf has no list of lists.
"""

from collections.abc import Callable, Iterator
from datetime import UTC
from functools import cache
from itertools import count
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from pydantic import BaseModel

from crowdgauge.api.errors import ApiError, ErrorReason

MAX_NESTED_MESSAGES = 50_000
"""The limit for one request. The largest valid camera has about 26,000."""

TIMESTAMP_TYPE = "google.protobuf.Timestamp"
STRUCT_TYPE = "google.protobuf.Struct"
_POINT_TYPE = "crowdgauge.v1.Point"
_POLYGON_TYPE = "crowdgauge.v1.Polygon"

type Converter = Callable[[Any], Any]


def decode_request(message: Any) -> Any:
    """Return the fields that are set, in the form that the REST front end parses from JSON."""
    return _decode_message(message, count(1))


def _decode_message(message: Any, message_counter: Iterator[int]) -> Any:
    if next(message_counter) > MAX_NESTED_MESSAGES:
        detail = f"a request may contain at most {MAX_NESTED_MESSAGES:,} messages"
        raise ApiError(ErrorReason.TOO_LARGE, detail)
    type_name = message.DESCRIPTOR.full_name
    if type_name == TIMESTAMP_TYPE:
        try:
            return message.ToDatetime(UTC)
        except ValueError:
            raise ApiError(ErrorReason.MALFORMED, "a timestamp is out of range") from None
    if type_name == STRUCT_TYPE:
        try:
            return MessageToDict(message)
        except ValueError:
            raise ApiError(ErrorReason.MALFORMED, "a number in a Struct is not finite") from None
    if type_name == _POINT_TYPE:
        return [message.x, message.y]
    if type_name == _POLYGON_TYPE:
        return [_decode_message(point, message_counter) for point in message.points]
    return {
        field.name: _decode_field(field, value, message_counter)
        for field, value in message.ListFields()
    }


def _decode_field(field: Any, value: Any, message_counter: Iterator[int]) -> Any:
    if _is_map(field):
        return {key: _decode_value(item, message_counter) for key, item in value.items()}
    if field.is_repeated:
        return [_decode_value(item, message_counter) for item in value]
    return _decode_value(value, message_counter)


def _decode_value(value: Any, message_counter: Iterator[int]) -> Any:
    return _decode_message(value, message_counter) if isinstance(value, Message) else value


def encode_response(model: BaseModel | None, message_class: Any) -> Message:
    """Convert `model`. A model with another name, such as `Camera`, becomes the only field."""
    descriptor = message_class.DESCRIPTOR
    fields = {} if model is None else model.model_dump()
    if model is not None and type(model).__name__ != descriptor.name:
        fields = {descriptor.fields[0].name: fields}
    converter = _build_message_converter(descriptor)
    message: Message = message_class(**(converter(fields) if converter else fields))
    return message


@cache
def _build_message_converter(descriptor: Any) -> Converter | None:
    """Return a function that adapts plain data for the constructor, or None if none is needed."""
    if descriptor.full_name in (TIMESTAMP_TYPE, STRUCT_TYPE):
        return None
    if descriptor.full_name == _POINT_TYPE:
        return lambda point: {"x": point[0], "y": point[1]}
    if descriptor.full_name == _POLYGON_TYPE:
        return lambda points: {"points": [{"x": x, "y": y} for x, y in points]}
    field_converters = {
        field.name: converter
        for field in descriptor.fields
        if (converter := _build_field_converter(field))
    }

    def convert_fields(fields: dict[str, Any]) -> dict[str, Any]:
        for name, field_converter in field_converters.items():
            if fields.get(name) is not None:
                fields[name] = field_converter(fields[name])
        return fields

    return convert_fields if field_converters else None


def _build_field_converter(field: Any) -> Converter | None:
    value_field = field.message_type.fields_by_name["value"] if _is_map(field) else field
    converter = value_field.message_type and _build_message_converter(value_field.message_type)
    if not converter:
        return None
    if _is_map(field):
        return lambda items: {key: converter(value) for key, value in items.items()}
    return (lambda items: list(map(converter, items))) if field.is_repeated else converter


def _is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)
