"""Client certificates, topic claims and Home Assistant discovery, against a real mosquitto."""

import re
from contextlib import closing

import jinja2
import pytest

from crowdgauge.delivery.service import run_delivery
from crowdgauge.delivery.settings import DeliverySettings
from crowdgauge.delivery.topic_claim import TopicClaim
from crowdgauge.errors import UserError
from tests.api.certificates import issue_certificate
from tests.api.harness import SeededStore
from tests.delivery.subscriber import MqttSubscriber
from tests.delivery.test_mqtt import CAMERA_TOPIC, SITE_TOPIC, get_receiver_error
from tests.support.servers import Mosquitto
from tests.support.waiting import wait_until

OTHER_SITE_YAML = "site: {id: mall}\ncameras: [{id: door, source: /recordings/other.mp4}]"


def get_track_ids(subscriber, camera_topic=CAMERA_TOPIC):
    return [event["data"]["track"] for event in subscriber.get_payloads(f"{camera_topic}/events")]


def test_broker_requires_client_certificate(api, store, start_delivery, tmp_path):
    (tmp_path / "client").mkdir()
    server_files = issue_certificate(tmp_path, "127.0.0.1")
    client_files = issue_certificate(tmp_path / "client", "mall")
    broker_settings = (
        f"certfile {server_files.cert}\nkeyfile {server_files.key}\n"
        f"cafile {client_files.authority}\nrequire_certificate true\nallow_anonymous true"
    )
    store.append_crossings([1])
    with Mosquitto(broker_settings) as broker:
        settings = {
            "mqtt_url": f"mqtts://127.0.0.1:{broker.port}",
            "mqtt_ca": server_files.authority,
        }
        with start_delivery(**settings):
            wait_until(lambda: "--mqtt-cert" in (get_receiver_error(api) or ""))
        with start_delivery(**settings, mqtt_cert=client_files.cert, mqtt_key=client_files.key):
            wait_until(lambda: api.ListReceivers()["receivers"][0]["delivered_at"])


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"mqtt_url": "mqtts://b", "mqtt_cert": "a.pem"}, "both --mqtt-cert and --mqtt-key"),
        ({"mqtt_url": "mqtt://b", "mqtt_cert": "a.pem", "mqtt_key": "b.pem"}, "mqtts://"),
        ({"mqtt_url": "mqtts://b", "mqtt_cert": "a.pem", "mqtt_key": "b.pem"}, "cannot use a.pem"),
        ({"mqtt_discovery_prefix": "homeassistant"}, "requires --mqtt-url"),
        ({"mqtt_url": "mqtt://b", "mqtt_discovery_prefix": "home/#"}, "must be a topic"),
    ],
)
def test_invalid_settings_are_rejected(settings, expected_message):
    with pytest.raises(UserError, match=expected_message):
        DeliverySettings(**settings)


def test_second_site_with_same_id_publishes_nothing_until_renamed(
    store, start_delivery, mqtt_server, close_at_teardown, tmp_path, caplog
):
    subscriber = close_at_teardown(MqttSubscriber(mqtt_server.port))
    settings = DeliverySettings(mqtt_url=mqtt_server.url)
    store.append_crossings([1])
    with (
        closing(SeededStore(f"sqlite:///{tmp_path}/other.db", OTHER_SITE_YAML)) as other_store,
        start_delivery(mqtt_url=mqtt_server.url),
    ):
        other_store.append_crossings([2])
        wait_until(lambda: get_track_ids(subscriber))
        with run_delivery(settings, other_store.database, other_store.transport):
            wait_until(lambda: "give each site its own site.id" in caplog.text)
            other_store.set_site(OTHER_SITE_YAML.replace("mall", "tower"))
            wait_until(lambda: get_track_ids(subscriber, "crowdgauge/tower/cameras/door") == [2])
        wait_until(lambda: "offline" in subscriber.get_payloads("crowdgauge/tower/status"))

        assert get_track_ids(subscriber) == [1]
        assert subscriber.get_payloads(f"{SITE_TOPIC}/status") == ["online"]


def test_connected_site_yields_only_to_older_claim(
    start_delivery, mqtt_server, close_at_teardown, caplog
):
    subscriber, topic = close_at_teardown(MqttSubscriber(mqtt_server.port)), f"{SITE_TOPIC}/owner"
    with start_delivery(mqtt_url=mqtt_server.url):
        own_claim = wait_until(lambda: subscriber.get_payloads(topic))[0]
        newer_claim = TopicClaim("newer", own_claim["since"] + 1, "annex")
        subscriber.publish_retained(topic, newer_claim.encode())
        wait_until(lambda: "newer" in str(subscriber.get_payloads(topic)[:-1]))
        assert subscriber.get_payloads(topic)[-1] == own_claim

        subscriber.publish_retained(topic, TopicClaim("older", 0, "tower").encode())
        wait_until(lambda: "another site, on the host 'tower'" in caplog.text)
    assert subscriber.get_payloads(f"{SITE_TOPIC}/status") == ["online"]


def test_discovered_sensors_read_states_and_are_removed_with_their_camera(
    api, store, start_delivery, mqtt_server, close_at_teardown
):
    subscriber = close_at_teardown(MqttSubscriber(mqtt_server.port))
    settings = {"mqtt_url": mqtt_server.url, "mqtt_discovery_prefix": "homeassistant"}
    for camera_id in ("Tür", "Tör"):
        api.CreateCamera(camera={"id": camera_id, "source": "rtsp://192.0.2.7/main"})

    def get_configs():
        topics = {item.topic for item in subscriber.messages[:] if item.topic.startswith("home")}
        return {topic: config for topic in topics if (config := subscriber.get_payloads(topic)[-1])}

    def read_sensors():
        store.publish_state(count=3, zones={"mat": {"count": 2, "density": 0.5}})
        return {
            f"{config['device']['name']}: {config['name']}": jinja2.Template(
                config["value_template"], undefined=jinja2.StrictUndefined
            ).render(value_json=states[-1])
            for config in get_configs().values()
            if (states := subscriber.get_payloads(config["state_topic"]))
        }

    expected_values = {
        "mall door: People": "3",
        "mall door: mat density": "0.5",
        "mall door: sill in": "0",
        "mall hall: Occupancy": "None",
        "mall Tür: Status": "connecting",
        "mall Tör: People": "None",
    }
    with start_delivery(**settings):
        wait_until(lambda: read_sensors().items() >= expected_values.items())
        for topic in get_configs():
            assert re.fullmatch(r"homeassistant/sensor(/[a-zA-Z0-9_-]+){2}/config", topic)
        api.DeleteCamera(camera_id="Tür")
        wait_until(lambda: "Tür" not in str(get_configs()))
    api.DeleteCamera(camera_id="Tör")
    with start_delivery(**settings):
        wait_until(lambda: "Tör" not in str(get_configs()))
    assert len(get_configs()) == 10
