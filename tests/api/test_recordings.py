import io
import json
import time
import zipfile
from contextlib import closing

import av
import pytest

from crowdgauge.app.audit.tally_csv import TallyFile
from crowdgauge.app.options import RemoteOptions
from crowdgauge.app.remote_api import RemoteApi
from crowdgauge.config import Line, parse_site
from crowdgauge.errors import UserError
from crowdgauge.store.recordings import delete_expired_recordings
from tests.aggregator.walkers import FPS, make_detections
from tests.api.clients import GrpcClient, RestClient
from tests.api.harness import ADMIN_KEY, ApiServer, SeededStore
from tests.api.recordings import RECORDING_ID, expire_recording, seed_recording

RECORDING = {"recording_id": RECORDING_ID}
LINE = {"id": "sill", "start": [0.5, 1], "end": [0.5, 0]}
ZONE = {"id": "mat", "polygon": [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]}
CAMERA = {"id": "lift", "source": "rtsp://cam:secret@192.0.2.7/", "lines": [LINE], "zones": [ZONE]}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("recordings")
    with (
        closing(SeededStore(f"sqlite:///{directory}/site.db")) as store,
        ApiServer(store, media=store.media) as server,
    ):
        yield server


@pytest.fixture
def api(server):
    """An admin's client, on a site with the editable camera `lift` and no recordings."""
    api = server.create_client(RestClient)
    api.CreateCamera(camera=CAMERA)
    yield api
    for recording in api.ListRecordings()["recordings"]:
        api.DeleteRecording(recording_id=recording["id"])
    api.DeleteCamera(camera_id="lift")
    assert list(server.store.media.directory.iterdir()) == []


@pytest.fixture
def crossings(server, api):
    return seed_recording(server.store, "lift")


def complete_tally(api, **tally):
    api.UpdateTally(**RECORDING, tally=tally)
    return api.CompleteTally(**RECORDING)


def list_audited_operations(api):
    return [record["operation"] for record in api.ListAuditRecords()["records"]]


def test_start_without_storage_names_flag(store):
    with ApiServer(store) as server:
        api = server.create_client(RestClient)
        store.publish_state()
        assert "--media-dir" in api.expect_error("StartRecording", camera_id="door").detail
        assert api.ListRecordings()["retention_days"] is None


def test_running_recording_is_audited_and_visible_to_viewer_who_cannot_watch(server, api):
    assert api.expect_error("StartRecording", camera_id="lift").reason == "no_picture"
    viewer = server.create_client(RestClient, server.store.create_key("viewer"))
    server.store.publish_state("lift")
    assert viewer.expect_error("StartRecording", camera_id="lift").reason == "forbidden"
    error = api.expect_error("StartRecording", camera_id="lift", duration_seconds=1801)
    assert error.fields == ["duration_seconds"]
    server.store.publish_state("lift")
    recording = api.StartRecording(camera_id="lift")
    server.store.publish_state("lift")
    assert api.expect_error("StartRecording", camera_id="lift").reason == "exists"

    assert list_audited_operations(api)[0] == "StartRecording"
    assert viewer.ListRecordings(running=True)["recordings"] == [recording]
    assert viewer.GetCameraState(camera_id="lift")["recording_until"] == recording["ends_at"]
    for name in ("GetRecordingFrames", "GetTimeline", "ExportRecording"):
        assert viewer.expect_error(name, recording_id=recording["id"]).reason == "forbidden"
        assert "still running" in api.expect_error(name, recording_id=recording["id"]).detail


def test_counts_are_hidden_until_tally_is_complete(api, crossings):
    def count_revealed():
        frames = api.GetRecordingFrames(**RECORDING, time_seconds=10.1)["frames"]
        assert [frame["time"] for frame in frames] == [index / FPS for index in range(51, 61)]
        return len(frames[0]["people"]), api.GetTimeline(**RECORDING)["counted_crossings"]

    api.UpdateTally(**RECORDING, tally={"crossings": crossings})
    assert count_revealed() == (0, [])
    assert api.expect_error("GetAccuracyReport", **RECORDING).reason == "not_found"
    assert api.expect_error("FindImprovement", **RECORDING).reason == "wrong_state"
    api.CompleteTally(**RECORDING)
    assert count_revealed() == (10, crossings)
    assert list_audited_operations(api)[:3] == [
        "CompleteTally",
        "GetRecordingFrames",
        "CreateCamera",
    ]


