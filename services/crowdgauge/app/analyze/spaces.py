"""Counts the spaces that need no camera but that of the recording."""

from crowdgauge.analytics.floors.fusion import FloorFuser, FusedPeople
from crowdgauge.analytics.floors.observations import FloorProjector, is_sample_due
from crowdgauge.analytics.occupancy import SpaceCounter, SpaceReading
from crowdgauge.analytics.results import Counts
from crowdgauge.analytics.space_sampler import SpaceSampler
from crowdgauge.analytics.zone_overlaps import ZoneCounts
from crowdgauge.config import Camera, Site, Space


class RecordingSpaces:
    """Advances those spaces with each frame of `camera`.

    Attributes:
        spaces: Every space that uses the camera, also with others.
    """

    def __init__(self, site: Site, camera: Camera) -> None:
        self._camera = camera
        self._members = members = site.resolve_space_members()
        self.spaces = [space for space in site.spaces if camera.id in members[space.id].camera_ids]
        own_spaces = [space for space in self.spaces if not self.list_other_cameras(space)]
        # Spaces with doors come first, since others may contain them.
        self._counters = {
            space.id: SpaceCounter(
                space, site.alerts, site.timezone, camera_ids=members[space.id].camera_ids
            )
            for space in sorted(own_spaces, key=lambda space: not space.doors)
        }
        self._fusers = {camera.floor: FloorFuser([camera])} if camera.floor and own_spaces else {}
        self._samplers = {
            space.id: SpaceSampler(space, members[space.id], {camera.id: camera}, self._fusers)
            for space in own_spaces
            if not space.doors
        }

    def list_other_cameras(self, space: Space) -> list[str]:
        return sorted(self._members[space.id].camera_ids - {self._camera.id})

    def advance_spaces(self, counts: Counts, has_scene: bool) -> dict[str, SpaceReading]:
        """Apply the next frame. Return the readings of the countable spaces, by space id."""
        readings: dict[str, SpaceReading] = {}
        camera_id, zone_counts, floors = self._camera.id, {}, {}
        if self._samplers:
            zone_counts = {camera_id: ZoneCounts.from_counts(counts)}
            floors = self._fuse_floor(counts)
        for space_id, counter in self._counters.items():
            sampler = self._samplers.get(space_id)
            readings[space_id] = counter.advance(
                counts.time,
                [(camera_id, crossing) for crossing in counts.crossings],
                sample=sampler.sample_space(zone_counts, floors, readings) if sampler else None,
                blind_cameras=() if has_scene else (camera_id,),
            )
            counter.drain_rollups()  # They are unused here, and would grow without bound.
        return readings

    def _fuse_floor(self, counts: Counts) -> dict[str, FusedPeople]:
        floors = {}
        for floor_id, fuser in self._fusers.items():
            people = fuser.state.people
            if people is None or is_sample_due(people.time, counts.time):
                sample = FloorProjector(self._camera).create_sample(counts.time, counts.tracks)
                people = fuser.fuse_samples(counts.time, {self._camera.id: [sample]})
            floors[floor_id] = people
        return floors
