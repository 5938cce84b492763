"""Partial updates: a JSON merge patch (RFC 7396), applied through a resource's update operation."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, Field, PlainSerializer, ValidationError

from crowdgauge.api.context import CallContext
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.operation import Operation
from crowdgauge.config.masking import MASK

MAX_ATTEMPTS = 20

MergePatch = Annotated[
    dict[str, Any],
    Field(
        description="The fields to change. Null restores a default, and a list is replaced.",
        fail_fast=True,
    ),
    # A patch may contain a secret, and a request is serialized for logs and traces.
    PlainSerializer(lambda patch: dict.fromkeys(patch, MASK)),
]


def merge_patch(target: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged


def patch_resource(
    call: CallContext,
    update_operation: Operation,
    read_resource: Callable[[], BaseModel],
    get_part: Callable[[Any], BaseModel] = lambda resource: resource,
) -> Any:
    """Apply the `patch` of `call.request`, whose other fields are those of `update_operation`.

    The update is conditional on the revision that was read, and is repeated if another write
    intervenes, so concurrent patches of different fields all take effect.

    Args:
        read_resource: Returns the current resource, which has a `revision`.
        get_part: Selects what to patch within it, such as one of a camera's zones.
    """
    request_fields = dict(vars(call.request))
    patch, body_field = request_fields.pop("patch"), str(update_operation.body_field)
    is_conditional = request_fields["revision"] is not None or "revision" in patch
    for _ in range(MAX_ATTEMPTS):
        resource = read_resource()
        body = merge_patch(get_part(resource).model_dump(mode="json"), patch)
        # A null for a misspelt field is kept, so that validation rejects it.
        body |= {key: None for key, value in patch.items() if value is None}
        fields = request_fields | {body_field: body}
        if fields["revision"] is None:
            fields["revision"] = vars(resource)["revision"]
        try:
            request = update_operation.request_model.model_validate(fields)
        except ValidationError as error:
            raise ApiError.from_validation_error(error) from None
        try:
            # The audit log records the whole new resource, with its secrets masked.
            return update_operation.handler(replace(call, request=request), **vars(request))
        except ApiError as error:
            if is_conditional or error.reason is not ErrorReason.STALE:
                raise
    raise ApiError(ErrorReason.TOO_MANY, "the resource is being changed continuously; retry later")
