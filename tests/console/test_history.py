"""History, the weekly report and incomplete figures, in a real browser against one real server."""

import csv
import json
import re
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from crowdgauge.analytics.rollups import Rollup
from crowdgauge.schemas import state_builder
from crowdgauge.store.gaps import Gap, record_gaps
from crowdgauge.store.history import add_rollups
from tests.api.clients import RestClient
from tests.console.actions import run_periodically

LONDON = ZoneInfo("Europe/London")
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
TILL = {"id": "till", "name": "Till", "kind": "queue", "polygon": [[0, 0], [1, 0], [1, 1]]}
SILL = {"id": "sill", "name": "Main door", "start": [0, 0], "end": [1, 1]}
SITE = {
    "site": {
        "name": "Harbour Market",
        "timezone": "Europe/London",
        "opening_hours": [{"open": "10:00", "close": "17:00"}],
    },
    "cameras": [
        {"id": "door", "name": "Entrance", "source": "a.mp4", "zones": [TILL], "lines": [SILL]},
        {"id": "yard", "source": "b.mp4", "zones": [TILL]},
    ],
    "spaces": [
        {"id": "hall", "name": "Café", "doors": [{"camera": "door", "line": "sill"}]},
        {
            "id": "lift",
            "zones": [{"camera": name, "zone": "till"} for name in ("door", "yard")],
            "capacity": 8,
        },
    ],
}
TODAY = datetime.now(LONDON).replace(hour=0, minute=0, second=0, microsecond=0)
LAST_MONDAY = TODAY - timedelta(days=TODAY.weekday() + 7)


def get_time(days, hours=0, minutes=0):
    """Return the Unix time at a wall-clock offset from the start of last week."""
    return int((LAST_MONDAY + timedelta(days, hours=hours, minutes=minutes)).timestamp())


def format_custom_period(since, until):
    since, until = (f"{datetime.fromtimestamp(time, LONDON):%FT%R}" for time in (since, until))
    return f"period=custom&since={since}&until={until}"


def create_hour_rollups(start):
    """Day n of last week has 10 n visitors an hour from 08:00 to 18:00, and the week before 5 n."""
    local_time = datetime.fromtimestamp(start, LONDON)
    count = (local_time.weekday() + 1) * (8 <= local_time.hour < 18)
    visitor_count = count * (10 if start >= get_time(0) else 5)
    counts = (start, 3600, 1800 * count, count)
    measures = (900 * count, 3600, count / 2, 60 * count, count, 150, 40 * count, count, 95)
    return [
        Rollup("space", "hall", *counts, visitor_count, visitor_count),
        Rollup("camera", "door", *counts),
        Rollup("zone", "till", *counts, 0, 0, *measures),
        Rollup("line", "sill", start, 3600, 0, 0, visitor_count, visitor_count),
    ]


@pytest.fixture(scope="module")
def server(shared_server):
    store = shared_server.store
    store.set_site(json.dumps(SITE))
    hours = range(get_time(-7), get_time(7), 3600)
    rollups = [rollup for start in hours for rollup in create_hour_rollups(start)]
    minutes = {
        "": [rollup for rollup in rollups if rollup.subject == "space"],
        "door": [rollup for rollup in rollups if rollup.subject != "space"],
        "yard": [
            Rollup("camera", "yard", get_time(0, 23, minute), 60, 60 * peak, peak)
            for minute, peak in [(50, 9), (56, 2)]
        ],
    }
    with store.database.write() as connection:
        add_rollups(connection, minutes, LONDON)
        starts = [get_time(1, hour) for hour in range(12)]
        record_gaps(connection, [Gap("yard", start, start + 60, "offline") for start in starts])
    return shared_server


@pytest.fixture
def open_route(open_tab, server):
    def open_tab_at_route(route, **options):
        tab = open_tab(server.url, timezone_id="Asia/Tokyo", **options)
        tab.page.goto(f"{server.url}/#{route}")
        return tab

    return open_tab_at_route


def get_chart_position(page, ratio):
    page.locator(".u-over").scroll_into_view_if_needed()
    box = page.locator(".u-over").bounding_box()
    return box["x"] + ratio * box["width"], box["y"] + box["height"] / 2


