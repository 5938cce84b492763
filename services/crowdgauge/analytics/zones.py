"""Zone membership, and each zone's count, density and speed."""

from typing import Any

import numpy as np
import shapely

from crowdgauge.analytics.density import compute_local_densities, get_level_of_service
from crowdgauge.config import Camera
from crowdgauge.tracking.track_arrays import BoolArray, FloatArray

ZoneFields = dict[str, Any]
"""A subset of the fields of a `ZoneReading`."""

FINITE_DIFFERENCE_SECONDS = 0.1
"""The time step for ground speeds. It is short enough for the homography to be locally linear."""


class ZoneMap:
    """A camera's zones and ground plane. It is stateless, so it serves both images and video."""

    def __init__(self, camera: Camera) -> None:
        self.zones = camera.zones
        self.ground_plane = camera.fit_ground_plane()
        self.areas_m2 = {zone.id: zone.area_m2 for zone in self.zones}
        for zone in self.zones:
            if self.ground_plane and zone.area_m2 is None:
                ground_polygon = self.ground_plane.project_polygon(zone.polygon)
                self.areas_m2[zone.id] = shapely.Polygon(ground_polygon).area
        polygons = [shapely.Polygon(zone.polygon) for zone in self.zones]
        self._polygons = np.array(polygons, dtype=object)[:, None]
        shapely.prepare(self._polygons)

    def compute_membership(self, positions: FloatArray) -> BoolArray:
        """Return (zones, n): whether each of the (n, 2) normalized `positions` is in each zone."""
        # The epsilon assigns a position on an edge that two zones share to exactly one of them.
        x, y = (positions + 1e-9).clip(1e-9, 1 - 1e-9).T
        is_inside: BoolArray = shapely.contains_xy(self._polygons, x, y)
        return is_inside

    def measure_zones(
        self, positions: FloatArray, is_inside: BoolArray, velocities: FloatArray | None = None
    ) -> list[ZoneFields]:
        """Return each zone's count and densities, and its mean speed if `velocities` is given.

        Args:
            positions: (n, 2), normalized.
            is_inside: (zones, n).
            velocities: (n, 2), in normalized units per second. NaN where unknown.
        """
        zone_fields: list[ZoneFields] = []
        for zone, count in zip(self.zones, is_inside.sum(axis=1).tolist(), strict=True):
            zone_fields.append({"count": count})
            if zone.kind == "queue" and not count:
                zone_fields[-1]["wait_seconds"] = 0.0
            if area_m2 := self.areas_m2[zone.id]:
                density = count / area_m2
                zone_fields[-1].update(
                    density=density, level_of_service=get_level_of_service(density, zone.kind)
                )
        if self.ground_plane and self.zones:
            positions_m = self.ground_plane.project_points(positions)
            _add_peak_densities(zone_fields, positions, positions_m, is_inside)
            if velocities is not None:
                next_positions = positions + FINITE_DIFFERENCE_SECONDS * velocities
                displacements_m = self.ground_plane.project_points(next_positions) - positions_m
                speeds_mps = np.hypot(*displacements_m.T) / FINITE_DIFFERENCE_SECONDS
                _add_mean_speeds(zone_fields, speeds_mps, is_inside)
        return zone_fields


def _add_peak_densities(
    zone_fields: list[ZoneFields],
    positions: FloatArray,
    positions_m: FloatArray,
    is_inside: BoolArray,
) -> None:
    is_on_ground = ~np.isnan(positions_m[:, 0])
    local_densities = np.zeros(len(positions_m))
    local_densities[is_on_ground] = compute_local_densities(positions_m[is_on_ground])
    for fields, is_member in zip(zone_fields, is_inside, strict=True):
        fields["peak_density"] = 0.0
        if fields["count"]:
            peak_index = (local_densities * is_member).argmax()
            # In a zone narrower than `LOCAL_RADIUS_M`, the mean density is the better estimate.
            fields["peak_density"] = max(float(local_densities[peak_index]), fields["density"])
            fields["peak_at"] = tuple(positions[peak_index].tolist())


def _add_mean_speeds(
    zone_fields: list[ZoneFields], speeds_mps: FloatArray, is_inside: BoolArray
) -> None:
    has_speed = ~np.isnan(speeds_mps)
    for fields, is_member in zip(zone_fields, is_inside & has_speed, strict=True):
        if member_count := np.count_nonzero(is_member):
            fields["speed_mps"] = float(speeds_mps[is_member].sum() / member_count)
