"""Spaces, and corrections to their occupancy."""

import time
from typing import Self

from pydantic import Field, model_validator

from crowdgauge.analytics import occupancy
from crowdgauge.api.context import CallContext
from crowdgauge.api.fields import Revision, create_example_config
from crowdgauge.api.merge_patch import MergePatch
from crowdgauge.api.operation import define_operation
from crowdgauge.api.pagination import DEFAULT_PAGE_SIZE, Cursor, PagedResponse, PageSize
from crowdgauge.api.resource_editor import ResourceEditor, ResourceMetadata
from crowdgauge.config import Space as SpaceConfig
from crowdgauge.config.fields import ConfigModel, Id, Text, create_field_error
from crowdgauge.config.label_selector import LabelTerms
from crowdgauge.store.corrections import request_correction


class Space(ResourceMetadata, SpaceConfig):
    """An area whose occupancy is computed from its doors, or from the zones that cover it."""

    model_config = create_example_config(
        id="hall", doors=[{"camera": "entrance", "line": "door"}], capacity=200
    )


class ListSpacesResponse(PagedResponse):
    """Spaces, sorted by id."""

    spaces: list[Space]


class Correction(ConfigModel):
    """A manual change of a space's occupancy. Give either `occupancy` or `difference`."""

    model_config = create_example_config(occupancy=42, reason="Counted by hand")

    occupancy: int | None = Field(default=None, ge=0, le=10_000_000)
    """The true current occupancy."""
    difference: int | None = Field(default=None, ge=-10_000_000, le=10_000_000)
    """The number of people to add, or to subtract if negative. The result is at least 0."""
    reason: Text = ""

    @model_validator(mode="after")
    def _check_amount(self) -> Self:
        if (self.occupancy is None) == (self.difference is None):
            raise create_field_error(
                "give either occupancy or difference, and not both", "occupancy"
            )
        return self


_SPACE_EDITOR = ResourceEditor("space", "space", SpaceConfig, Space)
_SPACE_PATH = "/v1/spaces/{space_id}"


@define_operation("GET /v1/spaces", "viewer")
def list_spaces(
    call: CallContext,
    label: LabelTerms = (),
    limit: PageSize = DEFAULT_PAGE_SIZE,
    cursor: Cursor = None,
) -> ListSpacesResponse:
    """List the spaces."""
    page, next_cursor = _SPACE_EDITOR.list_resources(call, cursor, limit, label)
    return ListSpacesResponse(spaces=page, next_cursor=next_cursor)


@define_operation(f"GET {_SPACE_PATH}", "viewer")
def get_space(call: CallContext, space_id: Id) -> Space:
    """Read a space."""
    return _SPACE_EDITOR.get_resource(call, space_id)


@define_operation(
    "POST /v1/spaces", "operator", body_field="space", success_status=201, invalidates_cache=True
)
def create_space(call: CallContext, space: Space) -> Space:
    """Create a space."""
    return _SPACE_EDITOR.create_resource(call, space)


@define_operation(f"PUT {_SPACE_PATH}", "operator", body_field="space", invalidates_cache=True)
def update_space(call: CallContext, space_id: Id, space: Space, revision: Revision = None) -> Space:
    """Replace a space. Its occupancy is kept."""
    return _SPACE_EDITOR.update_resource(call, space_id, space, revision)


@define_operation(f"PATCH {_SPACE_PATH}", "operator", body_field="patch", invalidates_cache=True)
def patch_space(
    call: CallContext, space_id: Id, patch: MergePatch, revision: Revision = None
) -> Space:
    """Change some fields of a space."""
    return _SPACE_EDITOR.patch_resource(call, space_id, update_space)


@define_operation(f"DELETE {_SPACE_PATH}", "operator", invalidates_cache=True)
def delete_space(call: CallContext, space_id: Id, revision: Revision = None) -> None:
    """Delete a space that no alert rule references."""
    _SPACE_EDITOR.delete_resource(call, space_id, revision)


@define_operation(f"POST {_SPACE_PATH}/corrections", "operator", body_field="correction")
def correct_space(call: CallContext, space_id: Id, correction: Correction) -> None:
    """Correct the occupancy of a space with doors.

    It is applied once every door has been counted up to the time of the call. A `space.corrected`
    event then records the occupancy before and after.
    """
    space = call.get_space(call.cache.read_config(), space_id)
    with call.open_audited_transaction() as connection:
        request = occupancy.Correction(time.time(), actor=call.key.id, **vars(correction))
        request_correction(connection, space, request)
