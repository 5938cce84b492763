"""Derives protobuf messages from pydantic models. `grpc/convert.py` maps the values."""

import inspect
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, is_dataclass
from datetime import datetime
from types import NoneType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, SecretStr, create_model
from pydantic.fields import FieldInfo

from crowdgauge.api.grpc.convert import STRUCT_TYPE, TIMESTAMP_TYPE
from crowdgauge.api.operation import Operation
from crowdgauge.config import Source
from crowdgauge.config.fields import ConfigModel
from crowdgauge.schemas.base import ProtoOption

_SCALAR_TYPES: dict[Any, str] = {
    str: "string",
    Source: "string",
    SecretStr: "string",
    bytes: "bytes",
    bool: "bool",
    int: "int32",
    float: "double",
}


@dataclass(frozen=True)
class ProtoField:
    """A field without its number.

    Attributes:
        element_type: A scalar or well-known type's name, or a message. For a map, of the values.
    """

    name: str
    element_type: str | ProtoMessage
    label: Literal["", "optional", "repeated", "map"] = ""
    comment: str = ""


@dataclass(frozen=True)
class ProtoMessage:
    name: str
    fields: tuple[ProtoField, ...] = ()
    comment: str = ""

    def iter_messages(self) -> Iterator[ProtoMessage]:
        """Yield the messages that this one references, depth first, and then this one."""
        for field in self.fields:
            if isinstance(field.element_type, ProtoMessage):
                yield from field.element_type.iter_messages()
        yield self


_POINT = ProtoMessage(
    "Point",
    (ProtoField("x", "double"), ProtoField("y", "double")),
    "A position: in fractions of the frame from the top left, or in metres on the floor.",
)
# Protobuf has no list of lists, so a polygon inside a list needs a message of its own.
_POLYGON = ProtoMessage(
    "Polygon", (ProtoField("points", _POINT, "repeated"),), "The vertices of a polygon, in order."
)


def build_response_message(operation: Operation) -> ProtoMessage:
    """Build `<Operation>Response`, which wraps a response model of any other name.

    The wrapper's only field is named for the model's last word: `rule` for `AlertRule`.
    """
    name, model = f"{operation.name}Response", operation.response_model
    if model is None:
        return ProtoMessage(name)
    message = build_message(model)
    if message.name == name:
        return message
    field_name = re.findall("[A-Z][^A-Z]*", message.name)[-1].lower()
    return ProtoMessage(name, (ProtoField(field_name, message),))


def build_message(model: type[Any]) -> ProtoMessage:
    """Build the message for a pydantic model or a dataclass."""
    comment = inspect.cleandoc(model.__doc__ or "")
    if is_dataclass(model):
        model = create_model(model.__name__, **get_type_hints(model, include_extras=True))
    model.model_rebuild()
    is_input = issubclass(model, ConfigModel)
    fields = (_build_field(name, info, is_input) for name, info in model.model_fields.items())
    return ProtoMessage(model.__name__, tuple(fields), comment)


def _build_field(name: str, info: FieldInfo, is_input: bool) -> ProtoField:
    name = info.alias or name
    hint = _unwrap_hint(info.annotation)
    label: Literal["", "optional", "repeated", "map"] = ""
    if get_origin(hint) is dict and hint != dict[str, Any]:
        label, hint = "map", _unwrap_hint(get_args(hint)[1])
    elif _is_list(hint):
        label, hint = "repeated", _unwrap_hint(get_args(hint)[0])
    element_type = _get_element_type(hint)
    if ProtoOption.UNSIGNED in info.metadata:
        element_type = "uint32"
    is_scalar = element_type in (*_SCALAR_TYPES.values(), "uint32")
    if not label and is_scalar and _needs_presence(info, hint, is_input):
        label = "optional"
    return ProtoField(name, element_type, label, _build_comment(info, hint, is_input))


def _needs_presence(info: FieldInfo, hint: Any, is_input: bool) -> bool:
    """Without presence, null would be read as zero, or an explicit zero as the default."""
    if NoneType in get_args(info.annotation) or ProtoOption.ALWAYS_SET in info.metadata:
        return True
    return is_input and hint in (int, float, bool) and bool(info.is_required() or info.default)


def _get_element_type(hint: Any) -> str | ProtoMessage:
    if get_origin(hint) is Literal:
        return "string"
    if hint in _SCALAR_TYPES:
        return _SCALAR_TYPES[hint]
    if hint is datetime:
        return TIMESTAMP_TYPE
    if hint == dict[str, Any]:
        return STRUCT_TYPE
    if _is_point(hint):
        return _POINT
    if _is_list(hint) and _is_point(_unwrap_hint(get_args(hint)[0])):
        return _POLYGON
    if isinstance(hint, type) and (issubclass(hint, BaseModel) or is_dataclass(hint)):
        return build_message(hint)
    raise TypeError(f"the type {hint!r} has no protobuf equivalent")


def _build_comment(info: FieldInfo, hint: Any, is_input: bool) -> str:
    sentences = [info.description] if info.description else []
    if get_origin(hint) is Literal:
        sentences.append(f"One of: {', '.join(get_args(hint))}.")
    if is_input and isinstance(info.default, str | int | float) and info.default:
        default_text = json.dumps(info.default).strip('"').removesuffix(".0")
        sentences.append(f"Default: {default_text}.")
    return " ".join(sentences)


def _unwrap_hint(hint: Any) -> Any:
    """Strip `Annotated` and `| None` from a type hint."""
    if get_origin(hint) is Annotated:
        return _unwrap_hint(get_args(hint)[0])
    if get_origin(hint) is Union:
        members = [member for member in get_args(hint) if member is not NoneType]
        return _unwrap_hint(members[0]) if len(members) == 1 else hint
    return hint


def _is_point(hint: Any) -> bool:
    return get_origin(hint) is tuple and [*map(_unwrap_hint, get_args(hint))] == [float, float]


def _is_list(hint: Any) -> bool:
    return get_origin(hint) in (list, Sequence) or get_args(hint)[1:] == (...,)
