"""The operations and resources that a key which is limited to cameras or spaces may access."""

from dataclasses import replace

from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.operation import Operation
from crowdgauge.config import AlertRule, Camera, Site, Space
from crowdgauge.config.space_members import SpaceResolver
from crowdgauge.store.keys import ApiKey

SPACE_SCOPED_OPERATIONS = frozenset(
    {
        "AcknowledgeAlert",
        "CorrectSpace",
        "CreateAlertRule",
        "DeleteAlertRule",
        "ExportHistory",
        "ExportReport",
        "GetAlert",
        "GetAlertRule",
        "GetHistory",
        "GetOwnKey",
        "GetReport",
        "GetSite",
        "GetSpace",
        "GetSpaceState",
        "ListAlertRules",
        "ListAlertSnapshots",
        "ListAlerts",
        "ListCameras",
        "ListEvents",
        "ListSeries",
        "ListSpaces",
        "ListStates",
        "PatchAlertRule",
        "PatchSpace",
        "UpdateAlertRule",
        "UpdateSpace",
        "WatchEvents",
        "WatchStates",
    }
)
"""The allowlist of operations in which a key's `spaces` grant access."""

# The other fields select what a space counts, so changing them could expose another camera.
_SPACE_SETTINGS = {"name", "capacity", "reset_at", "labels"}


def restrict_key(key: ApiKey, operation: Operation) -> ApiKey:
    """Return `key` with the scope that applies in `operation`, or raise `ApiError` if none does."""
    if not key.is_limited:
        return key
    if operation.name not in SPACE_SCOPED_OPERATIONS:
        key = replace(key, spaces=())
    if operation.requires_site_scope:
        message = f"{operation.name} requires a key that is not limited to cameras or spaces"
        raise ApiError(ErrorReason.FORBIDDEN, message)
    if not key.is_limited:
        message = f"{operation.name} is not available to a key that is limited to spaces"
        raise ApiError(ErrorReason.FORBIDDEN, message)
    return key


def can_access(key: ApiKey, resource: object, site: Site) -> bool:
    """A limited key covers its cameras and spaces, spaces of only its cameras, and their rules.

    A space does not grant access to its cameras, which may also see another space.
    """
    if not key.is_limited:
        return True
    if isinstance(resource, AlertRule):
        if resource.camera:
            return resource.camera in key.cameras
        resource = _find_space(site, resource.space)
    if isinstance(resource, Space):
        return resource.id in key.spaces or _uses_only_own_cameras(key, resource, site)
    return isinstance(resource, Camera) and resource.id in key.cameras


def can_save(key: ApiKey, resource: object, site: Site) -> bool:
    """Like `can_access`, but a space's members can change only to those of the key's cameras."""
    if not (key.is_limited and isinstance(resource, Space)):
        return can_access(key, resource, site)
    if _uses_only_own_cameras(key, resource, site):
        return True
    old_space = _find_space(site, resource.id)
    return (
        resource.id in key.spaces
        and old_space is not None
        and old_space.model_dump(exclude=_SPACE_SETTINGS)
        == resource.model_dump(exclude=_SPACE_SETTINGS)
    )


def create_scope_error(field_name: str) -> ApiError:
    message = "this key is limited to other cameras or spaces"
    return ApiError(ErrorReason.FORBIDDEN, message, field_name)


def _find_space(site: Site, space_id: str | None) -> Space | None:
    return next((space for space in site.spaces if space.id == space_id), None)


def _uses_only_own_cameras(key: ApiKey, space: Space, site: Site) -> bool:
    camera_ids = SpaceResolver(site.cameras, site.spaces).resolve_members(space).camera_ids
    return bool(camera_ids) and camera_ids.issubset(key.cameras)
