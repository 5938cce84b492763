"""The data directory and the backup that commit 8c64901 wrote open whole, and resume counting."""

import shutil
from contextlib import closing, nullcontext
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from sqlalchemy import MetaData, create_engine, select, update
from typer.testing import CliRunner

from crowdgauge.aggregator.batch import write_batches
from crowdgauge.aggregator.camera_processor import CameraProcessor, CameraSettings
from crowdgauge.aggregator.leader.tasks import LeaderTasks
from crowdgauge.analytics.rollups import Rollup
from crowdgauge.app.data_directory import open_data_directory
from crowdgauge.cli.app import app
from crowdgauge.config import Site, load_site
from crowdgauge.demo.scene import Lobby
from crowdgauge.serialization import FORMAT_VERSION, CheckpointFormatError
from crowdgauge.serialization.codec import MAGIC
from crowdgauge.store.alerts import read_alerts
from crowdgauge.store.checkpoints import claim_checkpoint, read_line_totals, read_progress
from crowdgauge.store.configuration import load_config
from crowdgauge.store.database import open_database
from crowdgauge.store.events import read_log_head
from crowdgauge.store.heatmaps import read_heatmap
from crowdgauge.store.history import Statistic, add_rollups, read_history
from crowdgauge.store.keys import compute_digest, read_keys
from crowdgauge.store.secret_cipher import SecretCipher
from crowdgauge.store.series import list_series, read_removed_series
from crowdgauge.store.spaces import read_space_states
from crowdgauge.store.summaries import CameraSummary, SiteSummary
from crowdgauge.store.tables import checkpoints
from crowdgauge.store.webhooks import read_webhooks
from crowdgauge.transport.base import FrameMessage, StreamOffset
from crowdgauge.vision.detections import Detections
from crowdgauge.vision.frame import Frame
from tests.aggregator import records
from tests.aggregator.walkers import RecordedDetector
from tests.store.databases import create_database
from tests.store.format_1 import FIXTURE_DIRECTORY, copy_data_directory

ADMIN_KEY = "cg_DO-0wbGeT02GfScDvr2pqsmWpvm8cbfcpUWhw49LIrY"
FPS = 5
# From the checkpoint of the camera `lobby`.
FENCING_TOKEN = 1799413352
LAST_FRAME_NUMBER, LAST_FRAME_TIME, LAST_TRACK_ID = 352, 1799413422.9450376, 27
STORED_TOTALS = {"door": {"in": 20, "out": 20}, "middle": {"in": 18, "out": 17}}
# A migration changes the first, and a restore resets the others.
REWRITTEN_TABLES = ("alembic_version", "leases", "replicas", "event_counter")


class LobbyDetector(RecordedDetector):
    """Returns the simulated lobby's true boxes for the frame number that the pixels encode."""

    lobby = Lobby()

    def postprocess(self, number):
        rendered_frame = self.lobby.render((number - 1) / FPS)
        bodies, heads = (
            np.float32(boxes / (640, 360, 640, 360))
            for boxes in (rendered_frame.bodies, rendered_frame.heads)
        )
        is_true = np.ones(len(bodies), bool)
        return Detections(
            bodies, heads, np.full(len(bodies), 0.9, np.float32), is_true, is_true, 16 / 9
        )


@pytest.fixture(params=["data directory", "backup to sqlite", "backup to postgresql"])
def database(request, tmp_path):
    if request.param == "data directory":
        with open_data_directory(copy_data_directory(tmp_path)) as database:
            yield database
        return
    url = f"sqlite:///{tmp_path}/restored.db"
    if request.param == "backup to postgresql":
        url = create_database(request.getfixturevalue("shared_postgres"))
    command = ["restore", str(FIXTURE_DIRECTORY / "site.backup"), "--database-url", url]
    assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0
    with closing(
        open_database(url, SecretCipher(None, FIXTURE_DIRECTORY / "data/secret.key"))
    ) as database:
        yield database


def read_rows(connection, table):
    return sorted(connection.execute(select(table)).all(), key=repr)


