"""Webhooks, against receivers that the test starts."""

import threading
import time
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import update

from crowdgauge.analytics.rollups import Rollup
from crowdgauge.config import Retention
from crowdgauge.store import access_tables
from crowdgauge.store.history import add_rollups
from crowdgauge.store.retention import delete_expired_rows
from tests.api.certificates import issue_certificate
from tests.delivery.receiver import SIGNING_SECRET, WebhookReceiver
from tests.support.waiting import wait_until


@pytest.fixture
def receiver(close_at_teardown):
    return close_at_teardown(WebhookReceiver()).start()


def create_webhook(api, receiver, webhook_id="desk", **fields):
    api.CreateWebhook(
        webhook={"id": webhook_id, "url": receiver.url, "secret": SIGNING_SECRET, **fields}
    )


def get_receiver_status(api, webhook_id="desk"):
    return next(
        status
        for status in api.ListReceivers()["receivers"]
        if status["id"] == f"webhook:{webhook_id}"
    )


def test_webhook_receives_same_events_as_api_from_its_creation(
    api, store, receiver, start_delivery
):
    store.append_crossings([0])
    with start_delivery():
        create_webhook(
            api, receiver, url=f"http://desk:p@ss@127.0.0.1:{receiver.port}/in?token=a%20b"
        )
        store.append_crossings([1, 2])
        wait_until(lambda: get_receiver_status(api)["waiting_events"] == 0)

    assert receiver.accepted_messages == api.ListEvents()["events"][1:]
    path, headers, _ = receiver.attempts[0]
    assert (path, headers["authorization"]) == ("/in?token=a%20b", "Basic ZGVzazpwQHNz")


def test_filters_apply_and_can_be_updated(api, store, receiver, start_delivery):
    create_webhook(api, receiver, cameras=["yard"], types=["line.crossed"])
    store.append_crossings([1], "door")
    store.fire_alert(camera_id="yard")
    store.append_crossings([2], "yard")
    store.append_crossings([3], "door")
    with start_delivery():
        wait_until(lambda: get_receiver_status(api)["waiting_events"] == 0)
        assert [message["data"].get("track") for message in receiver.accepted_messages] == [2]

        updated_webhook = {"id": "desk", "url": receiver.url, "heartbeat_seconds": 600}
        api.UpdateWebhook(webhook_id="desk", webhook=updated_webhook)
        wait_until(lambda: receiver.accepted_messages[-1]["type"] == "heartbeat")
        store.append_crossings([4], "door")
        wait_until(lambda: receiver.get_track_ids() == [2, 4])


@pytest.mark.parametrize("status", [401, 404, 429, 503])
def test_unavailable_receiver_is_retried_without_dead_letters(
    api, store, receiver, start_delivery, status
):
    create_webhook(api, receiver)
    receiver.get_response = lambda message: status if len(receiver.attempts) < 10 else 200
    store.append_crossings([1, 2])
    with start_delivery():
        wait_until(lambda: receiver.get_track_ids() == [1, 2])

    assert len({message["id"] for _, _, message in receiver.attempts[:10]}) == 1
    assert (get_receiver_status(api)["parked_messages"], get_receiver_status(api)["fault"]) == (
        0,
        None,
    )


@pytest.mark.parametrize("status, attempt_count", [(400, 3), (500, 6)])
def test_rejected_event_is_parked_listed_and_resent(
    api, store, receiver, start_delivery, status, attempt_count
):
    create_webhook(api, receiver)
    receiver.get_response = lambda message: status if message["data"]["track"] == 2 else 200
    store.append_crossings([1, 2, 3])
    with start_delivery():
        wait_until(lambda: receiver.get_track_ids() == [1, 3])
        (dead_letter,) = api.ListParkedMessages(receiver_id="webhook:desk")["messages"]
        assert (dead_letter["cause"], len(receiver.attempts)) == (
            f"the receiver returned HTTP {status}",
            attempt_count + 2,
        )

        receiver.get_response = lambda message: 200
        api.ResendParkedMessages(receiver_id="webhook:desk", message_id=dead_letter["message_id"])
        wait_until(lambda: get_receiver_status(api)["parked_messages"] == 0)

    assert receiver.accepted_messages[-1] == dead_letter["body"] == api.ListEvents()["events"][1]


def test_hung_or_unreachable_receiver_does_not_delay_others(
    api, store, receiver, start_delivery, close_at_teardown
):
    release_event = threading.Event()
    hung_receiver = close_at_teardown(WebhookReceiver()).start()
    hung_receiver.get_response = lambda message: release_event.wait(120) and 503
    for webhook_id, target in {
        "a hung": hung_receiver,
        "b dead": WebhookReceiver(),
        "desk": receiver,
    }.items():
        create_webhook(api, target, webhook_id)
    store.append_crossings(range(150))
    with start_delivery():
        wait_until(
            lambda: (
                len(receiver.accepted_messages) == 150
                and get_receiver_status(api, "b dead")["fault"]
            )
        )
        release_event.set()

    assert (
        hung_receiver.accepted_messages,
        get_receiver_status(api, "b dead")["waiting_events"],
    ) == ([], 150)


