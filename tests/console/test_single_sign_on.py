"""Sign-in with an authorization code and PKCE, against a real OpenID provider."""

import time
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from tests.api.clients import RestClient
from tests.api.harness import ApiServer
from tests.support.oidc import AUDIENCE, OidcProvider
from tests.support.ports import allocate_port

LIFETIME_SECONDS = 3600


def sign_in(tab, account):
    tab.click_control("Use single sign-on")
    tab.page.get_by_label("Account").fill(account)
    tab.page.keyboard.press("Enter")


@pytest.mark.parametrize("audience", [None, AUDIENCE], ids=["id token", "access token"])
def test_person_signs_in_refreshes_acknowledges_and_signs_out(open_tab, store, audience):
    port, alert_id = allocate_port(), store.fire_alert()
    with (
        OidcProvider([f"http://127.0.0.1:{port}/"], LIFETIME_SECONDS) as provider,
        ApiServer(store, port=port, oidc=provider.create_settings(audience)) as server,
    ):
        tab = open_tab(f"{server.url}/#/history", key=None)
        page = tab.page
        sign_in(tab, "guard")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        assert page.url.startswith(f"{server.url}/#/history")
        auth_url = next(url for url in tab.requests if url.startswith(f"{provider.issuer}/auth?"))
        assert parse_qs(urlsplit(auth_url).query)["code_challenge_method"] == ["S256"]

        def wait_for_api_call(is_expected_header=bool):
            return page.wait_for_event(
                "requestfinished",
                lambda request: (
                    "/v1/" in request.url and is_expected_header(request.headers["authorization"])
                ),
            )

        first_header = wait_for_api_call().headers["authorization"]
        page.clock.set_system_time(time.time() + 0.6 * LIFETIME_SECONDS)
        assert wait_for_api_call(lambda header: header != first_header).response().ok
        tab.click_control("Overview")
        page.reload()
        page.get_by_role("button", name="Acknowledge").click()
        expect(tab.get_region("Open alerts")).to_contain_text("guard@example.com")
        alert = server.create_client(RestClient).GetAlert(alert_id=alert_id)
        assert alert["acknowledged_by"] == "user:guard@example.com"
        assert tab.errors == []

        tab.click_control("Sign out")
        expect(page.get_by_role("button", name="Use single sign-on")).to_be_visible()
        tab.save_screenshot("single-sign-on")
        assert "eyJ" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")
        sign_in(tab, "visitor")
        expect(page.get_by_text("has no access to this site")).to_be_visible()
