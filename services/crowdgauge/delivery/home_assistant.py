"""Home Assistant's MQTT discovery: one device per camera or space, with sensors on its state."""

import hashlib
import json
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.subscribeoptions import SubscribeOptions

from crowdgauge.config import Camera, Site, Space

_PEOPLE = {"unit_of_measurement": "people", "state_class": "measurement"}
_DENSITY = {
    "unit_of_measurement": "people/m²",
    "state_class": "measurement",
    "suggested_display_precision": 2,
}
_TOTAL = {"unit_of_measurement": "people", "state_class": "total_increasing"}
_STATUS = {"entity_category": "diagnostic"}

type Sensor = tuple[str, tuple[str, ...], dict[str, Any]]
"""A name, the path of its value in the state, and further discovery fields."""


@dataclass(frozen=True, slots=True)
class SensorCatalog:
    """Builds the retained discovery messages of the site that publishes under `topic_prefix`.

    Attributes:
        expiry_seconds: A sensor becomes unavailable if its state is not republished in this time.
    """

    discovery_prefix: str
    topic_prefix: str
    expiry_seconds: int

    @property
    def topic_filter(self) -> str:
        """Matches this site's discovery topics, and no other's."""
        return self._format_topic("+")

    def build_messages(self, site: Site) -> dict[str, bytes]:
        """Return the payloads by topic."""
        messages: dict[str, bytes] = {}
        for camera in site.cameras:
            messages |= self._build_device(site, "camera", camera, _list_camera_sensors(camera))
        for space in site.spaces:
            messages |= self._build_device(site, "space", space, _list_space_sensors())
        return messages

    def _build_device(
        self, site: Site, kind: str, subject: Camera | Space, sensors: Iterator[Sensor]
    ) -> dict[str, bytes]:
        subject_topic = f"{self.topic_prefix}/{kind}s/{subject.id}"
        device = {
            "identifiers": [_create_identifier(subject_topic)],
            "name": f"{site.site.name or site.site.id} {subject.name or subject.id}",
            "manufacturer": "crowdgauge",
            "model": kind,
        }
        messages = {}
        for name, value_path, fields in sensors:
            unique_id = _create_identifier("/".join([subject_topic, *value_path]))
            # An id contains no quote. Home Assistant shows a rendered `None` as unknown.
            subscripts = "".join(f"['{key}']" for key in value_path)
            config = {
                "name": name,
                "unique_id": unique_id,
                "state_topic": f"{subject_topic}/state",
                "value_template": f"{{{{ value_json{subscripts} }}}}",
                "availability_topic": f"{self.topic_prefix}/status",
                "expire_after": self.expiry_seconds,
                "device": device,
                "origin": {"name": "crowdgauge"},
                **fields,
            }
            messages[self._format_topic(unique_id)] = json.dumps(config).encode()
        return messages

    def _format_topic(self, object_id: str) -> str:
        node_id = _create_identifier(self.topic_prefix)
        return f"{self.discovery_prefix}/sensor/{node_id}/{object_id}/config"


class DiscoveryPublisher:
    """Keeps the broker's retained discovery messages equal to the catalog's."""

    def __init__(self, client: Client, catalog: SensorCatalog) -> None:
        self._client, self._catalog = client, catalog
        self._lock = threading.Lock()
        self._retained_payloads: dict[str, bytes] = {}
        self._published_site: Site | None = None
        client.message_callback_add(catalog.topic_filter, self._on_message)

    def restart(self) -> None:
        """Call on each connection. The broker may have lost messages, or hold outdated ones."""
        with self._lock:
            self._retained_payloads, self._published_site = {}, None
        self._client.subscribe(self._catalog.topic_filter, options=SubscribeOptions(noLocal=True))

    def publish_changes(self, site: Site) -> None:
        with self._lock:
            if site is self._published_site:
                return
            old_payloads, payloads = self._retained_payloads, self._catalog.build_messages(site)
            self._retained_payloads, self._published_site = dict(payloads), site
        # An empty payload deletes the sensor.
        for topic, payload in (dict.fromkeys(old_payloads, b"") | payloads).items():
            if payload != old_payloads.get(topic):
                self._client.publish(topic, payload, retain=True)

    def _on_message(self, _client: Client, _user_data: Any, message: MQTTMessage) -> None:
        if message.retain:
            with self._lock:
                self._retained_payloads[message.topic] = bytes(message.payload)
                self._published_site = None


def _list_camera_sensors(camera: Camera) -> Iterator[Sensor]:
    yield "People", ("count",), _PEOPLE
    yield "Status", ("status",), _STATUS
    for zone in camera.zones:
        yield f"{zone.name or zone.id} people", ("zones", zone.id, "count"), _PEOPLE
        if zone.area_m2 or camera.calibration:
            yield f"{zone.name or zone.id} density", ("zones", zone.id, "density"), _DENSITY
    for line in camera.lines:
        for direction in ("in", "out"):
            yield f"{line.name or line.id} {direction}", ("lines", line.id, direction), _TOTAL


def _list_space_sensors() -> Iterator[Sensor]:
    yield "Occupancy", ("occupancy",), _PEOPLE
    yield "Status", ("status",), _STATUS


def _create_identifier(text: str) -> str:
    """Home Assistant accepts only `[a-zA-Z0-9_-]`, so a hash keeps other ids distinct."""
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]
    return f"{re.sub(r'[^a-zA-Z0-9-]+', '_', text)[:100]}_{digest}"
