"""Folds a space that has no doors of its own, from its members' latest committed results."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from crowdgauge.aggregator.leader.blind_intervals import BlindInterval, split_zone_steps
from crowdgauge.analytics.floors.fusion import FusedPeople
from crowdgauge.analytics.occupancy import SpaceCounter
from crowdgauge.analytics.overlap_detector import OverlapDetector, OverlapState
from crowdgauge.analytics.results import AlertChange
from crowdgauge.analytics.space_sampler import SpaceSampler
from crowdgauge.analytics.zone_overlaps import ZoneCounts
from crowdgauge.store.summaries import SpaceState

MAX_LISTED_OVERLAPS = 20


class CommittedResults(NamedTuple):
    """The latest committed results of the site.

    Attributes:
        online_times: The watermark of each camera that is online, by camera id.
        zone_counts: Of the same cameras.
        blind_intervals: By camera id, for every camera.
        floors: By floor id.
        door_states: By space id, for every space with doors.
    """

    online_times: Mapping[str, float]
    zone_counts: Mapping[str, ZoneCounts]
    blind_intervals: Mapping[str, Sequence[BlindInterval]]
    floors: Mapping[str, FusedPeople]
    door_states: Mapping[str, SpaceState]


class SampledSpace:
    """One space's sampler, and its check for overlaps that it cannot remove.

    Args:
        overlap_state: The previous `overlap_state`, to resume from.
    """

    def __init__(self, sampler: SpaceSampler, overlap_state: OverlapState | None) -> None:
        self._sampler = sampler
        camera_ids = sorted(sampler.zone_ids_by_camera)
        self._overlap_detector = (
            OverlapDetector(camera_ids, overlap_state) if len(camera_ids) > 1 else None
        )

    @property
    def overlap_state(self) -> OverlapState | None:
        return self._overlap_detector.state if self._overlap_detector else None

    def fold_results(
        self, counter: SpaceCounter, results: CommittedResults, since: float | None, now: float
    ) -> tuple[SpaceState, list[AlertChange]]:
        """Advance `counter` from `since`, which is None for a new space, to its slowest member."""
        camera_ids = self._sampler.zone_ids_by_camera.keys()
        until = self._get_watermark(results, now)
        since = until if since is None else since
        until = max(since, until)
        intervals = list(chain.from_iterable(map(results.blind_intervals.__getitem__, camera_ids)))
        steps = split_zone_steps(intervals, since, until)
        zone_counts = {
            camera_id: results.zone_counts[camera_id]
            for camera_id in camera_ids - steps[-1].blind_cameras
            if camera_id in results.zone_counts
        }
        sample = self._sampler.sample_space(zone_counts, results.floors, results.door_states)
        readings = [
            counter.advance(until, sample=sample, blind_cameras=step.blind_cameras)
            for step in steps
        ]
        detector = self._overlap_detector
        if detector and until > since:
            detector.add_counts(until, sample.camera_counts)
        state = SpaceState(
            time=readings[-1].time,
            occupancy=readings[-1].occupancy,
            blind_cameras=tuple(sorted(sample.blind_cameras)),
            floor_reading=sample.floor_reading,
            overlapping_cameras=detector.list_overlapping_pairs()[:MAX_LISTED_OVERLAPS]
            if detector
            else (),
            unseen_spaces=self._sampler.unseen_space_ids,
        )
        return state, [change for reading in readings for change in reading.alerts]

    def _get_watermark(self, results: CommittedResults, now: float) -> float:
        """Return the time of the slowest member. A blind member has nothing to await."""
        sampler, times = self._sampler, [now]
        times += (results.online_times.get(key, now) for key in sampler.zone_ids_by_camera)
        times += (results.floors[floor_id].time for floor_id in sampler.regions)
        door_states = (results.door_states[leaf.id] for leaf in sampler.members.door_spaces)
        times += (state.time or now for state in door_states if not state.blind_cameras)
        return min(times)
