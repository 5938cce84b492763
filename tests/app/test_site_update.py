"""How the arguments of successive `run`s change the stored site."""

from contextlib import closing

import pytest
from sqlalchemy import select

from crowdgauge.app.data_directory import open_data_directory
from crowdgauge.app.site_arguments import parse_site_arguments
from crowdgauge.app.site_update import apply_site_arguments
from crowdgauge.config import Retention, dump_site, parse_site
from crowdgauge.store.configuration import change_config, list_resources, load_config
from crowdgauge.store.database import open_database
from crowdgauge.store.events import NewEvent, append_events
from crowdgauge.store.retention import DAY_SECONDS, delete_expired_rows
from crowdgauge.store.secret_cipher import SecretCipher
from crowdgauge.store.tables import events, metadata
from tests.store.format_1 import copy_data_directory

CHANNEL_1, CHANNEL_2 = (f"rtsp://admin:hunter2@nvr.invalid/ch{channel}" for channel in (1, 2))
SITE_FILE = f"""
site: {{id: tower, timezone: Asia/Kolkata}}
retention: {{events_days: 365, minutes_days: 7}}
cameras:
  - id: hall
    source: {CHANNEL_1}
    lines: [{{id: door, start: [0.5, 1], end: [0.5, 0]}}]
  - {{id: gate.invalid, source: "rtsp://gate.invalid/"}}
spaces: [{{id: room, capacity: 5, doors: [{{camera: hall, line: door}}]}}]
alerts: [{{id: full, kind: capacity, space: room}}]
"""


@pytest.fixture
def database(tmp_path):
    with closing(open_database(f"sqlite:///{tmp_path}/test.db", SecretCipher("a key"))) as database:
        yield database


@pytest.fixture
def start_run(database, tmp_path):
    """Apply the arguments as `run` does, and return the stored configuration."""

    def start_run(*sources, site_file=None, database=database, cipher=None):
        config, cipher = site_file and tmp_path / "site.yaml", cipher or database.cipher
        if config:
            config.write_text(site_file)
        with database.write() as connection:
            apply_site_arguments(connection, cipher, parse_site_arguments(config, sources))
            return load_config(connection, cipher)

    return start_run


def create_through_api(database, site_file):
    with database.write() as connection:
        return change_config(
            connection, database.cipher, "api", list_resources(parse_site(site_file))
        )


def get_sources(config):
    return {camera.id: camera.source.format_unmasked() for camera in config.site.cameras}


@pytest.mark.parametrize("sources", [[], ["webcam"], [CHANNEL_1]])
def test_omitting_config_deletes_nothing(start_run, sources):
    entries_before = start_run(site_file=SITE_FILE).entries
    entries_after = start_run(*sources).entries
    assert entries_before.items() <= entries_after.items()
    assert entries_after.keys() - entries_before.keys() == (
        {("camera", "webcam")} if "webcam" in sources else set()
    )


@pytest.mark.parametrize("site_file", [None, "cameras: []", "retention: {hours_days: 900}"])
def test_omitted_retention_expires_no_event(start_run, database, site_file):
    start_run(site_file=SITE_FILE)
    with database.write() as connection:
        append_events(connection, [NewEvent("line.crossed", 1, {})])
    retention = start_run(site_file=site_file).site.retention
    with database.write() as connection:
        committed_at = connection.scalar(select(events.c.committed_at))
        assert not delete_expired_rows(connection, retention, committed_at + 100 * DAY_SECONDS)
    assert retention.events_days == 365


def test_only_an_explicit_value_shortens_retention(start_run, database):
    create_through_api(database, "retention: {events_days: 365, minutes_days: 7}")
    with database.write() as connection:
        config = change_config(connection, database.cipher, "api", remove=[("retention", "")])
    assert config.site.retention == Retention(events_days=365)
    assert create_through_api(database, "retention: {hours_days: 9}").site.retention == Retention(
        events_days=365, hours_days=9
    )
    assert start_run(site_file="retention: {events_days: 30}").site.retention == Retention()


