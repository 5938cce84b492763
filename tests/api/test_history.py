"""History, gaps and heatmaps."""

import csv
import io
import time
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from PIL import Image

from crowdgauge.analytics.heatmap import create_empty_grid
from crowdgauge.analytics.rollups import Rollup
from crowdgauge.store.gaps import Gap, record_gaps
from crowdgauge.store.heatmaps import add_heatmaps
from crowdgauge.store.history import add_rollups

# Daylight saving time starts in London on 29 March 2026.
NOON_TIMESTAMP = int(datetime(2026, 3, 29, 11, tzinfo=UTC).timestamp())
DAILY_QUERY = {"interval": "day", "since": "2026-03-29T00:00:00Z", "until": "2026-03-30T12:00:00Z"}


def store_rollups(store, *rollups):
    with store.database.write() as connection:
        add_rollups(connection, {"door": rollups}, ZoneInfo("Europe/London"))


def test_minute_points_report_observed_fraction(api, store):
    store_rollups(
        store,
        Rollup("camera", "door", NOON_TIMESTAMP, 30, 90, 5),
        Rollup("camera", "door", NOON_TIMESTAMP + 120, 60),
    )
    time_range = {"since": "2026-03-29T11:00:00Z", "until": "2026-03-29T11:03:00Z"}

    (series,) = api.GetHistory(camera_id="door", subject="camera", interval="minute", **time_range)[
        "series"
    ]

    values = [(point["observed"], point["mean"], point["peak"]) for point in series["points"]]
    assert values == [(0.5, 3, 5), (0, None, None), (1, 0, 0)]


def test_days_follow_site_timezone(api, store):
    store_rollups(store, Rollup("line", "sill", NOON_TIMESTAMP, 60, crossings_in=4))

    (series,) = api.GetHistory(id="sill", **DAILY_QUERY)["series"]

    short_day, unobserved_day = series["points"]
    assert (short_day["start"], short_day["end"]) == (
        "2026-03-29T00:00:00Z",
        "2026-03-29T23:00:00Z",
    )
    assert [(point["in"], point["out"]) for point in (short_day, unobserved_day)] == [
        (4, 0),
        (None, None),
    ]


def test_csv_uses_site_timezone_and_empty_cells_for_unknown(api, store):
    store_rollups(store, Rollup("line", "sill", NOON_TIMESTAMP, 60, crossings_in=4))

    text = api.ExportHistory(id="sill", **DAILY_QUERY)["data"].decode()

    short_day, unobserved_day = csv.DictReader(io.StringIO(text))
    assert (short_day["end"], short_day["in"], short_day["out"]) == (
        "2026-03-30T00:00:00+01:00",
        "4",
        "0",
    )
    assert (unobserved_day["observed"], unobserved_day["in"]) == ("0.0", "")


def test_csv_has_only_public_columns(api):
    header, *rows = api.ExportHistory(**DAILY_QUERY)["data"].decode().splitlines()

    assert header == "subject,camera_id,id,start,end,observed,mean,peak,in,out"
    assert "space,,hall,2026-03-29T00:00:00+00:00,2026-03-30T00:00:00+01:00,0.0,,,," in rows


def test_timestamp_accepts_common_formats(http):
    def get_first_hour_start(since):
        response = http.get(f"/v1/history?id=yard&until=2026-07-02&since={since}")
        return response.json()["series"][0]["points"][0]["start"]

    spellings = [
        "2026-07-01",
        "2026-07-01T00:00",
        "2026-07-01T00:00:00+01:00",
        "2026-06-30T23:00:00Z",
    ]
    assert {get_first_hour_start(since) for since in spellings} == {"2026-06-30T23:00:00Z"}


def test_long_range_is_paginated_by_series_or_rejected(api):
    long_range = {
        "since": "2026-01-01T00:00:00Z",
        "until": "2026-01-19T00:00:00Z",
        "interval": "minute",
    }
    first_page = api.GetHistory(subject="camera", **long_range)
    second_page = api.GetHistory(subject="camera", cursor=first_page["next_cursor"], **long_range)

    assert [series["id"] for series in first_page["series"] + second_page["series"]] == [
        "door",
        "yard",
    ]
    assert second_page["next_cursor"] is None
    assert api.expect_error(
        "GetHistory", **long_range | {"since": "2020-01-01T00:00:00Z"}
    ).fields == ["since"]
    assert api.expect_error("GetHistory", **long_range | {"since": long_range["until"]}).fields == [
        "since"
    ]
    assert api.expect_error("GetHistory", id="nowhere").reason == "not_found"


def test_gaps_are_paginated(api, store):
    now = time.time()
    with store.database.write() as connection:
        record_gaps(
            connection,
            [
                Gap("door", now - offset_seconds, now - offset_seconds + 9, "lost", offset_seconds)
                for offset_seconds in (30, 20, 10)
            ],
        )

    first_page = api.ListGaps(camera_id="door", limit=2)
    second_page = api.ListGaps(camera_id="door", cursor=first_page["next_cursor"])

    assert [gap["lost_frames"] for gap in first_page["gaps"] + second_page["gaps"]] == [30, 20, 10]


def test_heatmap_is_returned_as_grid_and_png(api, store):
    hour_start = int(time.time()) // 3600 * 3600 - 7200
    grid = create_empty_grid()
    grid[9, 48] = 120
    store_rollups(
        store, *(Rollup("camera", "door", hour_start + 60 * minute, 60) for minute in range(30))
    )
    with store.database.write() as connection:
        add_heatmaps(connection, {("door", hour_start): grid})
    since, until = (
        datetime.fromtimestamp(hour_start + offset_seconds, UTC).isoformat()
        for offset_seconds in (600, 900)
    )

    heatmap = api.GetHeatmap(camera_id="door", since=since, until=until)
    png = api.RenderHeatmap(camera_id="door", since=since, until=until)

    cells = np.reshape(heatmap["person_seconds"], (heatmap["rows"], heatmap["columns"]))
    assert np.array_equal(cells, grid)
    assert heatmap["observed"] == 0.5
    alpha = np.asarray(Image.open(io.BytesIO(png["data"])))[..., 3]
    assert (alpha[95, 485] > 100, alpha[300, 100]) == (True, 0)


def test_unobserved_heatmap_has_no_grid(api):
    heatmap = api.GetHeatmap(camera_id="yard")
    assert (heatmap["observed"], heatmap["person_seconds"]) == (0, [])


@pytest.mark.parametrize("timestamp_text", ["2026", "20260329", "202603292130"])
def test_date_without_hyphens_is_not_parsed_as_unix_time(http, timestamp_text):
    response = http.get(f"/v1/history?until={timestamp_text}")
    assert (response.status_code, "2026-03-29" in response.json()["detail"]) == (422, True)
