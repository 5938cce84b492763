"""Renders the client's models from the schemas of the OpenAPI document."""

from crowdgauge.api.rest.codegen.syntax import (
    indent_lines,
    render_docstring,
    render_identifier,
    render_type,
)
from crowdgauge.api.rest.openapi import JsonObject


def render_model(name: str, schema: JsonObject) -> list[str]:
    body = [*render_docstring(schema.get("description", "")), ""]
    for field_name, field_schema in schema.get("properties", {}).items():
        is_required = field_name in schema.get("required", ())
        body.append(_render_field(field_name, field_schema, is_required))
        body += render_docstring(field_schema.get("description", ""))
    return [f"class {name}(Model):", *indent_lines(body)]


def _render_field(name: str, schema: JsonObject, is_required: bool) -> str:
    identifier, type_hint = render_identifier(name), render_type(schema)
    default, options = schema.get("default"), []
    if identifier != name:
        options += [f"validation_alias={name!r}", f"serialization_alias={name!r}"]
    if is_required:
        pass
    elif default == [] or (default is None and schema.get("type") in ("array", "object")):
        options.append(f"default_factory={'list' if schema['type'] == 'array' else 'dict'}")
    elif isinstance(default, list):
        options.append(f"default={default!r}")
    else:
        if default is None and not type_hint.endswith("None"):
            type_hint += " | None"
        if not options:
            return f"{identifier}: {type_hint} = {default!r}"
        options.append(f"default={default!r}")
    return f"{identifier}: {type_hint}" + (f" = Field({', '.join(options)})" if options else "")
