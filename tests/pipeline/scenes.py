"""Recordings of moving red markers, which the marker model detects as heads."""

from contextlib import closing

from crowdgauge.rendering.video_writer import VideoWriter
from tests.detection.markers import draw_markers

SITE = """
site: {timezone: Europe/London}
cameras:
  - id: hall
    source: walk.mp4
    model: markers.onnx
    zones:
      - {id: left, polygon: [[0, 0], [0.5, 0], [0.5, 1], [0, 1]], area_m2: 10}
      - {id: corner, polygon: [[0.9, 0.9], [1, 0.9], [1, 1]]}
    lines:
      - {id: door, start: [0.5, 1], end: [0.5, 0]}
"""
WALK_SECONDS = 6


def get_walker_positions(time):
    """Two cross the door line rightwards (in), one leftwards (out), and one is stationary."""
    offset = 0.08 * time
    return [(0.2 + offset, 0.1), (0.35 + offset, 0.6), (0.75 - offset, 0.35), (0.08, 0.5)]


def write_walk_video(
    path, fps=20, size=(640, 360), get_head_positions=get_walker_positions, seconds=WALK_SECONDS
):
    with closing(VideoWriter(path, fps)) as writer:
        for index in range(seconds * fps):
            writer.write(draw_markers(get_head_positions(index / fps), size), index / fps)
    return path
