"""Reads the current state of every camera and space, for the live view."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from crowdgauge.config import Site
from crowdgauge.schemas.state_builder import CommittedState, StateBuilder
from crowdgauge.schemas.states import SpaceState
from crowdgauge.store.config_cache import ConfigCache
from crowdgauge.store.database import Database
from crowdgauge.transport.base import Transport
from crowdgauge.transport.state import CameraState
from crowdgauge.vision.frame import Frame

type LineTotals = Mapping[str, Mapping[str, int]]
"""Committed crossing counts, by line id and then by direction."""


@dataclass(frozen=True, slots=True)
class SiteStatus:
    """Each mapping is keyed by camera id or space id."""

    site: Site
    camera_states: Mapping[str, CameraState]
    line_totals: Mapping[str, LineTotals]
    space_states: Mapping[str, SpaceState]


class SiteStatusReader:
    """Its methods raise `StoreUnavailableError` while the database is unavailable."""

    def __init__(self, database: Database, transport: Transport[Frame]) -> None:
        self._database = database
        self._transport = transport
        self._config_cache = ConfigCache(database)

    def read_site(self) -> Site:
        return self._config_cache.refresh().site

    def read_status(self) -> SiteStatus:
        site, now = self.read_site(), time.time()
        with self._database.read() as connection:
            committed_state = CommittedState.read(connection, site)
        published_states = self._transport.get_states(camera.id for camera in site.cameras)
        bodies = {camera_id: state.body for camera_id, state in published_states.items()}
        builder = StateBuilder(committed_state, {})
        return SiteStatus(
            site,
            {camera.id: CameraState.decode(bodies.get(camera.id), now) for camera in site.cameras},
            committed_state.line_totals_by_camera,
            {space.id: builder.get_space_state(space) for space in site.spaces},
        )
