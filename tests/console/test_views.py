"""Each console view in a real browser, against the real API and a seeded store."""

import csv
import json
import re
import time
from datetime import datetime
from urllib.parse import parse_qs, urlsplit
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from crowdgauge.analytics.results import ZoneReading
from crowdgauge.analytics.rollups import Rollup
from crowdgauge.config import load_site
from crowdgauge.store.checkpoints import read_progress
from crowdgauge.store.history import add_rollups
from tests.api.clients import RestClient
from tests.api.harness import ADMIN_KEY, ApiServer
from tests.console.actions import drag_pointer, run_periodically, to_page_coordinates
from tests.detection.markers import draw_markers
from tests.support.waiting import wait_until


def find_card(tab, name):
    return tab.page.locator("a.card").filter(has=tab.page.get_by_text(name, exact=True))


def publish_periodically(store, camera_id="door"):
    def publish_state():
        store.publish_state(camera_id, count=0, zones={"mat": ZoneReading(0, 0.0, "A")})
        store.publish_frame(draw_markers([(0.25, 0.5)]), camera_id)

    return run_periodically(publish_state)


def test_viewer_signs_in_by_keyboard_and_has_no_edit_controls(open_tab, server, store):
    key = store.create_key("viewer")
    store.fire_alert()
    tab = open_tab(server.url, key=None)
    page = tab.page
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.get_by_text("The key is unknown or revoked.")).to_be_visible()
    tab.save_screenshot("sign-in-failed")
    page.get_by_label("API key").fill(f" {key} ")
    page.keyboard.press("Enter")

    expect(tab.get_region("Open alerts")).to_contain_text("busy")
    assert page.get_by_role("button", name="Acknowledge").count() == 0
    page.reload()
    tab.click_control("Set-up")
    expect(tab.get_region("Cameras")).to_contain_text("rtsp://cam:***@192.0.2.1/door")
    assert page.get_by_role("button", name="Add").count() == 0
    assert page.evaluate("localStorage.length") == 0

    page.request.delete(
        f"{server.url}/v1/keys/viewer", headers={"authorization": f"Bearer {ADMIN_KEY}"}
    )
    expect(page.get_by_text("Your key is no longer accepted")).to_be_visible()


def test_zero_unknown_and_stale_render_differently_and_stream_reconnects(open_tab, store):
    with publish_periodically(store):
        with ApiServer(store) as first_server:
            tab = open_tab(first_server.url)
            expect(find_card(tab, "door")).to_contain_text(re.compile(r"Online\s*0 people"))
            expect(find_card(tab, "yard")).to_contain_text("Unknown")
            expect(find_card(tab, "hall")).to_contain_text("Unknown")
            assert tab.errors == []
        expect(find_card(tab, "door")).to_contain_text("Stale")
        expect(tab.page.get_by_text("This page reconnects by itself")).to_be_visible()
        tab.save_screenshot("overview-stale")
        with ApiServer(store, port=first_server.port):
            expect(find_card(tab, "door")).to_contain_text("Online")
            expect(tab.page.get_by_text("This page reconnects by itself")).to_have_count(0)


def test_page_requests_only_visible_cameras(open_tab, server, store):
    cameras = [{"id": f"c{index}", "source": "clip.mp4"} for index in range(100)]
    store.set_site(json.dumps({"cameras": cameras}))

    def get_stream_filters():
        urls = [urlsplit(url) for url in tab.requests if "state/stream" in url]
        return [parse_qs(url.query).get("camera_id") for url in urls]

    def count_open_streams():
        metrics = tab.page.request.get(f"{server.url}/metrics").text()
        return float(re.search(r"^crowdgauge_api_streams (\S+)", metrics, re.MULTILINE)[1])

    with publish_periodically(store, "c42"):
        tab = open_tab(server.url)
        expect(tab.page.get_by_text("1 of 100 cameras online")).to_be_visible()
        assert not any("/cameras/" in url for url in tab.requests)
        with tab.page.expect_request(re.compile("state/stream")):
            tab.page.get_by_role("searchbox").fill("c42")
        assert get_stream_filters()[-1] == ["c42"]

        tab.requests.clear()
        find_card(tab, "c42").click()
        expect(tab.page.get_by_role("img", name="Live picture")).to_be_visible()
        assert set(map(tuple, get_stream_filters())) == {("c42",)}
        assert {url for url in tab.requests if "/cameras/" in url} == {
            f"{server.url}/v1/cameras/c42/view"
        }

        tab.page.get_by_role("switch", name="Heatmap").check()
        expect(tab.page.get_by_role("img", name="Heatmap")).to_be_visible()

        tab.page.evaluate("""() => {
            Object.defineProperty(document, "visibilityState", { value: "hidden" });
            document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
        }""")
        wait_until(lambda: count_open_streams() == 0)
        assert tab.errors == []