def test_heartbeats_contain_state_and_rollups_contain_history(api, store, receiver, start_delivery):
    create_webhook(api, receiver, cameras=["door"], heartbeat_seconds=1, minute_rollups=True)
    start_time = int(time.time()) // 60 * 60 - 300
    with store.database.write() as connection:
        add_rollups(
            connection,
            {"door": [Rollup("camera", "door", start_time, 60, 120, 3)]},
            ZoneInfo("UTC"),
        )
        connection.execute(update(access_tables.receivers).values(next_minute=start_time))
    store.commit_checkpoint("site", "site", {"history_watermark": start_time + 180})

    def get_messages_of_type(message_type):
        return [
            message for message in receiver.accepted_messages if message["type"] == message_type
        ]

    with start_delivery():
        wait_until(
            lambda: store.publish_state(count=5) or len(get_messages_of_type("history.minute")) >= 3
        )
        wait_until(
            lambda: (
                store.publish_state(count=5)
                or get_messages_of_type("heartbeat")[-1]["data"]["cameras"][0]["count"] == 5
            )
        )

    first_minute, second_minute = (
        message["data"]["series"] for message in get_messages_of_type("history.minute")[:2]
    )
    assert [series["id"] for series in first_minute] == ["door", "mat", "sill"]
    assert [minute[0]["points"][0]["mean"] for minute in (first_minute, second_minute)] == [2, None]
    assert len(get_messages_of_type("heartbeat")[-1]["data"]["cameras"]) == 1


def test_minute_history_is_pushed_only_after_commit(api, store, receiver, start_delivery):
    def get_minutes():
        return [
            message for message in receiver.accepted_messages if message["type"] == "history.minute"
        ]

    create_webhook(api, receiver, cameras=["door"], minute_rollups=True)
    start_time = int(time.time()) // 60 * 60 - 300
    with store.database.write() as connection:
        connection.execute(update(access_tables.receivers).values(next_minute=start_time))
    store.commit_checkpoint("site", "site", {"history_watermark": start_time})
    with start_delivery():
        # The worker checks for a complete minute after each batch of events.
        for track in (1, 2):
            store.append_crossings([track])
            wait_until(lambda track=track: track in receiver.get_track_ids())
        assert get_minutes() == []
        with store.database.write() as connection:
            backlog = {"door": [Rollup("camera", "door", start_time, 60, 120, 3)]}
            add_rollups(connection, backlog, ZoneInfo("UTC"))
        store.commit_checkpoint("site", "site", {"history_watermark": start_time + 60})
        [minute] = wait_until(get_minutes)
    assert minute["data"]["series"][0]["points"][0]["observed"] == 1


def test_undelivered_events_expire_after_seven_days_with_notice(
    api, store, receiver, start_delivery
):
    def apply_retention_after_days(days):
        with store.database.write() as connection:
            delete_expired_rows(connection, Retention(events_days=1), time.time() + days * 86_400)

    create_webhook(api, receiver)
    store.append_crossings([1, 2])
    apply_retention_after_days(6.9)
    assert len(api.ListEvents()["events"]) == 2
    apply_retention_after_days(7.1)
    store.append_crossings([3])
    with start_delivery():
        wait_until(lambda: receiver.get_track_ids() == [3])

    assert (receiver.accepted_messages[0]["type"], receiver.accepted_messages[0]["data"]) == (
        "events.expired",
        {"events": 2},
    )


def test_ssrf_check_is_repeated_at_connection_time(
    api, store, receiver, start_delivery, dns_records
):
    create_webhook(api, receiver, url=f"http://desk.test:{receiver.port}/hook")
    dns_records["desk.test"] = ["127.0.0.1"]
    store.append_crossings([1])
    with start_delivery(allow_loopback=False):
        assert "loopback" in wait_until(lambda: get_receiver_status(api)["fault"])
    assert receiver.attempts == []


def test_redirect_is_not_followed(api, store, receiver, start_delivery, close_at_teardown):
    redirect_target = close_at_teardown(WebhookReceiver()).start()
    receiver.get_response = lambda message: (307, {"location": redirect_target.url})
    create_webhook(api, receiver)
    store.append_crossings([1])
    with start_delivery():
        assert "redirects" in wait_until(lambda: get_receiver_status(api)["fault"])
    assert redirect_target.attempts == []


def test_tls_verifies_ca_and_host_name(
    api, store, start_delivery, close_at_teardown, dns_records, tmp_path, caplog
):
    tls_files = issue_certificate(tmp_path, "desk.test")
    receiver = close_at_teardown(WebhookReceiver(tls_files)).start()
    for webhook_id in ("desk", "other"):
        dns_records[f"{webhook_id}.test"] = ["127.0.0.1"]
        create_webhook(
            api,
            receiver,
            webhook_id,
            url=f"https://{webhook_id}.test:{receiver.port}/hook?token=abc123",
        )
    store.append_crossings([1])

    with start_delivery():
        assert "--webhook-ca" in wait_until(lambda: get_receiver_status(api)["fault"])
    with start_delivery(webhook_ca=tls_files.authority):
        wait_until(
            lambda: (
                receiver.accepted_messages
                and "mismatch" in (get_receiver_status(api, "other")["fault"] or "")
            )
        )

    assert [headers["host"] for _, headers, _ in receiver.attempts] == [
        f"desk.test:{receiver.port}"
    ]
    assert "abc123" not in caplog.text
