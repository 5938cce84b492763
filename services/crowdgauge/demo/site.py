"""The lobby's site configuration, derived from the projection that renders it."""

from crowdgauge.config import Site, validate_model
from crowdgauge.demo import projection
from crowdgauge.demo.visitors import DOOR_X_M

_WAITING_AREA_M = ((-1.0, 4.4), (3.6, 4.4), (5.4, 9.4), (-1.0, 9.4))


def create_lobby_site(source: str = "demo") -> Site:
    """Return a site with the camera `lobby`. `source` may be a recording or stream of the scene."""
    corners = [_project_floor_point(*corner) for corner in _WAITING_AREA_M]
    points = [
        {"image": image_point, "floor": floor_point}
        for image_point, floor_point in zip(corners, _WAITING_AREA_M, strict=True)
    ]
    door = {
        "start": _project_floor_point(DOOR_X_M, 3.8),
        "end": _project_floor_point(DOOR_X_M, 10.2),
    }
    camera = {
        "id": "lobby",
        "name": "Lobby (simulated)",
        "source": source,
        "labels": {"simulated": "true"},
        "calibration": {"points": points},
        "zones": [{"id": "waiting-area", "name": "Waiting area", "polygon": corners}],
        "lines": [{"id": "door", "name": "Door", **door}],
    }
    return validate_model(Site, {"site": {"id": "demo"}, "cameras": [camera]})


def create_demo_site() -> Site:
    """Return the lobby site with one space and one alert rule added."""
    space = {
        "id": "waiting-area",
        "name": "Waiting area",
        "zones": [{"camera": "lobby", "zone": "waiting-area"}],
        "capacity": 4,
    }
    rule = {
        "id": "waiting-area-full",
        "name": "The waiting area is full",
        "kind": "capacity",
        "space": "waiting-area",
        "above": 0.9,
    }
    return validate_model(Site, vars(create_lobby_site()) | {"spaces": [space], "alerts": [rule]})


def _project_floor_point(x: float, y: float) -> list[float]:
    column, row = projection.project_points((x, y, 0))
    return [
        round(float(column) / projection.FRAME_WIDTH, 4),
        round(float(row) / projection.FRAME_HEIGHT, 4),
    ]
