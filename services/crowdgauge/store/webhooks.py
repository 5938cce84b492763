"""Webhook settings. URLs, header values and signing secrets are stored encrypted."""

import base64
import json
import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from sqlalchemy import Connection, delete, select, update

from crowdgauge.config import SiteError, Source
from crowdgauge.config.masking import MASK
from crowdgauge.config.webhook import MAX_WEBHOOKS, Webhook
from crowdgauge.errors import UserError
from crowdgauge.store.access_tables import webhooks
from crowdgauge.store.configuration import Origin, ReadOnlyError, require_resources
from crowdgauge.store.database import build_upsert
from crowdgauge.store.receivers import (
    add_receiver,
    get_webhook_receiver_id,
    remove_receiver,
    skip_past_minutes,
)
from crowdgauge.store.secret_cipher import SecretCipher
from crowdgauge.store.tables import config_counter

type WebhookOrigin = Literal["api", "file", "adopted"]
"""`adopted`: created through the API, and owned by the site file for as long as that lists it."""


@dataclass(frozen=True, slots=True)
class WebhookSecrets:
    url: str = field(repr=False)
    signing_secret: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)


@dataclass(frozen=True, slots=True)
class StoredWebhook:
    """A webhook with a masked `url` and `headers`, and its encrypted secrets."""

    webhook: Webhook
    encrypted_url: str = field(repr=False)
    encrypted_secret: str = field(repr=False)
    revision: int
    encrypted_headers: str | None = field(default=None, repr=False)
    origin: WebhookOrigin = "api"

    def decrypt_secrets(self, cipher: SecretCipher) -> WebhookSecrets:
        return WebhookSecrets(
            cipher.decrypt(self.encrypted_url),
            cipher.decrypt(self.encrypted_secret),
            self.decrypt_headers(cipher),
        )

    def decrypt_headers(self, cipher: SecretCipher) -> dict[str, str]:
        return json.loads(cipher.decrypt(self.encrypted_headers)) if self.encrypted_headers else {}


def generate_signing_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def read_webhooks(connection: Connection) -> dict[str, StoredWebhook]:
    return {
        webhook_id: StoredWebhook(_parse_body(json.dumps(body)), *other_columns)
        for webhook_id, body, *other_columns in connection.execute(
            select(webhooks).order_by(webhooks.c.id)
        )
    }


@lru_cache(2 * MAX_WEBHOOKS)
def _parse_body(body: str) -> Webhook:
    """Cached, since delivery polls the table and validation compiles the template."""
    return Webhook.model_validate(json.loads(body))


def save_webhook(
    connection: Connection, cipher: SecretCipher, webhook: Webhook, origin: Origin
) -> StoredWebhook:
    """Add a webhook that receives future events, or update one and keep its cursor.

    The caller holds the configuration's lock. A masked or omitted secret keeps its stored value,
    and an unchanged webhook keeps its revision.

    Raises:
        SiteError: With a field path relative to the webhook.
    """
    stored_webhooks = read_webhooks(connection)
    old = stored_webhooks.get(webhook.id)
    if not old and len(stored_webhooks) >= MAX_WEBHOOKS:
        raise UserError(f"a site may have at most {MAX_WEBHOOKS} webhooks")
    # An id that the webhook already has may belong to a resource that was since deleted.
    require_resources(
        connection, "camera", {*webhook.cameras} - {*(old.webhook.cameras if old else ())}
    )
    require_resources(
        connection, "space", {*webhook.spaces} - {*(old.webhook.spaces if old else ())}
    )
    # Defaults are omitted so that a replica of the previous release can still read the row.
    body = webhook.model_dump(mode="json", include={*Webhook.model_fields}, exclude_defaults=True)
    new = _encrypt_webhook(cipher, webhook, Webhook.model_validate(body), old, origin)
    if old and _is_unchanged(cipher, old, new):
        return old
    if old and origin == "api":
        check_writable(old)
    if old and not old.webhook.minute_rollups:
        skip_past_minutes(connection, get_webhook_receiver_id(webhook.id))
    values = {
        "body": body,
        "sealed_url": new.encrypted_url,
        "sealed_secret": new.encrypted_secret,
        "sealed_headers": new.encrypted_headers,
        "revision": new.revision,
        "origin": new.origin,
    }
    connection.execute(
        build_upsert(connection, webhooks)
        .values(id=webhook.id, **values)
        .on_conflict_do_update(index_elements=["id"], set_=values)
    )
    add_receiver(connection, get_webhook_receiver_id(webhook.id))
    _increment_site_revision(connection)
    return new


