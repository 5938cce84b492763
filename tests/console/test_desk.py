"""Alerts, the editor and Set-up. The tests share one server, and each has its own resources."""

import re
import time
from contextlib import closing

import pytest
from playwright.sync_api import expect

from crowdgauge.analytics.rollups import Rollup
from crowdgauge.store.history import add_rollups
from tests.api.alert_records import record_alert
from tests.api.clients import RestClient
from tests.api.harness import ADMIN_KEY, ApiServer, SeededStore
from tests.console.actions import click_points, drag_pointer, run_periodically
from tests.detection.markers import draw_markers, write_marker_model
from tests.support.browser import Tab
from tests.support.waiting import wait_until

SQUARE = [(0.2, 0.3), (0.8, 0.3), (0.8, 0.8), (0.2, 0.8)]
LINE_ENDS = {"start": [0.2, 0.5], "end": [0.8, 0.5]}
COUNT_OSCILLATORS_SCRIPT = """
    window.toneCount = 0;
    const start = OscillatorNode.prototype.start;
    OscillatorNode.prototype.start = function (time) { toneCount++; start.call(this, time); };
"""


class Desk:
    """The server, an admin's client and tab, and states for the cameras in `camera_states`."""

    def __init__(self, server, tab):
        self.store, self.url = server.store, server.url
        self.api = server.create_client(RestClient)
        self.tab, self.page = tab, tab.page
        self.camera_states = {}

    def publish_states(self):
        for camera_id, fields in self.camera_states.copy().items():
            self.store.publish_state(camera_id, **fields)
            self.store.publish_frame(draw_markers([(0.25, 0.5)]), camera_id)

    def create_camera(self, name, line_names=(), **fields):
        """Create an online camera whose lines have totals of 23 in and 33 out."""
        camera_id = name.lower()
        line_ids = [line_name.lower().replace(" ", "-") for line_name in line_names]
        lines = [
            {"id": line_id, "name": line_name, **LINE_ENDS}
            for line_id, line_name in zip(line_ids, line_names, strict=True)
        ]
        camera = {"id": camera_id, "name": name, "source": "rtsp://192.0.2.7/main", "lines": lines}
        self.api.CreateCamera(camera=camera | fields)
        totals = {line_id: {"in": 23, "out": 33} for line_id in line_ids}
        self.store.commit_checkpoint("owner", camera_id, {"lines": totals})
        minute = int(time.time()) // 60 * 60
        rollups = [Rollup("line", line_id, minute, 60) for line_id in line_ids]
        self.add_rollups(camera_id, [Rollup("camera", camera_id, minute, 60), *rollups])
        self.camera_states = {camera_id: {"count": 0}}

    def create_door_space(self, name, camera_id, **fields):
        doors = [{"camera": camera_id, "line": "door"}]
        self.api.CreateSpace(space={"id": name.lower(), "name": name, "doors": doors, **fields})

    def add_rollups(self, camera_id, rollups):
        timezone = self.store.read_config().site.timezone
        with self.store.database.write() as connection:
            add_rollups(connection, {camera_id: rollups}, timezone)

    def open_page(self, path):
        """Reload, so that the page need not wait for its next poll of the configuration."""
        self.page.goto(f"{self.url}/#{path}")
        self.page.reload()

    def draw_line(self):
        self.tab.click_control("Draw a line")
        drag_pointer(self.page, *LINE_ENDS.values())

    def save_drawing(self):
        self.tab.click_control("Save")
        expect(self.page.get_by_text("Saved", exact=True)).to_be_visible()

    def get_line_totals(self, camera_id):
        return self.api.GetCameraState(camera_id=camera_id)["lines"]


@pytest.fixture(scope="module")
def desk(chromium, tmp_path_factory):
    directory = tmp_path_factory.mktemp("desk")
    model = str(write_marker_model(directory / "markers.onnx"))
    with (
        closing(SeededStore(f"sqlite:///{directory}/site.db", "cameras: []")) as store,
        ApiServer(store, model, media=store.media) as server,
        closing(Tab(chromium, viewport={"width": 1366, "height": 650})) as tab,
    ):
        desk = Desk(server, tab)
        tab.page.add_init_script(COUNT_OSCILLATORS_SCRIPT)
        tab.page.goto(f"{server.url}/#key={ADMIN_KEY}")
        tab.page.get_by_role("button", name="Sign out").wait_for()
        with run_periodically(desk.publish_states):
            yield desk
        assert [error for error in tab.errors if "Failed to load resource" not in error] == []


