"""Formats a validation error as one line that names the field, the cause and the remedy."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from crowdgauge.errors import UserError

FieldPath = tuple[str | int, ...]

_RESOURCE_LISTS = {"floors", "cameras", "zones", "lines", "spaces", "alerts", "webhooks"}
_MESSAGES_BY_ERROR_TYPE = {
    "missing": "this key is required; add it",
    "unexpected_keyword_argument": "unknown key",
    "model_type": "expected keys with values here, written as 'key: value'",
    "dict_type": "expected keys with values here, written as 'key: value'",
    "tuple_type": "expected a list here, written as [a, b] or as lines that start with '- '",
    "string_type": "expected text here",
    "float_parsing": "expected a number, with a decimal point and no unit",
    "int_parsing": "expected a whole number, with no separator or unit",
    "too_short": "expected at least {min_length} entries",
    "too_long": "expected at most {max_length} entries",
}


class SiteError(UserError):
    """A configuration error in the field at `field_path`."""

    def __init__(self, message: str, field_path: FieldPath) -> None:
        super().__init__(message)
        self.field_path = field_path


def validate_model[Model: BaseModel](model: type[Model], data: Any) -> Model:
    """Build `model` from plain `data`, or raise `SiteError`."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        field_path, message = describe_validation_error(error.errors()[0])
        raise SiteError(format_field_error(field_path, message, data), field_path) from None


def describe_validation_error(error_details: Mapping[str, Any]) -> tuple[FieldPath, str]:
    """Return the field path and the message of a pydantic error. Neither contains a secret."""
    context = error_details.get("ctx", {})
    field_path = (*error_details["loc"], *context.get("field_path", ()))
    if error_details["type"] in _MESSAGES_BY_ERROR_TYPE:
        return field_path, _MESSAGES_BY_ERROR_TYPE[error_details["type"]].format_map(context)
    return field_path, error_details["msg"].replace("Input should", "it should")


def format_field_error(field_path: FieldPath, message: str, data: Any) -> str:
    """Return a line such as "camera 'yard', zone 'queue', polygon: its edges cross; ..."."""
    resource_names: list[str] = []
    path = ""
    for segment in field_path:
        data = _get_child(data, segment)
        item_id = data.get("id") if isinstance(data, dict) else None
        if isinstance(segment, str):
            # An unknown key may be part of an address, with its password, that YAML split at ':'.
            display_key = (
                segment if segment.replace("-", "_").replace(" ", "_").isidentifier() else "(key)"
            )
            path += f".{display_key[:64]}" if path else display_key[:64]
        elif (
            path in _RESOURCE_LISTS and isinstance(item_id, str | int) and "://" not in str(item_id)
        ):
            resource_names.append(f"{path[:-1]} {str(item_id)[:64]!r}")
            path = ""
        else:
            path += f"[{segment}]"
    location = ", ".join(filter(None, [*resource_names, path]))
    return f"{location}: {message}" if location else message


def _get_child(data: Any, segment: str | int) -> Any:
    if isinstance(data, dict):
        return data.get(segment)
    if isinstance(data, list | tuple) and isinstance(segment, int) and segment < len(data):
        return data[segment]
    return None
