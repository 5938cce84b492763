"""Floors and nested spaces, from the owners' frames through the store to the public states."""

from contextlib import nullcontext
from itertools import count
from unittest.mock import patch

import pytest
from sqlalchemy import func, select

from crowdgauge.aggregator.batch import write_batches
from crowdgauge.aggregator.camera_processor import CameraProcessor, CameraSettings
from crowdgauge.aggregator.leader.tasks import LeaderTasks
from crowdgauge.analytics.occupancy import Correction
from crowdgauge.config import Site, validate_model
from crowdgauge.schemas.state_builder import CommittedState, StateBuilder
from crowdgauge.store.alerts import read_alerts
from crowdgauge.store.checkpoints import claim_checkpoint
from crowdgauge.store.configuration import apply_site_file
from crowdgauge.store.corrections import request_correction
from crowdgauge.store.history import Series, read_history
from crowdgauge.store.tables import floor_samples
from tests.aggregator import walkers
from tests.analytics.hall import FRAME_CORNERS, create_floor_camera

START_TIME = 30_000 * 86_400  # A state from before the process started would be stale.
EVERYONE = walkers.PERSON_COUNT
ZONES = [
    {"id": "all", "polygon": FRAME_CORNERS},
    {"id": "near", "polygon": [[0, 0.6], [1, 0.6], [1, 1], [0, 1]]},
]


def make_floor_camera(camera_id, left_m=0):
    calibration = create_floor_camera(camera_id, left_m, size_m=20).calibration.model_dump()
    return walkers.make_camera(camera_id, floor="ground", calibration=calibration, zones=ZONES)


def make_zone_space(space_id, *zones, **settings):
    members = [dict(zip(("camera", "zone"), zone.split("."), strict=True)) for zone in zones]
    return {"id": space_id, "zones": members, **settings}


class SiteHarness:
    """Each camera has its own owner. All see the same walkers, `delays` frames late."""

    def __init__(self, db, delays=None, **site_fields):
        self.db, self.delays, self.frame_count = db, delays or {}, 0
        self.site = validate_model(Site, {"floors": [{"id": "ground"}], **site_fields})
        with db.write() as connection:
            apply_site_file(connection, db.cipher, self.site)
        self.fencing_tokens, self.owners = count(1), {}
        self.replace_leader()
        for camera in self.site.cameras:
            self.replace_owner(camera)

    @property
    def now(self):
        return START_TIME + self.frame_count / walkers.FPS

    def replace_leader(self):
        self.leader = LeaderTasks(self.db, nullcontext), next(self.fencing_tokens)

    def replace_owner(self, camera):
        with self.db.write() as connection:
            checkpoint = claim_checkpoint(connection, "owner", camera.id, next(self.fencing_tokens))
        settings = CameraSettings(camera, (), self.site.timezone)
        self.owners[camera.id] = CameraProcessor(settings, walkers.RecordedDetector(), checkpoint)

    def run_seconds(self, seconds, stopped_ids=()):
        for _ in range(seconds):
            first_number, self.frame_count = self.frame_count + 1, self.frame_count + walkers.FPS
            for camera_id in self.owners.keys() - set(stopped_ids):
                self._commit_frames(camera_id, range(first_number, self.frame_count + 1))
            self.leader[0].run_once(self.leader[1], self.now)

    def _commit_frames(self, camera_id, numbers):
        owner = self.owners[camera_id]
        for number in numbers:
            scene_number = number + 100 - self.delays.get(camera_id, 0)
            message = walkers.make_message(scene_number, START_TIME + number / walkers.FPS)
            pending = owner.pipeline.start_detection(message.frame)
            owner.pipeline.finish_detection(pending)
            owner.process_frame(message, pending, is_shed=False)
        with self.db.write() as connection:
            write_batches(connection, [owner.create_batch()], self.site.timezone)

    def create_state_builder(self):
        with self.db.read() as connection, patch("time.time", return_value=self.now):
            return StateBuilder(CommittedState.read(connection, self.site), {})

    def get_state(self, space_id):
        [space] = [space for space in self.site.spaces if space.id == space_id]
        return self.create_state_builder().get_space_state(space)

    def read_minute(self, space_id):
        series, times = Series("space", "", space_id), (START_TIME, START_TIME + 1)
        with self.db.read() as connection:
            return read_history(connection, series, "minute", *times, self.site.timezone, self.now)[
                0
            ]

    def list_fired_rules(self):
        with self.db.read() as connection:
            return sorted(alert.rule_id for alert in read_alerts(connection))