def test_cleared_critical_alert_stays_until_acknowledged_and_is_found_by_its_note(desk):
    page, tab, now = desk.page, desk.tab, time.time()
    desk.create_camera("Foyer", ["Door"], playback_url="https://recorder.example/?at={time:unix}")
    desk.create_door_space("Theatre", "foyer", capacity=100)
    rule = {"id": "full", "name": "Theatre full", "kind": "capacity", "space": "theatre"}
    desk.api.CreateAlertRule(rule=rule | {"above": 0.9, "severity": "critical"})
    desk.api.CreateAlertRule(rule={"id": "busy", "kind": "count", "camera": "foyer", "above": 3})
    record_alert(desk.store, "full", now - 900, 0.92, peak=1.08, duration_seconds=240)
    record_alert(desk.store, "busy", now - 600, 4, peak=6, duration_seconds=20)
    counts = [(minute, 108 - 4 * abs(minute - 13)) for minute in range(1, 28)]
    start = int(now) // 60 * 60
    desk.add_rollups(
        "",
        [
            Rollup("space", "theatre", start - 60 * age, 60, 58 * count, count)
            for age, count in counts
        ],
    )

    desk.open_page("/")
    alerts = tab.get_region("Open alerts")
    expect(alerts.get_by_role("listitem")).to_have_count(1)
    expect(alerts).to_contain_text("peak 108% of capacity · cleared after 4 min")
    expect(alerts.get_by_role("link", name="Foyer")).to_have_attribute("href", "#/cameras/foyer")
    tab.save_screenshot("overview-cleared-alert")
    tab.click_control("Theatre full")
    expect(tab.get_region("Facts")).to_contain_text("above 90% of capacity")
    expect(page.get_by_role("img", name="Chart").locator("canvas")).to_be_visible()
    expect(page.get_by_role("link", name="Recording")).to_have_attribute(
        "href", f"https://recorder.example/?at={int(now - 900)}"
    )
    page.get_by_label("Note").fill("Sent people to the café")
    tab.save_screenshot("alert")
    tab.click_control("Acknowledge")
    expect(tab.get_region("Acknowledgement")).to_contain_text("Acknowledged by environment")
    tab.click_control("Overview")
    expect(alerts).to_contain_text("No alert is open")

    tab.click_control("Alerts")
    rows = tab.get_region("Alert history").get_by_role("listitem")
    expect(rows).to_have_count(2)
    tab.save_screenshot("alerts")
    page.get_by_label("Search").fill("cafe")
    expect(rows).to_have_text([re.compile(r"Theatre full.*Sent people to the café")])
    page.get_by_label("Severity").select_option("warning")
    expect(rows).to_have_text(["No alert matches."])


def test_open_alert_shows_in_title_and_sounds(desk):
    desk.create_camera("Stage")
    desk.api.CreateAlertRule(rule={"id": "stage", "kind": "count", "camera": "stage", "above": 0})
    record_alert(desk.store, "stage", time.time(), 1)
    desk.open_page("/setup")
    expect(desk.page).to_have_title("⚠ 1 alert · Set-up · crowdgauge")
    assert desk.page.evaluate("toneCount") == 0
    desk.tab.click_control("Sound for alerts")
    wait_until(lambda: desk.page.evaluate("toneCount"))
    desk.tab.click_control("Sound for alerts")


def test_redrawn_line_keeps_totals_by_name_and_default_name_starts_from_zero(desk):
    page, tab = desk.page, desk.tab
    desk.create_camera("Mall", ["West", "Line 2"])
    desk.open_page("/setup/cameras/mall")
    for name in ("West", "Line 2"):
        tab.click_control(name)
        tab.click_control("Remove this line")
    desk.draw_line()
    page.get_by_label("Name").fill("")
    page.get_by_label("Name").press_sequentially("West wing")
    expect(page.get_by_text("It continues the totals")).to_have_count(0)
    page.get_by_label("Name").fill("West")
    expect(page.get_by_text("It continues the totals")).to_be_visible()
    desk.save_drawing()
    desk.draw_line()
    desk.save_drawing()
    assert desk.get_line_totals("mall") == {
        "west": {"in": 23, "out": 33},
        "line-3": {"in": 0, "out": 0},
    }


