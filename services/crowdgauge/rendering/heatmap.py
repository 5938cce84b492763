"""Heatmap grids as PNG images."""

import numpy as np
from numpy.typing import NDArray

DEFAULT_IMAGE_SIZE = (640, 360)


def render_png(grid: NDArray[np.floating], background: NDArray[np.uint8] | None = None) -> bytes:
    """Draw `grid` over an RGB `background`, or without one as a layer with an alpha channel."""
    import cv2  # The API imports this module at startup, and OpenCV is slow to import.

    size = DEFAULT_IMAGE_SIZE if background is None else (background.shape[1], background.shape[0])
    smoothed_grid = cv2.resize(cv2.GaussianBlur(grid.astype(np.float32), (0, 0), 0.8), size)
    # The square root keeps walking paths visible beside a cell that was occupied all day.
    intensity = np.sqrt(smoothed_grid / (smoothed_grid.max() or 1))
    colors = cv2.applyColorMap((64 + 191 * intensity).astype(np.uint8), cv2.COLORMAP_INFERNO)
    opacity = 0.8 * np.minimum(3 * intensity, 1)[..., None]
    if background is None:
        image = np.dstack((colors, 255 * opacity))
    else:
        image = opacity * colors + (1 - opacity) * background[..., ::-1]
    return cv2.imencode(".png", image.astype(np.uint8))[1].tobytes()
