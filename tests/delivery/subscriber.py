"""An MQTT subscriber that records every message."""

import json
import threading

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion


class MqttSubscriber:
    """The constructor returns once the subscription to all topics is acknowledged."""

    def __init__(self, port, credentials=None, ca_file=None):
        self.messages = []
        subscribed_event = threading.Event()
        self._client = client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
        if credentials:
            client.username_pw_set(*credentials)
        if ca_file:
            client.tls_set(str(ca_file))
        client.on_connect = lambda *_: client.subscribe("#", qos=1)
        client.on_subscribe = lambda *_: subscribed_event.set()
        client.on_message = lambda _client, _data, message: self.messages.append(message)
        client.connect("127.0.0.1", port)
        client.loop_start()
        assert subscribed_event.wait(60)

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()

    def publish_retained(self, topic, payload):
        self._client.publish(topic, payload, retain=True)

    def get_payloads(self, topic):
        """Return the payloads received on `topic`, parsed if they are JSON."""
        payloads = [
            message.payload.decode() for message in self.messages[:] if message.topic == topic
        ]
        return [json.loads(text) if text.startswith("{") else text for text in payloads]
