"""The part of a floor that each of its cameras sees."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from crowdgauge.analytics.floors.observations import FloorProjector
from crowdgauge.config import Camera, Zone
from crowdgauge.tracking.track_arrays import FloatArray, IndexArray

type CameraMasks = NDArray[np.uint64]
"""(words, n) sets of cameras, with one bit for each camera index."""

MAX_FRAME_SPAN_M = 80.0
"""Where a frame spans more floor than this, a person is too small to be detected reliably."""
IMAGE_GRID_SIZE = 48
OUTLINE_TOLERANCE_M = 0.001
MIN_CELL_SIZE_M = 0.25
MAX_GRID_SIZE = 1024


def project_zone(camera: Camera, zone: Zone) -> shapely.Geometry:
    """Return the zone of a calibrated camera in floor coordinates."""
    return _project_geometry(FloorProjector(camera), shapely.Polygon(zone.polygon))


def compute_coverage(camera: Camera) -> shapely.Geometry:
    """Return the floor in a calibrated camera's frame and range, less its `ignore` regions.

    Its zones and the area between its calibration points are always in range.
    """
    projector = FloorProjector(camera)
    assert camera.calibration
    ticks = np.linspace(0, 1, IMAGE_GRID_SIZE + 1)
    nodes = np.stack(np.meshgrid(ticks, ticks), axis=-1)
    jacobians = projector.project_with_jacobians(nodes.reshape(-1, 2))[1]
    is_on_floor = np.isfinite(jacobians).all(axis=(1, 2))
    # The smaller singular value is the scale across the line of sight.
    spans_m = np.full(len(jacobians), np.inf)
    spans_m[is_on_floor] = np.linalg.svd(jacobians[is_on_floor], compute_uv=False)[:, 1]
    is_valid = (spans_m <= MAX_FRAME_SPAN_M).reshape(nodes.shape[:2])
    is_cell_valid = is_valid[:-1, :-1] & is_valid[:-1, 1:] & is_valid[1:, :-1] & is_valid[1:, 1:]
    # Each run of valid cells in a row becomes one box.
    rows, columns = np.diff(is_cell_valid, axis=1, prepend=False, append=False).nonzero()
    runs = shapely.box(
        ticks[columns[::2]], ticks[rows[::2]], ticks[columns[1::2]], ticks[rows[::2] + 1]
    )
    calibrated = shapely.MultiPoint([point.image for point in camera.calibration.points])
    zones = [shapely.Polygon(zone.polygon) for zone in camera.zones]
    visible = shapely.union_all([*runs, calibrated.convex_hull, *zones])
    ignored = shapely.union_all([shapely.Polygon(polygon) for polygon in camera.ignore])
    return _project_geometry(projector, visible.difference(ignored))


def _project_geometry(projector: FloorProjector, geometry: shapely.Geometry) -> shapely.Geometry:
    # A lens bends straight edges, so they are subdivided first.
    result: shapely.Geometry = shapely.Polygon()
    for ring in list_rings(geometry.segmentize(1 / IMAGE_GRID_SIZE)):
        corners = projector.ground_plane.project_points(ring)
        if len(corners := corners[np.isfinite(corners[:, 0])]) >= 3:
            polygon = shapely.Polygon(corners).simplify(OUTLINE_TOLERANCE_M)
            result ^= shapely.make_valid(polygon, method="structure", keep_collapsed=False)
    return result


def list_rings(geometry: shapely.Geometry) -> list[FloatArray]:
    """Return the (n, 2) outlines and holes of `geometry`, to be filled by the even-odd rule."""
    rings = shapely.get_rings(shapely.get_parts(geometry))
    return [shapely.get_coordinates(ring)[:-1] for ring in rings]


def create_camera_masks(camera_indices: IndexArray, camera_count: int) -> CameraMasks:
    """Return, for each of the (n,) `camera_indices`, the set that holds only that camera."""
    masks = np.zeros((-(-camera_count // 64), len(camera_indices)), np.uint64)
    bits = np.uint64(1) << (camera_indices % 64).astype(np.uint64)
    masks[camera_indices // 64, np.arange(len(camera_indices))] = bits
    return masks


class CoverageGrid:
    """A raster of `coverages`, one for each camera, that tells which cameras see a position."""

    def __init__(self, coverages: Sequence[shapely.Geometry]) -> None:
        bounds = np.nan_to_num(shapely.total_bounds([*coverages, shapely.Polygon()]))
        extent = bounds[2:] - bounds[:2]
        self._cell_size_m = max(MIN_CELL_SIZE_M, float(extent.max()) / MAX_GRID_SIZE)
        # An empty border receives the positions outside the grid.
        self._origin = bounds[:2, None] - 2 * self._cell_size_m
        width, height = (extent / self._cell_size_m).astype(int) + 5
        masks = create_camera_masks(np.arange(len(coverages)), len(coverages))
        self._cells = np.zeros((len(masks), height, width), np.uint64)
        for index, coverage in enumerate(coverages):
            if rings := [self._locate_cells(ring.T).T for ring in list_rings(coverage)]:
                corners = np.concatenate(rings)
                (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0) + 1
                is_covered = np.zeros((bottom - top, right - left), np.uint8)
                cv2.fillPoly(
                    is_covered, [(ring - (left, top)).astype(np.int32) for ring in rings], 1
                )
                cells = self._cells[index // 64, top:bottom, left:right]
                cells[is_covered > 0] |= masks[index // 64, index]

    def get_camera_masks(self, positions: FloatArray) -> CameraMasks:
        """Return the cameras that see each of the (2, n) `positions`."""
        columns, rows = self._locate_cells(positions)
        return self._cells[:, rows, columns]

    def _locate_cells(self, positions: FloatArray) -> IndexArray:
        cells = (positions - self._origin) / self._cell_size_m
        max_cells = np.array(self._cells.shape[:0:-1])[:, None] - 1
        indices: IndexArray = cells.clip(0, max_cells).astype(np.intp)
        return indices