def load_processor(database, camera_id):
    with database.write() as connection:
        site = load_config(connection, database.cipher).site
        checkpoint = claim_checkpoint(connection, "owner", camera_id, FENCING_TOKEN + 10)
    camera = next(camera for camera in site.cameras if camera.id == camera_id)
    return CameraProcessor(
        CameraSettings(camera, site.alerts, site.timezone), LobbyDetector(), checkpoint
    )


def commit_processor(database, processor):
    with database.write() as connection:
        assert write_batches(
            connection, [processor.create_batch(is_final=True)], processor.settings.timezone
        )


def count_frame(processor, frame_offset):
    number, time = LAST_FRAME_NUMBER + frame_offset, LAST_FRAME_TIME + frame_offset / FPS
    pixels = np.frombuffer(number.to_bytes(3, "big"), np.uint8).reshape(1, 1, 3)
    frame = Frame(pixels, time, number, (640, 360))
    message = FrameMessage(StreamOffset(FENCING_TOKEN, number), frame, time)
    processor.process_frame(message, processor.pipeline.start_detection(frame), False)
    return processor.counts


def test_stored_rows_are_preserved(database, tmp_path):
    original_path = shutil.copyfile(
        FIXTURE_DIRECTORY / "data/crowdgauge.db", tmp_path / "original.db"
    )
    engine, schema = create_engine(f"sqlite:///{original_path}"), MetaData()
    with engine.connect() as expected, database.read() as actual:
        schema.reflect(expected)
        for table in schema.sorted_tables:
            if table.name not in REWRITTEN_TABLES:
                assert read_rows(actual, table) == read_rows(expected, table), table.name
        assert read_log_head(actual).last_number == 91
    engine.dispose()


def test_configuration_secrets_and_records_are_readable(database):
    with database.read() as connection:
        site = load_config(connection, database.cipher).site
        webhook = read_webhooks(connection)["dashboard"]
        keys = {key.id: key for key in read_keys(connection)}
        assert read_line_totals(connection)["lobby"] == STORED_TOTALS
        assert read_space_states(connection, ["building"])["building"].occupancy == 31
        assert read_heatmap(connection, "lobby", 0, 2e9).sum() > 200
        assert [alert.cleared_at for alert in read_alerts(connection)] == [None] * 10
    expected = load_site(FIXTURE_DIRECTORY / "site.yaml")
    cameras = {camera.id: camera for camera in site.cameras}
    assert (site.site, site.retention) == (expected.site, expected.retention)
    assert (cameras["lobby"], site.spaces) == (expected.cameras[0], expected.spaces)
    assert site.alerts == tuple(sorted(expected.alerts, key=lambda rule: rule.id))
    assert cameras["side-door"].source.password == "example-password"
    assert database.cipher.decrypt(webhook.encrypted_url).endswith("?token=example-token")
    assert database.cipher.decrypt(webhook.encrypted_secret).startswith("whsec_")
    assert keys.keys() == {"admin", "lobby-viewer"}
    assert keys["admin"].digest == compute_digest(ADMIN_KEY)


