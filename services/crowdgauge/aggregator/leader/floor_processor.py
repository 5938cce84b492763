"""Decides when each floor is fused, and holds the latest results. No I/O, and no clock."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from crowdgauge.analytics.floors.fusion import (
    FloorFuser,
    FloorFuserState,
    FusedPeople,
    group_cameras_by_floor,
)
from crowdgauge.analytics.floors.observations import FloorSample
from crowdgauge.config import Site
from crowdgauge.store.summaries import FloorSummary

STEP_SECONDS = 0.5
"""Floors are fused at multiples of this time, whenever the leader happens to run."""
MAX_STEP_COUNT = 4
"""After a longer pause, only the latest steps are fused."""
MAX_WAIT_SECONDS = 3.0
"""A camera that is committed this far behind another is not awaited, as during its failover."""


class FusionRequest(NamedTuple):
    """Fusing `floor_id` at `times` needs the samples of `camera_ids` from `since` to `until`."""

    floor_id: str
    times: list[float]
    camera_ids: Collection[str]
    since: float
    until: float


class FloorProcessor:
    """Fuses every floor that has a camera. All mappings are by floor id.

    Args:
        states: The result of `get_states` to resume from.
    """

    def __init__(self, site: Site, states: Mapping[str, FloorFuserState]) -> None:
        self.fusers = {
            floor_id: FloorFuser(cameras, states.get(floor_id))
            for floor_id, cameras in group_cameras_by_floor(site.cameras).items()
        }

    def reconfigure(self, site: Site) -> None:
        old_fusers, self.fusers = self.fusers, {}
        for floor_id, cameras in group_cameras_by_floor(site.cameras).items():
            fuser = old_fusers.get(floor_id)
            if fuser is None or fuser.cameras != cameras:
                fuser = FloorFuser(cameras, fuser.state if fuser else None)
            self.fusers[floor_id] = fuser

    def get_states(self) -> dict[str, FloorFuserState]:
        return {floor_id: fuser.state for floor_id, fuser in self.fusers.items()}

    def get_people(self) -> dict[str, FusedPeople]:
        return {key: state.people for key, state in self.get_states().items() if state.people}

    def create_summaries(self) -> dict[str, FloorSummary]:
        return {
            floor_id: FloorSummary(
                people.time,
                np.c_[people.ids, people.positions, people.local_densities].round(2).tolist(),
                people.working_cameras,
                self.fusers[floor_id].state.delays_seconds,
            )
            for floor_id, people in self.get_people().items()
        }

    def list_requests(self, online_times: Mapping[str, float], now: float) -> list[FusionRequest]:
        """Return a request for each floor whose cameras have advanced, or that has no result.

        Args:
            online_times: The watermark of each camera that is online, by camera id.
        """
        requests = []
        for floor_id, fuser in self.fusers.items():
            camera_ids = fuser.coverages.keys()
            watermarks = [online_times[camera_id] for camera_id in camera_ids & online_times.keys()]
            min_awaited_time = min(max(watermarks, default=now), now) - MAX_WAIT_SECONDS
            watermark = min([now, *(time for time in watermarks if time >= min_awaited_time)])
            last_time = watermark // STEP_SECONDS * STEP_SECONDS
            times = [last_time - STEP_SECONDS * age for age in reversed(range(MAX_STEP_COUNT))]
            # A result is later than `now` only if the clock was set back.
            if (people := fuser.state.people) and people.time <= now:
                times = [time for time in times if time > people.time]
            if times:
                window = fuser.get_sample_window(times[0], last_time)
                requests.append(FusionRequest(floor_id, times, camera_ids, *window))
        return requests

    def apply_samples(
        self, request: FusionRequest, samples: Mapping[str, Sequence[FloorSample]]
    ) -> None:
        for time in request.times:
            self.fusers[request.floor_id].fuse_samples(time, samples)
