"""A simulated hall under a grid of overlapping cameras, with known positions."""

import numpy as np

from crowdgauge.analytics.floors.observations import FloorProjector
from crowdgauge.analytics.results import TrackMotion, Tracks
from crowdgauge.config import Camera

CAMERA_SPACING_M = 10.0
ROW_COUNT = 5
BODY_SIZE = np.array([0.04, 0.12])
FRAME_CORNERS = [(0, 0), (1, 0), (1, 1), (0, 1)]


def create_floor_camera(camera_id, left_m=0.0, bottom_m=0.0, size_m=10.0, **settings):
    """Return a camera on the floor `ground` that sees a square, with the zone `all` over it."""
    points = [
        {"image": (x, y), "floor": (left_m + x * size_m, bottom_m + (1 - y) * size_m)}
        for x, y in [*FRAME_CORNERS, (0.4, 0.7)]
    ]
    fields = {
        "source": "video.mp4",
        "floor": "ground",
        "calibration": {"points": points},
        "zones": [{"id": "all", "polygon": FRAME_CORNERS}],
    }
    return Camera(id=camera_id, **fields | settings)


def observe_positions(camera, time, positions_m, velocities_mps=0.0):
    """Return the sample in which `camera` detects those of the (n, 2) positions that it sees."""
    projector, positions_m = FloorProjector(camera), np.reshape(positions_m, (-1, 2))
    points = projector.ground_plane.project_to_image(positions_m)
    velocities = projector.ground_plane.project_to_image(positions_m + velocities_mps) - points
    is_in_view = ((points >= 0) & (points <= 1)).all(axis=1)
    points, velocities = points[is_in_view], velocities[is_in_view]
    bodies = np.c_[points - BODY_SIZE * (0.5, 1), points + BODY_SIZE * (0.5, 0)]
    all_true = np.ones(len(points), bool)
    motion = TrackMotion(points, velocities, all_true, all_true)
    tracks = Tracks(np.arange(len(points)), bodies, bodies, points, all_true * 1.0, motion)
    return projector.create_sample(time, tracks)


class Hall:
    """People walk in circles. Each camera sees a square of 15 m, so two see the average person.

    Args:
        camera_count: A multiple of `ROW_COUNT`.
    """

    def __init__(self, camera_count, person_count, noise_m=0.08):
        self.cameras = [
            create_floor_camera(
                f"camera-{index}",
                *np.multiply(divmod(index, ROW_COUNT), CAMERA_SPACING_M) - 2.5,
                size_m=15,
            )
            for index in range(camera_count)
        ]
        self._rng, self._noise_m = np.random.default_rng(0), noise_m
        size_m = np.array([camera_count // ROW_COUNT, ROW_COUNT]) * CAMERA_SPACING_M
        self._centers = self._rng.uniform(0, size_m, (person_count, 2))
        self._phases = self._rng.uniform(0, 2 * np.pi, person_count)

    def get_people(self, time):
        """Return the positions and velocities: 1.2 m/s on circles with a radius of 2 m."""
        angles = self._phases + 0.6 * time
        radii = 2 * np.c_[np.cos(angles), np.sin(angles)]
        return self._centers + radii, 0.6 * radii[:, ::-1] * (-1, 1)

    def observe_people(self, time):
        """Return each camera's samples at `time`, by camera id."""
        positions, velocities = self.get_people(time)
        return {
            camera.id: [
                observe_positions(
                    camera, time, self._rng.normal(positions, self._noise_m), velocities
                )
            ]
            for camera in self.cameras
        }
