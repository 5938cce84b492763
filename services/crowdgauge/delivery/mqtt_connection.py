"""Connections to the MQTT broker."""

import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from crowdgauge.config import Source
from crowdgauge.delivery.settings import DeliverySettings
from crowdgauge.errors import UserError
from crowdgauge.security.tls import describe_tls_error

KEEPALIVE_SECONDS = 10
RESPONSE_TIMEOUT_SECONDS = 5.0


def create_mqtt_client(broker: Source, settings: DeliverySettings, client_id: str) -> Client:
    client = Client(CallbackAPIVersion.VERSION2, client_id, protocol=MQTTv5)
    if broker.user:
        client.username_pw_set(broker.user, broker.password)
    if broker.scheme == "mqtts":
        client.tls_set_context(settings.create_mqtt_tls_context())
    return client


def get_broker_port(broker: Source) -> int:
    return broker.port or (8883 if broker.scheme == "mqtts" else 1883)


def describe_connection_error(error: BaseException | None) -> str:
    if isinstance(error, ssl.SSLError):
        return describe_tls_error(error, "--mqtt-ca")
    cause = getattr(error, "strerror", None) or error
    return "cannot connect to the broker" + (f" ({cause})" if cause else "")


@contextmanager
def connect_to_broker(
    broker: Source, settings: DeliverySettings, client_id: str
) -> Iterator[Client]:
    """Yield a connected client without a will or a thread. Raise `UserError` on failure."""
    client = create_mqtt_client(broker, settings, client_id)
    reason_codes: list[ReasonCode] = []
    client.on_connect = lambda _client, _data, _flags, code, _properties: reason_codes.append(code)
    try:
        client.connect(broker.host, get_broker_port(broker), KEEPALIVE_SECONDS)
        _poll_until(client, lambda: bool(reason_codes))
    except OSError as error:
        raise UserError(describe_connection_error(error)) from None
    try:
        if not reason_codes:
            # With TLS 1.3, a rejected client certificate closes the connection after the handshake.
            hint = "; it may require another --mqtt-cert" if broker.scheme == "mqtts" else ""
            raise UserError(f"the server does not respond with MQTT 5{hint}")
        if reason_codes[0].is_failure:
            raise UserError(f"the broker refused the connection: {reason_codes[0]}")
        yield client
    finally:
        client.disconnect()


def read_retained_message(client: Client, topic: str) -> bytes:
    """Return the retained payload, which is empty if there is none or the topic is unreadable."""
    payloads, acknowledged_ids = [b""], []
    client.on_message = lambda _client, _data, message: payloads.append(bytes(message.payload))
    client.on_unsubscribe = lambda _client, _data, packet_id, *_: acknowledged_ids.append(packet_id)
    # A broker sends the retained message before it acknowledges the next request.
    client.subscribe(topic)
    client.unsubscribe(topic)
    _poll_until(client, lambda: bool(acknowledged_ids))
    return payloads[-1]


def _poll_until(client: Client, is_done: Callable[[], bool]) -> None:
    """Return once `is_done`, the connection is lost, or the response timeout has passed."""
    deadline = time.monotonic() + RESPONSE_TIMEOUT_SECONDS
    while not is_done() and time.monotonic() < deadline and not client.loop(0.2):
        pass
