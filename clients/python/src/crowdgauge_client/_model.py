"""The base class of the generated models."""

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    """Keeps unknown fields, so that a read and update drops nothing that a newer server added."""

    model_config = ConfigDict(
        extra="allow",
        validate_by_name=True,
        serialize_by_alias=True,
        hide_input_in_errors=True,
        defer_build=True,
    )
