"""The operator's settings for push delivery, validated at service startup."""

import re
import ssl
from dataclasses import dataclass, field, replace
from pathlib import Path

from crowdgauge.config import Source
from crowdgauge.delivery.retry import RetryPolicy
from crowdgauge.errors import UserError
from crowdgauge.security.tls import create_client_tls_context, load_certificate


@dataclass(frozen=True)
class DeliverySettings:
    """Construction raises `UserError` if a URL, a prefix or a PEM file is invalid.

    Attributes:
        mqtt_url: `mqtt://` or `mqtts://`, then `user:password@host:port/topic/prefix`.
        mqtt_ca: PEM certificates to trust for the broker, in addition to the system's.
        webhook_ca: The same for webhooks.
        mqtt_cert: A PEM client certificate for the broker, with its key in `mqtt_key`.
        mqtt_discovery_prefix: Home Assistant's discovery prefix, or None for no discovery.
    """

    mqtt_url: str | None = field(default=None, repr=False)
    mqtt_ca: Path | None = None
    webhook_ca: Path | None = None
    allow_loopback: bool = False
    mqtt_cert: Path | None = None
    mqtt_key: Path | None = None
    mqtt_discovery_prefix: str | None = None
    retry_policy: RetryPolicy = field(default_factory=RetryPolicy)

    def __post_init__(self) -> None:
        broker = self.parse_broker_url()
        if bool(self.mqtt_cert) != bool(self.mqtt_key):
            raise UserError("a client certificate requires both --mqtt-cert and --mqtt-key")
        if self.mqtt_ca or self.mqtt_cert:
            if not (broker and broker.scheme == "mqtts"):
                flag = "--mqtt-ca" if self.mqtt_ca else "--mqtt-cert"
                raise UserError(f"{flag} requires an --mqtt-url that starts with mqtts://")
            self.create_mqtt_tls_context()
        if self.webhook_ca:
            create_client_tls_context(self.webhook_ca)
        if (prefix := self.mqtt_discovery_prefix) and not broker:
            raise UserError("--mqtt-discovery-prefix requires --mqtt-url")
        if prefix and not re.fullmatch(r"[\w-]+(/[\w-]+)*", prefix):
            raise UserError("--mqtt-discovery-prefix must be a topic, such as homeassistant")

    def create_mqtt_tls_context(self) -> ssl.SSLContext:
        context = create_client_tls_context(self.mqtt_ca)
        if self.mqtt_cert and self.mqtt_key:
            load_certificate(context, self.mqtt_cert, self.mqtt_key)
        return context

    def parse_broker_url(self) -> Source | None:
        if not self.mqtt_url:
            return None
        scheme, _, remainder = self.mqtt_url.strip().partition("://")
        format_error = UserError(
            "the MQTT URL must look like mqtts://user:password@host:8883/topic/prefix, "
            "or mqtt:// without TLS, and its prefix must not contain + # or ?"
        )
        try:
            # The camera URL parser accepts both raw and percent-encoded passwords.
            broker = replace(Source.parse(f"rtsp://{remainder}"), scheme=scheme.lower())
        except UserError:
            raise format_error from None
        if broker.scheme not in ("mqtt", "mqtts") or set(broker.path) & set("+#?"):
            raise format_error
        return broker
