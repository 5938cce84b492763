"""Explains, by display name, which spaces and alert rules prevent a removal."""

from collections.abc import Iterator

from crowdgauge.api.auth.scope import can_access
from crowdgauge.config import AlertRule, Camera, Line, Site, Space, Zone
from crowdgauge.store.keys import ApiKey

MAX_LISTED_DEPENDENTS = 5
_KIND_LABELS = {
    Camera: "camera",
    Zone: "zone",
    Line: "line",
    Space: "space",
    AlertRule: "alert rule",
}

type _Named = Camera | Zone | Line | Space | AlertRule
type _Reference = tuple[str, ...]
"""A kind and an id. A zone or a line has its camera's id before its own."""


def describe_dependents(
    key: ApiKey, site: Site, old_resource: object, new_resource: object = None
) -> str | None:
    """Describe the first item of `old_resource` that is in use and that `new_resource` lacks."""
    kept_items = dict(_list_items(new_resource))
    removed_items = [pair for pair in _list_items(old_resource) if pair[0] not in kept_items]
    users: list[Space | AlertRule] = [*site.spaces, *site.alerts]
    references_by_user = [(user, set(_list_references(user))) for user in users]
    for reference, item in removed_items:
        if dependents := [user for user, used in references_by_user if reference in used]:
            names = [_describe(user) for user in dependents if can_access(key, user, site)]
            names = names[:MAX_LISTED_DEPENDENTS]
            if unlisted_count := len(dependents) - len(names):
                names.append(f"{unlisted_count} more" if names else "a space or an alert rule")
            pronoun = "that" if len(dependents) == 1 else "those"
            return (
                f"{_describe(item)} is used by {' and '.join(names)}; "
                f"edit or remove {pronoun} first"
            )
    return None


def _describe(item: _Named) -> str:
    kind_label = next(label for kind, label in _KIND_LABELS.items() if isinstance(item, kind))
    return f"the {kind_label} {item.name or item.id!r}"


def _list_items(resource: object) -> Iterator[tuple[_Reference, _Named]]:
    if isinstance(resource, Space):
        yield ("space", resource.id), resource
    elif isinstance(resource, Camera):
        yield ("camera", resource.id), resource
        yield from ((("zone", resource.id, zone.id), zone) for zone in resource.zones)
        yield from ((("line", resource.id, line.id), line) for line in resource.lines)


def _list_references(user: Space | AlertRule) -> Iterator[_Reference]:
    if isinstance(user, AlertRule):
        camera_id = user.camera or ""
        yield from (("space", user.space or ""), ("camera", camera_id))
        yield from (("zone", camera_id, user.zone or ""), ("line", camera_id, user.line or ""))
        return
    yield from (("space", space_id) for space_id in user.spaces)
    for door in user.doors:
        yield from (("camera", door.camera), ("line", door.camera, door.line))
    for member in user.zones:
        yield from (("camera", member.camera), ("zone", member.camera, member.zone))
