"""Detection in a ceiling fisheye's image, through a dewarped mosaic in which people are upright.

The mosaic is a square. Two strips each unroll half of the image circle, with an overlap, and a
tile below them holds the circle's centre. The strips use the Mercator projection of an
equidistant 180-degree lens, which preserves shapes. Detections are mapped back to the frame.
"""

import math
from dataclasses import replace
from functools import lru_cache
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from crowdgauge.detection.detector import Detector, RawOutput
from crowdgauge.detection.ignore_region import Polygons
from crowdgauge.detection.metadata import ModelMetadata
from crowdgauge.detection.runtimes.base import Runtime
from crowdgauge.vision.boxes import compute_areas, compute_intersection_areas
from crowdgauge.vision.detections import Detections
from crowdgauge.vision.frame import Pixels
from crowdgauge.vision.resize import PAD_VALUE

MIN_INPUT_SIZE = 960
"""A fisheye spreads its pixels over a hemisphere, so its people are small."""

_STRIP_RADIANS = math.radians(210)
_STRIP_HEIGHT = 0.39  # As a ratio of the mosaic's side, like the other lengths in it.
_TILE_TOP, _TILE_SIZE = 2 * _STRIP_HEIGHT, 1 - 2 * _STRIP_HEIGHT
_TILE_INDEX = 2
_TILE_RADIUS = 0.55  # As a ratio of the circle's radius, like the next two.
_HANDOVER_RADIUS = 0.42
"""A head nearer to the centre is seen from above, and its body is outside the strips."""
_RADIUS_TOLERANCE = 0.04
_FEET_RADIUS_RATIO = 0.55
"""Near the centre, the feet's radius over the head's, under a ceiling of about 3.5 m."""
_SEAM_TOLERANCE_RADIANS = math.radians(5)
_DUPLICATE_OVERLAP_RATIO = 0.3

_OUTLINE_ANGLES = np.linspace(0, math.tau, 16, endpoint=False)
_UNIT_CIRCLE = np.stack((np.cos(_OUTLINE_ANGLES), np.sin(_OUTLINE_ANGLES)), axis=1)

FloatArray = NDArray[np.float64]
Indices = NDArray[np.intp]


class FisheyeDetector(Detector):
    """A `Detector` whose boxes bound each person in the fisheye frame, at any angle.

    Args:
        circle_size: The image circle's (width, height) in fractions of the frame. By default it
            is round, and touches the frame's nearer edges.
    """

    def __init__(
        self,
        runtime: Runtime,
        *,
        threshold: float | None = None,
        ignore_regions: Polygons = (),
        circle_size: tuple[float, float] | None = None,
    ) -> None:
        super().__init__(runtime, threshold=threshold, ignore_regions=ignore_regions)
        self._circle_size = circle_size

    @property
    def metadata(self) -> ModelMetadata:
        metadata = self.runtime.metadata
        if metadata.fixed_size:
            return metadata
        return replace(metadata, side=max(metadata.side, MIN_INPUT_SIZE))

    def infer(
        self, pixels: Pixels, input_size: int | None = None, difference: Pixels | None = None
    ) -> RawOutput:
        input_size = input_size or self.metadata.side
        aspect_ratio = pixels.shape[1] / pixels.shape[0]
        circle_size = self._get_circle_size(aspect_ratio)
        mosaic = _dewarp_image(pixels, circle_size, input_size, PAD_VALUE)
        mosaic_difference = None
        if difference is not None:
            scale = min(1, difference.shape[1] / pixels.shape[1])
            mosaic_difference = _dewarp_image(difference, circle_size, round(scale * input_size), 0)
        raw_output = super().infer(mosaic, input_size, mosaic_difference)
        return raw_output._replace(aspect_ratio=aspect_ratio, difference=difference)

    def _decode_candidates(self, raw_output: RawOutput) -> Detections:
        circle_size = self._get_circle_size(raw_output.aspect_ratio)
        return _map_to_frame(super()._decode_candidates(raw_output), circle_size)

    def _get_circle_size(self, aspect_ratio: float) -> tuple[float, float]:
        return self._circle_size or (min(1, 1 / aspect_ratio), min(1, aspect_ratio))


def _dewarp_image(
    pixels: Pixels, circle_size: tuple[float, float], mosaic_size: int, fill_value: int
) -> Pixels:
    # Bilinear sampling would skip pixels of a much larger image.
    while (
        min(pixels.shape[1] * circle_size[0], pixels.shape[0] * circle_size[1]) >= 2 * mosaic_size
    ):
        pixels = cast(Pixels, cv2.pyrDown(pixels))
    coordinate_map = _compute_map((pixels.shape[1], pixels.shape[0]), circle_size, mosaic_size)
    mosaic = cv2.remap(
        pixels, coordinate_map, None, cv2.INTER_LINEAR, borderValue=(fill_value,) * 3
    )
    return cast(Pixels, mosaic)


