"""The site file's JSON Schema, for editors. Run this module to print it."""

import json
from typing import Any

from crowdgauge.config.site import Site


def generate_json_schema() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Site.model_json_schema()}
    return json.dumps(_widen_string_types(schema), indent=2) + "\n"


def _widen_string_types(schema: Any) -> Any:
    """Accept any scalar for a string: an editor parses `id: 7` as a number, unlike the loader."""
    if isinstance(schema, list):
        return [_widen_string_types(element) for element in schema]
    if not isinstance(schema, dict):
        return schema
    if schema.get("type") == "string" and "enum" not in schema:
        return schema | {"type": ["string", "number", "boolean"]}
    return {key: _widen_string_types(value) for key, value in schema.items()}


if __name__ == "__main__":
    print(generate_json_schema(), end="")
