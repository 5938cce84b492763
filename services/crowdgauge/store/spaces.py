"""The spaces' and floors' committed states."""

import math
from collections.abc import Collection, Iterable

from sqlalchemy import Connection

from crowdgauge.analytics.counter import GAP_FRAMES
from crowdgauge.config import Site
from crowdgauge.store.checkpoints import read_progress
from crowdgauge.store.summaries import FloorSummary, SiteSummary, SpaceState

SITE_LEASE_NAME = "site"
"""The name of the site's lease and checkpoint."""

MAX_COMMIT_DELAY_SECONDS = 6.0
"""The longest normal delay from a frame to the commit of its spaces."""


def read_space_states(connection: Connection, space_ids: Collection[str]) -> dict[str, SpaceState]:
    stored_states = _read_site_summary(connection).spaces if space_ids else {}
    return {space_id: stored_states.get(space_id, SpaceState()) for space_id in space_ids}


def read_floor_summaries(connection: Connection) -> dict[str, FloorSummary]:
    return _read_site_summary(connection).floors


def _read_site_summary(connection: Connection) -> SiteSummary:
    progress = read_progress(connection, "site").get(SITE_LEASE_NAME)
    return SiteSummary.from_dict(progress.summary if progress else {})


def get_max_age(frame_rates: Iterable[float]) -> float:
    """Return the age in seconds beyond which a result of cameras at `frame_rates` is stale."""
    return MAX_COMMIT_DELAY_SECONDS + GAP_FRAMES / min(frame_rates, default=math.inf)


def get_max_ages(site: Site) -> dict[str, float]:
    """Return, by space id, the age in seconds beyond which a committed occupancy is stale."""
    fps_by_camera = {camera.id: camera.fps for camera in site.cameras}
    return {
        space_id: get_max_age(fps_by_camera[camera_id] for camera_id in members.camera_ids)
        for space_id, members in site.resolve_space_members().items()
    }


def read_history_watermark(connection: Connection) -> int:
    """Return the Unix time before which the history of every camera and space is complete."""
    return _read_site_summary(connection).history_watermark
