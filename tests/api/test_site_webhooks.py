"""Webhook headers, and webhooks in the site file."""

import pytest

from crowdgauge.app.site_arguments import SiteArguments
from crowdgauge.app.site_update import apply_site_arguments
from crowdgauge.config import parse_site
from crowdgauge.store.webhooks import read_webhooks
from tests.api.clients import RestClient
from tests.api.harness import SITE_YAML
from tests.api.test_webhooks import SIGNING_SECRET, WEBHOOK

FULL_WEBHOOK = WEBHOOK | {
    "secret": SIGNING_SECRET,
    "cameras": ["door"],
    "headers": {"X-Token": "hunter3"},
    "template": '{"a": "${HOME}",\n "b": {{ id }}}',
}


@pytest.fixture
def protocol():
    return RestClient


def read_secrets(store):
    with store.database.read() as connection:
        return read_webhooks(connection)["desk"].decrypt_secrets(store.database.cipher)


def start_run(store, site_yaml):
    """Apply what `run --config` would. None is `run` without a site file."""
    arguments = SiteArguments(site_yaml and parse_site(site_yaml, {}))
    with store.database.write() as connection:
        apply_site_arguments(connection, store.database.cipher, arguments)


def test_export_round_trips_without_secrets(api, server, store, tmp_path):
    api.CreateWebhook(webhook=FULL_WEBHOOK)
    secrets, exported = read_secrets(store), api.ExportSite()["data"]

    assert api.ApplySite(yaml=exported)["changes"] == []
    changes = api.ApplySite(yaml=exported.replace(b"{{ id }}", b"{{ type }}"))["changes"]
    assert changes == [{"action": "update", "kind": "webhook", "id": "desk"}]
    assert read_secrets(store) == secrets
    assert secrets.headers == {"x-token": "hunter3"}
    database_bytes = b"".join(file.read_bytes() for file in tmp_path.glob("site.db*"))
    responses = str([api.ListWebhooks(), api.ListAuditRecords()]).encode()
    for secret in (b"hunter", b"abc123", SIGNING_SECRET[6:].encode()):
        assert secret not in exported + responses + database_bytes

    viewer_export = server.create_client(RestClient, store.create_key("viewer")).ExportSite()[
        "data"
    ]
    assert b"192.0.2.9" not in viewer_export
    assert api.ApplySite(yaml=viewer_export)["changes"] == []
    assert api.ApplySite(yaml=b"webhooks: []", dry_run=True)["changes"][0]["action"] == "delete"
    assert len(api.ListWebhooks()["webhooks"]) == 1


def test_apply_is_stale_after_webhook_change_and_checks_address(api):
    revision = api.GetSite()["revision"]
    api.CreateWebhook(webhook=WEBHOOK)

    assert api.expect_error("ApplySite", yaml=b"webhooks: []", revision=revision).reason == "stale"
    error = api.expect_error("ApplySite", yaml=b"webhooks: [{id: a, url: 'http://localhost/'}]")
    assert error.fields == ["webhooks[0].url"]


def test_site_file_owns_its_webhooks_and_returns_adopted_ones(api, store):
    api.CreateWebhook(webhook=FULL_WEBHOOK)
    secrets = read_secrets(store)
    site_yaml = api.ExportSite()["data"].decode() + "- {id: chat, url: 'https://192.0.2.8/'}\n"

    def get_origins():
        return {webhook["id"]: webhook["origin"] for webhook in api.ListWebhooks()["webhooks"]}

    start_run(store, site_yaml)
    revision = api.GetSite()["revision"]
    start_run(store, site_yaml)
    assert api.GetSite()["revision"] == revision
    assert get_origins() == {"chat": "file", "desk": "file"}
    assert api.expect_error("DeleteWebhook", webhook_id="chat").reason == "read_only"
    assert api.ApplySite(yaml=api.ExportSite()["data"])["changes"] == []

    start_run(store, SITE_YAML)
    assert get_origins() == {"desk": "api"}
    assert read_secrets(store) == secrets


def test_unused_webhooks_need_no_variables():
    site_yaml = "webhooks: [{id: a, url: '${URL}'}]\nsite: {id: '${ID}'}"
    site = parse_site(site_yaml, {"ID": "mall"}, unused_keys={"webhooks"})
    assert (site.webhooks, site.site.id) == ((), "mall")


@pytest.mark.parametrize(
    ("change", "expected_field"),
    [
        ({"url": "https://192.0.2.10/"}, "headers.x-token"),
        ({"headers": {"x-other": "***"}}, "headers.x-other"),
        ({"headers": {"Host": "a"}}, "headers.host"),
        ({"headers": {"X-TOKEN": "a"}}, "headers.x-token"),
        ({"headers": {"x-a": "a\r\nx-b: b"}}, "headers.x-a"),
        ({"headers": {"x a": "a"}}, "headers"),
        ({"headers": {"authorization": "a"}}, "headers.authorization"),
        ({"template": "{{ a }}"}, "template"),
        ({"preset": "slack", "heartbeat_seconds": 5}, "heartbeat_seconds"),
        ({"template": None, "content_type": "text/xml"}, "content_type"),
    ],
)
def test_invalid_format_or_reused_header_is_rejected(api, change, expected_field):
    api.CreateWebhook(webhook=FULL_WEBHOOK)
    error = api.expect_error("PatchWebhook", webhook_id="desk", patch=change)
    assert error.fields == [f"webhook.{expected_field}"]
