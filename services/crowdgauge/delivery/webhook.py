"""Posts messages according to the Standard Webhooks specification. `retry.py` retries them."""

import json
import ssl
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import ClassVar

import standardwebhooks
import urllib3
from urllib3.exceptions import ConnectTimeoutError, HTTPError, NewConnectionError, SSLError

from crowdgauge.config import Source
from crowdgauge.config.body_template import BodyTemplate
from crowdgauge.delivery.messages import Message
from crowdgauge.delivery.retry import SendError
from crowdgauge.delivery.settings import DeliverySettings
from crowdgauge.delivery.summary import summarize_message
from crowdgauge.errors import UserError
from crowdgauge.security.ssrf import resolve_allowed_addresses
from crowdgauge.security.tls import create_client_tls_context, describe_tls_error
from crowdgauge.store.secret_cipher import SecretCipher
from crowdgauge.store.webhooks import StoredWebhook
from crowdgauge.telemetry.tracing import get_trace_headers

HTTP_TIMEOUT = urllib3.Timeout(connect=5, read=15)
DNS_TTL_SECONDS = 60.0
MAX_RESPONSE_BYTES = 65_536
MAX_RETRY_AFTER_SECONDS = 3600

# These concern the receiver, the URL or the credentials, so they apply to every message.
_UNAVAILABLE_STATUSES = (401, 403, 404, 405, 407, 408, 410, 425, 429)


@dataclass(frozen=True, slots=True)
class WebhookResponse:
    status: int
    retry_after: str
    body: bytes


class WebhookSender:
    """Keeps one connection to an address that passed the SSRF check. Never follows redirects.

    A subclass in `presets.py` adapts it to one product.
    """

    default_template: ClassVar[str | None] = None
    default_content_type: ClassVar[str] = "application/json"

    def __init__(
        self, stored_webhook: StoredWebhook, cipher: SecretCipher, settings: DeliverySettings
    ) -> None:
        self._stored_webhook = stored_webhook
        self._cipher = cipher
        self._settings = settings
        self._pool: urllib3.HTTPConnectionPool | None = None
        self._dns_expiry_time = 0.0
        self._address_index = 0
        webhook = stored_webhook.webhook
        self._content_type = webhook.content_type or self.default_content_type
        source = webhook.template or self.default_template
        self._template = BodyTemplate(source, self._content_type) if source else None

    def render_body(self, message: Message) -> str:
        """Raise `SendError` if the template fails for `message`."""
        if not self._template:
            return message.body
        fields = json.loads(message.body)
        # A notice has no names, nor has a dead letter of the previous release.
        fields.setdefault(
            "names", {kind: fields.get(f"{kind}_id") for kind in ("site", "camera", "space")}
        )
        try:
            return self._template.render(fields | {"summary": summarize_message(fields)})
        except UserError as error:
            raise SendError("rejected", str(error)) from None

    def send_message(self, message: Message) -> None:
        """Make one attempt. Raise `SendError` unless the receiver accepts the message."""
        body = self.render_body(message).encode()
        try:
            response = self._post(self._url.path, body, self._build_headers(message.id, body))
        except UserError as error:
            raise SendError("unavailable", str(error)) from None
        except (HTTPError, OSError) as error:
            self.close()
            self._address_index += 1
            raise SendError("unavailable", _describe_network_error(error)) from None
        self._check_response(response)

    def close(self) -> None:
        if self._pool:
            self._pool.close()
        self._pool = None

    def _check_response(self, response: WebhookResponse) -> None:
        if not 200 <= response.status < 300:
            raise _classify_http_error(response.status, response.retry_after)

    def _get_authorization_headers(self) -> dict[str, str]:
        url = self._url
        credentials = f"{url.user}:{url.password or ''}" if url.user or url.password else None
        return urllib3.make_headers(basic_auth=credentials, basic_auth_encoding="utf-8")

    def _build_headers(self, message_id: str, body: bytes) -> dict[str, str]:
        now = datetime.now(UTC)
        return {
            **self._get_authorization_headers(),
            **get_trace_headers(),
            "content-type": self._content_type,
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message_id, now, body),
        }

    def _post(self, path: str, body: bytes, headers: dict[str, str]) -> WebhookResponse:
        response = self._get_connection_pool().urlopen(
            "POST",
            "/" + path.removeprefix("/"),
            body,
            self._static_headers | headers,
            retries=False,
            redirect=False,
            preload_content=False,
        )
        # The connection can be reused only if the response has been read completely.
        response_body = response.read(MAX_RESPONSE_BYTES, decode_content=False)
        response.close()
        response.release_conn()
        retry_after = response.headers.get("retry-after", "")
        return WebhookResponse(response.status, retry_after, response_body)

    def _get_connection_pool(self) -> urllib3.HTTPConnectionPool:
        if self._pool and time.monotonic() < self._dns_expiry_time:
            return self._pool
        self.close()
        url = self._url
        addresses = resolve_allowed_addresses(url.host, self._settings.allow_loopback)
        address = addresses[self._address_index % len(addresses)]
        self._dns_expiry_time = time.monotonic() + DNS_TTL_SECONDS
        if url.scheme == "https":
            self._pool = urllib3.HTTPSConnectionPool(
                address,
                url.port,
                HTTP_TIMEOUT,
                ssl_context=self._tls_context,
                server_hostname=url.host,
            )
        else:
            self._pool = urllib3.HTTPConnectionPool(address, url.port, HTTP_TIMEOUT)
        return self._pool

    @cached_property
    def _url(self) -> Source:
        return Source.parse(self._cipher.decrypt(self._stored_webhook.encrypted_url))

    @cached_property
    def _signer(self) -> standardwebhooks.Webhook:
        return standardwebhooks.Webhook(self._cipher.decrypt(self._stored_webhook.encrypted_secret))

    @cached_property
    def _tls_context(self) -> ssl.SSLContext:
        return create_client_tls_context(self._settings.webhook_ca)

    @cached_property
    def _static_headers(self) -> dict[str, str]:
        url = self._url
        host = f"[{url.host}]" if ":" in url.host else url.host.encode("idna").decode()
        return {
            "host": host if url.port is None else f"{host}:{url.port}",
            "user-agent": "crowdgauge",
            **self._stored_webhook.decrypt_headers(self._cipher),
        }


def _classify_http_error(status: int, retry_after: str) -> SendError:
    cause = f"the receiver returned HTTP {status}"
    if 300 <= status < 400:
        return SendError("unavailable", f"{cause}, and redirects are not followed; change its url")
    if status == 410:
        # Gone asks for no more messages. Updating the webhook retries immediately.
        return SendError("unavailable", cause, MAX_RETRY_AFTER_SECONDS)
    if status in _UNAVAILABLE_STATUSES or status > 500:
        is_integer = retry_after.isascii() and retry_after.isdigit()
        delay_seconds = int(retry_after[:9]) if is_integer else 0
        return SendError("unavailable", cause, min(delay_seconds, MAX_RETRY_AFTER_SECONDS))
    return SendError("server_error" if status == 500 else "rejected", cause)


def _describe_network_error(error: Exception) -> str:
    """urllib3's message is not used, because it may contain the URL and a token in it."""
    if isinstance(error, SSLError):
        return describe_tls_error(error.args[0], "--webhook-ca")
    if isinstance(error, NewConnectionError | ConnectTimeoutError):
        return "cannot connect to the receiver"
    return "the receiver sent no response"
