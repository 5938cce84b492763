"""Oversized input is rejected without work or memory in proportion to its errors."""

import tracemalloc

import pytest
from pydantic import ValidationError

from crowdgauge.api.operations import OPERATIONS
from crowdgauge.config import Site, parse_site
from crowdgauge.errors import UserError


def iterate_schemas(node):
    if isinstance(node, dict):
        yield node
        node = [value for key, value in node.items() if key not in ("serialization", "metadata")]
    if isinstance(node, list | tuple):
        for child in node:
            yield from iterate_schemas(child)


@pytest.mark.parametrize(
    "model",
    [Site, *(operation.request_model for operation in OPERATIONS)],
    ids=lambda model: model.__name__,
)
def test_every_collection_stops_at_its_first_invalid_entry(model):
    model.model_rebuild(force=True)
    unbounded_schemas = [
        schema
        for schema in iterate_schemas(model.__pydantic_core_schema__)
        if (schema.get("type") in ("list", "set", "dict") or "variadic_item_index" in schema)
        and not schema.get("fail_fast")
    ]
    assert unbounded_schemas == []


def test_many_invalid_entries_give_one_error():
    with pytest.raises(ValidationError) as raised:
        Site.model_validate({"cameras": [1] * 10_000})
    assert raised.value.error_count() == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cameras: [" + "1," * 999_000 + "]", "more than 20,000 entries"),
        ("cameras: [" + ("[" + "1," * 1000 + "],") * 100 + "]", r"cameras\[0\]: expected keys"),
        (
            "cameras: [&a {id: a, source: a, ignore: [&b [" + "1," * 200 + "]," + "*b," * 60 + "]},"
            f"{'*a,' * 70}]",
            r"ignore\[0\]\[0\]: expected a list",
        ),
        ("cameras: [&a " + "a" * 100_000 + ", *a" * 4000 + "]", "characters with aliases"),
    ],
    ids=["flat", "nested", "aliased values", "aliased text"],
)
def test_oversized_site_is_rejected_in_little_memory(text, expected):
    parse_site("cameras: []")
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match=expected):
            parse_site(text)
        assert tracemalloc.get_traced_memory()[1] < 15_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cameras: *none", "line 1: the alias has no anchor"),
        ("site: {}\n---\nsite: {}", "line 2: a second document"),
        ("site: &a\n  id: a\ncameras:\n  - *a", "line 4: camera 'a', source: this key is required"),
    ],
)
def test_alias_and_document_errors_name_their_line(text, expected):
    with pytest.raises(UserError, match=expected):
        parse_site(text)
