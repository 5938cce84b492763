"""MQTT, against a real mosquitto."""

import subprocess

import pytest

from crowdgauge.delivery.settings import DeliverySettings
from crowdgauge.errors import UserError
from tests.api.certificates import issue_certificate
from tests.delivery.subscriber import MqttSubscriber
from tests.support.servers import Mosquitto
from tests.support.tools import get_tool_path
from tests.support.waiting import wait_until

SITE_TOPIC = "crowdgauge/mall"
CAMERA_TOPIC = f"{SITE_TOPIC}/cameras/door"


def get_receiver_error(api):
    return next((item["fault"] for item in api.ListReceivers()["receivers"]), None)


def test_events_states_and_status_are_published_to_their_topics(
    api, store, start_delivery, mqtt_server, close_at_teardown
):
    subscriber = close_at_teardown(MqttSubscriber(mqtt_server.port))
    store.append_crossings([1])
    with start_delivery(mqtt_url=mqtt_server.url):
        api.CorrectSpace(space_id="hall", correction={"occupancy": 2})
        wait_until(
            lambda: (
                subscriber.get_payloads(f"{SITE_TOPIC}/spaces/hall/events")
                and subscriber.get_payloads(f"{CAMERA_TOPIC}/state")
            )
        )

        late_subscriber = close_at_teardown(MqttSubscriber(mqtt_server.port))
        wait_until(
            lambda: (
                late_subscriber.get_payloads(f"{CAMERA_TOPIC}/state")
                and late_subscriber.get_payloads(f"{SITE_TOPIC}/status")
            )
        )

    wait_until(lambda: subscriber.get_payloads(f"{SITE_TOPIC}/status") == ["online", "offline"])
    events = subscriber.get_payloads(f"{CAMERA_TOPIC}/events") + subscriber.get_payloads(
        f"{SITE_TOPIC}/spaces/hall/events"
    )
    assert events == api.ListEvents()["events"]
    retained_message = next(
        item for item in late_subscriber.messages if item.topic == f"{CAMERA_TOPIC}/state"
    )
    assert retained_message.retain
    assert 0 < retained_message.properties.MessageExpiryInterval <= 30


def test_restart_retains_null_count_and_then_zero(
    store, start_delivery, mqtt_server, close_at_teardown
):
    subscriber = close_at_teardown(MqttSubscriber(mqtt_server.port))

    def is_count_published(count, **state):
        store.publish_state(count=count, **state)
        return [item["count"] for item in subscriber.get_payloads(f"{CAMERA_TOPIC}/state")][
            -1:
        ] == [count]

    with start_delivery(mqtt_url=mqtt_server.url):
        wait_until(lambda: is_count_published(7))
    with start_delivery(mqtt_url=mqtt_server.url):
        wait_until(lambda: is_count_published(None, status="connecting"))
        late_subscriber = close_at_teardown(MqttSubscriber(mqtt_server.port))
        assert (
            wait_until(lambda: late_subscriber.get_payloads(f"{CAMERA_TOPIC}/state"))[0]["count"]
            is None
        )
        wait_until(lambda: is_count_published(0))


def test_deleted_camera_clears_retained_state(api, start_delivery, mqtt_server, close_at_teardown):
    subscriber = close_at_teardown(MqttSubscriber(mqtt_server.port))
    api.CreateCamera(camera={"id": "Tür 1", "source": "rtsp://192.0.2.7/main"})
    topic = "hq/people/mall/cameras/Tür 1/state"
    with start_delivery(mqtt_url=f"{mqtt_server.url}/hq/people"):
        wait_until(lambda: subscriber.get_payloads(topic))
        api.DeleteCamera(camera_id="Tür 1")
        wait_until(lambda: subscriber.get_payloads(topic)[-1] == "")


def test_tls_password_and_acl_failures_are_reported(
    api, store, start_delivery, close_at_teardown, tmp_path, caplog
):
    tls_files, password = issue_certificate(tmp_path, "127.0.0.1"), "p@ss/w#rd"
    password_file, acl_file = tmp_path / "passwords", tmp_path / "rights"
    subprocess.run(
        [get_tool_path("mosquitto_passwd"), "-c", "-b", password_file, "site", password], check=True
    )
    acl_file.write_text(
        f"user site\ntopic readwrite #\ntopic deny {SITE_TOPIC}/cameras/yard/events\n"
    )
    settings = f"certfile {tls_files.cert}\nkeyfile {tls_files.key}\npassword_file {password_file}"
    with Mosquitto(f"{settings}\nacl_file {acl_file}") as broker:
        subscriber = close_at_teardown(
            MqttSubscriber(broker.port, ("site", password), tls_files.authority)
        )
        url = f"mqtts://site:{password}@127.0.0.1:{broker.port}"
        store.append_crossings([1], "yard")
        store.append_crossings([2], "door")

        with start_delivery(mqtt_url=url):
            wait_until(lambda: "certificate" in (get_receiver_error(api) or ""))
        with start_delivery(mqtt_url=url.replace("p@ss", "wr@ng"), mqtt_ca=tls_files.authority):
            wait_until(lambda: "Not authorized" in (get_receiver_error(api) or ""))
        with start_delivery(mqtt_url=url, mqtt_ca=tls_files.authority):
            wait_until(lambda: subscriber.get_payloads(f"{CAMERA_TOPIC}/events"))

    (dead_letter,) = api.ListParkedMessages(receiver_id="mqtt")["messages"]
    assert dead_letter["body"]["camera_id"] == "yard"
    assert "w#rd" not in caplog.text


@pytest.mark.parametrize(
    "url", ["broker:1883", "http://u:hunter2@broker", "mqtt://u:hunter2@b/a/#"]
)
def test_invalid_url_error_omits_password(url):
    with pytest.raises(UserError, match="must look like") as error:
        DeliverySettings(mqtt_url=url)
    assert "hunter2" not in str(error.value)
