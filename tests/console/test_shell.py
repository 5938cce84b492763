"""Sign-out, the header and search, in a real browser."""

from playwright.sync_api import expect

from tests.api.clients import RestClient
from tests.api.harness import ADMIN_KEY


def expect_signed_out(page):
    expect(page.get_by_label("API key")).to_be_visible()
    page.reload()
    expect(page.get_by_label("API key")).to_be_visible()


def test_sign_out_applies_to_open_and_unloaded_tabs(open_tab, shared_server):
    tab = open_tab(shared_server.url)
    open_page, unloaded_page = (tab.page.context.new_page() for _ in range(2))
    for page in (open_page, unloaded_page):
        page.goto(f"{shared_server.url}/#key={ADMIN_KEY}")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    unloaded_page.goto("about:blank")

    tab.click_control("Sign out")

    expect_signed_out(open_page)
    unloaded_page.go_back()
    expect_signed_out(unloaded_page)
    tab.page.get_by_label("API key").fill(ADMIN_KEY)
    tab.click_control("Sign in")
    expect(tab.page.get_by_role("button", name="Sign out")).to_be_visible()
    tab.page.reload()
    expect(tab.page.get_by_role("button", name="Sign out")).to_be_visible()


def test_remembered_admin_key_does_not_return_after_viewer_link(open_tab, shared_server):
    tab = open_tab(shared_server.url, key=None)
    page = tab.page
    page.get_by_label("API key").fill(ADMIN_KEY)
    page.get_by_label("Stay signed in").check()
    tab.click_control("Sign in")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    assert ADMIN_KEY in page.evaluate("Object.values(localStorage)")

    page.goto(f"{shared_server.url}/#key={shared_server.store.create_key('viewer')}")
    page.wait_for_url("**/#/")
    assert ADMIN_KEY not in page.evaluate("Object.values(localStorage)")
    tab.click_control("Sign out")

    expect_signed_out(page)


def test_header_fits_320_pixels_and_search_ignores_diacritics(open_tab, shared_server):
    shared_server.store.fire_alert()
    camera = {"id": "c1", "name": "Café", "source": "rtsp://192.0.2.7/main"}
    shared_server.create_client(RestClient).CreateCamera(camera=camera)
    tab = open_tab(shared_server.url, viewport={"width": 320, "height": 640})
    page = tab.page
    expect(page.get_by_role("banner")).to_contain_text("1 new alert")

    assert page.evaluate("document.documentElement.scrollWidth") == 320
    for link in page.get_by_role("navigation").get_by_role("link").all():
        expect(link).to_be_in_viewport(ratio=1)
    page.get_by_role("searchbox").fill("cafe")
    expect(tab.get_region("Cameras").get_by_role("link")).to_have_count(1)
    expect(tab.get_region("Cameras")).to_contain_text("Café")
    tab.save_screenshot("overview-320")
