from playwright.sync_api import expect


def test_key_limited_to_space_sees_its_space_and_history(open_tab, server, store):
    store.fire_alert()
    tab = open_tab(server.url, store.create_key("viewer", spaces=["hall"]))
    expect(tab.get_region("Spaces")).to_contain_text("hall")
    expect(tab.page.get_by_role("main")).not_to_contain_text("No cameras")
    expect(tab.page.get_by_role("main")).not_to_contain_text("busy")
    with tab.page.expect_response(lambda response: "/v1/report?" in response.url) as report:
        tab.click_control("History")
    assert report.value.ok
    assert tab.errors == []
