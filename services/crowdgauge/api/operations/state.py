"""The live state of cameras and spaces."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Annotated

from pydantic import Field

from crowdgauge.api.context import CallContext
from crowdgauge.api.fields import IdFilter
from crowdgauge.api.operation import define_operation
from crowdgauge.api.pagination import Cursor, PagedResponse, PageSize, paginate_by_key
from crowdgauge.api.state_cache import MIN_STREAM_INTERVAL_SECONDS
from crowdgauge.config import Camera, Space
from crowdgauge.config.fields import Id
from crowdgauge.config.label_selector import (
    LabelTerms,
    parse_label_selector,
    select_by_labels,
)
from crowdgauge.schemas.state_builder import has_state_changed
from crowdgauge.schemas.states import CameraState, SiteState, SpaceState
from crowdgauge.store.configuration import Config, ResourceKey, get_resource_key

FULL_SNAPSHOT_INTERVAL_SECONDS = 5.0

PollInterval = Annotated[
    float,
    Field(ge=MIN_STREAM_INTERVAL_SECONDS, le=1, description="How often to check for changes."),
]


class ListStatesResponse(PagedResponse, SiteState):
    """The states of cameras and then of spaces, each sorted by id."""


class WatchStatesResponse(SiteState):
    """The states that have changed."""

    complete: bool
    """The message is a full snapshot. A camera or space that it omits has been deleted."""


@define_operation("GET /v1/cameras/{camera_id}/state", "viewer")
async def get_camera_state(call: CallContext, camera_id: Id) -> CameraState:
    """Read a camera's count, zones and line totals."""
    config = await _get_config_containing(call, (camera_id,), ())
    builder = await call.cache.get_state_builder(config)
    return builder.get_camera_state(call.get_camera(config, camera_id))


@define_operation("GET /v1/spaces/{space_id}/state", "viewer")
async def get_space_state(call: CallContext, space_id: Id) -> SpaceState:
    """Read a space's occupancy."""
    config = await _get_config_containing(call, (), (space_id,))
    builder = await call.cache.get_state_builder(config)
    return builder.get_space_state(call.get_space(config, space_id))


@define_operation("GET /v1/state", "viewer")
async def list_states(
    call: CallContext,
    camera_id: IdFilter = (),
    space_id: IdFilter = (),
    label: LabelTerms = (),
    limit: PageSize = 1000,
    cursor: Cursor = None,
) -> ListStatesResponse:
    """List the states of cameras and spaces."""
    config = await _get_config_containing(call, camera_id, space_id)
    cameras, spaces = _select_subjects(call, config, camera_id, space_id, label)
    subjects: list[Camera | Space] = [*cameras, *spaces]
    page, next_cursor = paginate_by_key(
        subjects, lambda subject: ".".join(get_resource_key(subject)), cursor, limit
    )
    builder = await call.cache.get_state_builder(config)
    return ListStatesResponse(
        cameras=[builder.get_camera_state(item) for item in page if isinstance(item, Camera)],
        spaces=[builder.get_space_state(item) for item in page if isinstance(item, Space)],
        next_cursor=next_cursor,
    )


@define_operation("GET /v1/state/stream", "viewer")
async def watch_states(
    call: CallContext,
    camera_id: IdFilter = (),
    space_id: IdFilter = (),
    label: LabelTerms = (),
    interval_seconds: PollInterval = 0.5,
) -> AsyncIterator[WatchStatesResponse | None]:
    """Stream the states as they change.

    The first message is a full snapshot, and another follows every 5 seconds. A slow client
    receives the latest state, never a backlog.
    """
    await _get_config_containing(call, camera_id, space_id)
    sent_camera_states: dict[str, CameraState] = {}
    sent_space_states: dict[str, SpaceState] = {}
    next_snapshot_time, revision = 0.0, None
    while True:
        config = await call.cache.config.get_value()
        if config.revision != revision:
            next_snapshot_time, revision = 0.0, config.revision
            cameras, spaces = _select_subjects(call, config, camera_id, space_id, label)
        if is_snapshot := time.monotonic() >= next_snapshot_time:
            next_snapshot_time = time.monotonic() + FULL_SNAPSHOT_INTERVAL_SECONDS
            sent_camera_states, sent_space_states = {}, {}
        builder = await call.cache.get_state_builder(config)
        camera_states = {camera.id: builder.get_camera_state(camera) for camera in cameras}
        space_states = {space.id: builder.get_space_state(space) for space in spaces}
        changed_cameras = _select_changed_states(camera_states, sent_camera_states)
        changed_spaces = _select_changed_states(space_states, sent_space_states)
        sent_camera_states, sent_space_states = camera_states, space_states
        if is_snapshot or changed_cameras or changed_spaces:
            yield WatchStatesResponse(
                cameras=changed_cameras, spaces=changed_spaces, complete=is_snapshot
            )
        else:
            yield None
        await asyncio.sleep(interval_seconds)


def _select_subjects(
    call: CallContext,
    config: Config,
    camera_ids: IdFilter,
    space_ids: IdFilter,
    label_terms: LabelTerms,
) -> tuple[list[Camera], list[Space]]:
    cameras, spaces = call.select_subjects(config, camera_ids, space_ids)
    selector = parse_label_selector(label_terms)
    return select_by_labels(cameras, selector), select_by_labels(spaces, selector)


def _select_changed_states[StateT: (CameraState, SpaceState)](
    states: dict[str, StateT], previous_states: dict[str, StateT]
) -> list[StateT]:
    return [
        state
        for subject_id, state in states.items()
        if has_state_changed(state, previous_states.get(subject_id))
    ]


async def _get_config_containing(
    call: CallContext, camera_ids: tuple[str, ...], space_ids: tuple[str, ...]
) -> Config:
    """Return the cached config, refreshed if it lacks an id that another replica may have added."""
    config = await call.cache.config.get_value()
    requested_keys: list[ResourceKey] = [("camera", camera_id) for camera_id in camera_ids]
    requested_keys += [("space", space_id) for space_id in space_ids]
    if all(key in config.entries for key in requested_keys):
        return config
    return await call.cache.config.refresh()
