"""A fisheye camera's geometry, with a model that detects red squares as heads."""

import cv2
import numpy as np
import pytest

from crowdgauge.analytics.counter import CameraCounter
from crowdgauge.config import Camera, validate_model
from crowdgauge.detection.runtimes.in_process import InProcessRuntimeProvider
from crowdgauge.errors import UserError
from crowdgauge.pipeline.camera import create_camera_detector
from crowdgauge.vision.detections import Detections
from tests.config.test_calibration import CEILING_FISHEYE, FISHEYE_POINTS, project_through_lens
from tests.detection.markers import get_head_centers, write_marker_model

CEILING_HEIGHT_M = 4


def create_camera(**settings):
    return validate_model(Camera, {"id": "a", "source": "a.mp4", "view": "fisheye", **settings})


def create_calibration(floor):
    pairs = zip(project_through_lens(floor, *CEILING_FISHEYE).tolist(), floor.tolist(), strict=True)
    return {"points": [{"image": image, "floor": position} for image, position in pairs]}


def to_cartesian(radii, degrees):
    angles = np.radians(degrees)
    return np.c_[radii * np.cos(angles), radii * np.sin(angles)]


@pytest.fixture(scope="module")
def detect_heads(tmp_path_factory):
    """A function that draws heads at offsets in the circle's radii, and detects them."""
    model = str(write_marker_model(tmp_path_factory.mktemp("model") / "markers.onnx"))
    runtimes = InProcessRuntimeProvider()

    def detect(offsets, padding=0, **settings):
        pixels = np.full((960, 960, 3), 90, np.uint8)
        for center in (480 + 480 * offsets).round().astype(int).tolist():
            cv2.circle(pixels, center, 16, (255, 0, 0), -1)
        pixels = np.pad(cv2.GaussianBlur(pixels, (15, 15), 0), ((0, 0), (padding,) * 2, (0, 0)))
        camera = create_camera(model=model, **settings)
        return create_camera_detector(camera, runtimes).detect(pixels)

    return detect


@pytest.mark.parametrize("first_degrees", [-7, -3, 0, 3, 7])
def test_each_head_is_found_once_across_seams(detect_heads, first_degrees):
    degrees = first_degrees + np.arange(0, 360, 30)
    handover_radii = np.linspace(0.33, 0.5, 12)
    offsets = np.r_[[[0, 0]], to_cartesian(handover_radii, degrees), to_cartesian(0.8, degrees)]
    centers = get_head_centers(detect_heads(offsets))
    distances = np.linalg.norm(centers[:, None] - (0.5 + offsets / 2), axis=2)
    assert sorted(distances.argmin(axis=1)) == list(range(len(offsets)))
    assert distances.min(axis=1).max() < 0.015


def test_circle_size_and_ignore_regions_use_frame_coordinates(detect_heads):
    offsets, left_half = to_cartesian(0.8, [30, 200]), [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]
    for circle in (None, {"width": 0.5, "height": 1}, {"width": 0.55, "height": 1.1}):
        [center] = get_head_centers(
            detect_heads(offsets, 480, ignore=[left_half], image_circle=circle)
        )
        assert center == pytest.approx(0.5 + offsets[0] * (0.25, 0.5), abs=0.01)


def test_body_of_lone_head_points_towards_center(detect_heads):
    offsets = np.r_[to_cartesian(0.25, [10, 100, 280]), to_cartesian(0.8, [10, 100, 200, 280])]
    tracks = CameraCounter(create_camera()).count_image(detect_heads(offsets)).tracks
    heads, feet = (tracks.heads[:, :2] + tracks.heads[:, 2:]) / 2 - 0.5, tracks.positions - 0.5
    ratios = (feet @ (1, 1j)) / (heads @ (1, 1j))
    assert len(ratios) == len(offsets)
    assert (abs(ratios) < 0.8).all()
    assert (abs(np.angle(ratios)) < 0.1).all()


def observe_person(position_m):
    """Return the exact detection of a person who is 1.7 m tall."""
    head_position_m = position_m * CEILING_HEIGHT_M / (CEILING_HEIGHT_M - 1.6)
    head, feet = project_through_lens(np.array([head_position_m, position_m]), *CEILING_FISHEYE)
    top = head + (head - feet) / 12
    body = np.r_[np.minimum(top, feet) - 0.005, np.maximum(top, feet) + 0.005]
    flags = np.ones(1, bool)
    boxes = np.float32([[body], [np.r_[head - 0.008, head + 0.008]]])
    return Detections(*boxes, np.float32([0.9]), flags, flags, 1.0)


@pytest.mark.parametrize("degrees", [0, 45, 90, 160, 270])
def test_feet_give_floor_positions_and_crossings_at_every_angle(degrees):
    ends = project_through_lens(to_cartesian(4.2, [degrees - 15, degrees + 15]), *CEILING_FISHEYE)
    line = {"id": "door", "start": ends[0].tolist(), "end": ends[1].tolist()}
    camera = create_camera(calibration=create_calibration(FISHEYE_POINTS), lines=[line])
    counter = CameraCounter(camera)
    # The head is beyond the line throughout, so only the feet cross it.
    path_m = to_cartesian(np.r_[np.linspace(2.8, 5.5, 25), [5.5] * 15], degrees)
    for index, position_m in enumerate(path_m):
        counts = counter.update(observe_person(position_m), index / 10)
    assert counter.line_totals == {"door": {"in": 1, "out": 0}}
    [final_position_m] = camera.fit_ground_plane().project_points(counts.tracks.positions)
    assert final_position_m == pytest.approx(path_m[-1], abs=0.2)


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"calibration": create_calibration(FISHEYE_POINTS[[0, 2, 6, 8]])}, "needs 8 or more"),
        ({"view": "angled", "image_circle": {"width": 1, "height": 1}}, "only with view: fisheye"),
        (
            {
                "calibration": create_calibration(FISHEYE_POINTS),
                "zones": [{"id": "all", "polygon": [[0, 0], [1, 0], [1, 1]]}],
            },
            "horizon",
        ),
    ],
)
def test_invalid_fisheye_settings_are_rejected(settings, expected_message):
    with pytest.raises(UserError, match=expected_message):
        create_camera(**settings)
