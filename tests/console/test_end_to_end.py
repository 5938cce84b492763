"""From a first run to an acknowledged alert, on the whole system and a real RTSP camera."""

import json
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.console.actions import click_points, drag_pointer
from tests.support.waiting import wait_until
from tests.system.services import CROWDGAUGE, Service, write_footage

CAMERA_NAME = "<img src=x onerror=alert(1)> Door"
LEFT_HALF = [(0.04, 0.04), (0.46, 0.04), (0.46, 0.96), (0.04, 0.96)]


def test_camera_setup_through_alert_acknowledgement_succeeds(open_tab, rtsp_server, tmp_path):
    video_path, model = write_footage(tmp_path) / "walk.mp4", tmp_path / "markers.onnx"
    source = rtsp_server.serve_recording("door", video_path)
    with Service("run", api_key="", allow_loopback="true", model=model) as service:
        url, key = wait_until(lambda: re.search(r"Open +(\S+)/#key=(\S+)", service.output)).groups()
        tab = open_tab(url, key)
        page = tab.page
        expect(page.get_by_text("No cameras yet")).to_be_visible()
        assert key not in page.url
        tab.save_screenshot("overview-empty")

        add_camera(tab, source)
        draw_and_calibrate(tab)
        camera = service.get("/v1/cameras", key).json()["cameras"][0]
        assert camera["name"] == CAMERA_NAME
        assert camera["lines"][0]["start"] == pytest.approx([0.5, 0.97], abs=0.005)

        tab.click_control("Watch it count")
        expect(tab.get_region("Gate")).to_contain_text(re.compile(r"[1-9]\d* in\s*[1-9]\d* out"))
        expect(tab.get_region("Mat")).to_contain_text("A · Free")
        before = tab.get_region("Gate").text_content()
        expect(tab.get_region("Gate")).not_to_have_text(before)

        add_rule(tab)
        with page.expect_download() as download:
            tab.click_control("Download site file")
        download.value.save_as(tmp_path / "site.yaml")
        tab.save_screenshot("setup")

        tab.click_control("Overview")
        expect(tab.get_region("Open alerts")).to_contain_text("Someone on the mat")
        tab.click_control("Acknowledge")
        expect(tab.get_region("Open alerts")).to_contain_text("Acknowledged by admin")
        assert service.get("/v1/alerts", key).json()["alerts"][0]["acknowledged_by"] == "admin"
        expect(tab.get_region("Cameras").get_by_role("heading", name=CAMERA_NAME)).to_be_visible()
        assert page.locator("main img").count() == 0
        assert tab.errors == []
        assert [
            request_url for request_url in tab.requests if not request_url.startswith(f"{url}/")
        ] == []
        assert not any(key in request_url for request_url in tab.requests)

    options = ["--config", tmp_path / "site.yaml", "--model", model, "--json"]
    output = subprocess.check_output([*CROWDGAUGE, "analyze", video_path, *options])
    summary = json.loads(output.splitlines()[-1])
    assert summary["lines"]["gate"] == {"in": 2, "out": 1}
    assert summary["zones"]["mat"]["area_m2"] == pytest.approx(24, rel=0.02)


def add_camera(tab, source):
    tab.click_control("Go to set-up")
    tab.save_screenshot("setup-empty")
    tab.click_control("Add camera")
    tab.page.get_by_label("Name").fill(CAMERA_NAME)
    tab.page.get_by_label("Address").fill(source)
    tab.click_control("Add and test")
    expect(tab.page.get_by_text("It works")).to_be_visible()
    tab.save_screenshot("camera-test")
    tab.click_control("Draw zones and lines")


def draw_and_calibrate(tab):
    page = tab.page
    tab.click_control("Draw a line")
    drag_pointer(page, (0.5, 0.97), (0.5, 0.03))
    page.get_by_label("Name").fill("Gate")
    tab.click_control("Draw a zone")
    click_points(page, [*LEFT_HALF, LEFT_HALF[0]])
    page.get_by_label("Name").fill("Mat")
    tab.click_control("Calibrate")
    click_points(page, LEFT_HALF)
    expect(page.get_by_role("button", name="Save")).to_be_disabled()
    page.get_by_label("From 1 to 2").fill("4")
    page.get_by_label("From 2 to 3").fill("6")
    expect(page.locator(".grid").first).to_be_visible()
    expect(page.get_by_role("button", name="Mat")).to_contain_text("24.0 m²")
    tab.click_control("Save")
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()


def add_rule(tab):
    page = tab.page
    tab.click_control("Set-up")
    tab.click_control("Add alert rule")
    page.get_by_label("Name").fill("Someone on the mat")
    page.get_by_label("Where").select_option(label=f"{CAMERA_NAME} › Mat")  # noqa: RUF001
    page.get_by_label("Fires above").fill("0")
    page.get_by_label("For at least").fill("0")
    tab.save_screenshot("rule")
    tab.click_control("Save")
    expect(page.get_by_role("dialog")).to_have_count(0)
