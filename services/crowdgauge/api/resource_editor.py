"""CRUD logic that floors, cameras, spaces and alert rules share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from crowdgauge.api.auth.scope import can_access, can_save, create_scope_error
from crowdgauge.api.context import CallContext
from crowdgauge.api.dependents import describe_dependents
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.fields import Revision
from crowdgauge.api.merge_patch import patch_resource
from crowdgauge.api.operation import Operation
from crowdgauge.api.pagination import paginate_by_key
from crowdgauge.config import AlertRule, Camera, Floor, Space
from crowdgauge.config.fields import ConfigModel
from crowdgauge.config.label_selector import LabelTerms, matches_labels, parse_label_selector
from crowdgauge.config.validation import SiteError
from crowdgauge.store.configuration import (
    Config,
    ConfigEntry,
    Origin,
    ResourceKind,
    change_config,
    lock_config,
)

type EditableResource = Floor | Camera | Space | AlertRule


class ResourceMetadata(ConfigModel):
    """The fields that the API adds to a resource. A response is valid as an update request."""

    revision: Revision = None
    origin: Origin | None = None
    """`file` marks a read-only resource from the site file. Ignored in a request."""


@dataclass(frozen=True)
class ResourceEditor[ModelT: ResourceMetadata]:
    """The CRUD operations on one kind of resource.

    Attributes:
        field_name: The request field that holds the resource. `<field_name>_id` holds its id.
        config_model: The resource's model in the site file.
        api_model: `config_model` extended with `ResourceMetadata`.
    """

    kind: ResourceKind
    field_name: str
    config_model: type[EditableResource]
    api_model: type[ModelT]

    def list_resources(
        self, call: CallContext, cursor: str | None, page_size: int, label_terms: LabelTerms = ()
    ) -> tuple[list[ModelT], str | None]:
        config = call.cache.read_config()
        selector = parse_label_selector(label_terms)
        resource_ids = [
            resource_id
            for (kind, resource_id), entry in config.entries.items()
            if kind == self.kind
            and can_access(call.key, entry.resource, config.site)
            and matches_labels(getattr(entry.resource, "labels", {}), selector)
        ]
        page_ids, next_cursor = paginate_by_key(resource_ids, str, cursor, page_size)
        entries = (config.entries[self.kind, resource_id] for resource_id in page_ids)
        return [self._to_api_model(entry) for entry in entries], next_cursor

    def get_resource(self, call: CallContext, resource_id: str) -> ModelT:
        return self._to_api_model(self._get_entry(call, call.cache.read_config(), resource_id))

    def create_resource(self, call: CallContext, api_resource: ModelT) -> ModelT:
        resource = self._to_config_model(api_resource)
        with open_config_transaction(call) as (connection, config):
            self._check_scope(call, config, resource)
            if (self.kind, resource.id) in config.entries:
                raise create_duplicate_id_error(resource.id, self.field_name)
            return self.save_resource(call, connection, config, resource)

    def update_resource(
        self, call: CallContext, resource_id: str, api_resource: ModelT, revision: int | None
    ) -> ModelT:
        resource = self._to_config_model(api_resource)
        check_id_unchanged(resource.id, resource_id, self.field_name)
        expected_revisions = (revision, api_resource.revision)
        with self.lock_resource(call, resource_id, *expected_revisions) as (connection, config):
            self._check_scope(call, config, resource)
            return self.save_resource(call, connection, config, resource)

    def patch_resource(
        self, call: CallContext, resource_id: str, update_operation: Operation
    ) -> ModelT:
        patched: ModelT = patch_resource(
            call, update_operation, lambda: self.get_resource(call, resource_id)
        )
        return patched

    def delete_resource(self, call: CallContext, resource_id: str, revision: int | None) -> None:
        with self.lock_resource(call, resource_id, revision) as (connection, config):
            cipher, resource_key = call.backend.database.cipher, (self.kind, resource_id)
            try:
                change_config(connection, cipher, "api", remove=[resource_key], previous=config)
            except SiteError as error:
                resource = config.entries[resource_key].resource
                message = describe_dependents(call.key, config.site, resource)
                raise create_in_use_error(error, message) from None

    @contextmanager
    def lock_resource(
        self, call: CallContext, resource_id: str, *expected_revisions: int | None
    ) -> Iterator[tuple[Connection, Config]]:
        """Open a config transaction for a resource that exists, is writable and is not stale."""
        with open_config_transaction(call) as (connection, config):
            entry = self._get_entry(call, config, resource_id)
            if entry.origin == "file":
                message = f"{resource_id!r} is defined in the site file; change it there"
                raise ApiError(ErrorReason.READ_ONLY, message, self._id_field_name)
            check_revision(entry.revision, *expected_revisions)
            yield connection, config

    def save_resource(
        self, call: CallContext, connection: Connection, config: Config, resource: EditableResource
    ) -> ModelT:
        cipher = call.backend.database.cipher
        try:
            config = change_config(connection, cipher, "api", put=[resource], previous=config)
        except SiteError as error:
            if error.field_path[0] != f"{self.kind}s":
                old_entry = config.entries.get((self.kind, resource.id))
                old_resource = old_entry.resource if old_entry else None
                description = describe_dependents(call.key, config.site, old_resource, resource)
                raise create_in_use_error(error, description) from None
            _location, _, message = str(error).partition(": ")
            field_path = (self.field_name, *error.field_path[2:])
            raise ApiError(ErrorReason.INVALID, message, *field_path) from None
        return self._to_api_model(config.entries[self.kind, resource.id])

    @property
    def _id_field_name(self) -> str:
        return f"{self.field_name}_id"

    def _get_entry(self, call: CallContext, config: Config, resource_id: str) -> ConfigEntry:
        return call.get_resource_entry(config, self.kind, resource_id, self._id_field_name)

    def _check_scope(self, call: CallContext, config: Config, resource: EditableResource) -> None:
        if not can_save(call.key, resource, config.site):
            raise create_scope_error(self.field_name)

    def _to_config_model(self, api_resource: ModelT) -> EditableResource:
        fields = {name: getattr(api_resource, name) for name in self.config_model.model_fields}
        return self.config_model.model_construct(**fields)

    def _to_api_model(self, entry: ConfigEntry) -> ModelT:
        metadata: dict[str, Any] = {"revision": entry.revision, "origin": entry.origin}
        return self.api_model.model_construct(**vars(entry.resource) | metadata)


@contextmanager
def open_config_transaction(call: CallContext) -> Iterator[tuple[Connection, Config]]:
    """Open an audited transaction that holds the exclusive lock on the configuration."""
    cached_config = call.cache.read_config()
    with call.open_audited_transaction() as connection:
        yield connection, lock_config(connection, call.backend.database.cipher, cached_config)


def check_revision(current_revision: int, *expected_revisions: int | None) -> None:
    """Raise `ApiError` if an expected revision is neither None nor `current_revision`."""
    if any(revision not in (None, current_revision) for revision in expected_revisions):
        message = f"the resource has changed and is now at revision {current_revision}; reload it"
        raise ApiError(ErrorReason.STALE, message, "revision")


def check_id_unchanged(body_id: str, path_id: str, field_name: str) -> None:
    if body_id != path_id:
        message = f"the id cannot change from {path_id!r} to {body_id!r}"
        raise ApiError(ErrorReason.INVALID, message, field_name, "id")


def create_duplicate_id_error(resource_id: str, field_name: str) -> ApiError:
    message = f"the id {resource_id!r} already exists; choose another"
    return ApiError(ErrorReason.EXISTS, message, field_name, "id")


def create_in_use_error(error: SiteError, message: str | None = None) -> ApiError:
    return ApiError(ErrorReason.IN_USE, message or f"the change would invalidate {error}")
