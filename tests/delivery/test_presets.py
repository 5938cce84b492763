"""Headers, templates, presets and test deliveries, against mocks on loopback."""

import json

import pytest
import standardwebhooks

from tests.api.harness import SITE_YAML
from tests.delivery.product_mocks import (
    MilestoneMock,
    NxWitnessMock,
    ProductMock,
    SlackMock,
    TeamsMock,
)
from tests.delivery.receiver import SIGNING_SECRET
from tests.support.waiting import wait_until

MARKUP_NAME = """Tür "A" \\ <!channel> </Name> & *b* [a](b) {{ id }}"""


@pytest.mark.parametrize(
    ("preset", "mock_class"),
    [
        ("slack", SlackMock),
        ("teams", TeamsMock),
        ("milestone", MilestoneMock),
        ("nx_witness", NxWitnessMock),
    ],
)
def test_preset_delivers_alert_with_name_as_text(
    api, store, start_delivery, close_at_teardown, preset, mock_class
):
    mock = close_at_teardown(mock_class())
    store.set_site(
        SITE_YAML.replace("id: door\n", f"id: door\n    name: {json.dumps(MARKUP_NAME)}\n")
    )
    api.CreateWebhook(webhook={"id": "desk", "url": mock.url, "preset": preset})
    store.append_crossings([1])
    store.fire_alert()

    with start_delivery():
        wait_until(lambda: mock.texts)

    assert mock.texts == [f"mall, {MARKUP_NAME}: warning alert busy fired (count 12)"]


def test_nx_witness_session_is_reused_and_renewed(api, store, start_delivery, close_at_teardown):
    mock = close_at_teardown(NxWitnessMock())
    webhook = {"id": "nx", "url": mock.url, "preset": "nx_witness", "types": ["line.crossed"]}
    api.CreateWebhook(webhook=webhook)
    with start_delivery():
        store.append_crossings([1, 2], labels={"nx_device": "device-1"})
        wait_until(lambda: len(mock.texts) == 2)
        assert len(mock.session_tokens) == 1
        assert json.loads(mock.requests[-1][1])["deviceIds"] == ["device-1"]
        mock.session_tokens.clear()
        store.append_crossings([3])
        wait_until(lambda: len(mock.texts) == 3)

    api.PatchWebhook(webhook_id="nx", patch={"url": mock.url.replace("p%40ss", "wrong")})
    assert api.TestWebhook(webhook_id="nx")["fault"] == "the Nx Witness login failed with HTTP 401"


def test_test_delivery_reports_event_that_milestone_ignores(api, store, close_at_teardown):
    mock = close_at_teardown(MilestoneMock())
    api.CreateWebhook(webhook={"id": "vms", "url": mock.url, "preset": "milestone"})

    result = api.TestWebhook(webhook_id="vms")
    assert not result["delivered"]
    assert "no analytics event" in result["fault"]
    assert "<Message>crowdgauge webhook.test</Message>" in result["body"]

    fields = {"webhook_id": "vms", "event_type": "alert.fired"}
    assert api.expect_error("TestWebhook", **fields).fields == ["event_type"]
    store.fire_alert()
    assert api.TestWebhook(**fields)["delivered"]


def test_headers_template_and_label_filter_apply(api, store, start_delivery, close_at_teardown):
    mock = close_at_teardown(ProductMock())
    webhook = {
        "id": "desk",
        "url": mock.url,
        "secret": SIGNING_SECRET,
        "match_labels": ["floor=2"],
        "headers": {"Authorization": "Bearer hunter2", "User-Agent": "desk"},
        "template": "track={{ data.track }}&note={{ labels.note }}",
        "content_type": "application/x-www-form-urlencoded",
    }
    api.UpdateWebhook(webhook_id="desk", webhook=api.CreateWebhook(webhook=webhook)["webhook"])
    store.append_crossings([1])
    store.append_crossings([2], labels={"floor": "2", "note": "a&b=c"})

    with start_delivery():
        ((headers, body),) = wait_until(lambda: mock.requests)

    assert body == b"track=2&note=a%26b%3Dc"
    assert headers["content-type"] == webhook["content_type"]
    assert (headers["authorization"], headers.get_all("user-agent")) == ("Bearer hunter2", ["desk"])
    standardwebhooks.Webhook(SIGNING_SECRET).verify(body, dict(headers), json_parse=False)


def test_message_that_template_fails_on_is_parked_and_resent_after_fix(
    api, store, start_delivery, close_at_teardown
):
    mock = close_at_teardown(ProductMock())
    api.CreateWebhook(webhook={"id": "desk", "url": mock.url, "template": "[{{ data.track }},]"})
    store.append_crossings([1])
    with start_delivery():
        receiver = {"receiver_id": "webhook:desk"}
        (message,) = wait_until(lambda: api.ListParkedMessages(**receiver)["messages"])
        assert "not valid application/json" in message["cause"]
        api.PatchWebhook(webhook_id="desk", patch={"template": "[{{ data.track }}]"})
        wait_until(lambda: api.ResendParkedMessages(**receiver) and mock.requests)
    assert mock.requests[0][1] == b"[1]"
