"""Floors and their plans."""

import io

import pytest
from PIL import Image

from tests.analytics.hall import create_floor_camera
from tests.api.clients import RestClient

CAMERA = create_floor_camera("west", source="rtsp://192.0.2.7/main").model_dump(mode="json")
FLOOR_FIELD = {"floor_id": "ground"}


def encode_png(size, color):
    buffer = io.BytesIO()
    Image.new("RGBA", size, color).save(buffer, "PNG")
    return buffer.getvalue()


@pytest.fixture
def rest(server):
    client = server.create_client(RestClient)
    client.CreateFloor(floor={"id": "ground"})
    return client


def test_plan_has_scale_and_coverage_and_a_transparent_image_turns_white(rest):
    rest.CreateCamera(camera=CAMERA)
    rest.UpdatePlanImage(**FLOOR_FIELD, image=encode_png((5000, 50), (0, 0, 0, 0)), width_m=200)

    plan = rest.GetFloorPlan(**FLOOR_FIELD)

    assert (plan["image"]["width_m"], plan["image"]["height_m"]) == (200, 2)
    [outline] = plan["cameras"][0]["outlines"]
    assert {(0, 0), (10, 0), (10, 10), (0, 10)} <= set(map(tuple, outline["corners"]))
    image = Image.open(io.BytesIO(rest.http.get("/v1/floors/ground/plan/image").content))
    assert (image.width, image.getpixel((9, 9))) == (4096, (255, 255, 255))
    assert rest.expect_error("DeleteFloor", **FLOOR_FIELD).reason == "in_use"
    assert rest.GetFloorPlan(**FLOOR_FIELD) == plan
    state = rest.GetFloorState(**FLOOR_FIELD)
    assert (state["status"], state["count"]) == ("offline", None)


def test_invalid_upload_keeps_the_plan_and_deleting_the_floor_removes_it(rest):
    upload = {**FLOOR_FIELD, "image": encode_png((40, 20), "red"), "width_m": 8}
    expected_image = rest.UpdatePlanImage(**upload)

    for field, value in (("image", b"<svg/>"), ("image", upload["image"][:60]), ("width_m", 0)):
        assert rest.expect_error("UpdatePlanImage", **upload | {field: value}).fields == [field]
    assert rest.expect_error("UpdatePlanImage", **upload | {"floor_id": "x"}).reason == "not_found"
    assert rest.GetFloorPlan(**FLOOR_FIELD)["image"] == expected_image

    rest.DeleteFloor(**FLOOR_FIELD)
    rest.CreateFloor(floor={"id": "ground"})
    assert rest.expect_error("GetPlanImage", **FLOOR_FIELD).reason == "not_found"


def test_limited_key_cannot_read_other_cameras_through_a_floor_or_parent(rest, server):
    rest.CreateCamera(camera=CAMERA)
    rest.CreateSpace(space={"id": "y", "floor": "ground"})
    limited = server.create_client(RestClient, server.store.create_key("operator", ["door"]))

    for space in ({"id": "x", "floor": "ground"}, {"id": "x", "spaces": ["hall", "y"]}):
        assert limited.expect_error("CreateSpace", space=space).reason == "forbidden"
    assert limited.expect_error("GetFloorState", **FLOOR_FIELD).reason == "forbidden"
    assert limited.CreateSpace(space={"id": "x", "spaces": ["hall"]})["spaces"] == ["hall"]