@lru_cache(maxsize=32)  # 7 MB each at 960 pixels, shared by the cameras of one type.
def _compute_map(
    frame_size: tuple[int, int], circle_size: tuple[float, float], mosaic_size: int
) -> NDArray[np.float32]:
    """Return (mosaic_size, mosaic_size, 2): the frame's pixel for each of the mosaic's."""
    coordinates = (np.arange(mosaic_size) + 0.5) / mosaic_size
    points = np.stack(np.meshgrid(coordinates, coordinates), axis=-1)
    offsets = _to_circle_offsets(points, _get_panel_indices(points))
    coordinate_map = (0.5 + offsets * circle_size / 2) * frame_size - 0.5
    coordinate_map[(points[..., 1] >= _TILE_TOP) & (points[..., 0] > _TILE_SIZE)] = -2
    return np.asarray(coordinate_map, np.float32)


def _get_panel_indices(points: FloatArray) -> Indices:
    """Return 0 for the strip of the circle's upper half, 1 for the other, or _TILE_INDEX."""
    return np.asarray((points[..., 1] // _STRIP_HEIGHT).clip(0, _TILE_INDEX), np.intp)


def _to_circle_offsets(points: FloatArray, panel_indices: Indices) -> FloatArray:
    """Map (..., 2) mosaic points to offsets from the centre, in radii, extending each panel."""
    x, y = points[..., 0], points[..., 1] - panel_indices * _STRIP_HEIGHT
    azimuths = (x - 0.5) * _STRIP_RADIANS + panel_indices * math.pi
    radii = np.arctan(np.exp(-y * _STRIP_RADIANS)) * 4 / math.pi
    strip_offsets = np.stack((radii * np.sin(azimuths), -radii * np.cos(azimuths)), axis=-1)
    tile_offsets = (np.stack((x, y), axis=-1) * 2 / _TILE_SIZE - 1) * _TILE_RADIUS
    return np.where(panel_indices[..., None] == _TILE_INDEX, tile_offsets, strip_offsets)


def _map_to_frame(detections: Detections, circle_size: tuple[float, float]) -> Detections:
    """Convert the mosaic's detections, by descending score, to one per person in the frame."""
    head_centers = (detections.heads[:, :2] + detections.heads[:, 2:]).astype(np.float64) / 2
    panel_indices = _get_panel_indices(head_centers)
    heads, bodies = (
        _map_boxes(boxes, panel_indices, circle_size)
        for boxes in (detections.heads, detections.bodies)
    )
    # A body that was estimated from its head points down, which the tile does not correct.
    is_estimated = (panel_indices == _TILE_INDEX) & ~detections.is_body_detected
    bodies[is_estimated] = _estimate_radial_bodies(heads[is_estimated])
    # Each panel keeps the heads in its own region and a margin, beyond which people are cut off.
    radii = np.hypot(*_to_circle_offsets(head_centers, panel_indices).T)
    seam_distances = abs(head_centers[:, 0] - 0.5) * _STRIP_RADIANS - math.pi / 2
    is_kept = np.where(
        panel_indices == _TILE_INDEX,
        radii < _HANDOVER_RADIUS + _RADIUS_TOLERANCE,
        (radii > _HANDOVER_RADIUS - _RADIUS_TOLERANCE) & (seam_distances < _SEAM_TOLERANCE_RADIANS),
    )
    is_in_margin = (radii < _HANDOVER_RADIUS + 2 * _RADIUS_TOLERANCE) | (
        seam_distances > -2 * _SEAM_TOLERANCE_RADIANS
    )
    indices = np.flatnonzero(is_kept & is_in_margin)
    is_kept[indices] = ~_find_duplicates(heads[indices], panel_indices[indices])
    return replace(detections, heads=heads, bodies=bodies).select_rows(is_kept)


def _map_boxes(
    boxes: NDArray[np.float32], panel_indices: Indices, circle_size: tuple[float, float]
) -> NDArray[np.float32]:
    """Return the frame's bounding boxes of the ellipses that are inscribed in mosaic `boxes`."""
    top_lefts, bottom_rights = boxes[:, None, :2], boxes[:, None, 2:]
    outlines = (top_lefts + bottom_rights + (bottom_rights - top_lefts) * _UNIT_CIRCLE) / 2
    points = 0.5 + _to_circle_offsets(outlines, panel_indices[:, None]) * circle_size / 2
    return np.concatenate((points.min(axis=1), points.max(axis=1)), axis=1, dtype=np.float32)


def _estimate_radial_bodies(heads: NDArray[np.float32]) -> NDArray[np.float32]:
    feet = heads - (1 - _FEET_RADIUS_RATIO) * np.tile((heads[:, :2] + heads[:, 2:]) / 2 - 0.5, 2)
    return np.hstack((np.minimum(heads, feet)[:, :2], np.maximum(heads, feet)[:, 2:]))


def _find_duplicates(heads: NDArray[np.float32], panel_indices: Indices) -> NDArray[np.bool_]:
    """Return a mask of the heads that overlap an earlier head from another panel."""
    areas = compute_areas(heads)
    min_overlaps = _DUPLICATE_OVERLAP_RATIO * np.minimum(areas[:, None], areas)
    is_match = compute_intersection_areas(heads, heads) > min_overlaps
    is_match &= panel_indices[:, None] != panel_indices
    return np.asarray(np.tril(is_match).any(axis=1))
