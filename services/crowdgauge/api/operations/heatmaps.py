"""Heatmaps of the time that people spent at each position."""

import time
from datetime import datetime

import numpy as np

from crowdgauge.analytics.heatmap import GRID_COLUMNS, GRID_ROWS, create_empty_grid
from crowdgauge.analytics.rollups import get_period_bounds
from crowdgauge.api.context import CallContext
from crowdgauge.api.fields import Timestamp, resolve_time_range
from crowdgauge.api.operation import Document, define_operation
from crowdgauge.config.fields import ConfigModel, Id
from crowdgauge.rendering.heatmap import render_png
from crowdgauge.schemas.base import ResponseModel
from crowdgauge.store.heatmaps import read_heatmap
from crowdgauge.store.history import read_history
from crowdgauge.store.series import Series

_DAY_SECONDS = 86_400
_HEATMAP_PATH = "/v1/cameras/{camera_id}/heatmap"


class HeatmapQuery(ConfigModel):
    """Selects a camera and a time range."""

    camera_id: Id
    since: Timestamp = None
    """Defaults to 1 day before `until`."""
    until: Timestamp = None
    """Defaults to now."""


class Heatmap(ResponseModel):
    """Person-seconds on a grid over the frame."""

    camera_id: str
    since: datetime
    """The requested range, expanded to whole hours and clamped to the retention period."""
    until: datetime
    observed: float
    """The observed fraction of the range, 0 to 1."""
    rows: int = GRID_ROWS
    columns: int = GRID_COLUMNS
    person_seconds: list[float]
    """Row-major, from the top left. Empty if nothing was observed."""


@define_operation(f"GET {_HEATMAP_PATH}", "viewer", is_cpu_intensive=True)
def get_heatmap(call: CallContext, query: HeatmapQuery) -> Heatmap:
    """Read a camera's heatmap as a grid."""
    config, now = call.cache.read_config(), time.time()
    camera, timezone = call.get_camera(config, query.camera_id), config.site.timezone
    since, until = resolve_time_range(query.since, query.until, timezone, _DAY_SECONDS)
    retention_start_time = now - config.site.retention.heatmaps_days * _DAY_SECONDS
    since = max(
        get_period_bounds(since, "hour", timezone)[0],
        get_period_bounds(retention_start_time, "hour", timezone)[1],
    )
    until = max(since, min(now, get_period_bounds(until - 1e-3, "hour", timezone)[1]))
    series = Series("camera", camera.id, camera.id)
    with call.open_read_transaction() as connection:
        hourly_points = read_history(connection, series, "hour", since, until, timezone, now)
        grid = read_heatmap(connection, camera.id, since, until)
    observed_seconds = sum(
        point.observed * (min(point.end, now) - point.start) for point in hourly_points
    )
    if grid is None and observed_seconds:
        grid = create_empty_grid()
    observed_ratio = min(1.0, observed_seconds / (until - since)) if observed_seconds else 0.0
    return Heatmap.model_validate(
        {
            "camera_id": camera.id,
            "since": since,
            "until": until,
            "observed": observed_ratio,
            "person_seconds": [] if grid is None else grid.round(2).ravel().tolist(),
        }
    )


@define_operation(
    f"GET {_HEATMAP_PATH}.png", "viewer", media_type="image/png", is_cpu_intensive=True
)
def render_heatmap(call: CallContext, query: HeatmapQuery) -> Document:
    """Render a camera's heatmap as a PNG overlay, transparent where the value is 0."""
    cells = get_heatmap.handler(call, query).person_seconds
    grid = np.reshape(cells, (GRID_ROWS, GRID_COLUMNS)) if cells else create_empty_grid()
    return Document(content_type="image/png", data=render_png(grid))
