"""The part of a space that lies on one floor, and its count and density."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from crowdgauge.analytics.floors.coverage import project_zone
from crowdgauge.analytics.floors.fusion import FloorFuser, FusedPeople
from crowdgauge.config import Space, SpaceZone

MIN_COMPLETE_RATIO = 0.98
"""The count is complete while the working cameras see this ratio of what all cameras see."""


class RegionReading(NamedTuple):
    """One region at one time.

    Attributes:
        observed_area_m2: The part of the region that working cameras see.
        peak_at: The floor position of `peak_density`, or None without people.
    """

    person_count: int
    observed_area_m2: float
    is_complete: bool
    peak_density: float
    peak_at: tuple[float, float] | None


class _View(NamedTuple):
    """The region as `camera_ids` see it. Only people inside `counted_geometry` count."""

    camera_ids: frozenset[str]
    counted_geometry: shapely.Geometry
    observed_area_m2: float


class FloorRegion:
    """The union of `zones` and `floor_spaces`, all of which are on `fuser`'s floor.

    Attributes:
        camera_ids: The cameras that see any of it.
        area_m2: Its area. That of a whole floor is what the floor's cameras see.
    """

    def __init__(
        self, fuser: FloorFuser, zones: Sequence[SpaceZone], floor_spaces: Sequence[Space]
    ) -> None:
        self._coverages = fuser.coverages
        zone_keys = {(member.camera, member.zone) for member in zones}
        self._zones = [
            (camera.id, project_zone(camera, zone))
            for camera in fuser.cameras
            for zone in camera.zones
            if (camera.id, zone.id) in zone_keys
        ]
        self._is_whole_floor = any(not space.polygon for space in floor_spaces)
        polygons = [shapely.Polygon(space.polygon) for space in floor_spaces if space.polygon]
        if self._is_whole_floor:
            polygons += self._coverages.values()
        self._polygon = shapely.union_all(polygons)
        self.camera_ids = frozenset(
            [member.camera for member in zones]
            + [key for key, seen in self._coverages.items() if seen.intersects(self._polygon)]
        )
        self._camera_mask = fuser.get_camera_mask(self.camera_ids)
        self._view = self._create_view(self.camera_ids)
        self._max_observed_area_m2 = self._view.observed_area_m2
        self.area_m2: float = self._view.counted_geometry.area

    def measure_people(self, people: FusedPeople) -> RegionReading:
        if (
            working_ids := self.camera_ids.intersection(people.working_cameras)
        ) != self._view.camera_ids:
            self._view = self._create_view(working_ids)
        view = self._view
        is_inside = (people.camera_masks & self._camera_mask).any(axis=0)
        if not self._is_whole_floor:
            # The offset assigns a position on an edge that two regions share to exactly one.
            is_inside &= shapely.contains_xy(view.counted_geometry, *(people.positions.T + 1e-6))
        is_complete = view.observed_area_m2 >= MIN_COMPLETE_RATIO * self._max_observed_area_m2
        if not (count := int(np.count_nonzero(is_inside))):
            return RegionReading(0, view.observed_area_m2, is_complete, 0.0, None)
        peak_index = (people.local_densities * is_inside).argmax()
        x, y = people.positions[peak_index].round(2).tolist()
        peak_density = float(people.local_densities[peak_index])
        return RegionReading(count, view.observed_area_m2, is_complete, peak_density, (x, y))

    def _create_view(self, camera_ids: frozenset[str]) -> _View:
        # A camera's coverage may pass through walls, so only its own zones replace another's.
        zones = [polygon for camera_id, polygon in self._zones if camera_id in camera_ids]
        coverage = shapely.union_all([self._coverages[key] for key in sorted(camera_ids)])
        observed_geometry = shapely.union_all([*zones, self._polygon.intersection(coverage)])
        counted_geometry = shapely.union_all([*zones, self._polygon])
        shapely.prepare(counted_geometry)
        return _View(camera_ids, counted_geometry, observed_geometry.area)