def test_visitors_are_compared_filtered_exported_and_kept_on_reload(open_route):
    tab = open_route("/history/space/hall")
    page, visitors = tab.page, tab.page.locator(".summary").get_by_label("Visitors")
    page.get_by_label("Period", exact=True).select_option(label="Last week")
    page.get_by_label("Measure").get_by_text("Visitors").click()
    page.get_by_label("Compare with the period before").click()
    expect(visitors).to_contain_text(re.compile(r"2,800\s*\+100% · 1,400 before"))
    expect(page.get_by_text("per day")).to_be_visible()

    page.mouse.move(*get_chart_position(page, 1.9 / 7))  # The right half of Tuesday.
    expect(page.get_by_label("Chart values")).to_contain_text(
        re.compile(r"Tue.*Visitors 200.*Visitors before 100")
    )
    tab.save_screenshot("history-visitors")

    page.get_by_label("Opening hours only").click()
    page.get_by_label("Interval").select_option(label="Week")
    expect(page.get_by_text("per week")).to_be_visible()
    page.reload()
    expect(visitors).to_contain_text(re.compile(r"1,960\s*\+100% · 980 before"))
    with page.expect_download() as download:
        tab.click_control("Download CSV")
    last_sunday = LAST_MONDAY + timedelta(days=6)
    assert (
        download.value.suggested_filename == f"Café_{LAST_MONDAY:%F}_{last_sunday:%F}_by-week.csv"
    )
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [(row["name"], row["in"]) for row in rows] == [("Café", "980"), ("Café", "1960")]

    for label, interval in [
        ("Today", "15 minutes"),
        ("Yesterday", "15 minutes"),
        ("Last 52 weeks", "month"),
    ]:
        page.get_by_label("Period", exact=True).select_option(label=label)
        page.get_by_label("Interval").select_option(label=interval.capitalize())
        expect(page.get_by_text(f"per {interval}")).to_be_visible()
    assert tab.errors == []


def test_zone_measures_show_on_tap_and_by_keyboard(open_route):
    tab = open_route("/history/zone/door/till?period=last_week&interval=day", **PHONE)
    page, values = tab.page, tab.page.get_by_label("Chart values")
    expect(tab.get_region("Mean wait")).to_contain_text("60 s")
    expect(tab.get_region("Mean stay")).to_contain_text("40 s")
    page.get_by_label("Measure").get_by_text("Density").tap()
    expect(tab.get_region("Highest density")).to_contain_text("3.50/m²")

    page.touchscreen.tap(*get_chart_position(page, 2.9 / 7))
    expect(values).to_contain_text(re.compile(r"Wed.*Highest density 1.50/m²"))
    page.get_by_role("img", name="Chart of density").press("ArrowRight")
    expect(values).to_contain_text(re.compile(r"Thu.*Highest density 2.00/m²"))
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    tab.save_screenshot("history-phone")


def test_custom_period_excludes_earlier_peak_and_lists_newest_gaps(open_route):
    tab = open_route(f"/history/camera/yard?{format_custom_period(get_time(0, 23), get_time(3))}")
    expect(tab.get_region("Peak")).to_contain_text("9 people")

    tab.page.get_by_label("From").fill(f"{LAST_MONDAY:%F}T23:55")

    expect(tab.get_region("Peak")).to_contain_text("2 people")
    gaps = tab.get_region("Gaps").locator("li b")
    expect(gaps).to_have_text([re.compile(f"{hour:02}:00") for hour in range(11, 1, -1)])
    tab.save_screenshot("history-custom")
    tab.click_control("Show earlier gaps")
    expect(gaps).to_have_count(12)


def test_old_totals_are_hidden_while_server_hangs(open_route):
    tab = open_route("/history/line/door/sill?period=last_week")
    expect(tab.get_region("In")).to_contain_text("2,800")
    pending_requests = []
    tab.page.route("**/v1/report?*", lambda route: pending_requests.append(route))

    tab.page.get_by_label("Period", exact=True).select_option(label="Today")

    expect(tab.page.get_by_label("Loading")).to_be_visible()
    expect(tab.get_region("In")).to_have_count(0)
    tab.page.route("**/v1/report?*", lambda route: route.abort())
    for route in pending_requests:
        route.abort()
    expect(tab.page.get_by_text("The history cannot be read")).to_be_visible()


def test_missing_or_forbidden_subject_shows_no_figures(open_route, server):
    tab = open_route("/history/camera/door", key=server.store.create_key("viewer", ["yard"]))
    for route in ("camera/door", "camera/nowhere"):
        tab.page.goto(f"{server.url}/#/history/{route}")
        expect(tab.page.get_by_text("There is no history at this address")).to_be_visible()
        expect(tab.get_region("Peak")).to_have_count(0)
    tab.save_screenshot("history-missing")


