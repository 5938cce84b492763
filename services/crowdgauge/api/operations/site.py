"""Site-wide settings, and export and import of the site file."""

from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import Connection

from crowdgauge.api.auth.address_policy import check_address_policy, check_camera_policy
from crowdgauge.api.context import CallContext
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.fields import Revision
from crowdgauge.api.operation import MEGABYTE, Document, define_operation
from crowdgauge.api.resource_editor import check_revision, open_config_transaction
from crowdgauge.config import OpeningHours, Retention, Site, SiteInfo, dump_site, parse_site
from crowdgauge.errors import UserError
from crowdgauge.schemas.base import ProtoOption, ResponseModel
from crowdgauge.security.ssrf import WEBHOOK_SCHEMES
from crowdgauge.store.configuration import (
    Config,
    Origin,
    ResourceKind,
    change_config,
    get_resource_key,
    list_resources,
    lock_config,
    read_config_revision,
)
from crowdgauge.store.webhooks import read_webhooks, replace_webhooks

_YAML_MEDIA_TYPE = "application/yaml"

ChangeAction = Literal["create", "update", "delete"]
ChangeKind = Literal[ResourceKind, "webhook"]
type _Entries = dict[tuple[ChangeKind, str], object]


class GetSiteResponse(ResponseModel):
    """The site's identity, time zone and retention."""

    id: str
    name: str
    timezone: str
    opening_hours: tuple[OpeningHours, ...]
    retention: Retention
    revision: Annotated[int, ProtoOption.UNSIGNED]
    """Increases with every change to the site."""
    origin: Origin
    """`file` if the server's site file has a `site` section, which `UpdateSite` cannot change."""


class Change(ResponseModel):
    """A change to one resource."""

    action: ChangeAction
    kind: ChangeKind
    id: str
    """Empty for the `site` and `retention` sections."""


class ApplySiteResponse(ResponseModel):
    """The changes that were applied or, in a dry run, would be."""

    changes: list[Change]
    revision: Annotated[int, ProtoOption.UNSIGNED]
    """The site's current revision. Pass it after a dry run to apply exactly `changes`."""


@define_operation("GET /v1/site", "viewer")
def get_site(call: CallContext) -> GetSiteResponse:
    """Read the site's id, time zone and retention."""
    config = call.cache.read_config()
    site = config.site
    entry = config.entries.get(get_resource_key(site.site))
    return GetSiteResponse(
        **vars(site.site),
        retention=site.retention,
        revision=config.revision,
        origin=entry.origin if entry else "api",
    )


@define_operation(
    "PUT /v1/site", "admin", requires_site_scope=True, body_field="site", invalidates_cache=True
)
def update_site(call: CallContext, site: SiteInfo, revision: Revision = None) -> SiteInfo:
    """Change the keys of the `site` section, such as the name and time zone. Omitted keys stay."""
    with open_config_transaction(call) as (connection, config):
        check_revision(config.revision, revision)
        cipher = call.backend.database.cipher
        return change_config(connection, cipher, "api", [site], previous=config).site.site


@define_operation(
    "GET /v1/site.yaml",
    "viewer",
    requires_site_scope=True,
    media_type=_YAML_MEDIA_TYPE,
    is_cpu_intensive=True,
)
def export_site(call: CallContext) -> Document:
    """Export the whole site as a site file. Secrets are masked. Webhooks need an admin key."""
    return create_site_document(call, call.cache.read_config().site)


def create_site_document(call: CallContext, site: Site) -> Document:
    """Return `site` as a site file, with the stored webhooks if the caller may read them."""
    with call.open_read_transaction() as connection:
        webhooks = tuple(stored.webhook for stored in read_webhooks(connection).values())
    if call.key.role == "admin":
        text = dump_site(site.model_copy(update={"webhooks": webhooks}))
    else:
        comment = "# The webhooks are omitted: exporting them needs an admin key.\n"
        text = (comment if webhooks else "") + dump_site(site)
    return Document(content_type=_YAML_MEDIA_TYPE, data=text.encode())


@define_operation(
    "PUT /v1/site.yaml",
    "admin",
    requires_site_scope=True,
    body_field="yaml",
    media_type=_YAML_MEDIA_TYPE,
    max_bytes=4 * MEGABYTE,
    invalidates_cache=True,
    is_cpu_intensive=True,
)
def apply_site(
    call: CallContext,
    yaml: bytes,
    dry_run: Annotated[bool, Field(description="Report the changes without saving.")] = False,
    revision: Revision = None,
) -> ApplySiteResponse:
    """Apply a site file atomically.

    Resources that were created through the API and are missing from the file are deleted.
    Resources from the server's own site file are kept, and may be included only unchanged.
    A file without the key `webhooks` changes no webhook. `${VARIABLE}` is not expanded.
    """
    site, cached_config = _parse_site_yaml(yaml), call.cache.read_config()
    for index, camera in enumerate(site.cameras):
        check_camera_policy(call, cached_config, camera, "cameras", index)
    _check_webhook_policies(call, site)
    resources, database = list_resources(site), call.backend.database
    with database.write() as connection:
        old_config = lock_config(connection, database.cipher, cached_config)
        check_revision(old_config.revision, revision)
        removed_keys = {key for key, entry in old_config.entries.items() if entry.origin == "api"}
        removed_keys -= {get_resource_key(resource) for resource in resources}
        new_config = change_config(
            connection, database.cipher, "api", resources, removed_keys, old_config
        )
        old_entries = _read_entries(connection, old_config)
        if "webhooks" in site.model_fields_set:
            replace_webhooks(connection, database.cipher, site.webhooks, "api")
        changes = _diff_entries(old_entries, _read_entries(connection, new_config))
        new_revision = old_config.revision if dry_run else read_config_revision(connection)
        if dry_run:
            connection.rollback()
        elif changes:
            call.record_audit_entry(
                connection, {"changes": [change.model_dump() for change in changes]}
            )
    return ApplySiteResponse(changes=changes, revision=new_revision)


def _check_webhook_policies(call: CallContext, site: Site) -> None:
    with call.open_read_transaction() as connection:
        old_urls = {key: stored.webhook.url for key, stored in read_webhooks(connection).items()}
    for index, webhook in enumerate(site.webhooks):
        old_url = old_urls.get(webhook.id)
        check_address_policy(call, webhook.url, old_url, WEBHOOK_SCHEMES, "webhooks", index, "url")


def _read_entries(connection: Connection, config: Config) -> _Entries:
    """Return the entries of `config` and the stored webhooks."""
    entries: _Entries = dict([*config.entries.items()])
    for webhook_id, stored_webhook in read_webhooks(connection).items():
        entries["webhook", webhook_id] = stored_webhook
    return entries


def _parse_site_yaml(yaml: bytes) -> Site:
    try:
        return parse_site(yaml.decode())
    except UnicodeDecodeError:
        message = "the file is not UTF-8 text; save it as UTF-8"
        raise ApiError(ErrorReason.INVALID, message, "yaml") from None
    except UserError as error:
        raise ApiError(ErrorReason.INVALID, str(error), "yaml") from None


def _diff_entries(old_entries: _Entries, new_entries: _Entries) -> list[Change]:
    changes = []
    for key in sorted(old_entries.keys() | new_entries.keys()):
        old_entry, new_entry = old_entries.get(key), new_entries.get(key)
        if old_entry != new_entry:
            action: ChangeAction = (
                "update" if old_entry and new_entry else "create" if new_entry else "delete"
            )
            changes.append(Change(action=action, kind=key[0], id=key[1]))
    return changes
