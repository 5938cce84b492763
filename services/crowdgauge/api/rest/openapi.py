"""Generates the OpenAPI document from the operations."""

import inspect
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from crowdgauge.api.errors import Problem
from crowdgauge.api.operation import Document, Operation
from crowdgauge.api.operations import OPERATIONS
from crowdgauge.api.rest.endpoint import PROBLEM_MEDIA_TYPE

type JsonObject = dict[str, Any]

# Client generators skip a body or a response that has only a media type such as `image/png`.
_BINARY_MEDIA_TYPE = "application/octet-stream"
_BINARY_SCHEMA = {"type": "string", "format": "binary"}


def build_openapi() -> JsonObject:
    models: list[type[BaseModel]] = [Problem]
    models += [operation.request_model for operation in OPERATIONS]
    models += [operation.response_model for operation in OPERATIONS if operation.response_model]
    _, root_schema = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    schemas = root_schema["$defs"]
    del schemas[Document.__name__]
    paths: dict[str, JsonObject] = {}
    for operation in OPERATIONS:
        request_schema = schemas.pop(operation.request_model.__name__)
        path_item = paths.setdefault(operation.path, {})
        path_item[operation.method.lower()] = _build_operation_object(operation, request_schema)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "crowdgauge",
            "version": version("crowdgauge"),
            "description": "Headcounts, crowd density and alerts. The gRPC package crowdgauge.v1 "
            "has the same operations and fields.",
        },
        "security": [{"key": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _build_operation_object(operation: Operation, request_schema: JsonObject) -> JsonObject:
    summary, _, details = (inspect.getdoc(operation.handler) or "").partition("\n\n")
    scope_text = ", for the whole site" if operation.requires_site_scope else ""
    field_schemas = dict(request_schema["properties"])
    required_names = request_schema.get("required", ())
    error_content = _build_content(PROBLEM_MEDIA_TYPE, _build_reference(Problem))
    operation_object: JsonObject = {
        "operationId": operation.name,
        "tags": [operation.group_name],
        "summary": summary,
        "description": f"{details}\n\nRole: {operation.role}{scope_text}.".strip(),
        "responses": {
            **_build_success_response(operation),
            "default": {"description": "An error.", **error_content},
        },
    }
    if operation.body_field:
        body_schema = field_schemas.pop(operation.body_field)
        if body_schema.get("type") == "string":
            content = _build_content(_BINARY_MEDIA_TYPE, _BINARY_SCHEMA)
        else:
            content = _build_content("application/json", body_schema)

        is_required = operation.body_field in required_names
        operation_object["requestBody"] = {"required": is_required, **content}
    operation_object["parameters"] = [
        {
            "name": name,
            "in": "path" if f"{{{name}}}" in operation.path else "query",
            "required": name in required_names,
            "description": schema.get("description", ""),
            # A query string cannot express null: the parameter is omitted instead.
            "schema": schema.get("anyOf", [schema])[0],
        }
        for name, schema in field_schemas.items()
    ]
    return operation_object


def _build_success_response(operation: Operation) -> JsonObject:
    model = operation.response_model
    if model is None:
        return {"204": {"description": "Success, with no content."}}
    if model is Document:
        description, content = "The file.", _build_file_content(operation)
    elif operation.is_streaming:
        description = "Server-sent events. The data of each event has this schema."
        content = _build_content("text/event-stream", _build_reference(model))
    else:
        description = inspect.getdoc(model) or ""
        content = _build_content("application/json", _build_reference(model))
    return {str(operation.success_status): {"description": description, **content}}


def _build_file_content(operation: Operation) -> JsonObject:
    # OpenAPI describes YAML by its parsed value, not as binary data.
    is_yaml = operation.media_type == "application/yaml"
    schema = {"type": "object"} if is_yaml else _BINARY_SCHEMA
    return {
        "content": {
            str(operation.media_type): {"schema": schema},
            _BINARY_MEDIA_TYPE: {"schema": _BINARY_SCHEMA},
        }
    }


def _build_content(media_type: str, schema: JsonObject) -> JsonObject:
    return {"content": {media_type: {"schema": schema}}}


def _build_reference(model: type[BaseModel]) -> JsonObject:
    return {"$ref": f"#/components/schemas/{model.__name__}"}
