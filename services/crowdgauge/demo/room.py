"""The empty lobby: a tiled floor, an entrance mat, lifts, a desk and plants."""

from itertools import product

import cv2
import numpy as np
from numpy.typing import ArrayLike

from crowdgauge.demo.projection import (
    FRAME_HEIGHT,
    FRAME_WIDTH,
    OVERSAMPLING_FACTOR,
    project_points,
    to_canvas_coordinates,
)
from crowdgauge.vision.frame import Pixels

_WALL_Y_M = 11.0
_TILE_PITCH_M = 0.8

Interval = tuple[float, float]


def draw_room(rng: np.random.Generator) -> Pixels:
    """Return the RGB background at the oversampled canvas size, with colors drawn from `rng`."""
    canvas = np.zeros(
        (FRAME_HEIGHT * OVERSAMPLING_FACTOR, FRAME_WIDTH * OVERSAMPLING_FACTOR, 3), np.uint8
    )
    _draw_floor(canvas, rng)
    _draw_wall(canvas, rng)
    _draw_furniture(canvas, rng)
    size = canvas.shape[1::-1]
    illumination = cv2.resize(rng.uniform(0.88, 1.08, (4, 6)), size, interpolation=cv2.INTER_CUBIC)
    noise = cv2.resize(rng.normal(0, 2.5, (FRAME_HEIGHT // 2, FRAME_WIDTH // 2)), size)
    shaded = canvas * illumination[..., None] + noise[..., None]
    canvas = shaded.clip(0, 255).astype(np.uint8)
    cv2.rectangle(canvas, (12, 12), (226, 52), (30, 30, 30), cv2.FILLED)
    cv2.putText(canvas, "SIMULATED", (24, 43), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 2)
    return canvas


def _draw_floor(canvas: Pixels, rng: np.random.Generator) -> None:
    tile_color = rng.uniform(135, 195) + rng.uniform(0, 1) * np.array([12, 2, -14])
    canvas[:] = tile_color * 0.75
    for x, y in product(np.arange(-10, 10, _TILE_PITCH_M), np.arange(2, _WALL_Y_M, _TILE_PITCH_M)):
        tile_size_m = _TILE_PITCH_M - 0.02
        _draw_horizontal_rectangle(
            canvas,
            (x, x + tile_size_m),
            (y, y + tile_size_m),
            0,
            tile_color * rng.uniform(0.95, 1.05),
        )
    _draw_horizontal_rectangle(
        canvas, (-10, -3.4), (4.2, 9.4), 0, rng.uniform(85, 120) + rng.uniform(-12, 12, 3)
    )


def _draw_wall(canvas: Pixels, rng: np.random.Generator) -> None:
    _draw_vertical_rectangle(
        canvas, (-12, 12), _WALL_Y_M, (0, 5), rng.uniform(170, 215) + rng.uniform(-8, 8, 3)
    )
    _draw_vertical_rectangle(canvas, (-12, 12), _WALL_Y_M, (0, 0.12), (80, 76, 72))
    for x in np.arange(-9.0, -3, 1.4):
        _draw_vertical_rectangle(canvas, (x, x + 1.4), _WALL_Y_M, (0.3, 2.9), (70, 74, 80))
        _draw_vertical_rectangle(
            canvas, (x + 0.05, x + 1.35), _WALL_Y_M, (0.36, 2.84), (196, 218, 232)
        )
    for x in (3.4, 5.6):
        _draw_vertical_rectangle(canvas, (x, x + 1.5), _WALL_Y_M, (0, 2.3), (84, 86, 90))
        for door_x in (x + 0.1, x + 0.76):
            _draw_vertical_rectangle(
                canvas, (door_x, door_x + 0.64), _WALL_Y_M, (0, 2.2), (158, 162, 168)
            )
        _draw_vertical_rectangle(canvas, (x + 0.6, x + 0.9), _WALL_Y_M, (2.42, 2.54), (40, 30, 26))


def _draw_furniture(canvas: Pixels, rng: np.random.Generator) -> None:
    wood_color = np.array([150, 108, 70]) * rng.uniform(0.7, 1.2)
    for x in np.arange(-1.8, 1.8, 0.2):
        _draw_vertical_rectangle(
            canvas, (x, x + 0.17), _WALL_Y_M, (0.12, 3.2), wood_color * rng.uniform(0.9, 1.1)
        )
    _draw_vertical_rectangle(canvas, (-1.5, 1.5), 10.0, (0, 1.05), (214, 212, 206))
    _draw_vertical_rectangle(canvas, (-1.5, 1.5), 10.0, (0, 0.1), (60, 58, 56))
    _draw_horizontal_rectangle(canvas, (-1.55, 1.55), (9.95, 10.6), 1.05, (66, 62, 60))
    for x in (-2.4, 2.5):
        _draw_vertical_rectangle(canvas, (x - 0.22, x + 0.22), 10.4, (0, 0.5), (92, 90, 88))
        for leaf_position in to_canvas_coordinates(
            project_points(rng.normal((x, 10.5, 1), (0.16, 0.1, 0.25), (160, 3)))
        ):
            leaf_color = (np.array([56, 104, 52]) * rng.uniform(0.5, 1.4)).tolist()
            cv2.ellipse(
                canvas, leaf_position.tolist(), (7, 3), rng.uniform(0, 180), 0, 360, leaf_color, -1
            )


def _draw_horizontal_rectangle(
    canvas: Pixels, x: Interval, y: Interval, z: float, color: ArrayLike
) -> None:
    _fill_polygon(
        canvas, [(x[0], y[0], z), (x[1], y[0], z), (x[1], y[1], z), (x[0], y[1], z)], color
    )


def _draw_vertical_rectangle(
    canvas: Pixels, x: Interval, y: float, z: Interval, color: ArrayLike
) -> None:
    _fill_polygon(
        canvas, [(x[0], y, z[0]), (x[1], y, z[0]), (x[1], y, z[1]), (x[0], y, z[1])], color
    )


def _fill_polygon(canvas: Pixels, corners: ArrayLike, color: ArrayLike) -> None:
    outline = to_canvas_coordinates(project_points(corners))
    cv2.fillConvexPoly(canvas, outline, np.asarray(color).tolist(), cv2.LINE_AA)
