"""Floors and nested spaces in the site file."""

import pytest

from crowdgauge.config import Site, SiteError, dump_site, parse_site, validate_model
from tests.analytics.hall import create_floor_camera

CAMERA = create_floor_camera("a").model_dump(mode="json")
ROOM = {"id": "room", "zones": [{"camera": "a", "zone": "all"}]}
TRIANGLE = [[0, 0], [4, 0], [4, 3]]
CHAIN = [{"id": f"level-{level}", "spaces": [f"level-{level + 1}"]} for level in range(9)]


def create_site(**fields):
    return validate_model(Site, {"floors": [{"id": "ground"}], "cameras": [CAMERA], **fields})


def test_site_with_floors_round_trips():
    zone = {"id": "queue", "floor": "ground", "polygon": TRIANGLE, "kind": "queue"}
    site = create_site(spaces=[ROOM, zone, {"id": "all", "spaces": ["room", "queue"]}])
    assert parse_site(dump_site(site)) == site
    assert site.resolve_space_members()["all"].camera_ids == {"a"}


@pytest.mark.parametrize(
    ("fields", "expected_message"),
    [
        ({"floors": []}, "camera 'a', floor: there is no floor 'ground'"),
        ({"floors": [{"id": "ground"}] * 2}, "'ground' is used twice"),
        ({"cameras": [CAMERA | {"calibration": None}]}, "on a floor needs a calibration"),
        ({"spaces": [{"id": "x", "floor": "grund"}]}, "did you mean 'ground'"),
        ({"spaces": [{"id": "x", "polygon": TRIANGLE}]}, "name the floor"),
        ({"spaces": [{"id": "x", "floor": "ground", "polygon": TRIANGLE[:2]}]}, "has no area"),
        ({"spaces": [ROOM | {"floor": "ground"}]}, "exactly one of"),
        ({"spaces": [{"id": "x", "floor": "ground", "reset_at": "03:00"}]}, "remove reset_at"),
        ({"spaces": [ROOM, {"id": "x", "spaces": ["rom"]}]}, "did you mean 'room'"),
        (
            {"spaces": [{"id": "x", "spaces": ["y"]}, {"id": "y", "spaces": ["x"]}]},
            "contain itself",
        ),
        (
            {
                "spaces": [
                    ROOM,
                    {"id": "x", "spaces": ["room"]},
                    {"id": "y", "spaces": ["x", "room"]},
                ]
            },
            "'room' is included twice",
        ),
        ({"spaces": [*CHAIN, ROOM | {"id": "level-9"}]}, "at most 8 levels"),
        (
            {
                "cameras": [CAMERA | {"floor": None}],
                "spaces": [ROOM],
                "alerts": [{"id": "x", "kind": "density", "space": "room", "above": 2}],
            },
            "the space has no density",
        ),
    ],
)
def test_invalid_site_is_rejected(fields, expected_message):
    with pytest.raises(SiteError, match=expected_message):
        create_site(**fields)
