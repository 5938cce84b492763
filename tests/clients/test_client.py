"""Both Python clients, against the real API and against a mock transport."""

import json
import re
import threading
from datetime import UTC, datetime, timedelta

import httpx2
import pytest
import standardwebhooks

from crowdgauge_client import (
    Client,
    ConnectionFailedError,
    Notice,
    WebhookVerificationError,
    errors,
    models,
    verify_webhook,
)
from crowdgauge_client._call import get_retry_delay
from tests.api.clients import OPERATIONS_BY_NAME
from tests.api.harness import ADMIN_KEY, ApiServer
from tests.api.test_every_operation import call_every_operation
from tests.clients.adapters import BlockingAsyncClient
from tests.delivery.receiver import SIGNING_SECRET

SPACE = {"id": "hall", "doors": [{"camera": "door", "line": "sill"}]}


@pytest.fixture(params=[Client, BlockingAsyncClient], ids=["sync", "async"])
def create_client(request):
    return lambda url, key=ADMIN_KEY, **options: request.param(
        url, key, trust_env=False, verify=False, **options
    )


@pytest.fixture
def client(create_client, server):
    with create_client(server.url) as client:
        yield client


def create_mock_transport(outcomes, requests):
    """Return a transport that returns or raises each of `outcomes`, and records `requests`."""

    def handle_request(request):
        requests.append(request)
        if isinstance(outcome := outcomes[len(requests) - 1], Exception):
            raise outcome
        return httpx2.Response(outcome, json=SPACE)

    return httpx2.MockTransport(handle_request)


def test_every_operation_returns_its_model(client, store):
    for name, fields in call_every_operation(store):
        operation = OPERATIONS_BY_NAME[name]
        response = getattr(client, re.sub(r"(?<=.)([A-Z])", r"_\1", name).lower())(**fields)
        if operation.is_streaming and not operation.is_download:
            response = next(response)
        if operation.response_model is None:
            assert response is None, name
        elif operation.response_model.__name__ == "Document":
            assert isinstance(response, bytes), name
        else:
            assert type(response).__name__ == operation.response_model.__name__
            assert not response.model_extra, name


def test_model_round_trips_and_errors_are_typed(client):
    camera = models.Camera(id="Tür 1", source="rtsp://cam:secret@192.0.2.7/main")
    camera.lines.append(models.Line(id="gate", start=(0, 0.5), end=(1, 0.5)))
    stored_camera = client.create_camera(camera)
    stored_camera.fps = 5

    assert client.update_camera("Tür 1", stored_camera).fps == 5
    assert client.get_camera_state("Tür 1").lines["gate"].in_ == 0
    with pytest.raises(errors.StaleError):
        client.update_camera("Tür 1", stored_camera)
    with pytest.raises(errors.InvalidError, match="did you mean 'fps'") as error:
        client.create_camera({"id": "a", "source": "rtsp://192.0.2.7/a", "fsp": 5})
    assert [item.field for item in error.value.problem.errors] == ["camera.fsp"]
    with pytest.raises(ValueError, match="zone_id"):
        client.delete_zone("Tür 1", "..")


def test_iterators_yield_every_page(client, store):
    store.append_crossings(range(7))
    tomorrow = datetime.now(UTC) + timedelta(days=1)

    events = client.iter_events(type="line.crossed", until=tomorrow, limit=3)
    assert [event.data["track"] for event in events] == list(range(7))
    assert [type(state) for state in client.iter_states(limit=1)] == [
        models.CameraState,
        models.CameraState,
        models.SpaceState,
    ]


def test_event_stream_resumes_after_restart_and_raises_permanent_error(create_client, store):
    key = store.create_key("viewer")
    first_server = ApiServer(store)
    with first_server, create_client(first_server.url, lambda: key, max_retries=0) as client:
        messages = client.watch_events()
        next(messages)
        store.append_crossings([1])
        assert next(messages).event.data["track"] == 1
        first_server.close()
        store.append_crossings([2, 3])

        servers = []
        timer = threading.Timer(
            0.3, lambda: servers.append(ApiServer(store, port=first_server.port))
        )
        timer.start()
        events = (message.event for message in messages if message.event)
        track_ids = [next(events).data["track"] for _ in range(2)]
        timer.join()
        with servers[0] as second_server, create_client(second_server.url) as admin_client:
            admin_client.revoke_key("viewer")
            with pytest.raises(errors.UnauthenticatedError):
                next(events)
    assert track_ids == [2, 3]


@pytest.mark.parametrize(
    ("method", "outcomes", "expected_error"),
    [
        ("update", [503, httpx2.ReadError("reset"), 200], None),
        ("update", [502, 502, 502], errors.UnavailableError),
        ("create", [429, httpx2.ConnectError("refused"), 201], None),
        ("create", [httpx2.ReadTimeout("")], ConnectionFailedError),
        ("create", [503], errors.UnavailableError),
    ],
)
def test_only_safe_requests_are_retried(create_client, method, outcomes, expected_error):
    requests, error_type = [], None
    transport = create_mock_transport(outcomes, requests)
    arguments = ["hall", SPACE] if method == "update" else [SPACE]
    with create_client("http://api.test/prefix", transport=transport, max_retries=2) as client:
        try:
            getattr(client, f"{method}_space")(*arguments)
        except (errors.ApiError, ConnectionFailedError) as error:
            error_type = type(error)
    assert (error_type, len(requests)) == (expected_error, len(outcomes))
    assert requests[0].url.path.startswith("/prefix/v1/spaces")


def test_retry_delay_is_bounded_and_follows_retry_after():
    assert 5 <= get_retry_delay(10_000) <= 10
    assert get_retry_delay(0, httpx2.Response(429, headers={"retry-after": "7"})) == 7


def test_webhook_is_verified_and_parsed(server, store):
    store.append_crossings([1])
    with Client(server.url, ADMIN_KEY, trust_env=False) as client:
        (event,) = client.iter_events()
    notice = {"id": "n", "type": "heartbeat", "timestamp": 0, "site_id": "mall", "data": {}}

    def sign_body(body, age_seconds=0):
        time = datetime.now(UTC) - timedelta(seconds=age_seconds)
        signature = standardwebhooks.Webhook(SIGNING_SECRET).sign("n", time, body)
        timestamp = str(int(time.timestamp()))
        return {"Webhook-Id": "n", "Webhook-Timestamp": timestamp, "Webhook-Signature": signature}

    event_body, notice_body = event.model_dump_json().encode(), json.dumps(notice).encode()
    assert verify_webhook(SIGNING_SECRET, event_body, sign_body(event_body)) == event
    assert verify_webhook(SIGNING_SECRET, notice_body, sign_body(notice_body)) == Notice(**notice)
    for headers in ({}, sign_body(notice_body), sign_body(event_body, 600)):
        with pytest.raises(WebhookVerificationError):
            verify_webhook(SIGNING_SECRET, event_body, headers)
