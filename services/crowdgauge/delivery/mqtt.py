"""Publishes events, retained states and a last will to an MQTT 5 broker."""

import json
import logging
import socket
import sys
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from crowdgauge.concurrency.backoff import generate_backoff_delays
from crowdgauge.config import Source
from crowdgauge.delivery.context import DeliveryContext
from crowdgauge.delivery.home_assistant import DiscoveryPublisher, SensorCatalog
from crowdgauge.delivery.messages import Message
from crowdgauge.delivery.mqtt_connection import (
    KEEPALIVE_SECONDS,
    connect_to_broker,
    create_mqtt_client,
    describe_connection_error,
    get_broker_port,
    read_retained_message,
)
from crowdgauge.delivery.retry import SendError
from crowdgauge.delivery.settings import DeliverySettings
from crowdgauge.delivery.topic_claim import CLAIM_EXPIRY_SECONDS, TopicClaim
from crowdgauge.errors import UserError
from crowdgauge.schemas.state_builder import has_state_changed
from crowdgauge.store.database import StoreUnavailableError
from crowdgauge.store.events import EventFilter

logger = logging.getLogger(__name__)

ACK_TIMEOUT_SECONDS = 15.0
STATE_INTERVAL_SECONDS = 0.5
REPUBLISH_INTERVAL_SECONDS = 10.0
STATE_EXPIRY_SECONDS = 30
"""The broker drops a retained state that is not republished, so a crash leaves no stale count."""

_QUOTA_EXCEEDED = 0x97


