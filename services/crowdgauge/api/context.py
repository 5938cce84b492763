"""The first argument of every operation: the caller's key, its scope, and the backend."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection

from crowdgauge.api.auth.scope import can_access, create_scope_error
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.settings import ApiSettings, Backend
from crowdgauge.api.state_cache import StateCache
from crowdgauge.config import Camera, Space
from crowdgauge.store.audit import record_change
from crowdgauge.store.configuration import Config, ConfigEntry, ResourceKind
from crowdgauge.store.keys import ApiKey


@dataclass(frozen=True, slots=True)
class CallContext:
    """One call, with an authorized `key` and a validated `request`."""

    operation_name: str
    key: ApiKey
    request: BaseModel
    settings: ApiSettings
    backend: Backend
    cache: StateCache

    def open_read_transaction(self) -> AbstractContextManager[Connection]:
        return self.backend.database.read()

    @contextmanager
    def open_audited_transaction(self) -> Iterator[Connection]:
        """Open a write transaction that also adds this call to the audit log."""
        with self.backend.database.write() as connection:
            request_fields = self.request.model_dump(mode="json", exclude_defaults=True)
            self.record_audit_entry(connection, request_fields)
            yield connection

    def record_audit_entry(self, connection: Connection, request_fields: Mapping[str, Any]) -> None:
        record_change(connection, self.key.id, self.operation_name, request_fields)

    def get_resource_entry(
        self, config: Config, kind: ResourceKind, resource_id: str, field_name: str
    ) -> ConfigEntry:
        """Return a resource in the key's scope. Errors do not reveal whether others exist."""
        entry = config.entries.get((kind, resource_id))
        if entry and can_access(self.key, entry.resource, config.site):
            return entry
        own_ids = {"camera": self.key.cameras, "space": self.key.spaces}.get(kind, ())
        if self.key.is_limited and resource_id not in own_ids:
            raise create_scope_error(field_name)
        kind_label = "alert rule" if kind == "alert" else kind
        message = f"there is no {kind_label} {resource_id!r}"
        raise ApiError(ErrorReason.NOT_FOUND, message, field_name)

    def get_camera(self, config: Config, camera_id: str) -> Camera:
        camera = self.get_resource_entry(config, "camera", camera_id, "camera_id").resource
        assert isinstance(camera, Camera)
        return camera

    def get_space(self, config: Config, space_id: str) -> Space:
        space = self.get_resource_entry(config, "space", space_id, "space_id").resource
        assert isinstance(space, Space)
        return space

    def select_subjects(
        self, config: Config, camera_ids: Collection[str], space_ids: Collection[str]
    ) -> tuple[list[Camera], list[Space]]:
        """Return the given cameras and spaces, or all in the key's scope if no id is given."""
        if camera_ids or space_ids:
            return (
                [self.get_camera(config, camera_id) for camera_id in sorted(set(camera_ids))],
                [self.get_space(config, space_id) for space_id in sorted(set(space_ids))],
            )
        site = config.site
        return (
            [camera for camera in site.cameras if can_access(self.key, camera, site)],
            [space for space in site.spaces if can_access(self.key, space, site)],
        )

    def select_subject_ids(
        self, config: Config, camera_ids: Collection[str], space_ids: Collection[str]
    ) -> tuple[Collection[str] | None, Collection[str] | None]:
        """Return the camera and space ids by which to filter events and alerts. None matches all.

        These records outlive their subject, so an unlimited key may pass ids that no longer exist.
        """
        if not self.key.is_limited:
            is_filtered = camera_ids or space_ids
            return (set(camera_ids), set(space_ids)) if is_filtered else (None, None)
        cameras, spaces = self.select_subjects(config, camera_ids, space_ids)
        return {camera.id for camera in cameras}, {space.id for space in spaces}
