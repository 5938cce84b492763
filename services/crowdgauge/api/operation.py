"""An operation: one handler, whose signature defines the REST endpoint and the gRPC method."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import NoneType
from typing import Any, get_args, get_type_hints

from pydantic import BaseModel, create_model

from crowdgauge.config.fields import ConfigModel
from crowdgauge.schemas.base import ResponseModel
from crowdgauge.store.keys import Role

MEGABYTE = 1_000_000


class Document(ResponseModel):
    """A file. Over REST, `data` is the whole response body."""

    content_type: str
    data: bytes
    file_name: str | None = None
    """A suggested name. Over REST, it is in the `Content-Disposition` header."""


@dataclass(frozen=True)
class Operation:
    """A handler with its metadata, as created by `define_operation`.

    Attributes:
        handler: Takes a `CallContext` and then either the request's fields, or one model named
            `query` that holds them. A synchronous function runs on a thread. An async generator
            is a stream, and yields None while it is idle so that its key can be rechecked.
        route: The HTTP method and path. Fields outside the path and body are query parameters.
        role: The minimum role of the caller's key.
        requires_site_scope: Keys that are limited to cameras are rejected.
        body_field: The request field that is the REST body.
        media_type: The media type of a `Document` response, or of a `bytes` body.
        max_bytes: The maximum size of the request.
        success_status: The HTTP status of a successful response that has a body.
        invalidates_cache: The handler changes the configuration or the keys.
        is_cpu_intensive: The handler can delay the pipeline, so it runs on a smaller thread pool.
    """

    handler: Callable[..., Any]
    route: str
    role: Role
    requires_site_scope: bool = False
    body_field: str | None = None
    media_type: str | None = None
    max_bytes: int = MEGABYTE
    success_status: int = 200
    invalidates_cache: bool = False
    is_cpu_intensive: bool = False

    @cached_property
    def name(self) -> str:
        """The OpenAPI operation id and the gRPC method name."""
        return self.handler.__name__.title().replace("_", "")

    @property
    def group_name(self) -> str:
        """The name of the handler's module: the OpenAPI tag and the .proto file's stem."""
        return self.handler.__module__.rpartition(".")[2]

    @property
    def method(self) -> str:
        return self.route.split()[0]

    @property
    def path(self) -> str:
        return self.route.split()[1]

    @property
    def is_upload(self) -> bool:
        return self.max_bytes > MEGABYTE

    @cached_property
    def is_streaming(self) -> bool:
        return inspect.isasyncgenfunction(self.handler)

    @cached_property
    def is_download(self) -> bool:
        """The stream is the chunks of one file, which REST sends as one response body."""
        return self.is_streaming and self.response_model is Document

    @cached_property
    def is_blocking(self) -> bool:
        return not (self.is_streaming or inspect.iscoroutinefunction(self.handler))

    @cached_property
    def request_model(self) -> type[BaseModel]:
        _call, *parameters = inspect.signature(self.handler).parameters.values()
        if "query" in self._type_hints:
            return create_model(f"{self.name}Request", __base__=self._type_hints["query"])
        fields: dict[str, Any] = {
            parameter.name: (
                self._type_hints[parameter.name],
                ... if parameter.default is parameter.empty else parameter.default,
            )
            for parameter in parameters
        }
        return create_model(f"{self.name}Request", __base__=ConfigModel, **fields)

    @cached_property
    def response_model(self) -> type[BaseModel] | None:
        hint = self._type_hints["return"]
        if self.is_streaming:
            hint, _none_type = get_args(get_args(hint)[0])
        return None if hint is NoneType else hint

    def get_handler_arguments(self, request: BaseModel) -> dict[str, Any]:
        return {"query": request} if "query" in self._type_hints else vars(request)

    @cached_property
    def _type_hints(self) -> dict[str, Any]:
        return get_type_hints(self.handler, include_extras=True)


def define_operation(
    route: str, role: Role, **options: Any
) -> Callable[[Callable[..., Any]], Operation]:
    """Decorate a handler as an `Operation`. `options` are its remaining attributes."""
    return lambda handler: Operation(handler, route, role, **options)
