"""The site's configuration, stored as one row per resource and validated as a whole."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import BaseModel, ValidationError
from sqlalchemy import Connection, Row, Text, cast, delete, insert, select, update

from crowdgauge.config import (
    AlertRule,
    Camera,
    Floor,
    Retention,
    Site,
    SiteInfo,
    Source,
    Space,
    validate_model,
)
from crowdgauge.config.fields import suggest_choice
from crowdgauge.config.validation import SiteError
from crowdgauge.errors import UserError
from crowdgauge.store.database import extend_transaction_timeouts
from crowdgauge.store.secret_cipher import SecretCipher
from crowdgauge.store.series import record_removed_series
from crowdgauge.store.tables import config, config_counter

Origin = Literal["file", "api"]
ResourceKind = Literal["site", "retention", "floor", "camera", "space", "alert"]
ConfigResource = SiteInfo | Retention | Floor | Camera | Space | AlertRule
ResourceKey = tuple[ResourceKind, str]

_MODELS_BY_KIND: Mapping[ResourceKind, type[ConfigResource]] = {
    "site": SiteInfo,
    "retention": Retention,
    "floor": Floor,
    "camera": Camera,
    "space": Space,
    "alert": AlertRule,
}
# Bodies are selected as text, since after an edit only one of them needs parsing.
_ENTRY_QUERY = select(
    *(column for column in config.c if column is not config.c.body),
    cast(config.c.body, Text).label("body"),
)


class ReadOnlyError(UserError):
    """The API tried to change a resource that the site file owns."""


@dataclass(frozen=True, slots=True)
class ConfigEntry:
    """One stored resource.

    Attributes:
        revision: The configuration revision at which the resource last changed.
        encrypted_source: A camera's unmasked source, encrypted, if it contains a secret.
        decryption_error: Why decryption failed. The camera then has its masked source.
        is_adopted: It was created through the API, and the site file now owns it.
    """

    resource: ConfigResource
    origin: Origin
    revision: int
    encrypted_source: str | None = field(default=None, repr=False)
    decryption_error: str | None = None
    is_adopted: bool = False


@dataclass(frozen=True, slots=True)
class Config:
    """The whole configuration at one revision. `site` and `retention` have the id ""."""

    revision: int
    site: Site
    entries: Mapping[ResourceKey, ConfigEntry]


def get_resource_key(resource: ConfigResource) -> ResourceKey:
    kind = next(kind for kind, model in _MODELS_BY_KIND.items() if isinstance(resource, model))
    return kind, "" if isinstance(resource, SiteInfo | Retention) else resource.id


def list_resources(site: Site) -> list[ConfigResource]:
    """Return the resources of `site`. `site` and `retention` are included only if they are set."""
    sections = [
        getattr(site, name) for name in ("site", "retention") if name in site.model_fields_set
    ]
    return [*sections, *site.floors, *site.cameras, *site.spaces, *site.alerts]


def read_config_revision(connection: Connection) -> int:
    revision: int = connection.execute(select(config_counter.c.revision)).scalar_one()
    return revision


def require_resources(connection: Connection, kind: ResourceKind, ids: Collection[str]) -> None:
    """Raise `SiteError` for an unknown id in a key's or webhook's filter: it matches nothing."""
    known_ids = set(connection.scalars(select(config.c.id).where(config.c.kind == kind)))
    if unknown_ids := sorted(set(ids) - known_ids):
        suggestion = suggest_choice(unknown_ids[0], sorted(known_ids))
        message = f"there is no {kind} {unknown_ids[0]!r}; {suggestion}"
        raise SiteError(message, (f"{kind}s",))


def load_config(
    connection: Connection, cipher: SecretCipher, previous: Config | None = None
) -> Config:
    """Read the configuration. Unchanged entries of `previous` are reused."""
    revision = read_config_revision(connection)
    has_decryption_error = previous and any(
        entry.decryption_error for entry in previous.entries.values()
    )
    if previous and previous.revision == revision and not has_decryption_error:
        return previous
    previous_entries = previous.entries if previous else {}
    entries: dict[ResourceKey, ConfigEntry] = {}
    for row in connection.execute(_ENTRY_QUERY).all():
        key = row.kind, row.id
        entry = previous_entries.get(key)
        is_current = entry and entry.revision == row.revision and not entry.decryption_error
        entries[key] = entry if entry and is_current else _read_entry(row, cipher)
    if previous and previous.revision == revision and entries == previous_entries:
        return previous
    return Config(revision, _build_site(entries), entries)


def lock_config(
    connection: Connection, cipher: SecretCipher, previous: Config | None = None
) -> Config:
    """Read the configuration, and lock it until the transaction ends."""
    extend_transaction_timeouts(connection)  # Validating thousands of cameras takes seconds.
    connection.execute(select(config_counter).with_for_update())
    return load_config(connection, cipher, previous)


def change_config(
    connection: Connection,
    cipher: SecretCipher,
    origin: Origin,
    put: Iterable[ConfigResource] = (),
    remove: Iterable[ResourceKey] = (),
    previous: Config | None = None,
) -> Config:
    """Apply `put` and `remove` atomically. The revision increases only if something changes.

    A camera whose source is the masked form of its stored source keeps its secret. The site file
    can adopt a resource that the API created, but not the reverse. Removing an adopted resource
    from the file returns it to the API. Only an explicit value shortens retention, or changes a
    key of the `site` section.
    """
    current = lock_config(connection, cipher, previous)
    revision = current.revision + 1
    removed_keys = set(remove) & current.entries.keys()
    changed_entries: dict[ResourceKey, ConfigEntry] = {}
    for resource in (_merge_omitted_fields(requested, current.site) for requested in put):
        stored_entry = current.entries.get(get_resource_key(resource))
        entry = _attach_encrypted_source(
            ConfigEntry(resource, origin, revision), stored_entry, cipher
        )
        is_adoption = stored_entry and stored_entry.origin == "api" and origin == "file"
        if not stored_entry or entry.resource != stored_entry.resource or is_adoption:
            changed_entries[get_resource_key(resource)] = replace(
                entry, is_adopted=_is_adopted(entry, stored_entry)
            )
    preserved_entries = _preserve_entries(current, removed_keys, revision)
    removed_keys -= preserved_entries.keys()
    changed_entries |= {
        key: entry for key, entry in preserved_entries.items() if entry != current.entries[key]
    }
    affected_keys = removed_keys | changed_entries.keys()
    if not affected_keys:
        return current
    for kind, resource_id in sorted(affected_keys & current.entries.keys()):
        if origin == "api" and current.entries[kind, resource_id].origin == "file":
            description = f"{kind} {resource_id!r}" if resource_id else f"the {kind} section"
            raise ReadOnlyError(f"{description} comes from the site file; change it there")
    entries = {
        key: entry for key, entry in current.entries.items() if key not in removed_keys
    } | changed_entries
    try:
        site = _build_site(entries)
    except UserError as error:
        if origin == "api":
            raise
        # The file is valid alone, so the error is in a resource that is not in the file.
        raise UserError(
            f"{error}. That was made through the API: start with the earlier site file or "
            "sources, and remove it first"
        ) from None

    for kind, resource_id in affected_keys & current.entries.keys():
        connection.execute(delete(config).where(config.c.kind == kind, config.c.id == resource_id))
    if changed_entries:
        connection.execute(
            insert(config), [_create_row(key, entry) for key, entry in changed_entries.items()]
        )
    record_removed_series(
        connection,
        [current.entries[key].resource for key in affected_keys & current.entries.keys()],
        [entry.resource for entry in changed_entries.values()],
    )
    connection.execute(update(config_counter).values(revision=revision))
    return Config(revision, site, entries)


def apply_site_file(connection: Connection, cipher: SecretCipher, site: Site) -> Config:
    """Replace the file-owned resources with those of `site`. API-owned resources are kept."""
    current = lock_config(connection, cipher)
    resources = list_resources(site)
    stale_keys = {key for key, entry in current.entries.items() if entry.origin == "file"}
    stale_keys -= {get_resource_key(resource) for resource in resources}
    return change_config(connection, cipher, "file", resources, stale_keys, current)


def release_adopted_resources(connection: Connection) -> None:
    """Make the resources that a site file adopted from the API editable by the API again."""
    revision = connection.execute(select(config_counter.c.revision).with_for_update()).scalar_one()
    values = {"origin": "api", "is_adopted": False, "revision": revision + 1}
    if connection.execute(update(config).where(config.c.is_adopted).values(values)).rowcount:
        connection.execute(update(config_counter).values(revision=revision + 1))


def _is_adopted(entry: ConfigEntry, stored_entry: ConfigEntry | None) -> bool:
    if not (
        entry.origin == "file"
        and stored_entry
        and (stored_entry.origin == "api" or stored_entry.is_adopted)
    ):
        return False
    if isinstance(entry.resource, Camera) and isinstance(stored_entry.resource, Camera):
        # A file may set a source or a transport that the API rejects.
        return (entry.resource.source, entry.resource.transport) == (
            stored_entry.resource.source,
            stored_entry.resource.transport,
        )
    return True


def _preserve_entries(
    current: Config, removed_keys: Collection[ResourceKey], revision: int
) -> dict[ResourceKey, ConfigEntry]:
    """Return the entries that pass to the API instead of being removed.

    They are those that the API created, the `site` section, and a retention that is longer than
    the default.
    """
    preserved_entries = {}
    for key in removed_keys:
        stored_entry = current.entries[key]
        resource = stored_entry.resource
        if isinstance(resource, Retention) and not stored_entry.is_adopted:
            resource = _merge_retention(Retention(), resource)
            if resource == Retention():
                continue
        elif not (stored_entry.is_adopted or isinstance(resource, SiteInfo)):
            continue
        entry = replace(stored_entry, resource=resource, origin="api", is_adopted=False)
        preserved_entries[key] = (
            stored_entry if entry == stored_entry else replace(entry, revision=revision)
        )
    return preserved_entries


def _merge_omitted_fields(requested: ConfigResource, site: Site) -> ConfigResource:
    if isinstance(requested, SiteInfo):
        return site.site.model_copy(
            update={name: getattr(requested, name) for name in requested.model_fields_set}
        )
    if isinstance(requested, Retention):
        return _merge_retention(requested, site.retention)
    return requested


def _merge_retention(requested: Retention, stored: Retention) -> Retention:
    """Give each field that a `Retention` omits the longer of its default and its stored value."""
    omitted_fields = Retention.model_fields.keys() - requested.model_fields_set
    return requested.model_copy(
        update={
            name: max(getattr(requested, name), getattr(stored, name)) for name in omitted_fields
        }
    )


def _attach_encrypted_source(
    entry: ConfigEntry, stored_entry: ConfigEntry | None, cipher: SecretCipher
) -> ConfigEntry:
    camera = entry.resource
    if not isinstance(camera, Camera):
        return entry
    if stored_entry and isinstance(stored_entry.resource, Camera):
        source = stored_entry.resource.source
        if camera.source in (source, Source.parse(str(source))):
            camera_with_secret = camera.model_copy(update={"source": source})
            return replace(
                entry,
                resource=camera_with_secret,
                encrypted_source=stored_entry.encrypted_source,
                decryption_error=stored_entry.decryption_error,
            )
    if camera.source.is_masked:
        raise UserError(f"camera {camera.id!r}, source: write its secret in place of ***")
    return replace(entry, encrypted_source=cipher.encrypt_source(camera.source))


def _create_row(key: ResourceKey, entry: ConfigEntry) -> dict[str, Any]:
    return {
        "kind": key[0],
        "id": key[1],
        "body": entry.resource.model_dump(mode="json"),
        "sealed": entry.encrypted_source,
        "origin": entry.origin,
        "revision": entry.revision,
        "is_adopted": entry.is_adopted,
    }


def _read_entry(row: Row[*tuple[Any, ...]], cipher: SecretCipher) -> ConfigEntry:
    body, decryption_error = json.loads(row.body), None
    if row.sealed:
        try:
            body = body | {"source": Source.parse(cipher.decrypt(row.sealed))}
        except UserError as error:
            decryption_error = str(error)
    resource: ConfigResource = validate_model(_MODELS_BY_KIND[row.kind], body)
    return ConfigEntry(
        resource, row.origin, row.revision, row.sealed, decryption_error, row.is_adopted
    )


def _build_site(entries: Mapping[ResourceKey, ConfigEntry]) -> Site:
    def collect_fields(convert_resource: Callable[[ConfigResource], Any]) -> dict[str, Any]:
        site_fields: dict[str, Any] = {}
        for (kind, resource_id), entry in sorted(entries.items()):
            if resource_id:
                site_fields.setdefault(f"{kind}s", []).append(convert_resource(entry.resource))
            else:
                site_fields[kind] = convert_resource(entry.resource)
        return site_fields

    try:
        return Site.model_validate(collect_fields(lambda resource: resource))
    except ValidationError:
        # Slower, but the error then names the resource by its id.
        return validate_model(Site, collect_fields(BaseModel.model_dump))