def test_report_names_each_disagreement_and_scores_zone(api, crossings):
    def is_isolated(crossing):
        return 3 < crossing["time"] < 27 and not any(
            other is not crossing
            and other["direction"] == crossing["direction"]
            and abs(other["time"] - crossing["time"]) < 0.1
            for other in crossings
        )

    omitted = next(filter(is_isolated, crossings))
    zone_frames, view_frames = api.GetTimeline(**RECORDING)["sample_frames"]
    assert [int(time // 3) for time in zone_frames["times"]] == list(range(10))
    time = zone_frames["times"][5]
    zone_count = int((make_detections(round(time * FPS)).bodies[:, [0, 2]].mean(1) < 0.5).sum())
    samples = [
        {"time": time, "zone": "mat", "heads": [[0.1, 0.1]] * (zone_count + 2)},
        {"time": view_frames["times"][5], "heads": [[0.1, 0.1]] * 10},
    ]
    tallied = [crossing for crossing in crossings if crossing is not omitted]

    report = complete_tally(api, crossings=tallied, samples=samples)

    assert report["disagreements"] == [omitted | {"kind": "extra"}]
    scored_count = sum(2 <= crossing["time"] < 27.8 for crossing in crossings)
    total = report["total"]
    assert (total["expected"], total["counted"]) == (scored_count - 1, scored_count)
    assert total["accuracy_interval"][0] < total["accuracy"] < total["accuracy_interval"][1]
    zone_errors = [
        (row["zone"], row["mean_absolute_error"], row["bias"]) for row in report["zones"]
    ]
    assert zone_errors == [("mat", 2, -2), (None, 0, 0)]
    assert not report["is_revised"]
    assert complete_tally(api, crossings=crossings)["is_revised"]


def test_untallied_time_and_lines_are_not_scored(api, crossings):
    first_half = [crossing for crossing in crossings if crossing["time"] < 15]
    report = complete_tally(api, crossings=first_half, until_seconds=15)
    assert (report["tallied_seconds"], report["total"]["accuracy"]) == (15, 1)
    report = complete_tally(api, samples=[{"time": 3}])
    assert (report["lines"], report["total"]["accuracy"]) == ([], None)
    assert complete_tally(api, lines=["sill"])["total"]["accuracy"] == 0


@pytest.mark.usefixtures("crossings")
def test_invalid_or_stale_tally_is_rejected_and_saved_one_kept(api):
    mark = {"time": 5, "line": "sill", "direction": "in"}
    assert "empty" in api.expect_error("CompleteTally", **RECORDING).detail
    for _ in range(2):
        saved = api.UpdateTally(**RECORDING, tally={"crossings": [mark]}, revision=0)
    assert api.expect_error("UpdateTally", **RECORDING, tally={}, revision=0).reason == "stale"
    for tally, field in [
        ({"crossings": [mark | {"line": "sil"}]}, "tally.crossings[0].line"),
        ({"crossings": [mark | {"time": 60}]}, "tally.crossings[0].time"),
        ({"samples": [{"time": 1, "zone": "hall"}]}, "tally.samples[0].zone"),
        ({"samples": [{"time": 1}, {"time": 1}]}, "tally.samples[1]"),
    ]:
        assert api.expect_error("UpdateTally", **RECORDING, tally=tally).fields == [field]
    assert api.GetTally(**RECORDING) == saved


def test_report_is_outdated_by_line_view_or_model(server, api, crossings):
    def get_reasons(**changes):
        api.UpdateCamera(camera_id="lift", camera=CAMERA | changes)
        return api.GetAccuracyReport(**RECORDING)["outdated_reasons"]

    complete_tally(api, crossings=crossings)
    assert get_reasons(name="Lift", zones=[], lines=[LINE, LINE | {"id": "other"}]) == []
    assert get_reasons(lines=[LINE | {"end": [0.4, 0]}]) == ["the line 'sill' was redrawn"]
    assert get_reasons(view="overhead") == ["the setting 'view' has changed"]
    server.store.commit_checkpoint("owner", "lift", {"model_version": "newer"})
    assert get_reasons() == ["the model has changed to newer"]
    server.store.commit_checkpoint("owner", "lift", {})
    api.ConfirmView(camera_id="lift")
    assert get_reasons() == []
    server.store.commit_checkpoint("reader", "lift", {"is_moved": True})
    assert get_reasons() == ["the camera has moved"]
    api.ConfirmView(camera_id="lift")
    assert get_reasons() == ["the camera has moved"]


def test_report_outlives_video_and_recording_without_report_expires(server, api, crossings):
    report = complete_tally(api, crossings=crossings)
    seed_recording(server.store, "lift", 1, id="untallied")
    for recording_id in (RECORDING_ID, "untallied"):
        expire_recording(server.store, recording_id)
        assert "deleted" in api.expect_error("GetRecordingFrames", recording_id=recording_id).detail
        server.store.media.delete_collection(f"recording-{recording_id}")
    with server.store.database.write() as connection:
        delete_expired_recordings(connection, time.time())
    [recording] = api.ListRecordings()["recordings"]
    assert (recording["status"], recording["total"]) == ("deleted", report["total"])
    assert api.GetAccuracyReport(**RECORDING) == report


def test_deleting_video_keeps_report(server, api, crossings):
    report = complete_tally(api, crossings=crossings)
    api.DeleteRecording(**RECORDING, keep_report=True)
    assert list(server.store.media.directory.iterdir()) == []
    assert api.GetAccuracyReport(**RECORDING) == report


@pytest.mark.usefixtures("crossings")
def test_unshared_media_directory_is_named(server, api):
    server.store.media.delete_collection(f"recording-{RECORDING_ID}")
    for name in ("GetRecordingFrames", "ExportRecording"):
        assert "the same directory" in api.expect_error(name, **RECORDING).detail


@pytest.mark.usefixtures("crossings")
def test_export_that_fails_midway_is_not_taken_as_complete(server, tmp_path):
    max(server.store.media.directory.glob("*/images-*")).unlink()
    remote_api = RemoteApi(RemoteOptions(server.url, ADMIN_KEY))
    with pytest.raises(UserError, match="ended the response early"):
        remote_api.download_file(f"GET recordings/{RECORDING_ID}/export.zip", tmp_path / "a.zip")
    assert list(tmp_path.iterdir()) == []


def test_improvement_extends_line_that_people_pass(server, api):
    true_crossings = seed_recording(server.store, "lift", 90, id="truth")
    short_line = LINE | {"start": [0.5, 0.9], "end": [0.5, 0.3]}
    api.UpdateCamera(camera_id="lift", camera=CAMERA | {"lines": [short_line]})
    seed_recording(server.store, "lift", 90)
    complete_tally(api, crossings=true_crossings)
    assert api.expect_error("ApplyImprovement", **RECORDING).reason == "wrong_state"

    improvement = api.FindImprovement(**RECORDING)

    assert improvement["recommended"]
    assert improvement["after"]["missed"] == 0 < improvement["before"]["missed"]
    assert api.ApplyImprovement(**RECORDING)["lines"] == improvement["lines"]
    stored_source = server.store.read_config().entries["camera", "lift"].resource.source
    assert stored_source.format_unmasked() == CAMERA["source"]
    assert "was redrawn" in api.expect_error("ApplyImprovement", **RECORDING).detail


def test_export_has_video_tally_labels_and_camera(server, api, crossings, tmp_path):
    samples = [{"time": 4, "heads": [[0.25, 0.5]]}, {"time": 8, "zone": "mat", "heads": []}]
    api.UpdateTally(**RECORDING, tally={"crossings": crossings, "samples": samples})

    content = api.ExportRecording(**RECORDING)["data"]

    assert list_audited_operations(api)[0] == "ExportRecording"
    assert (
        server.create_client(GrpcClient).ExportRecording(**RECORDING)["data"][-9:] == content[-9:]
    )
    zipfile.ZipFile(io.BytesIO(content)).extractall(tmp_path)
    with av.open(tmp_path / "footage.mkv") as video:
        frames = [(frame.time, frame.to_ndarray(format="rgb24").mean()) for frame in video.decode()]
    assert [time for time, _ in frames] == pytest.approx([index / FPS for index in range(150)])
    assert [level for _, level in frames] == pytest.approx(range(150), abs=1)
    marks = TallyFile(tmp_path / "tally.csv", [Line(**LINE)]).parse_marks(30)
    assert sorted(marks) == sorted(tuple(crossing.values()) for crossing in crossings)
    labels = json.loads((tmp_path / "labelled/labels.json").read_text())
    assert labels["000004000.jpg"] == {"points": [[16, 18]], "ignored": []}
    assert labels["000008000.jpg"]["ignored"][0] == [32, 0, 64, 36]
    assert all((tmp_path / "labelled" / name).is_file() for name in labels)
    [camera] = parse_site((tmp_path / "site.yaml").read_text()).cameras
    assert (str(camera.source), camera.lines) == ("footage.mkv", (Line(**LINE),))
