"""How the `--config` and SOURCE arguments of `run` change the stored site."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import Connection

from crowdgauge.app.site_arguments import SiteArguments, assign_camera_ids
from crowdgauge.config import Camera
from crowdgauge.store.configuration import (
    ConfigEntry,
    ConfigResource,
    ResourceKey,
    change_config,
    get_resource_key,
    list_resources,
    lock_config,
    release_adopted_resources,
)
from crowdgauge.store.secret_cipher import SecretCipher
from crowdgauge.store.source_bindings import SourceBinding, read_bindings, write_bindings
from crowdgauge.store.webhooks import release_adopted_webhooks, replace_webhooks


@dataclass(frozen=True, slots=True)
class SiteUpdate:
    """The resources to write and to remove.

    Attributes:
        bound_cameras: The cameras in `resources` that exist only as command-line arguments.
    """

    resources: list[ConfigResource]
    removed_keys: set[ResourceKey]
    bound_cameras: list[Camera]


def plan_site_update(
    arguments: SiteArguments,
    entries: Mapping[ResourceKey, ConfigEntry],
    bindings: Mapping[str, SourceBinding],
) -> SiteUpdate:
    """A site file replaces all but the API's resources. Sources alone replace only sources."""
    replaced_keys = {key for key, entry in entries.items() if entry.origin == "file"}
    if arguments.site is None:
        replaced_keys &= {
            ("camera", resource_id)
            for resource_id, binding in bindings.items()
            if binding.is_active
        }
    resources = list_resources(arguments.site) if arguments.site else []
    file_keys = set(map(get_resource_key, resources))
    kept_entries = {
        key: entry
        for key, entry in entries.items()
        if key not in file_keys and (key not in replaced_keys or entry.is_adopted)
    }
    reserved_ids = {
        resource_id for kind, resource_id in [*kept_entries, *file_keys] if kind == "camera"
    }
    known_sources = {
        resource_id: binding.source
        for resource_id, binding in bindings.items()
        if resource_id not in reserved_ids
    }
    # A source that a stored camera already reads selects that camera, and is not counted twice.
    kept_cameras = {
        entry.resource.id: entry.resource
        for entry in kept_entries.values()
        if isinstance(entry.resource, Camera) and entry.origin == "file"
    }
    known_sources |= {resource_id: camera.source for resource_id, camera in kept_cameras.items()}
    bound_cameras = []
    for camera in assign_camera_ids(arguments.sources, known_sources, reserved_ids):
        if stored_camera := kept_cameras.get(camera.id):
            resources.append(stored_camera.model_copy(update={"source": camera.source}))
        else:
            resources.append(camera)
            bound_cameras.append(camera)
    return SiteUpdate(
        resources, replaced_keys - set(map(get_resource_key, resources)), bound_cameras
    )


def apply_site_arguments(
    connection: Connection, cipher: SecretCipher, arguments: SiteArguments
) -> None:
    """Update the stored site. Without a site file and sources, nothing is removed."""
    if arguments.site or arguments.sources:
        current_config = lock_config(connection, cipher)
        update = plan_site_update(
            arguments, current_config.entries, read_bindings(connection, cipher)
        )
        change_config(
            connection, cipher, "file", update.resources, update.removed_keys, current_config
        )
        write_bindings(connection, cipher, update.bound_cameras)
    if arguments.site is None:
        release_adopted_resources(connection)
        release_adopted_webhooks(connection)
    else:
        replace_webhooks(connection, cipher, arguments.site.webhooks, "file")
