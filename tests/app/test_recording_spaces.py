"""The spaces that `analyze` counts from one recording."""

import pytest

from crowdgauge.analytics.counter import CameraCounter
from crowdgauge.app.analyze.spaces import RecordingSpaces
from crowdgauge.config import Site, validate_model
from tests.aggregator import walkers
from tests.aggregator.leader.test_floors import make_floor_camera, make_zone_space


@pytest.mark.parametrize("floor_id", ["ground", None])
def test_overlapping_zones_count_once_in_a_space_and_its_parent(floor_id):
    site_fields = {
        "floors": [{"id": "ground"}],
        "cameras": [make_floor_camera(name) | {"floor": floor_id} for name in "ab"],
        "spaces": [
            {"id": "wing", "spaces": ["room"]},
            make_zone_space("room", "a.all", "a.near"),
            make_zone_space("shared", "a.all", "b.all"),
        ],
    }
    site = validate_model(Site, site_fields)
    counter, spaces = CameraCounter(site.cameras[0]), RecordingSpaces(site, site.cameras[0])
    for number in range(10):
        counts = counter.update(walkers.make_detections(number), number / walkers.FPS)
        readings = spaces.advance_spaces(counts, has_scene=True)
    assert sum(zone.count for zone in counts.zones.values()) == 15
    assert {key: reading.occupancy for key, reading in readings.items()} == {"wing": 10, "room": 10}
    assert spaces.list_other_cameras(site.spaces[2]) == ["b"]
