"""Renders the lobby at any time, with ground-truth boxes and line crossings."""

import math
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import cast

import cv2
import numpy as np

from crowdgauge.demo import body, projection
from crowdgauge.demo.pedestrian import draw_pedestrian, draw_shadow
from crowdgauge.demo.projection import FloatArray
from crowdgauge.demo.room import draw_room
from crowdgauge.demo.visitors import ARRIVAL_INTERVAL_SECONDS, MAX_VISIT_SECONDS, Visitor
from crowdgauge.vision.frame import Pixels


@dataclass(frozen=True, slots=True)
class LabeledFrame:
    """A frame with the boxes of every visitor who is at least partly in view, even if occluded.

    Attributes:
        pixels: (360, 640, 3), RGB.
        ids: Each visitor's index.
        heads: (n, 4) boxes as (left, top, right, bottom) in pixels, not clipped to the frame.
        bodies: (n, 4) full-body boxes in the same format.
    """

    pixels: Pixels
    ids: list[int]
    heads: FloatArray
    bodies: FloatArray


class Lobby:
    """`seed` determines the room's colors and each visitor's appearance, speed and path."""

    def __init__(self, seed: int = 0) -> None:
        self._background = draw_room(np.random.default_rng(seed))
        self._get_visitor = lru_cache(maxsize=32)(partial(Visitor, seed))

    def render(self, time: float) -> LabeledFrame:
        """Render the frame at `time` seconds. The result is deterministic."""
        pedestrians = {
            visitor_index: pedestrian
            for visitor_index in _get_visitor_indexes(time, time)
            if (pedestrian := self._get_visitor(visitor_index).get_pedestrian(time))
        }
        canvas = self._background.copy()
        for pedestrian in pedestrians.values():
            draw_shadow(canvas, pedestrian)
        ids, heads, bodies = [], [], []
        for visitor_index, pedestrian in sorted(
            pedestrians.items(), key=lambda item: -item[1].position_m[1]
        ):
            vertices = pedestrian.compute_vertices()
            projected_vertices = projection.project_points(vertices)
            box = _compute_bounding_box(projected_vertices)
            if box[2] > 0:  # Visitors leave the frame only on the left.
                draw_pedestrian(canvas, vertices, pedestrian.facet_colors)
                ids.append(visitor_index)
                heads.append(_compute_bounding_box(projected_vertices[body.HEAD_RING_SLICE]))
                bodies.append(box)
        downscaled = cv2.resize(
            canvas, (projection.FRAME_WIDTH, projection.FRAME_HEIGHT), interpolation=cv2.INTER_AREA
        )
        pixels = cast(Pixels, cv2.GaussianBlur(downscaled, (3, 3), 0.5))
        return LabeledFrame(pixels, ids, np.reshape(heads, (-1, 4)), np.reshape(bodies, (-1, 4)))

    def count_crossings(self, start: float, end: float) -> tuple[int, int]:
        """Return the door line's (in, out) totals from `start` until `end` seconds."""
        times = np.array(
            [
                self._get_visitor(visitor_index).door_crossing_times
                for visitor_index in _get_visitor_indexes(start, end)
            ]
        )
        in_count, out_count = ((start <= times) & (times < end)).sum(axis=0)
        return int(in_count), int(out_count)


def _get_visitor_indexes(start: float, end: float) -> range:
    first_index = math.floor((start - MAX_VISIT_SECONDS) / ARRIVAL_INTERVAL_SECONDS)
    return range(first_index, math.floor(end / ARRIVAL_INTERVAL_SECONDS) + 1)


def _compute_bounding_box(projected_vertices: FloatArray) -> FloatArray:
    return np.concatenate(
        [projected_vertices.min(axis=(0, 1)), projected_vertices.max(axis=(0, 1))]
    )