def test_editor_accepts_keyboard_and_touch_for_file_camera(open_tab, server, store, tmp_path):
    with publish_periodically(store):
        tab = open_tab(server.url, has_touch=True, viewport={"width": 820, "height": 1100})
        page = tab.page
        page.goto(f"{server.url}/#/setup/cameras/door")
        expect(page.get_by_role("button", name="Draw a line")).to_be_enabled()
        page.get_by_role("button", name="Draw a line").press("Enter")
        for key in ("Enter", "Shift+ArrowRight", "Shift+ArrowRight", "Enter"):
            page.keyboard.press(key)
        page.get_by_role("button", name="End 2").press("Shift+ArrowRight")
        tab.click_control("Draw a zone")
        for corner in [(0.6, 0.1), (0.9, 0.1), (0.9, 0.4), (0.6, 0.4)]:
            page.touchscreen.tap(*to_page_coordinates(page, *corner))
        tab.click_control("Finish")

        drag_pointer(page, (0.6, 0.1), (0.97, 0.25))
        expect(page.get_by_role("alert")).to_contain_text("Zone 2: Its edges cross")
        tab.save_screenshot("drawing-refused-tablet")
        drag_pointer(page, (0.97, 0.25), (0.6, 0.1))
        drag_pointer(page, (0.75, 0.3), (0.75, 0.4))
        page.reload()
        with page.expect_download() as download:
            tab.click_control("Download site file")
        assert page.evaluate("document.documentElement.scrollWidth") == 820

    download.value.save_as(tmp_path / "site.yaml")
    site = load_site(tmp_path / "site.yaml")
    line, zone = site.cameras[0].lines[1], site.cameras[0].zones[1]
    assert (line.start, line.end) == ((0.5, 0.5), (0.65, 0.5))
    assert zone.polygon[0] == pytest.approx((0.6, 0.2), abs=0.005)
    assert [space.id for space in site.spaces] == ["hall"]
    assert len(store.read_config().site.cameras[0].lines) == 1


def test_unblur_is_admin_only_and_audited(open_tab, server, store):
    with publish_periodically(store):
        admin, operator = open_tab(server.url), open_tab(server.url, store.create_key("operator"))
        for tab in (admin, operator):
            tab.page.goto(f"{server.url}/#/setup/cameras/door")
            expect(tab.page.get_by_role("button", name="Draw a zone")).to_be_enabled()
        expect(operator.page.get_by_role("button", name="Unblur")).to_have_count(0)

        admin.click_control("Unblur")

        expect(admin.page.get_by_role("button", name="Unblur", pressed=True)).to_be_visible()
    (record,) = server.create_client(RestClient).ListAuditRecords()["records"]
    assert record["request"] == {"camera_id": "door", "blur": False}


def test_save_does_not_overwrite_concurrent_edit(open_tab, server, store):
    api = server.create_client(RestClient)
    api.CreateCamera(camera={"id": "lift", "source": "rtsp://192.0.2.7/main"})
    with publish_periodically(store, "lift"):
        tab = open_tab(server.url)
        tab.page.goto(f"{server.url}/#/setup/cameras/lift")
        tab.click_control("Draw a line")
        drag_pointer(tab.page, (0.2, 0.5), (0.8, 0.5))
        api.CreateLine(camera_id="lift", line={"id": "theirs", "start": [0, 0], "end": [1, 1]})
        tab.click_control("Save")
        expect(tab.page.get_by_role("alert")).to_contain_text("Someone else has changed this")
        tab.click_control("Discard changes")
        expect(tab.page.get_by_role("button", name="theirs")).to_be_visible()

    assert [line["id"] for line in api.GetCamera(camera_id="lift")["lines"]] == ["theirs"]


