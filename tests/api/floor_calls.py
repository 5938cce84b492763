"""The floor operations' part of `call_every_operation`."""

FLOOR = {"id": "ground", "name": "Ground floor"}


def call_floor_operations(image):
    """Yield the name and request fields of each operation, in an order in which all succeed."""
    floor_field = {"floor_id": "ground"}
    yield "CreateFloor", {"floor": FLOOR}
    yield "UpdateFloor", {**floor_field, "floor": FLOOR | {"labels": {"level": "0"}}}
    yield "ListFloors", {}
    yield "UpdatePlanImage", {**floor_field, "image": image, "width_m": 40, "left_m": -5}
    for name in ("GetSiteFloor", "GetFloorState", "GetFloorPlan", "GetPlanImage"):
        yield name, floor_field
    yield "DeletePlanImage", floor_field
    yield "DeleteFloor", floor_field
