"""Renders the client's methods from the operations of the OpenAPI document."""

import re
from dataclasses import dataclass

from crowdgauge.api.rest.codegen.syntax import (
    get_referenced_name,
    indent_lines,
    render_docstring,
    render_identifier,
    render_type,
)
from crowdgauge.api.rest.openapi import JsonObject

_MODEL_PREFIX = "models."


@dataclass(frozen=True)
class MethodRenderer:
    """Renders one operation for the synchronous or the asynchronous client.

    Attributes:
        operation: An OpenAPI operation object.
        schemas: The document's schemas, by name.
        body_name: The request field that is the REST body.
    """

    method: str
    path: str
    operation: JsonObject
    schemas: JsonObject
    body_name: str | None
    is_async: bool

    def render(self) -> list[str]:
        """Return the operation's method and, if it is paginated, an iterator over its items."""
        responses = self.operation["responses"]
        content = next(iter(responses.values())).get("content", {})
        call = f"call = {self._render_call()}"
        send = "(await self._send(call))" if self.is_async else "self._send(call)"
        if stream := content.get("text/event-stream"):
            model = render_type(stream["schema"], _MODEL_PREFIX)
            body = [call, f"return self._stream(call, {model})"]
            return self._render_function(self._name, self._render_generator(model), body, False)
        if json_content := content.get("application/json"):
            model = render_type(json_content["schema"], _MODEL_PREFIX)
            body = [call, f"return parse_response({model}, {send}.content)"]
            response_schema = self.schemas[get_referenced_name(json_content["schema"]["$ref"])]
            return [
                *self._render_function(self._name, model, body, self.is_async),
                *self._render_iterator(response_schema["properties"]),
            ]
        if content:
            body = [call, f"return {send}.content"]
            return self._render_function(self._name, "bytes", body, self.is_async)
        body = [call, f"{'await ' * self.is_async}self._send(call)"]
        return self._render_function(self._name, "None", body, self.is_async)

    @property
    def _name(self) -> str:
        return re.sub(r"(?<=.)([A-Z])", r"_\1", self.operation["operationId"]).lower()

    def _list_parameters(self, location: str) -> list[JsonObject]:
        return [item for item in self.operation["parameters"] if item["in"] == location]

    def _list_names(self, location: str) -> list[str]:
        return [parameter["name"] for parameter in self._list_parameters(location)]

    def _render_generator(self, item_type: str) -> str:
        return f"{'Async' * self.is_async}Generator[{item_type}]"

    def _render_call(self) -> str:
        arguments = [repr(self.method), repr(self.path)]
        for keyword, location in (("path_parameters", "path"), ("query", "query")):
            if names := self._list_names(location):
                items = ", ".join(f"{name!r}: {render_identifier(name)}" for name in names)
                arguments.append(f"{keyword}={{{items}}}")
        if "requestBody" in self.operation:
            arguments.append(f"body={self.body_name}")
        return f"Call({', '.join(arguments)})"

    def _render_signature(self) -> str:
        parameters = ["self", *map(_render_parameter, self._list_parameters("path"))]
        if request_body := self.operation.get("requestBody"):
            body_type = "bytes"
            if json_content := request_body["content"].get("application/json"):
                body_type = "Mapping[str, Any]"
                if "$ref" in json_content["schema"]:
                    body_type = (
                        f"{render_type(json_content['schema'], _MODEL_PREFIX)} | {body_type}"
                    )
            parameters.append(f"{self.body_name}: {body_type}")
        if query_parameters := self._list_parameters("query"):
            parameters += ["*", *map(_render_parameter, query_parameters)]
        return ", ".join(parameters)

    def _render_function(
        self, name: str, return_type: str, body: list[str], is_async: bool, summary: str = ""
    ) -> list[str]:
        paragraphs = [self.operation["summary"], *self.operation["description"].split("\n\n")]
        docstring = render_docstring(summary) if summary else render_docstring(*paragraphs)
        header = f"{'async ' * is_async}def {name}({self._render_signature()}) -> {return_type}:"
        return [header, *indent_lines([*docstring, *body])]

    def _render_iterator(self, response_fields: JsonObject) -> list[str]:
        item_types = {
            name: render_type(schema["items"], _MODEL_PREFIX)
            for name, schema in response_fields.items()
            if "$ref" in schema.get("items", ())
        }
        is_paginated = "next_cursor" in response_fields and "cursor" in self._list_names("query")
        if not (is_paginated and item_types):
            return []
        names = map(render_identifier, self._list_names("path") + self._list_names("query"))
        arguments = ", ".join(f"{name}={name}" for name in names)
        items = " + ".join(f"page.{name}" for name in item_types)
        loop_body = [
            f"page = {'await ' * self.is_async}self.{self._name}({arguments})",
            *(
                [f"for item in {items}:", "    yield item"]
                if self.is_async
                else [f"yield from {items}"]
            ),
            f"if not page.{'more' if 'more' in response_fields else 'next_cursor'}:",
            "    return",
            "cursor = page.next_cursor",
        ]
        return self._render_function(
            f"iter_{self._name.partition('_')[2]}",
            self._render_generator(" | ".join(item_types.values())),
            ["while True:", *indent_lines(loop_body)],
            self.is_async,
            f"Yield the items of every page of `{self._name}`. `limit` is the page size.",
        )


def _render_parameter(parameter: JsonObject) -> str:
    type_hint = render_type(parameter["schema"], _MODEL_PREFIX, is_parameter=True)
    suffix = "" if parameter["required"] else " | None = None"
    return f"{render_identifier(parameter['name'])}: {type_hint}{suffix}"
