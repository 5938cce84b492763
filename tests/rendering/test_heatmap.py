import cv2
import numpy as np

from crowdgauge.analytics.heatmap import create_empty_grid
from crowdgauge.rendering.heatmap import render_png


def decode_png(png):
    return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)


def test_png_is_transparent_in_empty_cells():
    grid = create_empty_grid()
    assert not decode_png(render_png(grid))[..., 3].any()
    grid[27, 16] = 5
    layer = decode_png(render_png(grid))
    assert layer[275, 165, 3] > 200
    assert layer[50, 500, 3] == 0
    overlay = decode_png(render_png(grid, np.full((72, 128, 3), (200, 0, 0), np.uint8)))
    assert overlay[5, 100].tolist() == [0, 0, 200]
    assert overlay[55, 33, 1] > 100