def test_rename_during_save_is_kept_without_conflict(desk):
    desk.create_camera("Dock")
    desk.open_page("/setup/cameras/dock")
    desk.draw_line()
    held_routes = []
    desk.page.route(re.compile(r"/drawing\?"), lambda route: held_routes.append(route), times=1)
    desk.tab.click_control("Save")
    desk.page.get_by_label("Name").fill("Ramp")
    wait_until(lambda: desk.page.evaluate("true") and held_routes)[0].continue_()
    desk.save_drawing()
    [line] = desk.api.GetCamera(camera_id="dock")["lines"]
    assert (line["id"], line["name"]) == ("line-1", "Ramp")


def test_calibration_point_is_removable_and_instructions_are_on_screen(desk):
    page, tab = desk.page, desk.tab
    points = [{"image": [x, y], "floor": [10 * x, 10 * y]} for x, y in SQUARE]
    desk.create_camera("Atrium", calibration={"points": points})
    desk.open_page("/setup/cameras/atrium")
    tab.click_control("Calibrate")
    tab.click_control("Add a point")
    page.evaluate("scrollTo(0, 0)")
    expect(page.get_by_text("Click one more spot")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("img", name="Live picture")).to_be_in_viewport(ratio=0.99)
    click_points(page, [(0.5, 0.5)])
    tab.save_screenshot("calibration-points")
    tab.click_control("Remove point 5")
    expect(page.get_by_role("button", name="Floor point")).to_have_count(4)
    expect(page.get_by_role("button", name="Discard changes")).to_have_count(0)


def test_ignored_region_and_zone_events_are_saved_and_shown(desk):
    page, tab = desk.page, desk.tab
    desk.create_camera("Shop")
    desk.open_page("/setup/cameras/shop")
    tab.click_control("Draw a zone")
    click_points(page, [(0.85, 0.1), (0.95, 0.1), (0.95, 0.9), (0.85, 0.1)])
    page.get_by_label("Record each entry and exit").check()
    tab.click_control("Ignore a region")
    click_points(page, [*SQUARE, SQUARE[0]])
    tab.save_screenshot("ignored-region")
    desk.save_drawing()
    camera = desk.api.GetCamera(camera_id="shop")
    assert camera["ignore"][0][2] == pytest.approx(SQUARE[2], abs=0.005)
    assert camera["zones"][0]["events"]
    tab.click_control("Watch it count")
    expect(page.locator(".viewport .ignored")).to_have_text("Ignored")


def test_reversing_a_door_or_switching_to_zones_warns_first(desk):
    page, tab = desk.page, desk.tab
    desk.create_camera("Porch", ["Door"], zones=[{"id": "mat", "polygon": SQUARE}])
    desk.create_door_space("Gym", "porch", reset_at="03:00")
    desk.open_page("/setup/cameras/porch")
    for name in ("Door", "Swap in and out", "Save"):
        tab.click_control(name)
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Door is a door of Gym")
    tab.save_screenshot("reversal-warning")
    assert desk.api.GetCamera(camera_id="porch")["lines"][0]["start"] == LINE_ENDS["start"]
    tab.click_control("Save anyway")
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()

    desk.open_page("/setup")
    tab.click_control("Edit Gym")
    page.get_by_label("Its arrow points out").check()
    expect(dialog).to_contain_text("the crossings that raised the occupancy will lower it")
    page.get_by_label("Count it by").select_option("zone")
    page.get_by_label("Porch › mat").check()  # noqa: RUF001
    expect(dialog).to_contain_text("does not return if you switch back")
    expect(dialog).to_contain_text("The daily reset at 03:00 is removed")
    tab.save_screenshot("space-warning")
    tab.click_control("Save anyway")
    tab.click_control("Edit Gym")
    page.get_by_label("Count it by").select_option("line")
    expect(dialog).to_contain_text("The doors count on from the present occupancy")


