"""API errors, in one representation for REST and gRPC."""

import logging
from collections.abc import Sequence
from enum import Enum
from http import HTTPStatus
from typing import Self

from grpc import StatusCode
from pydantic import ValidationError

from crowdgauge.config import describe_validation_error
from crowdgauge.config.validation import FieldPath, format_field_error
from crowdgauge.detection.runtimes.base import RuntimeUnavailableError
from crowdgauge.errors import UserError
from crowdgauge.schemas.base import ResponseModel
from crowdgauge.security.oidc import ProviderUnavailableError
from crowdgauge.store.configuration import ReadOnlyError
from crowdgauge.store.database import StoreUnavailableError
from crowdgauge.store.media import MediaError
from crowdgauge.transport.base import TransportError

logger = logging.getLogger(__name__)

UNAVAILABLE_ERRORS = (
    ProviderUnavailableError,
    StoreUnavailableError,
    TransportError,
    RuntimeUnavailableError,
    MediaError,
)
_MAX_FIELD_ERRORS = 5  # gRPC sends them in a trailer, which clients limit to 8 kB.


class ErrorReason(Enum):
    """The `reason` label of both protocols, with its HTTP status and its gRPC code."""

    INVALID = ("invalid", 422, StatusCode.INVALID_ARGUMENT)
    MALFORMED = ("malformed", 400, StatusCode.INVALID_ARGUMENT)
    UNAUTHENTICATED = ("unauthenticated", 401, StatusCode.UNAUTHENTICATED)
    FORBIDDEN = ("forbidden", 403, StatusCode.PERMISSION_DENIED)
    NOT_FOUND = ("not_found", 404, StatusCode.NOT_FOUND)
    WRONG_METHOD = ("wrong_method", 405, StatusCode.UNIMPLEMENTED)
    EXISTS = ("exists", 409, StatusCode.ALREADY_EXISTS)
    STALE = ("stale", 409, StatusCode.ABORTED)
    READ_ONLY = ("read_only", 409, StatusCode.FAILED_PRECONDITION)
    IN_USE = ("in_use", 409, StatusCode.FAILED_PRECONDITION)
    NO_PICTURE = ("no_picture", 409, StatusCode.FAILED_PRECONDITION)
    WRONG_STATE = ("wrong_state", 409, StatusCode.FAILED_PRECONDITION)
    CURSOR_EXPIRED = ("cursor_expired", 410, StatusCode.OUT_OF_RANGE)
    TOO_LARGE = ("too_large", 413, StatusCode.RESOURCE_EXHAUSTED)
    TOO_MANY = ("too_many", 429, StatusCode.RESOURCE_EXHAUSTED)
    INTERNAL = ("internal", 500, StatusCode.INTERNAL)
    UNAVAILABLE = ("unavailable", 503, StatusCode.UNAVAILABLE)

    def __init__(self, label: str, http_status: int, grpc_code: StatusCode) -> None:
        self.label, self.http_status, self.grpc_code = label, http_status, grpc_code


class FieldError(ResponseModel):
    """The error in one field of a request."""

    field: str
    """The field's path, such as `camera.zones[0].polygon`."""
    message: str

    @classmethod
    def from_field_path(cls, field_path: FieldPath, message: str) -> Self:
        path_text = format_field_error(field_path, "", None).removesuffix(": ")
        return cls(field=path_text, message=message)


class Problem(ResponseModel):
    """RFC 9457 problem details."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    reason: str
    """A stable, machine-readable code, such as `stale`."""
    errors: Sequence[FieldError]
    trace_id: str | None = None
    """Identifies the call in the traces and the log."""


class ApiError(UserError):
    """An error for the caller. `field_path` locates its cause in the request, if it has one."""

    def __init__(self, reason: ErrorReason, message: str, *field_path: str | int) -> None:
        super().__init__(format_field_error(field_path, message, None))
        self.reason = reason
        self.trace_id: str | None = None
        self.field_errors = [FieldError.from_field_path(field_path, message)] if field_path else []

    @classmethod
    def from_validation_error(cls, error: ValidationError, *path_prefix: str) -> Self:
        """Convert the validation error of a request, or of its field at `path_prefix`."""
        details = [describe_validation_error(item) for item in error.errors()[:_MAX_FIELD_ERRORS]]
        first_path, first_message = details[0]
        api_error = cls(ErrorReason.INVALID, first_message, *path_prefix, *first_path)
        api_error.field_errors = [
            FieldError.from_field_path((*path_prefix, *field_path), message)
            for field_path, message in details
        ]
        return api_error

    @classmethod
    def from_exception(cls, error: Exception) -> ApiError:
        """Convert any exception. An unexpected one is logged, and its message is withheld."""
        if isinstance(error, ApiError):
            return error
        for error_types, reason in (
            (UNAVAILABLE_ERRORS, ErrorReason.UNAVAILABLE),
            (ReadOnlyError, ErrorReason.READ_ONLY),
            (UserError, ErrorReason.INVALID),
        ):
            if isinstance(error, error_types):
                return cls(reason, str(error))
        logger.error("An API call failed", exc_info=error)
        return cls(ErrorReason.INTERNAL, "internal server error; the server's log has the cause")

    def to_problem(self, http_status: int | None = None) -> Problem:
        http_status = http_status or self.reason.http_status
        return Problem(
            title=HTTPStatus(http_status).phrase,
            status=http_status,
            detail=str(self),
            reason=self.reason.label,
            errors=self.field_errors,
            trace_id=self.trace_id,
        )
