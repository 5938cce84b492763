"""Webhook subscriptions."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, SecretStr
from sqlalchemy import Connection

from crowdgauge.api.auth.address_policy import check_address_policy
from crowdgauge.api.context import CallContext
from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.fields import Revision, create_example_config
from crowdgauge.api.merge_patch import MergePatch, patch_resource
from crowdgauge.api.operation import define_operation
from crowdgauge.api.pagination import (
    DEFAULT_PAGE_SIZE,
    Cursor,
    PagedResponse,
    PageSize,
    paginate_by_key,
)
from crowdgauge.api.resource_editor import (
    ResourceMetadata,
    check_id_unchanged,
    check_revision,
    create_duplicate_id_error,
    open_config_transaction,
)
from crowdgauge.config.event_types import EventType
from crowdgauge.config.fields import Id
from crowdgauge.config.validation import SiteError
from crowdgauge.config.webhook import Webhook as WebhookConfig
from crowdgauge.delivery.messages import Message, create_test_message
from crowdgauge.delivery.retry import SendError
from crowdgauge.delivery.settings import DeliverySettings
from crowdgauge.delivery.worker import Subscription
from crowdgauge.schemas.base import ResponseModel
from crowdgauge.schemas.events import Event
from crowdgauge.security.ssrf import WEBHOOK_SCHEMES
from crowdgauge.store import webhooks
from crowdgauge.store.events import read_events, read_log_head
from crowdgauge.store.webhooks import StoredWebhook

_WEBHOOK_PATH = "/v1/webhooks/{webhook_id}"
# A test blocks a thread of the API until its receiver responds.
_TEST_LOCK = threading.Lock()


class Webhook(ResourceMetadata, WebhookConfig):
    """A URL to which events are posted."""

    model_config = create_example_config(
        id="desk", url="https://desk.example/hooks", types=["alert.fired"]
    )


class ListWebhooksResponse(PagedResponse):
    """Webhooks, sorted by id."""

    webhooks: list[Webhook]


class CreateWebhookResponse(ResponseModel):
    """A new webhook."""

    webhook: Webhook
    secret: str | None
    """The generated signing secret, if the request had none. It is returned only once."""


class TestWebhookResponse(ResponseModel):
    """The result of one delivery attempt."""

    delivered: bool
    fault: str | None
    """Why the message was not delivered."""
    body: str | None
    """The request's body. Null if the template failed."""


@define_operation("GET /v1/webhooks", "admin", requires_site_scope=True)
def list_webhooks(
    call: CallContext, limit: PageSize = DEFAULT_PAGE_SIZE, cursor: Cursor = None
) -> ListWebhooksResponse:
    """List the webhooks."""
    with call.open_read_transaction() as connection:
        stored_webhooks = webhooks.read_webhooks(connection)
    webhook_ids, next_cursor = paginate_by_key(stored_webhooks, str, cursor, limit)
    page = [_to_api_model(stored_webhooks[webhook_id]) for webhook_id in webhook_ids]
    return ListWebhooksResponse(webhooks=page, next_cursor=next_cursor)


@define_operation(f"GET {_WEBHOOK_PATH}", "admin", requires_site_scope=True)
def get_webhook(call: CallContext, webhook_id: Id) -> Webhook:
    """Read a webhook."""
    with call.open_read_transaction() as connection:
        return _to_api_model(_read_webhook(connection, webhook_id))


@define_operation(
    "POST /v1/webhooks", "admin", requires_site_scope=True, body_field="webhook", success_status=201
)
def create_webhook(call: CallContext, webhook: Webhook) -> CreateWebhookResponse:
    """Create a webhook. It receives the events that are committed from now on."""
    check_address_policy(call, webhook.url, None, WEBHOOK_SCHEMES, "webhook", "url")
    generated_secret = None if webhook.secret else webhooks.generate_signing_secret()
    if generated_secret:
        webhook = webhook.model_copy(update={"secret": SecretStr(generated_secret)})
    with open_config_transaction(call) as (connection, _config):
        if webhook.id in webhooks.read_webhooks(connection):
            raise create_duplicate_id_error(webhook.id, "webhook")
        saved_webhook = _save_webhook(call, connection, webhook)
    return CreateWebhookResponse(webhook=saved_webhook, secret=generated_secret)


@define_operation(f"PUT {_WEBHOOK_PATH}", "admin", requires_site_scope=True, body_field="webhook")
def update_webhook(
    call: CallContext, webhook_id: Id, webhook: Webhook, revision: Revision = None
) -> Webhook:
    """Replace a webhook. Its position in the event log is kept."""
    check_id_unchanged(webhook.id, webhook_id, "webhook")
    with call.open_read_transaction() as connection:
        old_url = _read_webhook(connection, webhook_id).webhook.url
    check_address_policy(call, webhook.url, old_url, WEBHOOK_SCHEMES, "webhook", "url")
    with _lock_webhook(call, webhook_id, revision, webhook.revision) as connection:
        return _save_webhook(call, connection, webhook)