def test_removed_camera_and_space_stay_in_history(open_route, server):
    api, start = server.create_client(RestClient), int(time.time()) // 60 * 60 - 120
    api.CreateCamera(
        camera={"id": "old", "name": "Cellar", "source": "rtsp://192.0.2.7/", "lines": [SILL]}
    )
    api.CreateSpace(space={"id": "vault", "doors": [{"camera": "old", "line": "sill"}]})
    minutes = {
        "old": [Rollup("camera", "old", start, 60, 60, 5)],
        "": [Rollup("space", "vault", start, 60, 60, 3)],
    }
    with server.store.database.write() as connection:
        add_rollups(connection, minutes, LONDON)
    tab = open_route("/setup")
    for name in ("vault", "Cellar"):
        tab.click_control(f"Remove {name}")
        tab.click_control("Remove")
        expect(tab.page.get_by_role("dialog")).to_have_count(0)

    tab.click_control("History")

    for name, peak in [("Cellar", "5 people"), ("vault", "3 people")]:
        tab.page.get_by_label("Show").select_option(label=name)
        expect(tab.page.get_by_text(f"{name} has been removed")).to_be_visible()
        expect(tab.get_region("Peak")).to_contain_text(peak)
    tab.save_screenshot("history-removed")
    assert tab.errors == []


def test_weekly_report_shows_last_week_and_prints_on_one_page(open_route):
    tab = open_route("/")
    page = tab.page
    tab.click_control("Reports")
    expect(tab.get_region("Café")).to_contain_text(re.compile(r"2,800\s*\+100% · 1,400 the week"))
    expect(tab.get_region("Café").locator("li b")).to_have_text([f"{n}00" for n in range(1, 8)])
    expect(tab.get_region("Zones").get_by_role("row", name="Entrance")).to_contain_text("60 s")
    yard_cells = tab.get_region("Cameras").get_by_role("row", name="yard").get_by_role("cell")
    expect(yard_cells).to_have_text(["9*", "?", "9*", *"??????", "0%"])
    tab.save_screenshot("report")

    page.emulate_media(media="print", color_scheme="dark")
    expect(page.get_by_role("navigation")).to_be_hidden()
    expect(page.get_by_role("heading", level=1)).to_have_css("color", "rgb(23, 32, 46)")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1
    page.emulate_media(media="screen")

    page.set_viewport_size({"width": 320, "height": 640})
    tab.click_control("Previous week")
    page.get_by_label("Opening hours only").click()
    expect(tab.get_region("Café")).to_contain_text(re.compile(r"980\s*unknown the week before"))
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    tab.save_screenshot("report-phone")
    assert tab.errors == []


def test_partly_blind_space_and_lifetime_totals_are_labelled(open_route, server):
    def publish_states():
        server.store.publish_state("door", count=0)
        state = {"time": time.time(), "occupancy": 0, "blind_cameras": ["yard"]}
        server.store.commit_checkpoint("site", "site", {"spaces": {"lift": state}})

    with run_periodically(publish_states):
        tab = open_route("/")
        card = tab.get_region("Spaces").locator(".card", has_text="lift")
        expect(card).to_contain_text(re.compile(r"At least 0 of 8\s*At least 0% of capacity"))
        expect(tab.get_region("Cameras")).to_contain_text("Main door, all time: 0 in, 0 out")
        tab.save_screenshot("overview-blind")
        tab.page.goto(f"{server.url}/#/cameras/door")
        expect(tab.get_region("Main door")).to_contain_text("All time")
        tab.click_control("Today")
        expect(tab.page.get_by_label("Period", exact=True)).to_have_value("today")


def test_figure_from_before_a_restart_is_not_shown_as_online(open_route, server, monkeypatch):
    def commit_state():
        state = {"time": time.time(), "occupancy": 5}
        server.store.commit_checkpoint("site", "site", {"spaces": {"lift": state}})

    with run_periodically(commit_state):
        tab = open_route("/")
        card = tab.get_region("Spaces").locator(".card", has_text="lift")
        expect(card).to_contain_text(re.compile(r"Online\s*5 of 8"))

        # Each commit now predates the process, and the camera `yard` has yet to publish a state.
        monkeypatch.setattr(state_builder, "PROCESS_START_TIME", time.time() + 3600)

        expect(card).to_contain_text(re.compile(r"Offline\s*Unknown"))