def test_counting_resumes_from_checkpoints(database):
    stored_events = records.list_events(database)
    processor = load_processor(database, "lobby")
    first_counts = count_frame(processor, 1)
    assert first_counts.count >= 4
    assert first_counts.tracks.ids.max() <= LAST_TRACK_ID
    assert first_counts.zones["queue"].max_dwell_seconds == pytest.approx(10.2, abs=0.01)
    assert first_counts.zones["queue"].wait_seconds > 10
    assert first_counts.lines["door"].in_per_minute >= 16
    frame_count = 56  # Ends 2.6 s after a crossing, and before the next.
    for frame_offset in range(2, frame_count + 1):
        last_counts = count_frame(processor, frame_offset)
    assert last_counts.tracks.ids.max() > LAST_TRACK_ID
    commit_processor(database, processor)

    offline_processor = load_processor(database, "side-door")
    offline_processor.record_outage(
        last_counts.time, "offline", "the connection was refused", "offline"
    )
    commit_processor(database, offline_processor)
    LeaderTasks(database, nullcontext).run_once(FENCING_TOKEN + 10, last_counts.time)

    start_seconds = (LAST_FRAME_NUMBER - 1) / FPS
    entry_count, exit_count = LobbyDetector.lobby.count_crossings(
        start_seconds, start_seconds + frame_count / FPS
    )
    assert entry_count > 0 and exit_count > 0
    with database.read() as connection:
        assert read_line_totals(connection)["lobby"]["door"] == {
            "in": 20 + entry_count,
            "out": 20 + exit_count,
        }
        occupancy = read_space_states(connection, ["building"])["building"].occupancy
        assert occupancy == 31 + entry_count - exit_count
        # No open alert is cleared, or fired a second time.
        assert [alert.cleared_at for alert in read_alerts(connection)] == [None] * 10
    assert records.list_events(database)[: len(stored_events)] == stored_events
    assert records.list_gaps(database, "lobby") == []


def test_stored_summaries_round_trip(database):
    with database.read() as connection:
        camera_summaries = [
            progress.summary for progress in read_progress(connection, "owner").values()
        ]
        site_summary = read_progress(connection, "site")["site"].summary
    assert len(camera_summaries) == 4
    for summary in camera_summaries:
        assert CameraSummary.from_dict(summary).to_dict() == summary | {
            "zone_overlaps": [],
            "quality_reasons": {},
        }
    space_defaults = {"floor_reading": None, "overlapping_cameras": (), "unseen_spaces": ()}
    spaces = {key: space | space_defaults for key, space in site_summary["spaces"].items()}
    assert SiteSummary.from_dict(site_summary).to_dict() == site_summary | {
        "spaces": spaces,
        "history_watermark": 0,
        "floors": {},
    }


@pytest.mark.parametrize("database", ["data directory"], indirect=True)
def test_newer_checkpoint_format_is_rejected_and_preserved(database):
    newer_state = MAGIC + msgspec.msgpack.encode({"format_version": FORMAT_VERSION + 1})
    query = select(*(column for column in checkpoints.c if column.name != "fence"))
    with database.write() as connection:
        connection.execute(update(checkpoints).values(state=newer_state))
        expected_rows = sorted(connection.execute(query).all(), key=repr)
    with pytest.raises(CheckpointFormatError, match="upgrade crowdgauge"):
        load_processor(database, "lobby")
    with pytest.raises(CheckpointFormatError, match="upgrade crowdgauge"):
        LeaderTasks(database, nullcontext).run_once(FENCING_TOKEN + 10, LAST_FRAME_TIME + 1)
    with database.read() as connection:
        assert sorted(connection.execute(query).all(), key=repr) == expected_rows


def test_history_is_readable_with_zone_measures_unknown(database):
    def read_zone_point(interval):
        time_range = (LAST_FRAME_TIME - 1, LAST_FRAME_TIME, site.timezone, LAST_FRAME_TIME + 9)
        with database.read() as connection:
            return read_history(connection, series, interval, *time_range)[0]

    with database.read() as connection:
        site = load_config(connection, database.cipher).site
        assert read_removed_series(connection, site) == []
        assert {series.key for series in read_removed_series(connection, Site())} >= {
            ("camera", "lobby", "lobby"),
            ("line", "lobby", "door"),
        }
    zones = [series for series in list_series(site.cameras, []) if series.subject == "zone"]
    series = next(zone for zone in zones if zone.camera_id == "lobby")
    for point in map(read_zone_point, ["minute", "quarter_hour", "day", "week"]):
        assert point.mean is not None
        assert (point.density, point.wait_seconds, point.dwell_seconds) == (None, None, None)

    increment = Rollup("zone", series.id, int(LAST_FRAME_TIME), 1, dwell_sum=8, dwell_weight=1)
    with database.write() as connection:
        add_rollups(connection, {"lobby": [replace(increment, dwell_max=8)]}, site.timezone)
    assert read_zone_point("week").dwell_seconds == Statistic(8, 8)
