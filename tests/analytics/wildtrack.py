"""WILDTRACK's seven overlapping views with a detector's errors, and the scores of their fusion."""

import json
from typing import NamedTuple

import lap
import numpy as np

from crowdgauge.analytics.counter import CameraCounter
from crowdgauge.analytics.floors.fusion import FloorFuser
from crowdgauge.analytics.floors.observations import FloorProjector
from crowdgauge.config import Camera
from tests.analytics.mot import create_mot_detections, read_rows

FPS = 2
FIRST_HALF, SECOND_HALF = range(1, 201), range(201, 401)
JITTER_RATIO, DROP_RATIO, FALSE_RATIO = 0.03, 0.15, 0.05
MATCH_RADIUS_M = 0.5
CALIBRATION_POINTS = [(0.1, 0.5), (0.9, 0.5), (0.9, 0.95), (0.1, 0.95), (0.4, 0.7)]


class Scores(NamedTuple):
    mean_count: float
    count_mae: float
    moda: float
    plain_sum_mae: float


def create_cameras(directory):
    """Calibrate each camera from five points that its published homography maps."""
    cameras = []
    for camera_id, view in json.loads((directory / "cameras.json").read_text()).items():
        pixels = np.c_[np.multiply(CALIBRATION_POINTS, view["size"]), np.ones(5)]
        floor = np.linalg.solve(view["floor_m_to_pixels"], pixels.T)
        points = [
            {"image": image_point, "floor": floor_point}
            for image_point, floor_point in zip(
                CALIBRATION_POINTS, (floor[:2] / floor[2]).T.tolist(), strict=True
            )
        ]
        fields = {"source": "video.mp4", "fps": FPS, "calibration": {"points": points}}
        cameras.append(Camera(id=camera_id, floor="square", **fields))
    return cameras


def add_detector_errors(rows, all_rows, rng):
    """Jitter each edge of one frame's boxes, drop some, and add false ones.

    A false box is a box of a random frame of the same view, so it stands on the floor.
    """
    false_rows = rng.choice(all_rows, rng.binomial(len(rows), FALSE_RATIO))
    rows = np.r_[rows[rng.random(len(rows)) >= DROP_RATIO], false_rows]
    corners = np.c_[rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]]
    corners += JITTER_RATIO * np.tile(rows[:, 4:6], 2) * rng.standard_normal(corners.shape)
    rows[:, 2:6] = np.c_[corners[:, :2], corners[:, 2:] - corners[:, :2]]
    return rows


def track_views(directory, cameras, frames, seed):
    """Return, for each frame, every camera's tracks."""
    rng, tracks_by_frame = np.random.default_rng(seed), [{} for _ in frames]
    for camera in cameras:
        all_rows, counter = read_rows(directory / camera.id / "gt.txt"), CameraCounter(camera)
        all_rows = all_rows[np.isin(all_rows[:, 0], frames)]
        for frame, tracks in zip(frames, tracks_by_frame, strict=True):
            rows = add_detector_errors(all_rows[all_rows[:, 0] == frame], all_rows, rng)
            detections = create_mot_detections(rows, (1920, 1080), threshold=0.5)
            tracks[camera.id] = counter.update(detections, frame / FPS).tracks
    return tracks_by_frame


def count_matches(positions, true_positions):
    if not (len(positions) and len(true_positions)):
        return 0
    distances = np.linalg.norm(positions[:, None] - true_positions, axis=2)
    costs = np.where(distances <= MATCH_RADIUS_M, distances, 1e6)
    return int((lap.lapjv(costs, extend_cost=True, cost_limit=1e3)[1] >= 0).sum())


def score_fusion(directory, cameras, frames, tracks_by_frame):
    truth = np.loadtxt(directory / "floor.txt", delimiter=",")
    fuser, rows = FloorFuser(cameras), []
    projectors = {camera.id: FloorProjector(camera) for camera in cameras}
    for frame, tracks in zip(frames, tracks_by_frame, strict=True):
        samples = {
            camera_id: [projector.create_sample(frame / FPS, tracks[camera_id])]
            for camera_id, projector in projectors.items()
        }
        positions = fuser.fuse_samples(frame / FPS, samples).positions
        true_positions = truth[truth[:, 0] == frame, 2:]
        match_count = count_matches(positions, true_positions)
        plain_sum = sum(map(len, tracks.values()))
        rows.append((len(true_positions), len(positions), match_count, plain_sum))
    true_counts, counts, match_counts, plain_sums = np.array(rows).T
    return Scores(
        mean_count=true_counts.mean(),
        count_mae=abs(counts - true_counts).mean(),
        moda=1 - (counts + true_counts - 2 * match_counts).sum() / true_counts.sum(),
        plain_sum_mae=abs(plain_sums - true_counts).mean(),
    )
