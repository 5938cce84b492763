"""The drawing operations and the floor measurements."""

import numpy as np
import pytest

from crowdgauge.config import parse_site
from tests.api.test_configuration import LIFT_CAMERA, LINE, ZONE


def test_floor_reports_areas_and_calibration_error(api):
    points = [{"image": [x, y], "floor": [4 * x, 3 * y]} for x in (0, 1) for y in (0, 1)]
    points.append({"image": [0.5, 0.5], "floor": [2.1, 1.5]})
    api.CreateCamera(camera=LIFT_CAMERA | {"zones": [ZONE], "calibration": {"points": points}})

    floor = api.GetFloor(camera_id="lift")

    assert floor["areas_m2"] == {"queue": pytest.approx(6, rel=0.05)}
    assert 0.01 < floor["calibration_error_m"] < 0.1
    x, y, scale = np.reshape(floor["to_picture"], (3, 3)) @ (4, 3, 1)
    assert (x / scale, y / scale) == pytest.approx((1, 1), abs=0.02)
    assert list(api.GetFloor(camera_id="yard").values()) == [None, {}, [], []]


def test_update_drawing_replaces_all_shapes(api):
    api.CreateCamera(camera=LIFT_CAMERA | {"zones": [ZONE]})

    camera = api.UpdateDrawing(camera_id="lift", drawing={"lines": [LINE]})

    assert (camera["zones"], camera["lines"][0]["id"]) == ([], "gate")
    duplicate_lines = {"lines": [LINE, LINE]}
    assert api.expect_error("UpdateDrawing", camera_id="lift", drawing=duplicate_lines).fields == [
        "drawing.lines[1].id"
    ]


def test_read_only_camera_drawing_can_be_checked_and_exported_but_not_saved(api, store):
    drawing = {"camera_id": "yard", "drawing": {"zones": [ZONE | {"area_m2": 9}]}}
    original_config = store.read_config()

    assert api.CheckDrawing(**drawing)["areas_m2"] == {"queue": 9}
    exported_site = parse_site(api.ExportDrawing(**drawing)["data"].decode())

    assert [camera.zones[0].id for camera in exported_site.cameras] == ["mat", "queue"]
    assert api.expect_error("UpdateDrawing", **drawing).reason == "read_only"
    assert api.expect_error("ExportDrawing", **drawing | {"camera_id": "door"}).reason == "in_use"
    assert store.read_config() == original_config