def test_forms_show_validation_errors_and_save_input(open_tab, server, store):
    tab = open_tab(server.url)
    page = tab.page
    tab.click_control("Set-up")
    tab.click_control("Add camera")
    page.get_by_label("Name").fill("Lift")
    page.get_by_label("Address").fill("lift.mp4")
    tab.click_control("Add and test")
    expect(page.get_by_label("Address")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Address").fill("rtsp://192.0.2.7/main")
    cause = "the camera refused the user name or password"
    with run_periodically(lambda: store.publish_state("lift", status="unauthorized", cause=cause)):
        tab.click_control("Add and test")
        expect(page.get_by_role("dialog")).to_contain_text(f"{cause.capitalize()}.")
        tab.save_screenshot("camera-test-failed")
    tab.click_control("Close")
    tab.click_control("Remove Lift")
    tab.click_control("Remove")
    expect(tab.get_region("Cameras")).not_to_contain_text("Lift")

    tab.click_control("Add space")
    page.get_by_label("Name").fill("Outside")
    page.get_by_label("Capacity").fill("80")
    page.get_by_label("sill").check()
    page.get_by_label("Its arrow points out").check()
    tab.save_screenshot("space")
    tab.click_control("Save")
    tab.click_control("Add alert rule")
    page.get_by_label("Name").fill("Full")
    page.get_by_label("When").select_option("out_of_hours")
    tab.save_screenshot("rule-hours")
    page.get_by_label("When").select_option("capacity")
    page.get_by_label("Where").select_option(label="Outside")
    page.get_by_label("Fires above").fill("85")
    tab.click_control("Save")
    expect(tab.get_region("Alert rules")).to_contain_text("above 85% of capacity")

    entries = store.read_config().entries
    assert entries["space", "outside"].resource.doors[0].reverse
    assert entries["alert", "full"].resource.above == 0.85


def test_large_site_lists_paginate_and_filter(open_tab, server, store):
    line = {"id": "gate", "start": [0, 0], "end": [1, 1]}
    cameras = [{"id": f"c{index}", "source": "clip.mp4", "lines": [line]} for index in range(50)]
    store.set_site(json.dumps({"cameras": cameras}))
    tab = open_tab(server.url)
    tab.click_control("Set-up")
    rows = tab.get_region("Cameras").get_by_role("listitem")
    expect(rows).to_have_count(20)
    tab.click_control("3")
    expect(rows).to_have_count(10)
    tab.save_screenshot("setup-large")
    tab.page.get_by_label("Find cameras").fill("C42")
    expect(rows).to_have_text([re.compile("^c42")])

    tab.click_control("Add space")
    form = tab.page.get_by_role("dialog")
    expect(form.get_by_role("checkbox")).to_have_count(20)
    form.get_by_label("Name").fill("Hall")
    for name in ("c7", "c42"):
        form.get_by_label("Find lines").fill(name)
        form.get_by_label("Find lines").press("Enter")
        form.get_by_role("checkbox", name=name).check()
    expect(form.get_by_role("checkbox", name="c7")).to_be_checked()
    tab.save_screenshot("space-large")
    tab.click_control("Save")
    expect(tab.get_region("Spaces")).to_contain_text("2 doors")
    assert [door.camera for door in store.read_config().site.spaces[0].doors] == ["c7", "c42"]
    assert tab.errors == []


def test_history_renders_gaps_in_site_time_zone(open_tab, server, store):
    tab = open_tab(server.url, timezone_id="Asia/Tokyo")
    page = tab.page
    tab.click_control("History")
    expect(page.get_by_text("Nothing was seen in this period")).to_be_visible()
    expect(tab.get_region("Peak")).to_contain_text("Unknown")
    tab.save_screenshot("history-empty")

    start, london = int(time.time() // 3600 - 3) * 3600, ZoneInfo("Europe/London")
    minutes = [
        Rollup("camera", "door", start, 60, 360, 6),
        Rollup("camera", "door", start + 3600, 60),
    ]
    with store.database.write() as connection:
        add_rollups(connection, {"door": minutes}, london)
    page.get_by_label("Show").select_option("camera/door")
    page.get_by_label("Period", exact=True).select_option("7d")

    expect(tab.get_region("Mean")).to_contain_text("3.0 people")
    busiest = datetime.fromtimestamp(start, london)
    expect(tab.get_region("Busiest hours").locator("h2")).to_contain_text(f"{busiest:%a %H}:00")
    expect(page.locator(".week td.hatched")).to_have_count(7 * 24 - 2)
    page.locator(".u-over").hover()
    expect(page.get_by_label("Chart values")).to_contain_text("not seen")
    with page.expect_download() as download:
        tab.click_control("Download CSV")
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [row["peak"] for row in rows if row["peak"]] == ["6", "0"]
    assert tab.errors == []


def test_confirm_view_resets_the_reference_view_of_a_moved_camera(open_tab, server, store):
    def read_summary():
        with store.database.read() as connection:
            return read_progress(connection, "reader")["door"].summary

    store.commit_checkpoint("reader", "door", {"is_moved": True})
    with run_periodically(
        lambda: store.publish_state("door", status="moved", cause="it has moved", count=0)
    ):
        tab = open_tab(server.url)
        tab.page.goto(f"{server.url}/#/cameras/door")
        tab.click_control("Confirm view")
        wait_until(lambda: read_summary() == {})
