"""The I/O-free part of a call, which both clients share: encoding, decoding and retry policy."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Self
from urllib.parse import quote

import httpx2
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from crowdgauge_client._errors import ApiError, ConnectionFailedError
from crowdgauge_client.models import Problem

INITIAL_DELAY_SECONDS = 0.5
MAX_DELAY_SECONDS = 10.0
STREAM_IDLE_TIMEOUT_SECONDS = 45.0
"""Three heartbeat intervals. A stream that is idle for longer has lost its connection."""

_IDEMPOTENT_METHODS = ("GET", "PUT", "DELETE")
_UNSENT_REQUEST_ERRORS = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
_UNAVAILABLE_STATUSES = (502, 503, 504)

type Failure = httpx2.TransportError | httpx2.Response


@dataclass(frozen=True, slots=True)
class Call:
    """One request. `path` is a template with a `{name}` for each of `path_parameters`."""

    method: str
    path: str
    path_parameters: Mapping[str, str] = field(default_factory=dict)
    query: Mapping[str, Any] = field(default_factory=dict)
    body: BaseModel | Mapping[str, Any] | bytes | None = None

    def build_request(
        self, http: httpx2.Client | httpx2.AsyncClient, key: str, is_stream: bool
    ) -> httpx2.Request:
        segments = {name: _quote_id(name, value) for name, value in self.path_parameters.items()}
        query = {
            name: value.isoformat() if isinstance(value, date) else value
            for name, value in self.query.items()
            if value is not None
        }
        headers, content = {"authorization": f"Bearer {key.strip()}"}, None
        if isinstance(self.body, bytes):
            headers["content-type"], content = "application/octet-stream", self.body
        elif self.body is not None:
            headers["content-type"], content = "application/json", _encode_json(self.body)
        timeout = http.timeout
        if is_stream:
            timeout = httpx2.Timeout(timeout.connect, read=STREAM_IDLE_TIMEOUT_SECONDS)
        return http.build_request(
            self.method,
            self.path.format_map(segments),
            params=query,
            headers=headers,
            content=content,
            timeout=timeout,
        )

    def can_retry(self, failure: Failure) -> bool:
        """A POST or PATCH is repeated only if the server cannot have applied it."""
        is_idempotent = self.method in _IDEMPOTENT_METHODS
        if isinstance(failure, httpx2.Response):
            status = failure.status_code
            return status == 429 or (is_idempotent and status in _UNAVAILABLE_STATUSES)
        if isinstance(failure, httpx2.UnsupportedProtocol | httpx2.LocalProtocolError):
            return False
        return is_idempotent or isinstance(failure, _UNSENT_REQUEST_ERRORS)

    def resume_after(self, message: BaseModel) -> Self:
        """Return the call that continues a stream after `message`."""
        cursor = getattr(message, "cursor", None)
        return replace(self, query={**self.query, "cursor": cursor}) if cursor else self


def _encode_json(body: BaseModel | Mapping[str, Any]) -> bytes:
    if isinstance(body, BaseModel):
        # An older server would reject a field that it does not know, even at its default.
        return body.model_dump_json(exclude_defaults=True).encode()
    return to_json(dict(body))


def _quote_id(name: str, value: str) -> str:
    # URL normalization would turn these into the path of another resource.
    if value in ("", ".", "..") or "/" in value:
        raise ValueError(f"{name} ({value!r}) is not a valid id")
    return quote(value, safe="")


def get_retry_delay(retry_index: int, failure: Failure | None = None) -> float:
    """Return an exponential backoff with jitter in seconds, or a longer `Retry-After`."""
    backoff_seconds = min(INITIAL_DELAY_SECONDS * 2.0 ** min(retry_index, 10), MAX_DELAY_SECONDS)
    headers = failure.headers if isinstance(failure, httpx2.Response) else {}
    retry_after = headers.get("retry-after", "")
    requested_seconds = min(int(retry_after), 60) if retry_after.isdecimal() else 0
    return max(requested_seconds, backoff_seconds * random.uniform(0.5, 1))


def create_error(failure: Failure) -> ApiError | ConnectionFailedError:
    if isinstance(failure, httpx2.LocalProtocolError):  # Its message quotes the headers.
        return ConnectionFailedError("the key contains a character that is invalid in a header")
    if isinstance(failure, httpx2.TransportError):
        error = ConnectionFailedError(f"{type(failure).__name__}: {failure}".removesuffix(": "))
        error.__cause__ = failure
        return error
    try:
        problem = Problem.model_validate_json(failure.content)
    except ValidationError:  # The response is from a proxy, or from another server.
        status = failure.status_code
        problem = Problem(
            title=failure.reason_phrase,
            status=status,
            detail=f"HTTP {status} from {failure.url.host}, without a crowdgauge error",
            reason="unavailable" if status in _UNAVAILABLE_STATUSES else "unknown",
            errors=[],
        )
    return ApiError.from_problem(problem)


def parse_response[ModelT: BaseModel](model: type[ModelT], content: bytes | str) -> ModelT:
    try:
        return model.model_validate_json(content)
    except ValidationError as error:
        message = f"the response is not a valid {model.__name__}; check the URL and the version"
        raise ConnectionFailedError(message) from error


def check_event_stream(response: httpx2.Response) -> None:
    if not response.headers.get("content-type", "").startswith("text/event-stream"):
        raise ConnectionFailedError("the response is not an event stream; check the URL")