def test_overlapping_cameras_count_once_through_failovers(db):
    harness = SiteHarness(
        db,
        delays={"b": 2},
        cameras=[make_floor_camera("a"), make_floor_camera("b")],
        spaces=[make_zone_space("atrium", "a.all", "b.all", capacity=EVERYONE + 1)],
        alerts=[
            {"id": "full", "kind": "capacity", "space": "atrium", "hold_seconds": 0},
            {"id": "dense", "kind": "density", "space": "atrium", "above": 0.02},
            {"id": "crush", "kind": "peak_density", "space": "atrium", "above": 3},
        ],
    )
    harness.run_seconds(6)
    state = harness.get_state("atrium")
    assert (state.status, state.occupancy, state.coverage) == ("online", EVERYONE, 1)
    assert state.density == pytest.approx(EVERYONE / 400)

    harness.run_seconds(7, stopped_ids=["b"])
    state = harness.get_state("atrium")
    assert (state.blind_cameras, state.occupancy, state.coverage) == (["b"], EVERYONE, 1)

    harness.replace_owner(harness.site.cameras[1])
    harness.replace_leader()
    harness.run_seconds(5)
    assert harness.get_state("atrium").status == "online"
    minute = harness.read_minute("atrium")
    assert (minute.mean, minute.peak) == (pytest.approx(EVERYONE), EVERYONE)
    assert minute.observed > 0.9
    assert harness.list_fired_rules() == ["dense"]


def test_floor_that_no_working_camera_sees_is_unknown(db):
    east_polygon = [[30, 0], [50, 0], [50, 20], [30, 20]]
    harness = SiteHarness(
        db,
        cameras=[make_floor_camera("west"), make_floor_camera("east", left_m=30)],
        spaces=[
            {"id": "all", "floor": "ground"},
            {"id": "east", "floor": "ground", "polygon": east_polygon},
            {"id": "yard", "floor": "ground", "polygon": [[0, 90], [9, 90], [9, 99]]},
        ],
    )
    harness.run_seconds(3)
    assert [harness.get_state(name).occupancy for name in ("all", "east")] == [
        2 * EVERYONE,
        EVERYONE,
    ]
    yard = harness.get_state("yard")
    assert (yard.status, yard.occupancy, yard.warnings[0].code) == ("blind", None, "unseen")

    harness.run_seconds(6, stopped_ids=["east"])
    whole_floor, east = harness.get_state("all"), harness.get_state("east")
    assert (whole_floor.status, whole_floor.occupancy, whole_floor.coverage) == (
        "blind",
        EVERYONE,
        0.5,
    )
    assert (east.occupancy, east.density, east.coverage) == (None, None, 0)
    assert harness.read_minute("all").mean == 2 * EVERYONE

    floor = harness.create_state_builder().get_floor_state("ground", harness.site.cameras)
    assert (floor.status, floor.count, len(floor.people)) == ("blind", EVERYONE, EVERYONE)
    assert [camera.is_working for camera in floor.cameras] == [True, False]

    harness.frame_count += 100 * walkers.FPS
    harness.run_seconds(1, stopped_ids=["west", "east"])
    assert harness.get_state("all").occupancy is None
    with db.read() as connection:
        assert connection.scalar(select(func.count()).select_from(floor_samples)) == 0


def test_building_sums_doors_zones_and_floors_and_overlapping_zones_count_once(db):
    cameras = [walkers.make_camera(name, zones=ZONES) for name in ("lift", "stairs")]
    harness = SiteHarness(
        db,
        cameras=[*cameras, make_floor_camera("a"), make_floor_camera("b")],
        spaces=[
            {"id": "building", "spaces": ["wing", "cellar"]},
            {"id": "wing", "spaces": ["lift", "ground"]},
            make_zone_space("lift", "lift.all", "lift.near"),
            {"id": "ground", "floor": "ground"},
            {"id": "cellar", "doors": [{"camera": "stairs", "line": "door"}]},
        ],
    )
    harness.run_seconds(2)
    with db.write() as connection:
        request_correction(
            connection, harness.site.spaces[-1], Correction(harness.now, 100, actor="test")
        )
    harness.run_seconds(2)
    occupancy = {space.id: harness.get_state(space.id).occupancy for space in harness.site.spaces}
    assert (occupancy["lift"], occupancy["wing"]) == (EVERYONE, 2 * EVERYONE)
    assert occupancy["building"] == occupancy["wing"] + occupancy["cellar"] > 110

    harness.owners["lift"].record_outage(harness.now, "offline", "no route", "offline")
    with db.write() as connection:
        write_batches(connection, [harness.owners["lift"].create_batch()], harness.site.timezone)
    harness.run_seconds(1, stopped_ids=["lift"])
    wing = harness.get_state("wing")
    assert (wing.status, wing.blind_cameras, wing.occupancy) == ("blind", ["lift"], EVERYONE)


@pytest.mark.parametrize("db_url", ["sqlite"], indirect=True)
def test_space_warns_of_cameras_that_seem_to_overlap(db):
    harness = SiteHarness(
        db,
        cameras=[walkers.make_camera("a"), walkers.make_camera("b")],
        spaces=[make_zone_space("atrium", "a.left", "b.left")],
    )
    harness.run_seconds(40)
    harness.replace_leader()
    harness.run_seconds(30)
    [warning] = harness.get_state("atrium").warnings
    assert (warning.code, warning.cameras) == ("overlap", ["a", "b"])
