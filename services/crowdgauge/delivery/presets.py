"""Senders for third-party products: each has a body template, and some a protocol of their own."""

import json
from http import HTTPStatus

from crowdgauge.config.webhook import PresetName
from crowdgauge.delivery.retry import SendError
from crowdgauge.delivery.settings import DeliverySettings
from crowdgauge.delivery.webhook import WebhookResponse, WebhookSender
from crowdgauge.errors import UserError
from crowdgauge.store.secret_cipher import SecretCipher
from crowdgauge.store.webhooks import StoredWebhook


class SlackSender(WebhookSender):
    """An incoming webhook. `text` is the notification, in which `<!channel>` would be a mention."""

    default_template = """{
  "text": {{ summary | slack_escape }},
  "mrkdwn": false,
  "blocks": [
    {"type": "section", "text": {"type": "plain_text", "text": {{ summary }}, "emoji": false}}
  ]
}"""


class TeamsSender(WebhookSender):
    """An Adaptive Card. A `TextRun`, unlike a `TextBlock`, does not render Markdown."""

    default_template = """{
  "type": "message",
  "attachments": [{
    "contentType": "application/vnd.microsoft.card.adaptive",
    "contentUrl": null,
    "content": {
      "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
      "type": "AdaptiveCard",
      "version": "1.2",
      "body": [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": {{ summary }}}]}]
    }
  }]
}"""


class MilestoneSender(WebhookSender):
    """An XProtect analytics event. `Message` must be the name of an event that is defined there."""

    default_content_type = "text/xml"
    default_template = """<?xml version="1.0" encoding="utf-8"?>
<AnalyticsEvent xmlns="urn:milestone-systems">
  <EventHeader>
    <ID>{{ id }}</ID>
    <Timestamp>{{ timestamp }}</Timestamp>
    <Type>{{ data.kind or type }}</Type>
    <Message>crowdgauge {{ type }}</Message>
    <CustomTag>{{ data.rule }}</CustomTag>
    <Source>
      <Name>{{ labels.milestone_source or names.camera or names.space or names.site }}</Name>
    </Source>
  </EventHeader>
  <Description>{{ summary }}</Description>
  <Vendor><Name>crowdgauge</Name></Vendor>
</AnalyticsEvent>"""

    def _check_response(self, response: WebhookResponse) -> None:
        super()._check_response(response)
        if b"Event message not known" in response.body:  # XProtect drops it, with status 200.
            cause = "XProtect has no analytics event with the name in Message; define one there"
            raise SendError("rejected", cause)


class NxWitnessSender(WebhookSender):
    """A generic event. The URL's credentials open a session, whose token is renewed on expiry."""

    default_template = """{
  "timestamp": "{{ timestamp | unix_ms }}",
  "state": "instant",
  "source": {{ names.camera or names.space or names.site }},
  "caption": "crowdgauge {{ type }}",
  "description": {{ summary }},
  "deviceIds": [{% if labels.nx_device %}{{ labels.nx_device }}{% endif %}]
}"""
    _session_token: str | None = None

    def _get_authorization_headers(self) -> dict[str, str]:
        if not self._url.user:
            return {}
        self._session_token = self._session_token or self._create_session()
        return {"authorization": f"Bearer {self._session_token}"}

    def _check_response(self, response: WebhookResponse) -> None:
        if response.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            self._session_token = None
        super()._check_response(response)

    def _create_session(self) -> str:
        url = self._url
        api_path, separator, _ = url.path.rpartition("/events/generic")
        if not separator:
            raise UserError("for nx_witness, the url must end with /rest/v4/events/generic")
        body = json.dumps({"username": url.user, "password": url.password or ""}).encode()
        response = self._post(
            f"{api_path}/login/sessions", body, {"content-type": "application/json"}
        )
        try:
            token = json.loads(response.body)["token"]
        except ValueError, LookupError, TypeError, RecursionError:
            token = None
        if not (isinstance(token, str) and token.isascii() and token.isprintable()):
            raise UserError(f"the Nx Witness login failed with HTTP {response.status}")
        return token


_SENDER_CLASSES: dict[PresetName | None, type[WebhookSender]] = {
    None: WebhookSender,
    "milestone": MilestoneSender,
    "nx_witness": NxWitnessSender,
    "slack": SlackSender,
    "teams": TeamsSender,
}


def create_webhook_sender(
    stored_webhook: StoredWebhook, cipher: SecretCipher, settings: DeliverySettings
) -> WebhookSender:
    return _SENDER_CLASSES[stored_webhook.webhook.preset](stored_webhook, cipher, settings)
