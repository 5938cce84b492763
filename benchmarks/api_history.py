"""Latency of history queries over a year for 100 cameras, and webhook backlog throughput.

python -m benchmarks.api_history [sqlite|postgresql]
"""

import gc
import json
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime

from sqlalchemy import ARRAY, BigInteger, func, insert, literal, select

from crowdgauge.analytics.rollups import get_period_bounds
from crowdgauge.delivery.service import run_delivery
from crowdgauge.delivery.settings import DeliverySettings
from crowdgauge.store.series import SERIES_KEY_COLUMNS, list_series
from crowdgauge.store.tables import rollups
from tests.aggregator.walkers import make_camera
from tests.api.clients import RestClient
from tests.api.harness import ApiServer, SeededStore
from tests.delivery.receiver import SIGNING_SECRET, WebhookReceiver
from tests.support.servers import Postgres
from tests.support.waiting import wait_until

CAMERA_IDS = [f"c{index}" for index in range(100)]
DAY_SECONDS = 86_400
BACKLOG_EVENT_COUNT = 10_000
QUERIES = {
    "One camera, a year by day": (365, "history?interval=day&id=c50"),
    "One camera, a year by hour": (365, "history?interval=hour&id=c50"),
    "One camera, a day by minute": (1, "history?interval=minute&id=c50"),
    "100 cameras, a week by hour": (7, "history?interval=hour&subject=camera"),
    "100 cameras, a year by day": (365, "history?interval=day&subject=camera"),
    "Report of 100 cameras, zones and lines: a year by week": (365, "report?interval=week"),
    "The same as CSV": (365, "report.csv?interval=week"),
    "The same within opening hours": (365, "report?interval=week&opening_hours=true"),
    "Its last 7 days by day, compared": (7, "report?interval=day&compare=true"),
}


def fill_history(store, cameras, history_days, now, subjects=("camera",)):
    """Insert hour and day rollups for `history_days`, and minute rollups for the last two days.

    Args:
        subjects: The kinds of series to fill, of each of `cameras`.
    """
    site = store.read_config().site
    timezone = site.timezone
    series_list = [
        series
        for series in list_series(site.cameras, [])
        if series.camera_id in cameras and series.subject in subjects
    ]
    for interval, days in (("day", history_days), ("hour", history_days), ("minute", 2)):
        starts = [get_period_bounds(now - days * DAY_SECONDS, interval, timezone)[0]]
        while (end := get_period_bounds(starts[-1], interval, timezone)[1]) < now:
            starts.append(end)
        start = (
            func.json_each(json.dumps(starts)).table_valued("value").c.value
            if store.database.path
            else func.unnest(literal(starts, ARRAY(BigInteger))).column_valued()
        )
        for series in series_list:
            row = {"interval": interval, **dict(zip(SERIES_KEY_COLUMNS, series.key, strict=True))}
            row |= {"observed_seconds": 59.3, "peak": 9, "crossings_in": 0, "crossings_out": 0}
            if series.subject == "zone":
                row |= {column.name: 12.5 for column in rollups.c if column.nullable}
            query = select(*map(literal, row.values()), start, start % 997)
            with store.database.write() as connection:
                connection.execute(
                    insert(rollups).from_select([*row, "start", "person_seconds"], query)
                )


def benchmark_queries(http, now):
    print("| Chart | Points | Median, ms | CPU, ms |\n" + "| --- " * 4 + "|")
    for name, (days, query) in QUERIES.items():
        since = datetime.fromtimestamp(now - days * DAY_SECONDS, UTC).isoformat()
        timings = []
        for _ in range(9):
            wall_time, cpu_time = time.perf_counter(), time.process_time()
            response = http.get(f"/v1/{query}&since={since}")
            timings.append((time.perf_counter() - wall_time, time.process_time() - cpu_time))
        if ".csv" in query:
            point_count = response.raise_for_status().text.count("\n") - 1
        else:
            assert response.json()["next_cursor"] is None
            point_count = sum(len(series["points"]) for series in response.json()["series"])
        wall_time, cpu_time = (
            1000 * statistics.median(samples) for samples in zip(*timings, strict=True)
        )
        print(f"| {name} | {point_count:,} | {wall_time:.0f} | {cpu_time:.0f} |")


def benchmark_backlog(store, api):
    with closing(WebhookReceiver().start()) as receiver:
        api.CreateWebhook(webhook={"id": "desk", "url": receiver.url, "secret": SIGNING_SECRET})
        store.append_crossings(range(BACKLOG_EVENT_COUNT), CAMERA_IDS[0])
        start_time = time.perf_counter()
        with run_delivery(DeliverySettings(allow_loopback=True), store.database, store.transport):
            wait_until(lambda: len(receiver.accepted_messages) >= BACKLOG_EVENT_COUNT, 600)
            rate = BACKLOG_EVENT_COUNT / (time.perf_counter() - start_time)
    print(f"\nA webhook on loopback, verified in the same process: {rate:,.0f} events a second")


def main(database="sqlite"):
    site_info = {
        "timezone": "Europe/London",
        "opening_hours": [{"open": "09:00", "close": "18:00"}],
    }
    cameras = list(map(make_camera, CAMERA_IDS))
    site, now = json.dumps({"site": site_info, "cameras": cameras}), time.time()
    with ExitStack() as stack:
        if database == "sqlite":
            url = f"sqlite:///{stack.enter_context(tempfile.TemporaryDirectory())}/site.db"
        else:
            url = stack.enter_context(Postgres()).url
        store = stack.enter_context(closing(SeededStore(url, site)))
        fill_history(store, CAMERA_IDS, 365, now, ("camera", "zone", "line"))
        api = stack.enter_context(ApiServer(store, allow_loopback=True)).create_client(RestClient)
        gc.freeze()  # The services do the same after startup.
        benchmark_queries(api.http, now)
        benchmark_backlog(store, api)


if __name__ == "__main__":
    main(*sys.argv[1:])