def test_removing_used_camera_names_its_space_and_list_shows_refused_login(desk):
    desk.create_camera("Yard", ["Door"])
    desk.create_door_space("Depot", "yard")
    desk.camera_states["yard"] = {"status": "unauthorized", "cause": "the password is wrong"}
    desk.open_page("/setup")
    row = desk.tab.get_region("Cameras").get_by_role("listitem").filter(has_text="Yard")
    expect(row).to_contain_text(re.compile(r"The password is wrong\.\s*Login refused"))
    desk.tab.save_screenshot("setup-status")
    desk.tab.click_control("Remove Yard")
    desk.tab.click_control("Remove")
    expect(desk.page.get_by_role("alert")).to_have_text(
        "The camera 'Yard' is used by the space 'Depot'; edit or remove that first."
    )


def test_new_camera_is_added_once_and_inherits_nothing_from_removed_one(desk):
    page, tab = desk.page, desk.tab
    desk.create_camera("Roof", ["Line 1"])
    desk.open_page("/setup/cameras/roof")
    desk.draw_line()
    assert page.evaluate("Object.keys(sessionStorage).some((key) => key.endsWith(':roof'))")
    page.goto(f"{desk.url}/#/setup")
    for name in ("Remove Roof", "Remove", "Add camera"):
        tab.click_control(name)
    assert not page.evaluate("Object.keys(sessionStorage).some((key) => key.endsWith(':roof'))")

    page.get_by_label("Name").fill("Roof")
    page.get_by_label("Address").fill("admin:secret@192.0.2.7/main")
    tab.click_control("Add and test")
    expect(page.get_by_role("dialog")).to_contain_text("starts with rtsp:// or rtsps://; only the")
    tab.save_screenshot("camera-form")
    page.get_by_label("Address").fill("rtsp://admin:secret@192.0.2.7/main")
    tab.requests.clear()
    page.get_by_role("button", name="Add and test").evaluate("(b) => { b.click(); b.click(); }")
    expect(page.get_by_role("dialog")).to_contain_text("Testing Roof")
    assert tab.requests.count(f"{desk.url}/v1/cameras") == 1
    cameras = desk.api.ListCameras()["cameras"]
    assert [camera["id"] for camera in cameras if camera["name"] == "Roof"] == ["roof-2"]


def test_rule_form_checks_percentages_and_saves_below_wait_and_schedule(desk):
    page, tab = desk.page, desk.tab
    desk.create_camera(
        "Tills", ["Door"], zones=[{"id": "queue", "kind": "queue", "polygon": SQUARE}]
    )
    desk.create_door_space("Store", "tills", capacity=10)
    desk.open_page("/setup")
    tab.click_control("Add alert rule")
    page.get_by_label("Name").fill("Quiet")
    page.get_by_label("When").select_option("capacity")
    page.get_by_label("Where").select_option(label="Store")
    page.get_by_label("Fires above").fill("80")
    page.get_by_label("Clears at").fill("90")
    tab.click_control("Save")
    expect(page.get_by_role("dialog")).to_contain_text("It must be at most 80,")

    page.get_by_label("When").select_option(label="A space is too empty")
    page.get_by_label("Fires below").fill("20")
    page.get_by_label("Clears at").fill("30")
    page.get_by_label("Only at certain times").check()
    page.get_by_label("Keep a blurred snapshot").check()
    tab.save_screenshot("rule-schedule")
    tab.click_control("Save")
    tab.click_control("Add alert rule")
    page.get_by_label("Name").fill("Slow")
    page.get_by_label("When").select_option("wait")
    page.get_by_label("Fires above").fill("300")
    tab.click_control("Save")
    expect(tab.get_region("Alert rules")).to_contain_text("Tills › queue · above 5 min")  # noqa: RUF001
    rule = desk.api.GetAlertRule(rule_id="quiet")
    assert (rule["below"], rule["clear_at"], rule["snapshot_days"]) == (0.2, 0.3, 7)
    assert rule["schedule"][0]["open"] == "07:00"


def test_site_name_and_time_zone_are_saved(desk):
    page, tab = desk.page, desk.tab
    desk.open_page("/setup")
    tab.click_control("Edit the site")
    page.get_by_label("Name").fill("North Tower")
    page.get_by_label("Time zone").first.fill("tokyo")
    tab.save_screenshot("site-form")
    page.get_by_role("option", name="Asia/Tokyo").click()
    tab.click_control("Save")
    expect(tab.get_region("Site")).to_contain_text(
        re.compile(r"North Tower\s*Time zone Asia/Tokyo")
    )
