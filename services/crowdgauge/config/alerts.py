"""The rules that raise alerts."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from crowdgauge.config.fields import (
    CaseInsensitive,
    ConfigModel,
    Id,
    Labels,
    Text,
    TimeOfDay,
    create_field_error,
)

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
_FULL_WEEKDAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

Severity = Literal["info", "warning", "critical"]
AlertKind = Literal[
    "count",
    "density",
    "peak_density",
    "capacity",
    "dwell",
    "wait",
    "wrong_way",
    "out_of_hours",
    "camera",
]
DENSITY_KINDS = ("density", "peak_density")

_KEYS_BY_KIND: dict[str, tuple[set[str], set[str]]] = {
    "count": ({"above"}, {"camera", "zone", "space", "clear_at"}),
    "density": ({"above"}, {"camera", "zone", "space", "clear_at"}),
    "peak_density": ({"above"}, {"camera", "zone", "space", "clear_at"}),
    "capacity": ({"space"}, {"above", "clear_at"}),
    "dwell": ({"camera", "zone", "above"}, {"clear_at"}),
    "wait": ({"camera", "zone", "above"}, {"clear_at"}),
    "wrong_way": ({"camera", "line", "allowed"}, {"above", "clear_at"}),
    "out_of_hours": ({"hours"}, {"camera", "zone", "space", "above", "clear_at"}),
    "camera": (set(), {"camera"}),
}
"""The required keys and the optional keys of each alert kind."""
_KINDS_WITH_BELOW = ("count", "density", "capacity")


def _abbreviate_weekday(day: Any) -> Any:
    name = day.strip().lower() if isinstance(day, str) else day
    return name[:3] if name in _FULL_WEEKDAY_NAMES else name


class OpeningHours(ConfigModel):
    """A daily period in site time."""

    days: tuple[Annotated[Weekday, BeforeValidator(_abbreviate_weekday)], ...] = Field(
        default=WEEKDAYS, min_length=1, max_length=7, fail_fast=True
    )
    """The days on which the period starts."""
    open: TimeOfDay
    close: TimeOfDay
    """If it is at or before `open`, the period ends on the next day."""


class AlertRule(ConfigModel):
    """Fires once when its condition has held, and clears once when the condition has ended."""

    id: Id
    name: Text = ""
    kind: Annotated[AlertKind, CaseInsensitive]
    """The measurement or condition that is monitored."""
    camera: Id | None = None
    """A `camera` alert without it monitors each of the site's cameras."""
    zone: Id | None = None
    line: Id | None = None
    space: Id | None = None
    above: float | None = Field(default=None, ge=0, le=1e7)
    """The firing threshold: people, persons/m², seconds, or a ratio of the capacity."""
    below: float | None = Field(default=None, gt=0, le=1e7)
    """For `count`, `density` and `capacity`, instead of `above`: it fires under this value."""
    clear_at: float | None = Field(default=None, ge=0, le=1e7)
    """The alert clears at or below this value; with `below`, at or above it. Default: 0.9 times
    `above`, or `below` itself."""
    hold_seconds: float | None = Field(default=None, ge=0, le=86_400)
    """How long the condition must hold. Default: 5, or 0 for `dwell` and `wrong_way`."""
    clear_seconds: float = Field(default=10, ge=0, le=86_400)
    """How long the value must stay at `clear_at` or beyond it."""
    severity: Annotated[Severity, CaseInsensitive] = "warning"
    allowed: Annotated[Literal["in", "out"], CaseInsensitive] | None = None
    """For `wrong_way`, the direction in which the line may be crossed."""
    hours: tuple[OpeningHours, ...] = Field(default=(), max_length=32, fail_fast=True)
    """For `out_of_hours`, when people are expected."""
    schedule: tuple[OpeningHours, ...] = Field(default=(), max_length=32, fail_fast=True)
    """When the rule applies. At other times it does not fire, and it clears. Default: always."""
    snapshot_days: int | None = Field(default=None, ge=1, le=365)
    """Keep a blurred snapshot of the firing and of the peak for this many days. Default: none."""
    labels: Labels = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_keys_of_kind(self) -> Self:
        required_keys, optional_keys = _KEYS_BY_KIND[self.kind]
        if self.is_below:
            if self.kind not in _KINDS_WITH_BELOW:
                message = f"a {self.kind} alert does not use this key; remove it"
                raise create_field_error(message, "below")
            if self.above is not None:
                raise create_field_error("give either above or below, and not both", "below")
            required_keys = required_keys - {"above"}
        if self.kind in DENSITY_KINDS and not self.space:
            required_keys = required_keys | {"camera", "zone"}
        for key in ("camera", "zone", "line", "space", "above", "clear_at", "allowed", "hours"):
            is_set = getattr(self, key) not in (None, ())
            if key in required_keys and not is_set:
                raise create_field_error(f"a {self.kind} alert needs this key; add it", key)
            if is_set and key not in required_keys | optional_keys:
                raise create_field_error(
                    f"a {self.kind} alert does not use this key; remove it", key
                )
        has_one_subject = bool(self.space) != bool(self.camera) and not (self.space and self.zone)
        if self.kind != "camera" and not has_one_subject:
            raise create_field_error(
                "name either a space, or a camera with or without one of its zones"
            )
        return self

    @model_validator(mode="after")
    def _check_thresholds(self) -> Self:
        key, bound = ("below", "least") if self.is_below else ("above", "most")
        if self.kind == "capacity" and self.fire_threshold > 2:
            raise create_field_error("this is a ratio of the capacity; write 0.9 for 90%", key)
        if self.is_beyond(self.clear_threshold, self.fire_threshold):
            raise create_field_error(
                f"it must be at {bound} {key}, which is {self.fire_threshold:g}", "clear_at"
            )
        return self

    def is_beyond(self, value: float, threshold: float) -> bool:
        """Return whether `value` is strictly past `threshold`, in the direction that fires."""
        return value > threshold if self.below is None else value < threshold

    @property
    def is_below(self) -> bool:
        return self.below is not None

    @property
    def uses_time_of_day(self) -> bool:
        return bool(self.hours or self.schedule)

    @property
    def fire_threshold(self) -> float:
        if self.below is not None:
            return self.below
        return float(self.kind == "capacity") if self.above is None else self.above

    @property
    def clear_threshold(self) -> float:
        if self.clear_at is not None:
            return self.clear_at
        # A margin over `below: 1` would keep the alert open with one person present.
        return self.fire_threshold if self.is_below else 0.9 * self.fire_threshold

    @property
    def effective_hold_seconds(self) -> float:
        if self.hold_seconds is None:
            return 0.0 if self.kind in ("dwell", "wrong_way") else 5.0
        return self.hold_seconds
