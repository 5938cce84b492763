"""The webhook operations. Delivery is tested in tests/delivery."""

import base64

import pytest

from crowdgauge.store.webhooks import read_webhooks

SIGNING_SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
WEBHOOK = {"id": "desk", "url": "https://desk:hunter2@192.0.2.9/hook?token=abc123"}


def read_decrypted_secrets(store):
    with store.database.read() as connection:
        stored_webhook = read_webhooks(connection)["desk"]
    return tuple(
        map(
            store.database.cipher.decrypt,
            (stored_webhook.encrypted_url, stored_webhook.encrypted_secret),
        )
    )


def test_webhook_secrets_are_stored_encrypted_and_never_returned(api, store, tmp_path):
    created = api.CreateWebhook(webhook=WEBHOOK | {"secret": SIGNING_SECRET})
    updated = api.UpdateWebhook(webhook_id="desk", webhook=created["webhook"] | {"name": "Desk"})

    assert read_decrypted_secrets(store) == (WEBHOOK["url"], SIGNING_SECRET)
    responses = str(
        [created, updated, api.ListWebhooks(), api.ListAuditRecords(), api.ListReceivers()]
    )
    database_bytes = b"".join(file.read_bytes() for file in tmp_path.glob("site.db*"))
    for secret in (SIGNING_SECRET[6:], "hunter2", "abc123"):
        assert secret not in responses
        assert secret.encode() not in database_bytes


def test_signing_secret_is_generated_and_replaceable(api, store):
    assert api.CreateWebhook(webhook=WEBHOOK)["secret"] == read_decrypted_secrets(store)[1]
    api.UpdateWebhook(webhook_id="desk", webhook=WEBHOOK | {"secret": SIGNING_SECRET})
    assert read_decrypted_secrets(store)[1] == SIGNING_SECRET


def test_stale_revision_or_changed_masked_url_is_rejected(api):
    original = api.CreateWebhook(webhook=WEBHOOK)["webhook"]
    updated = api.UpdateWebhook(webhook_id="desk", webhook=original | {"name": "Desk"})

    assert api.expect_error("UpdateWebhook", webhook_id="desk", webhook=original).reason == "stale"
    moved_webhook = updated | {"url": updated["url"].replace("2.9", "2.10")}
    assert api.expect_error("UpdateWebhook", webhook_id="desk", webhook=moved_webhook).fields == [
        "webhook.url"
    ]


@pytest.mark.parametrize(
    "change",
    [
        {"url": "file:///recordings"},
        {"url": "http://localhost/hook"},
        {"url": "https://desk.test:8443/hook?to=me@other.test"},
        {"secret": "short"},
        {"cameras": ["door", "yrad"]},
        {"spaces": ["door"]},
    ],
)
def test_invalid_webhook_error_names_field(api, change):
    assert api.expect_error("CreateWebhook", webhook=WEBHOOK | change).fields == [
        f"webhook.{name}" for name in change
    ]


def test_webhook_is_editable_after_its_camera_is_deleted(api):
    api.CreateCamera(camera={"id": "lift", "source": "rtsp://192.0.2.10/main"})
    webhook = api.CreateWebhook(webhook=WEBHOOK | {"cameras": ["lift"]})["webhook"]
    api.DeleteCamera(camera_id="lift")
    assert api.UpdateWebhook(webhook_id="desk", webhook=webhook)["cameras"] == ["lift"]
    misspelled_webhook = webhook | {"cameras": ["lfit"]}
    assert (
        api.expect_error("UpdateWebhook", webhook_id="desk", webhook=misspelled_webhook).reason
        == "invalid"
    )
