"""Reports, the longer intervals, and the history of removed subjects."""

import csv
import io
import time
from contextlib import closing
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from crowdgauge.analytics.rollups import Rollup
from crowdgauge.store.gaps import Gap, record_gaps
from crowdgauge.store.history import add_rollups
from tests.api.clients import GrpcClient, RestClient
from tests.api.harness import ApiServer, SeededStore
from tests.store.databases import create_database, shared_postgres  # noqa: F401

LONDON = ZoneInfo("Europe/London")
SITE_YAML = """
site:
  timezone: Europe/London
  opening_hours: [{days: [mon, tue], open: "09:30", close: "17:00"}]
retention: {minutes_days: 36500}
cameras:
  - id: door
    name: =Café
    source: door.mp4
    zones: [{id: till, name: Till, polygon: [[0, 0], [1, 0], [1, 1]]}]
    lines: [{id: sill, start: [0.5, 1], end: [0.5, 0]}]
spaces: [{id: hall, name: Große Halle, doors: [{camera: door, line: sill}]}]
"""
# The clocks went forward on Sunday 29 March 2026.
VISITORS_BY_MINUTE = {
    "03-16T12:00": 1,
    "03-22T23:59": 2,
    "03-23T00:00": 4,
    "03-23T09:29": 8,
    "03-23T09:30": 16,
    "03-23T23:50": 32,
    "03-24T16:59": 64,
    "03-29T23:59": 128,
    "03-30T00:00": 256,
    "04-01T00:00": 512,
}


def parse_time(text):
    return datetime.fromisoformat(f"2026-{text}").replace(tzinfo=LONDON)


def create_range(since, until):
    return {"since": parse_time(since).isoformat(), "until": parse_time(until).isoformat()}


def store_rollups(store, camera_id, *rollups):
    with store.database.write() as connection:
        add_rollups(connection, {camera_id: rollups}, LONDON)


def list_values(points, name="in"):
    return [point[name] for point in points]


@pytest.fixture(scope="module", params=["sqlite-grpc", "postgresql-rest"])
def api(request, tmp_path_factory):
    if request.param == "sqlite-grpc":
        url, protocol = f"sqlite:///{tmp_path_factory.mktemp('store')}/site.db", GrpcClient
    else:
        url, protocol = create_database(request.getfixturevalue("shared_postgres")), RestClient
    with closing(SeededStore(url, SITE_YAML)) as store, ApiServer(store) as server:
        for text, count in VISITORS_BY_MINUTE.items():
            start = int(parse_time(text).timestamp())
            store_rollups(store, "", Rollup("space", "hall", start, 60, 60 * count, count, count))
        client = server.create_client(protocol)
        client.server = server
        yield client


@pytest.mark.parametrize(
    ("interval", "since", "until", "expected"),
    [
        ("quarter_hour", "03-23T09:20", "03-23T09:50", [8, 16, None]),
        ("week", "03-18", "03-31", [3, 252, 768]),
        ("month", "03-30", "04-02", [511, 512]),
    ],
)
def test_history_sums_whole_periods(api, interval, since, until, expected):
    response = api.GetHistory(space_id="hall", interval=interval, **create_range(since, until))

    assert list_values(response["series"][0]["points"]) == expected


@pytest.mark.parametrize("interval", ["minute", "quarter_hour", "hour", "day", "week", "month"])
def test_report_counts_only_its_time_range(api, interval):
    time_range = create_range("03-23T23:55", "03-29T23:59")

    (series,) = api.GetReport(space_id="hall", interval=interval, **time_range)["series"]

    assert (series["total"]["in"], series["total"]["peak"]) == (64, 64)
    assert [value for value in list_values(series["points"]) if value] == [64]
    assert series["points"][0]["start"] == "2026-03-23T23:55:00Z"
    assert series["points"][-1]["end"] == "2026-03-29T22:59:00Z"


def test_report_compares_week_across_clock_change(api):
    time_range = create_range("03-23", "03-30")

    (series,) = api.GetReport(space_id="hall", interval="day", compare=True, **time_range)["series"]

    assert list_values(series["points"]) == [60, 64, None, None, None, None, 128]
    assert list_values(series["previous_points"]) == [1, None, None, None, None, None, 2]
    assert (series["total"]["in"], series["previous_total"]["in"]) == (252, 3)
    assert series["total"]["observed"] == pytest.approx(6 / (167 * 60))
    assert (series["name"], series["camera_name"]) == ("Große Halle", None)


def test_report_within_opening_hours_omits_closed_time(api):
    query = {"space_id": "hall", "interval": "day", "opening_hours": True}

    (series,) = api.GetReport(**query, **create_range("03-23", "03-30"))["series"]
    (closed_series,) = api.GetReport(**query, **create_range("03-25", "03-30"))["series"]

    assert list_values(series["points"]) == [16, 64]
    assert series["total"]["observed"] == pytest.approx(2 / 900)
    assert (closed_series["points"], closed_series["total"]["in"]) == ([], None)


