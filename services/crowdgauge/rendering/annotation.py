"""Draws people, zones, lines, counts and the time on a frame."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from crowdgauge.analytics.results import Counts, Tracks, ZoneReading
from crowdgauge.config import Camera, Line, Zone
from crowdgauge.rendering.label_layout import LabelLayout
from crowdgauge.rendering.time_format import format_video_time
from crowdgauge.vision.frame import Pixels

Color = tuple[int, int, int]

# From the Okabe-Ito palette, which stays distinguishable with any color vision deficiency.
PERSON_COLOR = (0, 200, 140)
ZONE_COLOR = (86, 180, 233)
LINE_COLOR = (240, 228, 66)
ALERT_COLOR = (213, 94, 0)
IGNORED_COLOR = (150, 150, 150)
WHITE = (255, 255, 255)
BLACK = (0, 0, 0)
ZONE_OPACITY = 0.15
MAX_BODY_BOXES = 60
"""Above this count body boxes and track ids are omitted, since they would obscure the frame."""
MAX_ID_DISTANCE = 1.5
"""How far a track id may move from above its head, in label sizes."""


def draw_counts(
    pixels: Pixels,
    camera: Camera,
    counts: Counts,
    alerts: Sequence[str] = (),
    has_scene: bool = True,
    video_time: float | None = None,
) -> Pixels:
    """Return an annotated copy of (height, width, 3) RGB `pixels`.

    Args:
        alerts: The names of the open alerts.
        video_time: Seconds into the video. None for an image, which has no time and no track ids.
    """
    canvas = _Canvas(pixels, np.concatenate((counts.tracks.heads, counts.tracks.bodies)))
    for polygon in camera.ignore:
        canvas.draw_polygon(polygon, IGNORED_COLOR)
    for zone in camera.zones:
        canvas.draw_polygon(zone.polygon, ZONE_COLOR)
    canvas.draw_boxes(counts.tracks.heads, PERSON_COLOR)
    if counts.count <= MAX_BODY_BOXES and camera.view != "overhead":
        canvas.draw_boxes(counts.tracks.bodies, PERSON_COLOR)
    for line in camera.lines:
        _draw_line(canvas, line)
    canvas.draw_points(counts.tracks.positions, WHITE)
    if video_time is not None:
        canvas.draw_label(format_video_time(video_time), (0, 1), WHITE)
    count_label = f"{counts.count}{'+' if counts.is_saturated else ''} in view"
    canvas.draw_label(count_label if has_scene else "count unknown", (0, 0), WHITE, 1.5)
    if alerts:
        canvas.draw_label(f"ALERT {', '.join(alerts)}", (1, 0), ALERT_COLOR, 1.5)
    _draw_readings(canvas, camera, counts)
    if video_time is not None and counts.count <= MAX_BODY_BOXES:
        _draw_track_ids(canvas, counts.tracks)
    return canvas.pixels


def _draw_readings(canvas: _Canvas, camera: Camera, counts: Counts) -> None:
    for zone in camera.zones:
        if reading := counts.zones.get(zone.id):
            _draw_zone_label(canvas, zone, reading)
    for line in camera.lines:
        if totals := counts.lines.get(line.id):
            text = f"{line.id}: {totals.total_in} in, {totals.total_out} out"
            canvas.draw_label(text, line.start, LINE_COLOR)


def _draw_track_ids(canvas: _Canvas, tracks: Tracks) -> None:
    for track_id, (left, top, right, _) in zip(tracks.ids, tracks.heads, strict=True):
        point = (left + right) / 2, top
        canvas.draw_label(str(track_id), point, PERSON_COLOR, 0.7, is_attached=True)


def _draw_zone_label(canvas: _Canvas, zone: Zone, reading: ZoneReading) -> None:
    density = "" if reading.density is None else f", {reading.density:.2f}/m2"
    canvas.draw_label(
        f"{zone.id}: {reading.count}{density}", min(zone.polygon, key=sum), ZONE_COLOR
    )


def _draw_line(canvas: _Canvas, line: Line) -> None:
    start, end = canvas.to_pixel_coordinates(line.start), canvas.to_pixel_coordinates(line.end)
    midpoint, (delta_x, delta_y) = (start + end) // 2, end - start
    inward_normal = np.array([-delta_y, delta_x]) / max(1.0, np.hypot(delta_x, delta_y))
    arrow_tip = midpoint + (inward_normal * 16 * canvas.thickness).astype(np.int32)
    cv2.line(
        canvas.pixels, start.tolist(), end.tolist(), LINE_COLOR, 2 * canvas.thickness, cv2.LINE_AA
    )
    cv2.arrowedLine(
        canvas.pixels,
        midpoint.tolist(),
        arrow_tip.tolist(),
        LINE_COLOR,
        2 * canvas.thickness,
        cv2.LINE_AA,
        0,
        0.4,
    )


class _Canvas:
    """Draws in normalized (x, y) coordinates, with stroke widths scaled to the frame size."""

    def __init__(self, pixels: Pixels, person_boxes: NDArray[np.float64]) -> None:
        self.pixels = pixels.copy()
        self._size = np.array(pixels.shape[1::-1])
        self._scale = max(0.6, self._size.max() / 900)
        self._layout = LabelLayout(self._size, person_boxes * np.tile(self._size, 2))
        self.thickness = max(1, round(self._scale))

    def to_pixel_coordinates(self, points: ArrayLike) -> NDArray[np.int32]:
        return np.asarray(np.rint(np.asarray(points) * self._size), np.int32)

    def draw_polygon(self, polygon: ArrayLike, color: Color) -> None:
        corners = [self.to_pixel_coordinates(polygon)]
        overlay = cv2.fillPoly(self.pixels.copy(), corners, color)
        cv2.addWeighted(overlay, ZONE_OPACITY, self.pixels, 1 - ZONE_OPACITY, 0, self.pixels)
        cv2.polylines(self.pixels, corners, True, color, self.thickness, cv2.LINE_AA)

    def draw_boxes(self, boxes: NDArray[np.float64], color: Color) -> None:
        corners = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
        cv2.polylines(
            self.pixels, list(self.to_pixel_coordinates(corners)), True, color, self.thickness
        )

    def draw_points(self, points: NDArray[np.float64], color: Color) -> None:
        for center in self.to_pixel_coordinates(points).tolist():
            for radius, fill_color in ((3 * self.thickness, BLACK), (2 * self.thickness, color)):
                cv2.circle(self.pixels, center, radius, fill_color, cv2.FILLED)

    def draw_label(
        self,
        text: str,
        point: ArrayLike,
        color: Color,
        font_scale: float = 1.0,
        *,
        is_attached: bool = False,
    ) -> None:
        """Draw `text` on a filled box, with its top left at the free position nearest `point`.

        If `is_attached`, the box is centered above `point`, and stays within `MAX_ID_DISTANCE`.
        """
        font = cv2.FONT_HERSHEY_SIMPLEX, 0.55 * font_scale * self._scale
        (width, height), _ = cv2.getTextSize(text, *font, self.thickness)
        margin = height // (4 if is_attached else 2)
        label_size = np.array([width, height]) + 2 * margin
        left, top = self._layout.allocate_position(
            self.to_pixel_coordinates(point) - is_attached * label_size * (0.5, 1),
            label_size,
            MAX_ID_DISTANCE * label_size.max() if is_attached else math.inf,
        )
        cv2.rectangle(self.pixels, (left, top, *label_size.tolist()), color, cv2.FILLED)
        origin = (left + margin, top + margin + height)
        cv2.putText(self.pixels, text, origin, *font, BLACK, self.thickness, cv2.LINE_AA)
