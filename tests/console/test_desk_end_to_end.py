"""Corrections, snapshots, zone events and pausing, on the whole system and a real RTSP camera."""

import re
from contextlib import closing
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.api.clients import RestClient
from tests.api.harness import ADMIN_KEY
from tests.support.waiting import wait_until
from tests.system.services import Service, make_camera, write_footage


def test_guard_corrects_occupancy_sees_snapshots_and_pauses_camera(open_tab, rtsp_server, tmp_path):
    source = rtsp_server.serve_recording("door", write_footage(tmp_path) / "walk.mp4")
    settings = {"model": tmp_path / "markers.onnx", "media_dir": tmp_path / "media"}
    with (
        Service("run", api_key=ADMIN_KEY, allow_loopback="true", **settings) as service,
        closing(RestClient(service, ADMIN_KEY)) as api,
    ):
        wait_until(lambda: service.get("/readyz").is_success)
        configure_site(api, source)
        tab = open_tab(service.url)
        check_corrections(tab, api)
        check_snapshots(tab, api)
        check_pause(tab, api)
        entry = api.ListEvents(type="zone.entered")["events"][0]
        assert (entry["camera_id"], entry["data"]["zone"]) == ("front", "left")
        assert [error for error in tab.errors if "Failed to load resource" not in error] == []


def configure_site(api, source):
    camera = make_camera("front", source)
    camera["zones"][0]["events"] = True
    camera["lines"].append({"id": "unused", "start": [0.9, 0.97], "end": [0.99, 0.97]})
    api.CreateCamera(camera=camera)
    api.CreateSpace(space={"id": "hall", "doors": [{"camera": "front", "line": "unused"}]})
    rule = {"kind": "count", "hold_seconds": 0, "snapshot_days": 1}
    api.CreateAlertRule(rule=rule | {"id": "present", "camera": "front", "above": 0})
    api.CreateAlertRule(rule=rule | {"id": "crowded", "space": "hall", "above": 30})


def check_corrections(tab, api):
    page, card = tab.page, tab.get_region("Spaces")
    expect(card).to_contain_text(re.compile(r"Online\s*0 people"))
    for mode, amount, expected in (("Set to", "40", "40 people"), ("Add", "3", "43 people")):
        tab.click_control("Correct hall")
        page.get_by_role("dialog").get_by_text(mode, exact=True).click()
        page.get_by_label("People").fill(amount)
        page.get_by_label("Reason").fill("Side door")
        tab.click_control("Correct")
        expect(card).to_contain_text(expected)
    tab.save_screenshot("overview-open-alerts")
    tab.click_control("Correct hall")
    expect(tab.get_region("Recent corrections")).to_contain_text(
        "40 → 43 · environment · Side door"
    )
    tab.save_screenshot("correction")
    tab.click_control("Cancel")
    [alert] = api.ListAlerts(rule_id="crowded")["alerts"]
    assert (alert["value"], alert["peak"], alert["cleared_at"]) == (40, 43, None)


def check_snapshots(tab, api):
    [alert] = api.ListAlerts(rule_id="present")["alerts"]
    fired, peak = api.ListAlertSnapshots(alert_id=alert["id"])["snapshots"]
    assert (fired["time"], peak["moment"]) == (alert["fired_at"], "peak")
    tab.click_control("crowded")
    images = tab.get_region("Snapshots").get_by_role("img")
    expect(images).to_have_count(2)
    expect(images.first).to_have_js_property("naturalWidth", 640)
    tab.save_screenshot("alert-snapshots")


def check_pause(tab, api):
    for name in ("Set-up", "Pause front", "Pause anyway"):
        tab.click_control(name)
    expect(tab.get_region("Cameras")).to_contain_text("Paused")
    assert api.GetCameraState(camera_id="front")["count"] is None
    wait_until(lambda: api.ListAlerts(rule_id="present")["alerts"][0]["cleared_at"])
    api.CreateAlertRule(rule={"id": "down", "kind": "camera", "hold_seconds": 0})
    wait_for_paused_seconds(api, 2)
    assert api.ListAlerts(rule_id="down")["alerts"] == []
    tab.click_control("Resume front")
    tab.click_control("Resume")
    expect(tab.get_region("Cameras")).to_contain_text("Online")


def wait_for_paused_seconds(api, seconds):
    """Wait until the aggregator has committed that much more of the camera's `paused` gap."""
    end_time = datetime.now(UTC) + timedelta(seconds=seconds)

    def is_committed():
        gap = api.ListGaps(camera_id="front")["gaps"][-1]
        return gap["cause"] == "paused" and datetime.fromisoformat(gap["end"]) > end_time

    wait_until(is_committed)
