"""Verification of the messages that a webhook receives."""

import json
from collections.abc import Mapping
from datetime import datetime
from email.message import Message
from typing import Any

import standardwebhooks

from crowdgauge_client._errors import CrowdgaugeError
from crowdgauge_client._model import Model
from crowdgauge_client.models import Event


class WebhookVerificationError(CrowdgaugeError):
    """The signature is missing, invalid, or more than five minutes from the current time."""


class Notice(Model):
    """A message that is not in the event log, such as `heartbeat` or `webhook.test`."""

    id: str
    type: str
    timestamp: datetime
    site_id: str
    data: dict[str, Any]


def verify_webhook(
    secret: str, body: bytes, headers: Mapping[str, str] | Message
) -> Event | Notice:
    """Verify and parse a message of a webhook that has no template or preset.

    Args:
        secret: The webhook's signing secret, `whsec_...`.
        body: The request body, exactly as it was received.
    """
    verifier = standardwebhooks.Webhook(secret)
    try:
        verifier.verify(body, dict(headers.items()), json_parse=False)
    except standardwebhooks.WebhookVerificationError as error:
        raise WebhookVerificationError(str(error)) from None
    fields = json.loads(body)
    return Event.model_validate(fields) if "cursor" in fields else Notice.model_validate(fields)
