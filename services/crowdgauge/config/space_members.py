"""Resolves a space to the doors, zones and floor regions in it, through any nested spaces."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from crowdgauge.config.camera import Camera
from crowdgauge.config.fields import create_field_error
from crowdgauge.config.spaces import Space, SpaceZone

MAX_NESTING_DEPTH = 8


@dataclass(frozen=True, slots=True)
class SpaceMembers:
    """What a space is counted from. A space without `spaces` is its own only leaf.

    Attributes:
        door_spaces: The leaves that have doors.
        floor_spaces: The leaves that are a floor, or a polygon on it.
        zones: The zones of the other leaves, each once.
        camera_ids: The cameras of those doors and zones, and every camera on those floors.
    """

    door_spaces: tuple[Space, ...]
    floor_spaces: tuple[Space, ...]
    zones: tuple[SpaceZone, ...]
    camera_ids: frozenset[str]


class SpaceResolver:
    """Resolves spaces against a site's `cameras` and `spaces`."""

    def __init__(self, cameras: Iterable[Camera], spaces: Iterable[Space]) -> None:
        self._all_cameras, self._all_spaces = cameras, spaces

    # The indexes are lazy, because a space of doors or zones needs neither.
    @cached_property
    def _spaces(self) -> dict[str, Space]:
        return {space.id: space for space in self._all_spaces}

    @cached_property
    def _camera_ids_by_floor(self) -> defaultdict[str | None, list[str]]:
        camera_ids: defaultdict[str | None, list[str]] = defaultdict(list)
        for camera in self._all_cameras:
            camera_ids[camera.floor].append(camera.id)
        return camera_ids

    def resolve_members(self, space: Space) -> SpaceMembers:
        """Return the members of `space`, which need not be in the site. Unknown ids are skipped."""
        leaves = [space]
        descendants = self._list_descendants(space)[0] if space.spaces else []
        leaves += [descendant for descendant in descendants if not descendant.spaces]
        floor_spaces = tuple(leaf for leaf in leaves if leaf.floor)
        zones = tuple(dict.fromkeys(zone for leaf in leaves for zone in leaf.zones))
        camera_ids = {door.camera for leaf in leaves for door in leaf.doors}
        camera_ids.update(zone.camera for zone in zones)
        for leaf in floor_spaces:
            camera_ids.update(self._camera_ids_by_floor[leaf.floor])
        door_spaces = tuple(leaf for leaf in leaves if leaf.doors)
        return SpaceMembers(door_spaces, floor_spaces, zones, frozenset(camera_ids))

    def check_nesting(self, space: Space, *field_path: str | int) -> None:
        """Raise a field error for a cycle, a space that would count twice, or excessive depth."""
        if error_message := self._list_descendants(space)[1]:
            raise create_field_error(error_message, *field_path)

    def _list_descendants(self, space: Space) -> tuple[list[Space], str | None]:
        """Return the spaces inside `space`, each once, and why the nesting is invalid, or None."""
        descendants: dict[str, Space] = {}
        error_message, parents = None, [space]
        for _ in range(MAX_NESTING_DEPTH):
            child_ids = [child_id for parent in parents for child_id in parent.spaces]
            parents = []
            for child_id in child_ids:
                if child_id == space.id:
                    error_message = f"{child_id!r} would contain itself; remove it from the cycle"
                elif child_id in descendants:
                    error_message = error_message or (
                        f"{child_id!r} is included twice and would count twice; remove one"
                    )
                elif child := self._spaces.get(child_id):
                    descendants[child_id] = child
                    parents.append(child)
        if not error_message and any(parent.spaces for parent in parents):
            error_message = f"spaces nest at most {MAX_NESTING_DEPTH} levels deep"
        return list(descendants.values()), error_message