@pytest.mark.parametrize("next_file", [None, "cameras: []"])
def test_exported_resources_return_to_the_api_without_the_file(start_run, database, next_file):
    created_config = create_through_api(database, SITE_FILE)
    for _ in range(2):
        adopted_config = start_run(site_file=dump_site(created_config.site))
        assert {entry.origin for entry in adopted_config.entries.values()} == {"file"}
    released_config = start_run(site_file=next_file)
    assert released_config.site == created_config.site
    assert get_sources(released_config)["hall"] == CHANNEL_1
    assert {entry.origin for entry in released_config.entries.values()} == {"api"}


def test_camera_whose_source_the_file_changed_stays_with_the_file(start_run, database):
    create_through_api(database, f"cameras: [{{id: hall, source: '{CHANNEL_1}'}}]")
    start_run(site_file="cameras: [{id: hall, source: webcam}]")
    assert start_run().entries["camera", "hall"].origin == "file"


def test_source_does_not_replace_an_api_camera_with_its_name(start_run, database):
    create_through_api(database, f"cameras: [{{id: nvr.invalid, source: '{CHANNEL_1}'}}]")
    assert get_sources(start_run(CHANNEL_2)) == {
        "nvr.invalid": CHANNEL_1,
        "nvr.invalid-2": CHANNEL_2,
    }


def test_site_file_removes_the_cameras_that_it_omits(start_run):
    start_run(CHANNEL_2, "webcam", site_file=SITE_FILE)
    assert start_run(site_file="cameras: []").site.cameras == ()


@pytest.mark.parametrize(
    ("first_source", "second_source"),
    [
        (CHANNEL_1, CHANNEL_2),
        ("rtsp://nvr.invalid/aB3xK9s3cret", "rtsp://nvr.invalid/zQ7mP2s3cret"),
        ("rtsp://one:hunter2@nvr.invalid/", "rtsp://two:hunter2@nvr.invalid/"),
        ("rtsp://nvr.invalid:554/", "rtsp://nvr.invalid:555/"),
    ],
)
def test_source_keeps_its_id_in_any_order_and_after_an_absence(
    start_run, database, first_source, second_source
):
    expected = {"nvr.invalid": first_source, "nvr.invalid-2": second_source}
    assert get_sources(start_run(first_source, second_source)) == expected
    assert get_sources(start_run(second_source, first_source)) == expected
    assert get_sources(start_run(second_source)) == {"nvr.invalid-2": second_source}
    third_source = "rtsp://nvr.invalid/ch3"
    assert get_sources(start_run(third_source)) == {"nvr.invalid-3": third_source}
    assert get_sources(start_run(second_source, first_source)) == expected
    with database.read() as connection:
        stored_text = str(
            [connection.execute(select(table)).all() for table in metadata.sorted_tables]
        )
    assert "hunter2" not in stored_text
    assert "s3cret" not in stored_text


def test_source_keeps_its_id_with_a_new_password_or_secret_key(start_run):
    start_run(CHANNEL_1, CHANNEL_2)
    changed_source = CHANNEL_2.replace("hunter2", "changed")
    assert get_sources(start_run(changed_source)) == {"nvr.invalid-2": changed_source}
    config = start_run(CHANNEL_2, CHANNEL_1, cipher=SecretCipher("another key"))
    assert get_sources(config) == {"nvr.invalid": CHANNEL_1, "nvr.invalid-2": CHANNEL_2}


def test_command_line_cameras_of_format_1_keep_their_ids(start_run, tmp_path):
    first_source, second_source = (
        f"rtsp://viewer:example-password@127.0.0.1:42643/ch{channel}" for channel in (1, 2)
    )
    with open_data_directory(copy_data_directory(tmp_path)) as database:
        sources = get_sources(start_run(second_source, database=database))
        assert sources.keys() == {"127.0.0.1-2", "lobby", "side-door"}
        sources = get_sources(start_run(second_source, first_source, database=database))
        assert (sources["127.0.0.1"], sources["127.0.0.1-2"]) == (first_source, second_source)