def test_zone_measures_merge_by_weight_and_maximum(api):
    start = int(parse_time("06-01T10:00").timestamp())
    for offset, measures in [
        (0, (30, 60, 1, 600, 10, 70, 0, 0, 0)),
        (0, (0, 0, 0, 0, 0, 0, 40, 2, 30)),
        (86_400, (90, 60, 2, 300, 20, 20, 50, 1, 50)),
    ]:
        rollup = Rollup("zone", "till", start + offset, 30, 0, 0, 0, 0, *measures)
        store_rollups(api.server.store, "door", rollup)
    query = {"id": "till", **create_range("06-01", "06-08")}

    week = api.GetHistory(interval="week", **query)["series"][0]["points"][0]
    (report,) = api.GetReport(interval="day", **query)["series"]

    assert week == report["total"]
    assert week["density"] == {"mean": 1, "max": 2}
    assert week["wait_seconds"] == {"mean": 30, "max": 70}
    assert week["dwell_seconds"] == {"mean": 30, "max": 50}
    assert report["points"][2]["wait_seconds"] is None


def test_csv_has_names_and_dated_file_name(api):
    time_range = create_range("03-23", "03-30")

    document = api.ExportReport(space_id="hall", interval="day", **time_range)
    site_document = api.ExportReport(interval="week", **time_range)

    assert document["file_name"] == "Große-Halle_2026-03-23_2026-03-29_by-day.csv"
    rows = list(csv.DictReader(io.StringIO(site_document["data"].decode("utf-8-sig"))))
    assert [(row["name"], row["camera_name"], row["in"]) for row in rows] == [
        ("'=Café", "'=Café", ""),
        ("sill", "'=Café", ""),
        ("Till", "'=Café", ""),
        ("Große Halle", "", "252"),
    ]


def test_named_period_is_in_site_time(api):
    report = api.GetReport(space_id="hall", period="today")

    since = datetime.fromisoformat(report["since"]).astimezone(LONDON)
    assert since.hour == 0
    assert since.timestamp() <= time.time() < since.timestamp() + 26 * 3600


@pytest.mark.parametrize(
    ("fields", "field_name"),
    [
        ({"period": "today", "since": "2026-03-01T00:00:00Z"}, "period"),
        ({"period": "tomorrow"}, "period"),
        ({"interval": "quarter_hour", "since": "2020-01-01T00:00:00Z"}, "since"),
        ({"interval": "month", "since": "1999-01-01T00:00:00Z", "opening_hours": True}, "since"),
    ],
)
def test_invalid_report_is_rejected(api, fields, field_name):
    assert api.expect_error("GetReport", **fields).fields == [field_name]


def test_removed_subjects_keep_history_and_names(api):
    store, start = api.server.store, int(time.time()) // 60 * 60 - 600
    line = {"id": "gate", "name": "Gate", "start": [0, 0], "end": [1, 1]}
    for camera_id in ("lift", "unused"):
        camera = {"id": camera_id, "name": "Lift", "source": "rtsp://192.0.2.7/", "lines": [line]}
        api.CreateCamera(camera=camera)
    api.CreateSpace(
        space={"id": "car", "name": "Car", "doors": [{"camera": "lift", "line": "gate"}]}
    )
    store_rollups(store, "", Rollup("space", "car", start, 60))
    store_rollups(
        store,
        "lift",
        Rollup("camera", "lift", start, 60),
        Rollup("line", "gate", start, 60, 0, 0, 7),
    )
    with store.database.write() as connection:
        record_gaps(
            connection, [Gap("lift", start + n, start + n + 1, "lost", n) for n in range(3)]
        )
    own_client, other_client = (
        api.server.create_client(type(api), store.create_key("viewer", [camera_id]))
        for camera_id in ("lift", "door")
    )

    api.DeleteSpace(space_id="car")
    api.DeleteLine(camera_id="lift", line_id="gate")
    assert api.GetReport(camera_id="lift", id="gate")["series"][0]["total"]["in"] == 7
    assert len(api.GetReport(camera_id="lift")["series"]) == 1
    for camera_id in ("lift", "unused"):
        api.DeleteCamera(camera_id=camera_id)

    assert list_values(api.ListSeries(removed=True)["series"], "name") == ["Lift", "Gate", "Car"]
    assert api.GetReport(space_id="car")["series"][0]["total"]["in"] == 0
    assert list_values(own_client.GetHistory(camera_id="lift")["series"], "id") == ["lift", "gate"]
    assert "lift" not in list_values(api.GetHistory()["series"], "id")
    assert other_client.ListSeries(removed=True)["series"] == []
    assert other_client.expect_error("GetReport", camera_id="lift").reason == "forbidden"
    assert other_client.expect_error("GetReport", space_id="car").reason == "forbidden"
    assert api.expect_error("GetReport", camera_id="unused").reason == "not_found"
    first_page = api.ListGaps(camera_id="lift", newest_first=True, limit=2)
    last_page = api.ListGaps(camera_id="lift", newest_first=True, cursor=first_page["next_cursor"])
    assert list_values(first_page["gaps"] + last_page["gaps"], "lost_frames") == [2, 1, 0]
