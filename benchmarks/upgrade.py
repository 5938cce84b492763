"""Upgrades a counting site from a release to this checkout, by the steps in docs/upgrading.md.

    python -m benchmarks.upgrade RELEASE_CHECKOUT [--stop-first]

The checkout needs its own `.venv`. By default, replicas are replaced as in the chart's rolling
update. The script fails unless the committed results equal an offline count of every frame that
Redis accepted, and every second is observed or in a gap. It then rolls back to the release.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg
from sqlalchemy import text

from benchmarks.processes import print_table
from crowdgauge.config import load_site
from crowdgauge.detection.runtimes.in_process import InProcessRuntimeProvider
from crowdgauge.pipeline.camera import CameraPipeline, create_camera_detector
from crowdgauge.store.checkpoints import read_progress
from crowdgauge.store.database import Database
from crowdgauge.video.frame_codec import JpegCodec
from tests.support.process import Process
from tests.support.servers import Postgres, Redis, Rtsp
from tests.support.waiting import wait_until
from tests.system import faults, replay
from tests.system.cluster import CAMERA_FPS, SPACE
from tests.system.services import CROWDGAUGE, Service, make_camera, write_footage

TIMEOUT_SECONDS = 240
_EVENT_QUERY = text("SELECT number, id, type, time, camera_id, data FROM events ORDER BY number")


class UpgradeSite:
    """Two cameras, the doors of one space, on real Redis, PostgreSQL and RTSP servers."""

    def __init__(self, stack, release_directory):
        self._stack = stack
        self.directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        python = release_directory.absolute() / ".venv/bin/python"
        self.old_program = (python, "-B", "-m", "crowdgauge")
        # The release writes the model, so that its format is the old one too.
        program = "import pathlib, sys; from tests.detection.markers import write_marker_model"
        program += "; write_marker_model(pathlib.Path(sys.argv[1]))"
        model_path = write_footage(self.directory) / "markers.onnx"
        subprocess.run([python, "-B", "-c", program, model_path], cwd=release_directory, check=True)
        self.redis, self.postgres, rtsp = map(stack.enter_context, (Redis(), Postgres(), Rtsp()))
        cameras = [
            make_camera(name, rtsp.serve_recording(name, self.directory / "walk.mp4"), fps=fps)
            for name, fps in CAMERA_FPS.items()
        ]
        rule = {"id": "occupied", "kind": "count", "space": "room", "above": 0, "clear_at": 0}
        site = {"site": {"id": "upgraded"}, "cameras": cameras, "spaces": [SPACE], "alerts": [rule]}
        (config := self.directory / "site.yaml").write_text(json.dumps(site))
        self.site = load_site(config)
        self.database = stack.enter_context(closing(Database(self.postgres.url)))
        self.settings = {
            "redis_url": self.redis.url,
            "database_url": self.postgres.url,
            "secret_key": "a key for the upgrade check",
            "model": model_path,
            "config": config,
            "max_lag_seconds": 25,
            "allow_redis_persistence": True,
        }

    def start_service(self, command, program=CROWDGAUGE, **settings):
        return self.start_process(Service(command, program=program, **self.settings | settings))

    def start_process(self, process):
        self._stack.enter_context(process)
        self._stack.push(lambda error_type, *_: print(process.output) if error_type else None)
        return process

    def wait_until(self, condition, description=None):
        return wait_until(condition, TIMEOUT_SECONDS, description)

    def read_events(self):
        with self.database.read() as connection:
            return connection.execute(_EVENT_QUERY).all()

    def wait_for_crossings(self, service, count=4):
        """Wait until `service` reports `count` more crossings for every camera."""

        def read_totals():
            states = self.wait_until(lambda: service.get("/v1/state").json().get("cameras"))
            return [sum(state["lines"]["door"].values()) for state in states]

        targets = [total + count for total in read_totals()]
        self.wait_until(
            lambda: all(map(int.__ge__, read_totals(), targets, strict=True)), "crossings"
        )


def roll_update(site, old_aggregators, old_ingest):
    """Kubernetes stops an old pod once a new one passes its readiness probe."""
    backup_options = ["--backup-dir", site.directory, "--database-url", site.postgres.url]
    job = site.start_process(Process([*CROWDGAUGE, "migrate", *backup_options]))
    ingest, aggregators = site.start_service("ingest", wait_for_migration=True), []
    for old_aggregator in old_aggregators:
        aggregators.append(site.start_service("aggregator", wait_for_migration=True))
        site.wait_until(lambda: aggregators[-1].get("/startupz").is_success, "the startup probe")
        assert old_aggregator.get("/v1/site").is_success
        assert old_aggregator.stop() == 0
    assert job.wait(TIMEOUT_SECONDS) == 0, job.output
    site.wait_until(lambda: ingest.get("/readyz").is_success, "ingest's readiness probe")
    old_ingest.stop()
    return aggregators, ingest


def stop_then_start(site, old_aggregators, old_ingest):
    backup_command = [*CROWDGAUGE, "backup", site.directory / "before.backup"]
    subprocess.run([*backup_command, "--database-url", site.postgres.url], check=True)
    for service in (*old_aggregators, old_ingest):
        assert service.stop() == 0
    aggregators = [site.start_service("aggregator") for _ in old_aggregators]
    return aggregators, site.start_service("ingest")


def count_offline(site, camera, stream):
    with closing(InProcessRuntimeProvider()) as runtimes:
        detector = create_camera_detector(camera, runtimes, str(site.settings["model"]))
        pipeline, codec = CameraPipeline(camera, detector), JpegCodec()
        frames = [pipeline.process(codec.decode(data)) for _, data in stream]
    return [crossing for frame in frames for crossing in frame.crossings]


def verify_counts(site, aggregator, ingest):
    """Return a table row for each camera."""
    ingest.stop()
    streams, rows, all_crossings = replay.stop_recording(site), [], []
    for camera in site.site.cameras:

        def is_committed(camera_id=camera.id):
            with site.database.read() as connection:
                summary = read_progress(connection, "owner")[camera_id].summary
            return summary["position"] == streams[camera_id][-1][0]

        site.wait_until(is_committed, "the last frame's commit")
        crossings = count_offline(site, camera, streams[camera.id])
        all_crossings += [(camera.id, crossing) for crossing in crossings]
        expected = Counter(crossing.direction for crossing in crossings)
        committed = Counter(
            event.data["direction"]
            for event in site.read_events()
            if (event.type, event.camera_id) == ("line.crossed", camera.id)
        )
        (series,) = aggregator.get("/v1/history", camera_id=camera.id, subject="line").json()[
            "series"
        ]
        history = {name: sum(point[name] or 0 for point in series["points"]) for name in expected}
        faults.assert_history_consistent(site.database, camera.id)
        gaps = aggregator.get(f"/v1/cameras/{camera.id}/gaps").json()["gaps"]
        # An overloaded machine sheds frames, which the gaps then show.
        assert committed == expected == history, (camera.id, committed, expected, history, gaps)
        gap_texts = [f"{gap['cause']} {gap['start'][11:21]} to {gap['end'][11:21]}" for gap in gaps]
        rows.append(
            [
                camera.id,
                len(streams[camera.id]),
                dict(expected),
                dict(committed),
                "; ".join(gap_texts),
            ]
        )
    faults.assert_occupancy_matches(site, all_crossings)
    return rows


def roll_back(site, expected_events):
    """Restore the backup with the release's command, into a new database, and count again."""
    with psycopg.connect(site.postgres.url, autocommit=True) as connection:
        connection.execute("CREATE DATABASE restored")
    url = site.postgres.url.removesuffix("postgres") + "restored"
    (backup_path,) = site.directory.glob("*.backup")
    subprocess.run([*site.old_program, "restore", backup_path, "--database-url", url], check=True)
    site.redis.restart()
    site.start_service("ingest", site.old_program, database_url=url)
    aggregator = site.start_service("aggregator", site.old_program, database_url=url)
    site.wait_for_crossings(aggregator)
    with closing(Database(url)) as database, database.read() as connection:
        assert connection.execute(_EVENT_QUERY).all()[: len(expected_events)] == expected_events


