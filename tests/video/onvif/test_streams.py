"""Listing the streams of a mock ONVIF device."""

import asyncio
import itertools
import time

import pytest

from crowdgauge.config import validate_model
from crowdgauge.errors import UserError
from crowdgauge.video.onvif import streams
from crowdgauge.video.onvif.device import OnvifDevice
from crowdgauge.video.onvif.selection import Stream, mark_recommended
from crowdgauge.video.sources.camera_errors import UnauthorizedError
from tests.api.certificates import issue_certificate
from tests.api.fake_dns import dns_records  # noqa: F401 - an autouse fixture
from tests.support.cameras import FakeServer
from tests.support.onvif import PASSWORD, PROFILES, USER, OnvifHandler
from tests.support.ports import allocate_port
from tests.video.sources.test_certificates import (
    TlsServer,
    compute_fingerprint,
    create_self_signed_certificate,
)


def list_streams(address, password=PASSWORD, **fields):
    fields |= {"address": address, "user": USER, "password": password}
    return asyncio.run(streams.list_streams(validate_model(OnvifDevice, fields), 640, True))


def list_handler_streams(handler, **fields):
    with FakeServer(handler) as server:
        return list_streams(f"127.0.0.1:{server.port}", **fields)


@pytest.mark.parametrize("media_prefix", ["trt", "tr2"])
def test_streams_are_listed_despite_wrong_clock_and_advertised_host(media_prefix):
    profiles = [*PROFILES, ("unplugged", "ch2", "H264", 640, 360, 15)]
    handler = OnvifHandler(profiles, media_prefix, clock_offset_hours=-30)
    main, sub, third = list_handler_streams(handler)
    url = "rtsp://viewer:***@127.0.0.1:8554/sub"
    assert sub == Stream("sub", "ch1", url, "H264", 640, 360, 15, recommended=True)
    assert (main.recommended, third.recommended, handler.failed_login_count) == (False, False, 0)


def test_wrong_password_costs_one_failed_login():
    handler = OnvifHandler(clock_offset_hours=2)
    with pytest.raises(UnauthorizedError):
        list_handler_streams(handler, password="wrong")
    assert handler.failed_login_count == 1


def test_password_in_stream_url_is_masked():
    url = f"rtsp://viewer:secret@camera.invalid/{{token}}?password={PASSWORD}"
    stream = list_handler_streams(OnvifHandler(stream_url=url))[0]
    assert stream.source == "rtsp://viewer:***@127.0.0.1/main?password=***"


def test_https_requires_trusted_or_pinned_certificate(tmp_path, monkeypatch):
    own_files, handler = create_self_signed_certificate(tmp_path), OnvifHandler()
    with TlsServer(own_files, handler) as server:
        address, fingerprint = f"https://127.0.0.1:{server.port}", compute_fingerprint(own_files)
        for certificate in (None, "0" * 64):
            with pytest.raises(UserError, match=fingerprint):
                list_streams(address, "wrong", certificate=certificate)
        assert handler.failed_login_count == 0
        assert list_streams(address, certificate=fingerprint)
    issued_files = issue_certificate(tmp_path, "localhost")
    with TlsServer(issued_files, handler) as server:
        address = f"https://localhost:{server.port}"
        assert list_streams(address, certificate=compute_fingerprint(issued_files))
        monkeypatch.setenv("SSL_CERT_FILE", str(issued_files.authority))
        assert list_streams(address)


def create_http_handler(response):
    return lambda file: file.read(65536) and file.write(response) and file.read(65536)


def test_redirect_is_not_followed():
    with FakeServer() as other_server:
        redirect = b"HTTP/1.0 307 Go\r\nContent-Length: 0\r\nLocation: http://127.0.0.1:%d/\r\n\r\n"
        with pytest.raises(UserError, match="no ONVIF media service"):
            list_handler_streams(create_http_handler(redirect % other_server.port))
        assert other_server.connection_count == 0


@pytest.mark.parametrize("status", [b"200 OK", b"400 No", b"404 No"])
def test_response_of_other_server_is_not_quoted(status):
    response = b"HTTP/1.0 %s\r\nContent-Length: 7\r\n\r\nprivate" % status
    with pytest.raises(
        UserError, match=r"^that address has no ONVIF media service; check the port"
    ):
        list_handler_streams(create_http_handler(response))


def test_endless_response_times_out(monkeypatch):
    def drip_response(file):
        for data in itertools.chain([b"HTTP/1.0 200 OK\r\n\r\n"], itertools.repeat(b" ")):
            file.write(data)
            time.sleep(0.02)

    monkeypatch.setattr(streams, "TOTAL_TIMEOUT_SECONDS", 0.3)
    with pytest.raises(UserError, match="did not answer in time"):
        list_handler_streams(drip_response)


def test_closed_port_and_invalid_address_are_reported():
    with pytest.raises(UserError, match="cannot connect"):
        list_streams(f"127.0.0.1:{allocate_port()}")
    for address in ("rtsp://127.0.0.1/a", "two words", "127.0.0.1:99999"):
        with pytest.raises(UserError, match="address: write a host"):
            list_streams(address)


@pytest.mark.parametrize(
    ("profiles", "expected_index"),
    [
        ([("H264", 1920, 1080, 25), ("H264", 352, 288, 25)], 0),
        ([("H264", 320, 180, 25), ("H264", 480, 270, 25)], 1),
        ([("JPEG", 640, 360, 15), ("H265", 640, 360, 15), ("H264", 640, 360, 15)], 2),
        ([("H264", 640, 360, 1), ("H264", 720, 1280, 10)], 1),
        ([("H264", None, None, None), ("H264", 640, 360, None)], 1),
    ],
)
def test_cheapest_large_enough_stream_is_recommended_per_channel(profiles, expected_index):
    candidates = [Stream("", channel, "", *profile) for channel in "ab" for profile in profiles]
    flags = [stream.recommended for stream in mark_recommended(candidates, 640)]
    assert flags == [index == expected_index for index in range(len(profiles))] * 2
