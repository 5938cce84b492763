"""The base class of response models, and field annotations for the .proto generator."""

from enum import Enum, auto

from pydantic import BaseModel, ConfigDict


class ResponseModel(BaseModel):
    """An output-only model. A number given for a datetime field is read as Unix seconds."""

    model_config = ConfigDict(
        frozen=True,
        from_attributes=True,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


class ProtoOption(Enum):
    """`Annotated` metadata that changes a field's protobuf declaration. pydantic ignores it."""

    UNSIGNED = auto()
    """`uint32` instead of `int32`."""
    ALWAYS_SET = auto()
    """`optional` although never null, so that protobuf's JSON mapping does not omit a 0."""
