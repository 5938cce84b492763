"""Checks the committed .proto files and stubs against the models, and with buf."""

import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import is_dataclass
from datetime import datetime
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import pytest
from google.protobuf.descriptor import FieldDescriptor
from pydantic import BaseModel, SecretStr, create_model

from crowdgauge.api.operations import OPERATIONS
from crowdgauge.config import Source
from tests.api.clients import METHODS_BY_NAME
from tests.support.tools import get_tool_path

PROTO_DIRECTORY = Path(__file__).parents[2] / "proto"
# The output of `buf build --exclude-source-info` for the last release.
RELEASE_IMAGE = Path(__file__).with_name("proto-release.binpb")
# protoc writes its version into the stubs. A version difference alone does not make them stale.
VERSION_PATTERN = re.compile(r"\d+\.\d+\.\d+|^ +\d+,$", re.MULTILINE)
PYTHON_TYPES_BY_SCALAR = {
    FieldDescriptor.TYPE_STRING: (str, Source, SecretStr),
    FieldDescriptor.TYPE_INT32: (int,),
    FieldDescriptor.TYPE_UINT32: (int,),
    FieldDescriptor.TYPE_DOUBLE: (float,),
    FieldDescriptor.TYPE_BOOL: (bool,),
    FieldDescriptor.TYPE_BYTES: (bytes,),
}


def unwrap_hint(hint):
    """Return the type without its annotations, and whether it is nullable."""
    if get_origin(hint) is Annotated:
        return unwrap_hint(get_args(hint)[0])
    if get_origin(hint) in (Union, UnionType):
        (inner_hint,) = set(get_args(hint)) - {NoneType}
        return unwrap_hint(inner_hint)[0], True
    return str if get_origin(hint) is Literal else hint, False


def assert_message_matches(model, message, is_request):
    if is_dataclass(model):
        hints = get_type_hints(model, include_extras=True)
        model = create_model(model.__name__, **hints)
    model.model_rebuild()
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    assert (message.name, set(message.fields_by_name)) == (model.__name__, set(fields))
    for name, field in fields.items():
        proto_field, (hint, is_nullable) = (
            message.fields_by_name[name],
            unwrap_hint(field.annotation),
        )
        # Without presence, a zero would be read as the default, or null as zero.
        is_zero_significant = field.is_required() or field.default
        if is_nullable or (is_request and hint in (int, float, bool) and is_zero_significant):
            assert proto_field.has_presence, proto_field.full_name
        if proto_field.message_type and proto_field.message_type.GetOptions().map_entry:
            assert get_origin(hint) is dict, proto_field.full_name
            hint, proto_field = get_args(hint)[1], proto_field.message_type.fields_by_name["value"]
        elif proto_field.is_repeated:
            assert get_origin(hint) in (tuple, list, Sequence), proto_field.full_name
            hint = get_args(hint)[0]
        assert_type_matches(unwrap_hint(hint)[0], proto_field, is_request)


def assert_type_matches(hint, field, is_request):
    name = field.message_type.name if field.message_type else None
    if name is None:
        assert hint in PYTHON_TYPES_BY_SCALAR[field.type], field.full_name
    elif name == "Point":
        assert [unwrap_hint(argument)[0] for argument in get_args(hint)] == [float, float], (
            field.full_name
        )
    elif name == "Polygon":
        assert_type_matches(
            unwrap_hint(get_args(hint)[0])[0], field.message_type.fields[0], is_request
        )
    elif name in ("Timestamp", "Struct"):
        assert hint == {"Timestamp": datetime, "Struct": dict[str, Any]}[name], field.full_name
    else:
        assert issubclass(hint, BaseModel) or is_dataclass(hint), field.full_name
        assert_message_matches(hint, field.message_type, is_request)


def test_grpc_methods_match_operations():
    assert set(METHODS_BY_NAME) == {operation.name for operation in OPERATIONS}


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.name)
def test_method_messages_match_models(operation):
    method = METHODS_BY_NAME[operation.name]
    assert method.server_streaming == operation.is_streaming
    assert_message_matches(operation.request_model, method.input_type, is_request=True)
    response = method.output_type
    if operation.response_model is None:
        assert not response.fields
    elif operation.response_model.__name__ == response.name:
        assert_message_matches(operation.response_model, response, is_request=False)
    else:
        (wrapped_field,) = response.fields
        assert_message_matches(
            operation.response_model, wrapped_field.message_type, is_request=False
        )


def read_generated_files(root):
    patterns = ["proto/field_numbers.yaml", "proto/**/*.proto", "services/crowdgauge/v1/*.py"]
    patterns += [f"clients/python/src/*/{name}.py" for name in ("models", "errors", "_operations")]
    patterns += ["docs/site.schema.json", "charts/*/files/site.schema.json"]
    texts = {}
    for path in (path for pattern in patterns for path in root.glob(pattern)):
        text = path.read_text("utf-8")
        is_stub = path.parent.name == "v1" and path.suffix == ".py"
        texts[path.relative_to(root)] = VERSION_PATTERN.sub("", text) if is_stub else text
    return texts


def test_generated_files_are_up_to_date(tmp_path):
    subprocess.run([sys.executable, PROTO_DIRECTORY / "generate.py", tmp_path], check=True)
    committed_files = read_generated_files(PROTO_DIRECTORY.parent)
    assert committed_files == read_generated_files(tmp_path), "run: python proto/generate.py"


@pytest.mark.parametrize(
    "arguments",
    [["lint"], ["format", "--diff", "--exit-code"], ["breaking", "--against", RELEASE_IMAGE]],
    ids=lambda arguments: arguments[0],
)
def test_buf_check_passes(arguments):
    subprocess.run([get_tool_path("buf"), *arguments], cwd=PROTO_DIRECTORY, check=True)


def test_buf_breaking_detects_changed_field_type(tmp_path):
    proto_copy = shutil.copytree(PROTO_DIRECTORY, tmp_path / "proto")
    path = proto_copy / "crowdgauge" / "v1" / "common.proto"
    path.write_text(path.read_text("utf-8").replace("double x = 1", "string x = 1"), "utf-8")

    command = [get_tool_path("buf"), "breaking", "--against", RELEASE_IMAGE]
    result = subprocess.run(command, cwd=proto_copy, capture_output=True, text=True, check=False)

    assert result.returncode != 0
    assert 'name "x" on message "Point" changed type' in result.stdout
