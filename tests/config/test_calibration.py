import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from crowdgauge.config import Calibration, Camera, validate_model
from crowdgauge.errors import UserError

RECTANGLE = [(-3, 6), (3, 6), (3, 14), (-3, 14)]


def project_to_image(floor, tilt_degrees=25, height_m=4):
    """Project (n, 2) floor points in metres to frame fractions, with a pinhole camera."""
    x, y = np.array(floor, float).T
    cos, sin = np.cos(np.radians(tilt_degrees)), np.sin(np.radians(tilt_degrees))
    depth = y * cos + height_m * sin
    return np.c_[0.5 + 0.5 * x / depth, 0.5 + 0.5 * (height_m * cos - y * sin) / depth]


def fit_ground_plane(image_points, floor):
    pairs = zip(np.array(image_points).tolist(), np.array(floor).tolist(), strict=True)
    return validate_model(
        Calibration,
        {
            "points": [
                {"image": image_point, "floor": floor_point} for image_point, floor_point in pairs
            ]
        },
    ).fit_ground_plane()


@given(tilt=st.floats(5, 50), height=st.floats(2.5, 8), origin=st.sampled_from([0, 5e6]))
def test_four_points_project_any_other_point(tilt, height, origin):
    plane = fit_ground_plane(
        project_to_image(RECTANGLE, tilt, height).clip(0, 9) * 0.6, np.add(RECTANGLE, origin)
    )
    projected = plane.project_points(project_to_image([(1, 9)], tilt, height) * 0.6)
    assert projected[0] - origin == pytest.approx((1, 9), abs=1e-4)
    assert plane.error_m is None


def test_long_corridor_is_not_rejected_as_collinear():
    corridor = [(-0.8, 3), (0.8, 3), (0.8, 40), (-0.8, 40)]
    assert fit_ground_plane(project_to_image(corridor), corridor).project_points(
        project_to_image([(0, 20)])
    )[0] == pytest.approx((0, 20))


def test_mismeasured_point_raises_fit_error():
    image_points = project_to_image([*RECTANGLE, (0, 8)])
    assert fit_ground_plane(image_points, [*RECTANGLE, (0, 8)]).error_m < 1e-9
    assert 0.1 < fit_ground_plane(image_points, [*RECTANGLE, (0.5, 8)]).error_m < 0.5


def test_point_above_horizon_projects_to_nan():
    assert np.isnan(
        fit_ground_plane(project_to_image(RECTANGLE), RECTANGLE).project_points(
            np.array([[0.5, 0.1]])
        )
    ).all()


def project_through_lens(floor, radius_function, tilt_degrees, aspect_ratio):
    """Project with a lens that maps a ray's angle from the axis to a radius in frame heights."""
    offsets = 2 * (project_to_image(floor, tilt_degrees) - 0.5)
    tangents = np.hypot(*offsets.T)[:, None]
    return 0.5 + offsets / tangents * radius_function(np.arctan(tangents)) / (aspect_ratio, 1)


def create_grid(x_values, y_values):
    return np.array([(x, y) for x in x_values for y in y_values], float)


# Neither is the division model that the calibration fits.
WIDE_ANGLE = (lambda angle: 0.95 * angle, 40, 16 / 9)
CEILING_FISHEYE = (lambda angle: angle / np.pi, 90, 1)
WIDE_ANGLE_POINTS = create_grid((-4, 0.1, 4), (2.5, 6, 14))
FISHEYE_POINTS = create_grid((-8, 0.5, 7), (-7, 2, 8))


@pytest.mark.parametrize("origin", [0, 5e6])
@pytest.mark.parametrize(
    ("lens", "floor"), [(WIDE_ANGLE, WIDE_ANGLE_POINTS), (CEILING_FISHEYE, FISHEYE_POINTS)]
)
def test_nine_points_correct_radial_distortion(lens, floor, origin):
    clicked_points = project_through_lens(floor, *lens).round(3)
    plane = fit_ground_plane(clicked_points, floor + origin)
    corners_plane = fit_ground_plane(clicked_points[[0, 2, 6, 8]], floor[[0, 2, 6, 8]] + origin)
    positions = np.random.default_rng(0).uniform(floor.min(0), floor.max(0), (200, 2))
    image_points = project_through_lens(positions, *lens)

    def compute_error_m(ground_plane):
        errors = ground_plane.project_points(image_points) - origin - positions
        return np.hypot(*errors.T).mean()

    assert compute_error_m(plane) < 0.07 < 0.3 < compute_error_m(corners_plane)
    assert plane.error_m < 0.07
    assert plane.project_to_image(plane.project_points(image_points)) == pytest.approx(
        image_points, abs=1e-6
    )


def test_measurement_noise_is_rarely_taken_for_distortion():
    floor, rng = create_grid((-3, 0, 3), (6, 9, 14)), np.random.default_rng(0)
    planes = [
        fit_ground_plane(project_to_image(floor) + rng.normal(0, noise, floor.shape), floor)
        for noise in [0, *[0.002] * 50]
    ]
    assert planes[0].distortion is None
    assert sum(plane.distortion is not None for plane in planes) <= 2


def test_zone_area_follows_curved_edges():
    plane = fit_ground_plane(project_through_lens(FISHEYE_POINTS, *CEILING_FISHEYE), FISHEYE_POINTS)
    square = shapely.box(0.25, 0.25, 0.75, 0.75)
    offsets = shapely.get_coordinates(square.segmentize(0.001)) - 0.5
    radii = np.hypot(*offsets.T)[:, None]
    expected_area = shapely.Polygon(offsets / radii * 4 * np.tan(np.pi * radii)).area
    area = shapely.Polygon(plane.project_polygon(square.exterior.coords[:4])).area
    assert area == pytest.approx(expected_area, rel=0.03)


def test_zone_that_only_the_homography_can_project_stays_valid():
    image_points = project_through_lens(FISHEYE_POINTS, *CEILING_FISHEYE)
    pairs = zip(image_points.tolist(), FISHEYE_POINTS.tolist(), strict=True)
    fields = {
        "id": "hall",
        "source": "hall.mp4",
        "calibration": {"points": [{"image": image, "floor": floor} for image, floor in pairs]},
    }
    zone = {"id": "all", "polygon": [[0, 0], [1, 0], [1, 1], [0, 1]]}
    assert validate_model(Camera, fields).fit_ground_plane().distortion
    assert validate_model(Camera, fields | {"zones": [zone]}).fit_ground_plane().distortion is None


def test_floor_behind_camera_projects_to_nan():
    plane = fit_ground_plane(project_to_image(RECTANGLE), RECTANGLE)
    behind_point, visible_point = plane.project_to_image(np.array([[0, -9], [1, 9]]))
    assert np.isnan(behind_point).all()
    assert visible_point == pytest.approx(project_to_image([(1, 9)])[0])


@pytest.mark.parametrize(
    ("imaged_points", "measured_points", "expected_message"),
    [
        ([(0, 6), (0, 8), (0, 10), (0, 12)], RECTANGLE, "collinear"),
        (RECTANGLE, [(0, 6), (0, 8), (0, 10), (3, 12)], "collinear"),
        (RECTANGLE, [(0, 0)] * 4, "collinear"),
        (RECTANGLE, [RECTANGLE[index] for index in (0, 1, 3, 2)], "no flat floor"),
    ],
)
def test_degenerate_points_are_rejected(imaged_points, measured_points, expected_message):
    with pytest.raises(UserError, match=expected_message):
        fit_ground_plane(project_to_image(imaged_points), measured_points)
