"""The base model and the field types that every section of the site file uses."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from typing import Annotated, Any

import shapely
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)
from pydantic_core import PydanticCustomError

MIN_POLYGON_AREA = 1e-6


def create_field_error(message: str, *field_path: str | int) -> PydanticCustomError:
    """Return an error for a validator to raise. `field_path` is relative to the validated model."""
    return PydanticCustomError("site", "{message}", {"field_path": field_path, "message": message})


def suggest_choice(value: str, choices: Iterable[str]) -> str:
    """Return a hint for a `value` that is not in `choices`: the closest match, or the list."""
    value, choices_by_lowercase = value[:64].lower(), {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(value, choices_by_lowercase, n=1)
    matches = matches or [choice for choice in choices_by_lowercase if choice.startswith(value)]
    if matches:
        return f"did you mean {choices_by_lowercase[matches[0]]!r}?"
    listed_choices = ", ".join(list(choices_by_lowercase.values())[:20])
    return f"use one of {listed_choices}" if choices_by_lowercase else "there are none"


class ConfigModel(BaseModel):
    """An immutable section of the site file."""

    # Every list and mapping in a section sets `fail_fast`. `max_length` counts only valid entries,
    # so pydantic would otherwise build one error for each invalid entry, without limit.

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                raise create_field_error(
                    f"unknown key; {suggest_choice(str(key), cls.model_fields)}", str(key)
                )
        # A key without a value, such as `zones:`, is treated as absent.
        return {key: value for key, value in data.items() if value is not None}


def require_unique_ids(key: str, ids: Iterable[str]) -> None:
    seen_ids = set()
    for index, item_id in enumerate(ids):
        if item_id in seen_ids:
            raise create_field_error(
                f"the id {item_id!r} is used twice; ids must be unique", key, index, "id"
            )
        seen_ids.add(item_id)


def _check_id(text: str) -> str:
    # Ids become parts of URLs and MQTT topics, so they exclude those formats' special characters.
    text = unicodedata.normalize("NFC", text.strip())
    has_valid_characters = all(
        character in "-_. " or unicodedata.category(character)[0] in "LMN" for character in text
    )
    if not (has_valid_characters and text and text[0] not in "-."):
        raise create_field_error(
            "an id is letters, digits, spaces, '-', '_' and '.', and starts with neither "
            "'-' nor '.'; put other text in name"
        )
    return text


def _check_text(text: str) -> str:
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise create_field_error("must be one line of text, without control characters")
    return text


def _check_fraction(value: float) -> float:
    if not 0 <= value <= 1:
        raise create_field_error(
            f"{value:g} is outside 0 to 1; image coordinates are fractions of the frame, so "
            "divide pixels by its width and height"
        )
    return value


def _check_pair(value: Any) -> Any:
    if isinstance(value, list | tuple) and len(value) != 2:
        raise create_field_error(
            f"a point is [x, y] with decimal points, but this has {len(value)} numbers"
        )
    return value


def _check_polygon(corners: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
    if len(set(corners)) < 3 or shapely.MultiPoint(corners).convex_hull.area < MIN_POLYGON_AREA:
        raise create_field_error(
            "it has no area; give three or more corners that are not collinear"
        )
    if not shapely.Polygon(corners).is_valid:
        raise create_field_error("its edges cross; list the corners in order around the outline")
    return corners


_TIME_OF_DAY_PATTERN = re.compile(r"(\d{1,2})[:.h]([0-5]\d)(?::00)?\s*(?:([ap])\.?m\.?)?", re.ASCII)


def _parse_time_of_day(text: Any) -> str:
    match = _TIME_OF_DAY_PATTERN.fullmatch(text.strip().lower()) if isinstance(text, str) else None
    if match:
        hour, minute, meridiem = int(match[1]), int(match[2]), match[3]
        if meridiem and 1 <= hour <= 12:
            return f"{hour % 12 + (12 if meridiem == 'p' else 0):02}:{minute:02}"
        if not meridiem and hour * 60 + minute <= 24 * 60:
            return f"{hour:02}:{minute:02}"
    raise create_field_error("write a time of day as HH:MM, such as 22:00")


def parse_minute_of_day(time_of_day: str) -> int:
    return int(time_of_day[:2]) * 60 + int(time_of_day[3:])


def _normalize_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


CaseInsensitive = BeforeValidator(_normalize_case)
Id = Annotated[str, Field(min_length=1, max_length=64), AfterValidator(_check_id)]
Text = Annotated[str, Field(max_length=200), AfterValidator(_check_text)]
Labels = Annotated[dict[Id, Text], Field(max_length=32, fail_fast=True)]
TimeOfDay = Annotated[str, BeforeValidator(_parse_time_of_day)]
Fraction = Annotated[
    float, AfterValidator(_check_fraction), Field(json_schema_extra={"minimum": 0, "maximum": 1})
]
Point = Annotated[tuple[Fraction, Fraction], BeforeValidator(_check_pair)]
Metres = Annotated[float, Field(ge=-1e8, le=1e8)]
FloorPosition = Annotated[tuple[Metres, Metres], BeforeValidator(_check_pair)]
Polygon = Annotated[
    tuple[Point, ...], Field(max_length=200, fail_fast=True), AfterValidator(_check_polygon)
]
FloorPolygon = Annotated[
    tuple[FloorPosition, ...],
    Field(max_length=200, fail_fast=True),
    AfterValidator(lambda corners: corners and _check_polygon(corners)),
]
"""Empty if there is none."""