def remove_webhook(connection: Connection, webhook_id: str) -> None:
    connection.execute(delete(webhooks).where(webhooks.c.id == webhook_id))
    remove_receiver(connection, get_webhook_receiver_id(webhook_id))
    _increment_site_revision(connection)


def replace_webhooks(
    connection: Connection, cipher: SecretCipher, new_webhooks: Iterable[Webhook], origin: Origin
) -> None:
    """Save `new_webhooks`, and remove the others that `origin` owns."""
    webhooks_by_id = {webhook.id: webhook for webhook in new_webhooks}
    for webhook_id, stored in read_webhooks(connection).items():
        if webhook_id not in webhooks_by_id and stored.origin == origin:
            remove_webhook(connection, webhook_id)
    if origin == "file":
        release_adopted_webhooks(connection, kept_ids=webhooks_by_id)
    for webhook in webhooks_by_id.values():
        try:
            save_webhook(connection, cipher, webhook, origin)
        except SiteError as error:
            field_name = ".".join(map(str, error.field_path))
            raise UserError(f"webhook {webhook.id!r}, {field_name}: {error}") from None


def release_adopted_webhooks(connection: Connection, kept_ids: Iterable[str] = ()) -> None:
    is_released = (webhooks.c.origin == "adopted") & webhooks.c.id.not_in([*kept_ids])
    connection.execute(update(webhooks).where(is_released).values(origin="api"))


def check_writable(stored: StoredWebhook) -> None:
    if stored.origin != "api":
        raise ReadOnlyError(
            f"webhook {stored.webhook.id!r} comes from the site file; change it there"
        )


def _encrypt_webhook(
    cipher: SecretCipher,
    webhook: Webhook,
    masked_webhook: Webhook,
    old: StoredWebhook | None,
    origin: Origin,
) -> StoredWebhook:
    """A stored password or header value is never sent to a different URL."""
    if not webhook.url.is_masked:
        encrypted_url = cipher.encrypt(webhook.url.format_unmasked())
    elif old and webhook.url == old.webhook.url:
        encrypted_url = old.encrypted_url
    else:
        raise SiteError("a changed URL requires its secret again; replace *** with it", ("url",))
    headers = dict(webhook.headers)
    for name in [name for name, value in headers.items() if value == MASK]:
        if not (old and name in old.webhook.headers and _has_same_url(cipher, webhook, old)):
            message = "a new header or a changed URL requires the value; replace *** with it"
            raise SiteError(message, ("headers", name))
        headers[name] = old.decrypt_headers(cipher)[name]
    if old and not webhook.secret:
        encrypted_secret = old.encrypted_secret
    else:
        secret = webhook.secret.get_secret_value() if webhook.secret else generate_signing_secret()
        encrypted_secret = cipher.encrypt(secret)
    new_origin: WebhookOrigin = old.origin if old else origin
    return StoredWebhook(
        masked_webhook,
        encrypted_url,
        encrypted_secret,
        old.revision + 1 if old else 1,
        cipher.encrypt(json.dumps(headers)) if headers else None,
        "adopted" if (new_origin, origin) == ("api", "file") else new_origin,
    )


def _has_same_url(cipher: SecretCipher, webhook: Webhook, old: StoredWebhook) -> bool:
    return webhook.url.is_masked or webhook.url == Source.parse(cipher.decrypt(old.encrypted_url))


def _is_unchanged(cipher: SecretCipher, old: StoredWebhook, new: StoredWebhook) -> bool:
    if (old.webhook, old.origin) == (new.webhook, new.origin):
        with suppress(UserError):  # A secret under another key is replaced by entering it again.
            return old.decrypt_secrets(cipher) == new.decrypt_secrets(cipher)
    return False


def _increment_site_revision(connection: Connection) -> None:
    connection.execute(update(config_counter).values(revision=config_counter.c.revision + 1))
