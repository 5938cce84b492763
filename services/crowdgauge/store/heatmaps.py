"""Heatmaps: one grid of person-seconds per camera and hour."""

import math
import zlib
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from crowdgauge.analytics.heatmap import GRID_COLUMNS, GRID_ROWS, create_empty_grid
from crowdgauge.store.database import build_upsert
from crowdgauge.store.tables import heatmaps

Grid = NDArray[np.floating]


def add_heatmaps(connection: Connection, grids: Mapping[tuple[str, int], Grid]) -> None:
    """Add `grids`, by camera id and hour. Only a camera's owner may call it, in its commit."""
    if not grids:
        return
    totals = dict(grids)
    query = select(heatmaps).where(
        heatmaps.c.camera_id.in_({camera_id for camera_id, _ in grids}),
        heatmaps.c.start.in_({start for _, start in grids}),
    )
    for camera_id, start, encoded_grid in connection.execute(query).all():
        if (camera_id, start) in grids:
            totals[camera_id, start] = grids[camera_id, start] + _decode_grid(encoded_grid)
    statement = build_upsert(connection, heatmaps)
    connection.execute(
        statement.on_conflict_do_update(
            index_elements=["camera_id", "start"], set_={"grid": statement.excluded.grid}
        ),
        [
            {"camera_id": key[0], "start": key[1], "grid": _encode_grid(grid)}
            for key, grid in totals.items()
        ],
    )


def read_heatmap(connection: Connection, camera_id: str, since: float, until: float) -> Grid | None:
    """Return the sum of the hours that start in [`since`, `until`), or None if none is stored."""
    query = select(heatmaps.c.grid).where(
        heatmaps.c.camera_id == camera_id,
        heatmaps.c.start >= math.ceil(since),
        heatmaps.c.start < math.ceil(until),
    )
    encoded_grids = connection.scalars(query).all()
    return sum(map(_decode_grid, encoded_grids), create_empty_grid()) if encoded_grids else None


def _encode_grid(grid: Grid) -> bytes:
    return zlib.compress(grid.astype("<f4").tobytes(), level=1)


def _decode_grid(encoded_grid: bytes) -> Grid:
    return np.frombuffer(zlib.decompress(encoded_grid), "<f4").reshape(GRID_ROWS, GRID_COLUMNS)
