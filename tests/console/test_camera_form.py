"""Adding a camera: one that has a self-signed certificate, and one found with ONVIF."""

import re

from playwright.sync_api import expect

from tests.api.harness import ADMIN_KEY, ApiServer
from tests.support.onvif import PASSWORD, USER, serve_onvif_device
from tests.support.waiting import wait_until
from tests.system.services import Service
from tests.video.sources.test_certificates import (
    compute_fingerprint,
    create_self_signed_certificate,
    serve_rtsps,
)


def test_onvif_stream_fills_in_the_form(open_tab, store):
    with serve_onvif_device(), ApiServer(store, allow_loopback=True) as server:
        tab = open_tab(server.url)
        tab.click_control("Set-up")
        tab.click_control("Add camera")
        tab.click_control("Find it with ONVIF")
        tab.click_control("Search the network")
        tab.page.get_by_role("button", name="Lobby dome, D-100").click()
        tab.page.get_by_label("User").fill(USER)
        tab.click_control("List its streams")
        expect(tab.page.get_by_role("dialog")).to_contain_text("rejected the user name or password")
        tab.page.get_by_label("Password", exact=True).fill(PASSWORD)
        tab.click_control("List its streams")
        recommended_button = tab.page.get_by_role("button", name="Recommended")
        expect(recommended_button).to_contain_text("sub, 640")
        tab.save_screenshot("camera-onvif")
        recommended_button.click()
        tab.page.get_by_label("Turn the picture").select_option("180")
        tab.click_control("Add and test")
        expect(tab.page.get_by_role("dialog")).to_contain_text("Testing Lobby dome")
    camera = store.read_config().entries["camera", "lobby-dome"].resource
    assert (camera.source.password, camera.source.path, camera.rotate) == (PASSWORD, "/sub", 180)


def test_form_accepts_fingerprint_shown_by_connection_test(open_tab, lobby_mp4, tmp_path):
    files = create_self_signed_certificate(tmp_path)
    with (
        serve_rtsps(files, lobby_mp4) as source,
        Service("run", api_key=ADMIN_KEY, allow_loopback="true") as service,
    ):
        tab = open_tab(wait_until(lambda: re.search(r"Open +(http://[\d.:]+)", service.output))[1])
        tab.click_control("Go to set-up")
        tab.click_control("Add camera")
        tab.page.get_by_label("Name").fill("Door")
        tab.page.get_by_label("Address").fill(source)
        tab.click_control("Add and test")
        expect(tab.page.get_by_role("dialog")).to_contain_text(compute_fingerprint(files))
        tab.save_screenshot("camera-untrusted")

        tab.click_control("Change the address")
        tab.page.get_by_label("Certificate's fingerprint").fill(f"{compute_fingerprint(files)}.")
        tab.click_control("Save and test")
        expect(tab.page.get_by_role("dialog")).to_contain_text("It works")
