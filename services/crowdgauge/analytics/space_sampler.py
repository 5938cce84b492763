"""Measures a space that has no doors of its own: from zones, floors and the spaces inside it."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import shapely

from crowdgauge.analytics.density import get_level_of_service
from crowdgauge.analytics.floors.fusion import FloorFuser, FusedPeople
from crowdgauge.analytics.floors.regions import FloorRegion, RegionReading
from crowdgauge.analytics.zone_overlaps import ZoneCounts
from crowdgauge.config import Camera, Space, SpaceZone
from crowdgauge.config.space_members import SpaceMembers


class DoorReading(Protocol):
    """The latest reading of a space with doors."""

    @property
    def occupancy(self) -> int | None: ...

    @property
    def blind_cameras(self) -> Collection[str]: ...


@dataclass(frozen=True, slots=True)
class FloorReading:
    """The measurements of a space that lies wholly on floors.

    Attributes:
        coverage: The ratio of its area that working cameras see.
        density: Persons/m² of that part. It and the fields below are None if `coverage` is 0.
        peak_at: The floor position of `peak_density`, in metres.
    """

    coverage: float
    density: float | None = None
    level_of_service: str | None = None
    peak_density: float | None = None
    peak_at: tuple[float, float] | None = None


class SpaceSample(NamedTuple):
    """A space at one time.

    Attributes:
        occupancy: The people in its observed parts, or None if no part is observed.
        blind_cameras: Its cameras that do not count.
        uncovered_cameras: Those of `blind_cameras` for which no working camera stands in.
        camera_counts: The count that each working camera without a floor contributes.
    """

    occupancy: int | None
    blind_cameras: frozenset[str]
    uncovered_cameras: frozenset[str]
    camera_counts: dict[str, int]
    floor_reading: FloorReading | None


class SpaceSampler:
    """Counts the union of a space's members, so that nobody in two of them counts twice.

    Args:
        cameras: The site's, by id.
        fusers: By floor id, for each floor that has a camera.

    Attributes:
        zone_ids_by_camera: The zones of its cameras that have no floor.
        regions: Its part of each floor, by floor id.
        unseen_space_ids: Its floor spaces that no camera's view reaches.
    """

    def __init__(
        self,
        space: Space,
        members: SpaceMembers,
        cameras: Mapping[str, Camera],
        fusers: Mapping[str, FloorFuser],
    ) -> None:
        self.members = members
        self._kind = space.kind or "walkway"
        self.zone_ids_by_camera: dict[str, set[str]] = {}
        zones_by_floor: defaultdict[str, list[SpaceZone]] = defaultdict(list)
        for member in members.zones:
            if floor_id := cameras[member.camera].floor:
                zones_by_floor[floor_id].append(member)
            else:
                self.zone_ids_by_camera.setdefault(member.camera, set()).add(member.zone)
        floor_ids = zones_by_floor.keys() | {leaf.floor for leaf in members.floor_spaces}
        self.regions = {
            floor_id: FloorRegion(
                fusers[floor_id],
                zones_by_floor[floor_id],
                [leaf for leaf in members.floor_spaces if leaf.floor == floor_id],
            )
            for floor_id in sorted(fusers.keys() & floor_ids)
        }
        self.unseen_space_ids = [
            leaf.id for leaf in members.floor_spaces if not _is_in_view(leaf, fusers)
        ]

    def sample_space(
        self,
        zone_counts: Mapping[str, ZoneCounts],
        floors: Mapping[str, FusedPeople],
        door_readings: Mapping[str, DoorReading],
    ) -> SpaceSample:
        """Measure the space.

        Args:
            zone_counts: By camera id. A missing camera is blind.
            floors: By floor id, for each of `regions`.
            door_readings: By space id, for each of `members.door_spaces`.
        """
        camera_counts = {
            camera_id: count
            for camera_id, zone_ids in self.zone_ids_by_camera.items()
            if camera_id in zone_counts
            and (count := zone_counts[camera_id].count_people(zone_ids)) is not None
        }
        counts: list[int | None] = [*camera_counts.values()]
        uncovered_ids = self.zone_ids_by_camera.keys() - camera_counts.keys()
        for leaf in self.members.door_spaces:
            counts.append(door_readings[leaf.id].occupancy)
            uncovered_ids.update(door_readings[leaf.id].blind_cameras)
        blind_ids, readings = set(uncovered_ids), []
        for floor_id, region in self.regions.items():
            readings.append(reading := region.measure_people(floors[floor_id]))
            counts.append(reading.person_count if reading.observed_area_m2 else None)
            region_blind_ids = region.camera_ids.difference(floors[floor_id].working_cameras)
            blind_ids |= region_blind_ids
            if not reading.is_complete:
                uncovered_ids |= region_blind_ids
        known_counts = [count for count in counts if count is not None]
        is_on_floors = not (self.zone_ids_by_camera or self.members.door_spaces)
        return SpaceSample(
            sum(known_counts) if known_counts else None,
            frozenset(blind_ids),
            frozenset(uncovered_ids),
            camera_counts,
            self._combine_readings(readings) if is_on_floors else None,
        )

    def _combine_readings(self, readings: list[RegionReading]) -> FloorReading:
        readings = [reading for reading in readings if reading.observed_area_m2]
        if not readings:
            return FloorReading(0.0)
        observed_area_m2 = sum(reading.observed_area_m2 for reading in readings)
        density = sum(reading.person_count for reading in readings) / observed_area_m2
        peak = max(readings, key=lambda reading: reading.peak_density)
        return FloorReading(
            round(observed_area_m2 / sum(region.area_m2 for region in self.regions.values()), 3),
            density,
            get_level_of_service(density, self._kind),
            max(peak.peak_density, density),
            peak.peak_at if len(self.regions) == 1 else None,
        )


def _is_in_view(floor_space: Space, fusers: Mapping[str, FloorFuser]) -> bool:
    if (fuser := fusers.get(floor_space.floor or "")) is None:
        return False
    polygon = shapely.Polygon(floor_space.polygon or None)
    return polygon.is_empty or any(map(polygon.intersects, fuser.coverages.values()))
