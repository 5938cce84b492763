"""A day of events survives unavailable receivers and a killed delivery process."""

import os
import sys
import time
from contextlib import closing

import pytest

from tests.api.clients import RestClient
from tests.api.harness import ApiServer, SeededStore
from tests.delivery.receiver import SIGNING_SECRET, WebhookReceiver
from tests.delivery.subscriber import MqttSubscriber
from tests.support.process import Process
from tests.support.servers import Mosquitto
from tests.support.waiting import wait_until

# A building with 2,000 visitors, each of whom enters and exits.
EVENT_COUNT = int(os.environ.get("CROWDGAUGE_BACKLOG_EVENTS", "4000"))

DELIVERY_SCRIPT = """
import sys, threading
from crowdgauge.delivery.retry import RetryPolicy
from crowdgauge.delivery.service import run_delivery
from crowdgauge.delivery.settings import DeliverySettings
from crowdgauge.store.database import open_database
from crowdgauge.store.secret_cipher import SecretCipher
from crowdgauge.transport.in_process import InProcessTransport

settings = DeliverySettings(sys.argv[2], allow_loopback=True, retry_policy=RetryPolicy(0.05, 0.2))
database = open_database(sys.argv[1], SecretCipher("test-vault-key"))
with run_delivery(settings, database, InProcessTransport()):
    threading.Event().wait()
"""


def get_deduplicated_track_ids(messages):
    return [
        item["data"]["track"] for item in {message["id"]: message for message in messages}.values()
    ]


@pytest.fixture
def mqtt_server():
    # By default, mosquitto drops messages for a subscriber that lags by more than 1,000.
    with Mosquitto("allow_anonymous true\nmax_queued_messages 0") as server:
        yield server


def test_one_day_backlog_is_delivered_in_order(postgres_server, mqtt_server, close_at_teardown):
    receiver = close_at_teardown(WebhookReceiver())
    mqtt_server.kill()
    command = [sys.executable, "-c", DELIVERY_SCRIPT, postgres_server.url, mqtt_server.url]
    with (
        closing(SeededStore(postgres_server.url)) as store,
        ApiServer(store, allow_loopback=True) as server,
        Process(command) as delivery,
    ):
        api = server.create_client(RestClient)
        api.CreateWebhook(webhook={"id": "desk", "url": receiver.url, "secret": SIGNING_SECRET})
        wait_until(lambda: len(api.ListReceivers()["receivers"]) == 2)
        for hour in range(24):
            track_ids = range(EVENT_COUNT * hour // 24, EVENT_COUNT * (hour + 1) // 24)
            store.append_crossings(track_ids, timestamp=time.time() - (24 - hour) * 3600)
        wait_until(lambda: all(item["fault"] for item in api.ListReceivers()["receivers"]))

        delivery.kill()
        receiver.start()
        mqtt_server.start()
        subscriber = close_at_teardown(MqttSubscriber(mqtt_server.port))
        delivery.start()
        wait_until(lambda: len(receiver.accepted_messages) > EVENT_COUNT / 4, 200)
        delivery.restart()
        wait_until(
            lambda: (
                not any(status["waiting_events"] for status in api.ListReceivers()["receivers"])
            ),
            200,
        )

        topic_prefix = "crowdgauge/mall"
        wait_until(
            lambda: (
                len(
                    get_deduplicated_track_ids(
                        subscriber.get_payloads(f"{topic_prefix}/cameras/door/events")
                    )
                )
                == EVENT_COUNT
            )
        )
        assert get_deduplicated_track_ids(
            subscriber.get_payloads(f"{topic_prefix}/cameras/door/events")
        ) == list(range(EVENT_COUNT))
        assert get_deduplicated_track_ids(receiver.accepted_messages) == list(range(EVENT_COUNT))

        delivery.kill()
        wait_until(
            lambda: subscriber.get_payloads(f"{topic_prefix}/status")[-2:] == ["online", "offline"]
        )
