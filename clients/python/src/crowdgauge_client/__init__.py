"""A typed client for the crowdgauge API."""

from crowdgauge_client import errors, models
from crowdgauge_client._errors import ApiError, ConnectionFailedError, CrowdgaugeError
from crowdgauge_client._operations import AsyncClient, Client
from crowdgauge_client._webhooks import Notice, WebhookVerificationError, verify_webhook

__all__ = [
    "ApiError",
    "AsyncClient",
    "Client",
    "ConnectionFailedError",
    "CrowdgaugeError",
    "Notice",
    "WebhookVerificationError",
    "errors",
    "models",
    "verify_webhook",
]