@define_operation(f"PATCH {_WEBHOOK_PATH}", "admin", requires_site_scope=True, body_field="patch")
def patch_webhook(
    call: CallContext, webhook_id: Id, patch: MergePatch, revision: Revision = None
) -> Webhook:
    """Change some fields of a webhook."""
    patched: Webhook = patch_resource(
        call, update_webhook, lambda: get_webhook.handler(call, webhook_id)
    )
    return patched


@define_operation(f"DELETE {_WEBHOOK_PATH}", "admin", requires_site_scope=True)
def delete_webhook(call: CallContext, webhook_id: Id, revision: Revision = None) -> None:
    """Delete a webhook, with its pending and parked messages."""
    with _lock_webhook(call, webhook_id, revision) as connection:
        webhooks.remove_webhook(connection, webhook_id)


@define_operation(f"POST {_WEBHOOK_PATH}/test", "admin", requires_site_scope=True)
def test_webhook(
    call: CallContext,
    webhook_id: Id,
    event_type: Annotated[
        EventType | None,
        Field(
            description="Resend the newest event of this type. Default: a `webhook.test` notice."
        ),
    ] = None,
) -> TestWebhookResponse:
    """Post one message now, without retries, and report the result."""
    from crowdgauge.delivery.presets import create_webhook_sender

    with call.open_audited_transaction() as connection:
        stored_webhook = _read_webhook(connection, webhook_id)
    message = _create_message(call, stored_webhook.webhook, event_type)
    settings = DeliverySettings(
        webhook_ca=call.settings.webhook_ca, allow_loopback=call.settings.allow_loopback
    )
    sender = create_webhook_sender(stored_webhook, call.backend.database.cipher, settings)
    if not _TEST_LOCK.acquire(blocking=False):
        raise ApiError(ErrorReason.TOO_MANY, "another test delivery is in progress; retry later")
    body = None
    try:
        with closing(sender):
            body = sender.render_body(message)
            sender.send_message(message)
    except SendError as error:
        return TestWebhookResponse(delivered=False, fault=str(error), body=body)
    finally:
        _TEST_LOCK.release()
    return TestWebhookResponse(delivered=True, fault=None, body=body)


def _create_message(call: CallContext, webhook: WebhookConfig, event_type: str | None) -> Message:
    config = call.cache.read_config()
    if event_type is None:
        return create_test_message(config.site.site.id)
    event_filter = replace(Subscription.from_webhook(webhook).event_filter, types=[event_type])
    with call.open_read_transaction() as connection:
        epoch = read_log_head(connection).epoch
        rows = read_events(connection, limit=1, event_filter=event_filter, newest_first=True)
    if not rows:
        detail = f"no stored {event_type} event matches the webhook's cameras, spaces and labels"
        raise ApiError(ErrorReason.NOT_FOUND, detail, "event_type")
    return Message(rows[0].id, Event.from_stored_event(rows[0], config, epoch).model_dump_json())


@contextmanager
def _lock_webhook(
    call: CallContext, webhook_id: str, *expected_revisions: int | None
) -> Iterator[Connection]:
    """Open a config transaction for a webhook that exists, is writable and is not stale."""
    with open_config_transaction(call) as (connection, _config):
        stored_webhook = _read_webhook(connection, webhook_id)
        webhooks.check_writable(stored_webhook)
        check_revision(stored_webhook.revision, *expected_revisions)
        yield connection


def _save_webhook(call: CallContext, connection: Connection, webhook: Webhook) -> Webhook:
    cipher = call.backend.database.cipher
    try:
        return _to_api_model(webhooks.save_webhook(connection, cipher, webhook, "api"))
    except SiteError as error:
        raise ApiError(ErrorReason.INVALID, str(error), "webhook", *error.field_path) from None


def _read_webhook(connection: Connection, webhook_id: str) -> StoredWebhook:
    stored_webhook = webhooks.read_webhooks(connection).get(webhook_id)
    if stored_webhook is None:
        raise ApiError(ErrorReason.NOT_FOUND, f"there is no webhook {webhook_id!r}", "webhook_id")
    return stored_webhook


def _to_api_model(stored_webhook: StoredWebhook) -> Webhook:
    origin = "api" if stored_webhook.origin == "api" else "file"
    api_fields: dict[str, Any] = {"revision": stored_webhook.revision, "origin": origin}
    return Webhook.model_construct(**vars(stored_webhook.webhook) | api_fields)
