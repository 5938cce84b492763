"""Selects resources and events by their labels."""

from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Protocol

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from crowdgauge.config.fields import Id, Text, create_field_error

LabelSelector = Mapping[str, Collection[str]]
"""The accepted values by label key. Every key must match."""

_LABEL_ADAPTER = TypeAdapter(tuple[Id, Text], config={"defer_build": True})


class Labelled(Protocol):
    @property
    def labels(self) -> Mapping[str, str]: ...


def _check_term(term: str) -> str:
    key, separator, value = term.partition("=")
    try:
        key, value = _LABEL_ADAPTER.validate_python((key, value))
    except ValidationError:
        separator = ""
    if not separator:
        raise create_field_error("write a label as key=value, such as floor=2")
    return f"{key}={value}"


LabelTerms = Annotated[
    tuple[Annotated[str, Field(max_length=300), AfterValidator(_check_term)], ...],
    Field(
        max_length=32,
        fail_fast=True,
        description="Labels as `key=value`. Every key must match, with any of its values.",
    ),
]


def parse_label_selector(terms: Iterable[str]) -> LabelSelector:
    selector: dict[str, list[str]] = {}
    for term in terms:
        key, _, value = term.partition("=")
        selector.setdefault(key, []).append(value)
    return selector


def select_by_labels[T: Labelled](resources: Iterable[T], selector: LabelSelector) -> list[T]:
    return [resource for resource in resources if matches_labels(resource.labels, selector)]


def matches_labels(labels: Mapping[str, str], selector: LabelSelector) -> bool:
    return all(labels.get(key) in values for key, values in selector.items())
