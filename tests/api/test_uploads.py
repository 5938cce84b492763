"""Memory and time limits for incomplete and oversized requests."""

import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import grpc
import pytest

from crowdgauge.api import limits
from crowdgauge.v1 import cameras_pb2
from tests.api.clients import GrpcClient, RestClient
from tests.api.harness import ADMIN_KEY, ApiServer
from tests.api.test_pictures import HEAD_POSITIONS, encode_image
from tests.detection.markers import draw_markers
from tests.support.waiting import wait_until

METADATA = [("authorization", f"Bearer {ADMIN_KEY}")]


def start_upload(server, size_bytes):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    connection.sendall(
        f"POST /v1/count HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {ADMIN_KEY}\r\n"
        f"Content-Length: {size_bytes}\r\n\r\n".encode()
    )
    return connection


def test_stalled_uploads_are_limited_by_body_budget(store, model):
    body = bytes(24_000_000)
    with ApiServer(store, model, client_timeout_seconds=600) as server:
        client = server.create_client(RestClient)
        with ExitStack() as stack:
            connections = []
            for _ in range(10):
                connections.append(stack.enter_context(start_upload(server, len(body) + 1)))
                connections[-1].sendall(body)
            wait_until(lambda: len(select.select(connections, [], [], 0)[0]) >= 6, 20)
            rejected_connections = select.select(connections, [], [], 0)[0]
            assert {connection.recv(12) for connection in rejected_connections} == {b"HTTP/1.1 429"}
            assert client.CreateKey(key={"id": "unaffected"})["id"] == "unaffected"

        # Closing the connections releases their bytes.
        wait_until(lambda: client.http.post("/v1/count", content=body).status_code == 422)
        assert client.CountPicture(picture=encode_image(draw_markers(HEAD_POSITIONS)))["count"] == 2


def test_slow_upload_times_out(store):
    with (
        ApiServer(store, client_timeout_seconds=0.5) as server,
        start_upload(server, 1000) as connection,
    ):
        with suppress(ConnectionError):
            for _ in range(200):
                if select.select([connection], [], [], 0.05)[0]:
                    break
                connection.sendall(b"a")
        assert connection.recv(12) == b"HTTP/1.1 400"


@pytest.mark.parametrize("method", ["PictureService/CountPicture", "SiteService/GetSite"])
def test_missing_grpc_request_times_out(store, method):
    release_event = threading.Event()
    with ApiServer(store, client_timeout_seconds=0.2) as server:
        call = server.create_client(GrpcClient).channel.stream_unary(f"/crowdgauge.v1.{method}")
        with pytest.raises(grpc.RpcError) as error_info:
            call(iter(release_event.wait, True), metadata=METADATA, timeout=10)
        release_event.set()
    assert "did not arrive within" in error_info.value.details()


def test_concurrent_grpc_reads_are_limited_per_key(store, model):
    release_event = threading.Event()
    with (
        ApiServer(store, model, client_timeout_seconds=600) as server,
        ThreadPoolExecutor() as executor,
    ):
        client = server.create_client(GrpcClient)
        call = client.channel.stream_unary("/crowdgauge.v1.PictureService/CountPicture")
        stalled_calls = [
            call.future(iter(release_event.wait, True), metadata=METADATA)
            for _ in range(limits.MAX_READS_PER_KEY)
        ]
        try:
            assert client.GetSite()["id"] == "mall"
            image_bytes = encode_image(draw_markers(HEAD_POSITIONS))
            queued_call = executor.submit(client.CountPicture, picture=image_bytes)
            other_client = server.create_client(GrpcClient, store.create_key("operator"))
            assert other_client.CountPicture(picture=image_bytes)["count"] == 2
            with pytest.raises(TimeoutError):
                queued_call.result(1)
            stalled_calls[0].cancel()
            assert queued_call.result(60)["count"] == 2
        finally:
            release_event.set()


def test_grpc_request_with_too_many_messages_is_rejected(server):
    request = cameras_pb2.CreateCameraRequest(camera={"zones": [{}] * 100_000})
    call = server.create_client(GrpcClient).channel.unary_unary(
        "/crowdgauge.v1.CameraService/CreateCamera"
    )
    with pytest.raises(grpc.RpcError) as error_info:
        call(request.SerializeToString(), metadata=METADATA)
    assert "at most 50,000 messages" in error_info.value.details()


def test_site_with_too_many_entries_is_rejected(api):
    error = api.expect_error("ApplySite", yaml=b"cameras: [" + b"1," * 999_000 + b"]")
    assert "more than 20,000 entries" in error.detail
