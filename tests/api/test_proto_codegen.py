"""The .proto generator: field number pinning, and models that it must reject."""

import pytest
from pydantic import create_model

from crowdgauge.api.grpc.codegen.field_numbers import FieldNumberLock
from crowdgauge.api.grpc.codegen.files import render_proto_files
from crowdgauge.api.operation import Operation
from crowdgauge.schemas.base import ResponseModel


def create_operation(**field_types):
    model = create_model("Widget", __base__=ResponseModel, **field_types)

    def get_widget(call) -> model:
        """Read a widget."""

    get_widget.__module__ = "widgets"
    return Operation(get_widget, "GET /v1/widget", "viewer")


def render_widget_lines(lock, **field_types):
    text = render_proto_files([create_operation(**field_types)], lock)[
        "crowdgauge/v1/widgets.proto"
    ]
    body = text.partition("message Widget {")[2].partition("}")[0]
    return [line.strip() for line in body.strip().splitlines()]


def test_inserted_field_does_not_renumber_existing_fields():
    lock = FieldNumberLock({})
    render_widget_lines(lock, name=str, size=int)

    lines = render_widget_lines(lock, weight=float | None, size=int, name=str)

    assert lines == ["string name = 1;", "int32 size = 2;", "optional double weight = 3;"]


def test_number_of_removed_field_is_never_reused():
    lock = FieldNumberLock({})
    render_widget_lines(lock, name=str, size=int)
    assert render_widget_lines(lock, name=str) == ["string name = 1;", "reserved 2;"]

    lines = render_widget_lines(FieldNumberLock.parse(lock.serialize()), name=str, size=str)

    assert lines == ["string name = 1;", "reserved 2;", "string size = 3;"]


@pytest.mark.parametrize("hint", [int | str, set[int], list[list[str]]], ids=str)
def test_type_without_protobuf_equivalent_is_rejected(hint):
    with pytest.raises(TypeError, match="no protobuf equivalent"):
        render_widget_lines(FieldNumberLock({}), value=hint)


def test_different_models_with_same_name_are_rejected():
    operations = [create_operation(name=str), create_operation(size=int)]
    with pytest.raises(ValueError, match="named Widget"):
        render_proto_files(operations, FieldNumberLock({}))