class MqttPublisher:
    """One auto-reconnecting connection. `run` publishes states, and `send_message` events.

    It publishes nothing, not even a will, while another site holds the claim on its topics.
    """

    def __init__(
        self, broker: Source, settings: DeliverySettings, context: DeliveryContext
    ) -> None:
        self._broker, self._settings, self._context = broker, settings, context
        self._topic_prefix = f"{broker.path.strip('/') or 'crowdgauge'}/{context.site.site.id}"
        self._claim_topic = f"{self._topic_prefix}/owner"
        self._claim = TopicClaim.create(context.epoch)
        self._has_lost_claim = False
        self._connection_error = describe_connection_error(None)
        self._ack_queue: SimpleQueue[tuple[int, ReasonCode]] | None = None
        self._retained_states: dict[str, Any] = {}
        self._next_republish_time = 0.0
        # All replicas use the same client id. The broker therefore closes the previous leader's
        # connection and publishes its will before this client publishes "online".
        self._client_id = f"crowdgauge-{context.epoch}"
        self._client = client = create_mqtt_client(broker, settings, self._client_id)
        client.will_set(f"{self._topic_prefix}/status", "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 10)
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_publish = self._on_publish
        client.message_callback_add(self._claim_topic, self._on_claim)
        client.connect_async(broker.host, get_broker_port(broker), KEEPALIVE_SECONDS)
        self._discovery = None
        if discovery_prefix := settings.mqtt_discovery_prefix:
            catalog = SensorCatalog(discovery_prefix, self._topic_prefix, STATE_EXPIRY_SECONDS)
            self._discovery = DiscoveryPublisher(client, catalog)

    def run(self, stop_event: threading.Event) -> None:
        """Return after a stop request, or after a lost claim; the dispatcher then restarts it."""
        delays = generate_backoff_delays(1, 10)
        while not self._acquire_claim():
            if stop_event.wait(next(delays)):
                return
        if stop_event.is_set():
            return
        self._client.loop_start()
        try:
            while not (stop_event.wait(STATE_INTERVAL_SECONDS) or self._has_lost_claim):
                if self._client.is_connected():
                    if self._discovery:
                        self._discovery.publish_changes(self._context.site)
                    with suppress(StoreUnavailableError):
                        self._publish_states()
        finally:
            self._client.disconnect(
                ReasonCode(PacketTypes.DISCONNECT, "Disconnect with will message")
            )
            self._client.loop_stop()

    def _acquire_claim(self) -> bool:
        """Return True if the broker is reachable and no other site has claimed the topics."""
        try:
            with connect_to_broker(self._broker, self._settings, self._client_id) as client:
                claim = TopicClaim.parse(read_retained_message(client, self._claim_topic))
            if claim and claim.instance != self._claim.instance:
                raise UserError(claim.describe_conflict(self._topic_prefix))
        except UserError as error:
            if str(error) != self._connection_error:
                logger.warning("Cannot publish to the MQTT broker: %s", error)
            self._connection_error = str(error)
            return False
        self._claim = claim or TopicClaim.create(self._claim.instance)
        return True

    def send_message(self, message: Message) -> None:
        """Make one attempt. Raise `SendError` unless the broker acknowledges with success."""
        if not self._client.is_connected():
            raise SendError("unavailable", self._connection_error)
        body, topic = json.loads(message.body), f"{self._topic_prefix}/events"
        for kind in ("space", "camera"):
            if subject_id := body.get(f"{kind}_id"):
                topic = f"{self._topic_prefix}/{kind}s/{subject_id}/events"
        reason_code = self._publish_with_ack(topic, message.body)
        if reason_code.is_failure:
            is_over_quota = reason_code.value == _QUOTA_EXCEEDED
            cause = f"the broker returned: {reason_code}"
            raise SendError("unavailable" if is_over_quota else "rejected", cause)

    def _publish_with_ack(self, topic: str, body: str) -> ReasonCode:
        # paho's `wait_for_publish` does not return the reason code of the PUBACK.
        ack_queue = self._ack_queue = SimpleQueue()
        deadline = time.monotonic() + ACK_TIMEOUT_SECONDS
        try:
            expected_packet_id = self._client.publish(topic, body, qos=1).mid
            while True:
                timeout_seconds = max(0.0, deadline - time.monotonic())
                packet_id, reason_code = ack_queue.get(timeout=timeout_seconds)
                if packet_id == expected_packet_id:
                    return reason_code
        except Empty:
            cause = f"the broker sent no acknowledgement within {ACK_TIMEOUT_SECONDS:g} s"
            raise SendError("unavailable", cause) from None
        finally:
            self._ack_queue = None

    def _publish_states(self) -> None:
        site_state, prefix = self._context.read_states(EventFilter()), self._topic_prefix
        states_by_topic: dict[str, Any] = {
            **{f"{prefix}/cameras/{state.camera_id}/state": state for state in site_state.cameras},
            **{f"{prefix}/spaces/{state.space_id}/state": state for state in site_state.spaces},
        }
        if is_republish_due := time.monotonic() >= self._next_republish_time:
            self._next_republish_time = time.monotonic() + REPUBLISH_INTERVAL_SECONDS
            self._publish_expiring(self._claim_topic, self._claim.encode(), CLAIM_EXPIRY_SECONDS)
        for topic, state in states_by_topic.items():
            if is_republish_due or has_state_changed(state, self._retained_states.get(topic)):
                self._publish_expiring(topic, state.model_dump_json(), STATE_EXPIRY_SECONDS)
        for topic in self._retained_states.keys() - states_by_topic.keys():
            self._client.publish(topic, b"", retain=True)
        self._retained_states = states_by_topic

    def _publish_expiring(self, topic: str, payload: str | bytes, expiry_seconds: int) -> None:
        properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
        properties.MessageExpiryInterval = expiry_seconds
        self._client.publish(topic, payload, retain=True, properties=properties)

    def _on_claim(self, client: Client, _user_data: Any, message: MQTTMessage) -> None:
        """Two sites can both connect, if they start together or after the broker has restarted."""
        claim = TopicClaim.parse(bytes(message.payload))
        if claim and claim.overrides(self._claim):
            self._connection_error = claim.describe_conflict(self._topic_prefix)
            self._has_lost_claim = True
            client.disconnect()  # Without the will, which would mark the other site as offline.
        elif claim and claim.instance != self._claim.instance:
            self._next_republish_time = 0.0

    def _on_connect(
        self, client: Client, _user_data: Any, _flags: Any, reason_code: Any, _properties: Any
    ) -> None:
        if reason_code.is_failure:
            self._connection_error = f"the broker refused the connection: {reason_code}"
            return
        self._connection_error = "the connection to the broker was lost"
        self._next_republish_time = 0.0
        connection: Any = client.socket()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.subscribe(self._claim_topic)
        self._publish_expiring(self._claim_topic, self._claim.encode(), CLAIM_EXPIRY_SECONDS)
        client.publish(f"{self._topic_prefix}/status", "online", qos=1, retain=True)
        if self._discovery:
            self._discovery.restart()

    def _on_connect_fail(self, _client: Client, _user_data: Any) -> None:
        # paho passes no exception, but calls this inside the handler of the connection's OSError.
        self._connection_error = describe_connection_error(sys.exception())

    def _on_publish(
        self, _client: Client, _user_data: Any, packet_id: int, reason_code: Any, _properties: Any
    ) -> None:
        if ack_queue := self._ack_queue:
            ack_queue.put((packet_id, reason_code))