def check_upgrade(release_directory, upgrade_site):
    with ExitStack() as stack:
        site = UpgradeSite(stack, release_directory)
        replay.start_recording(site)
        old_aggregators = [site.start_service("aggregator", site.old_program) for _ in range(2)]
        old_ingest = site.start_service("ingest", site.old_program)
        site.wait_for_crossings(old_aggregators[0])
        site.wait_until(lambda: old_aggregators[0].get("/v1/alerts").json()["alerts"], "an alert")
        cursor = old_aggregators[0].get("/v1/events", limit=1000).json()["next_cursor"]
        old_events = site.read_events()

        print(f"The upgrade starts at {time.strftime('%H:%M:%S', time.gmtime())} UTC", flush=True)
        aggregators, ingest = upgrade_site(site, old_aggregators, old_ingest)
        site.wait_for_crossings(aggregators[0])
        rows = verify_counts(site, aggregators[0], ingest)

        resumed_events = (
            aggregators[1].get("/v1/events", limit=1000, cursor=cursor).json()["events"]
        )
        events = site.read_events()
        assert events[: len(old_events)] == old_events
        expected_ids = [event.id for event in events[int(cursor.rpartition("-")[2]) :]]
        assert resumed_events
        assert [event["id"] for event in resumed_events] == expected_ids[: len(resumed_events)]
        assert [event.type for event in events].count("alert.fired") == 1
        for service in aggregators:
            assert service.stop() == 0
        for service in (*old_aggregators, *aggregators, ingest):
            assert "Traceback" not in service.output, service.output
        print_table(["Camera", "Frames", "Offline", "Committed", "Gaps (UTC)"], rows)

        roll_back(site, old_events)
        print(f"Rolled back: the release counts again, with its {len(old_events)} earlier events.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("release_directory", type=Path)
    parser.add_argument("--stop-first", action="store_true", help="as with Compose")
    arguments = parser.parse_args()
    check_upgrade(
        arguments.release_directory, stop_then_start if arguments.stop_first else roll_update
    )


if __name__ == "__main__":
    main()
