"""A camera created through the API connects only to the validated address."""

import pytest

from crowdgauge.transport.in_process import InProcessTransport
from tests.ingest.replicas import IngestReplica
from tests.support.cameras import FakeServer, create_rtsp_handler
from tests.video.sources.test_certificates import (
    compute_fingerprint,
    create_self_signed_certificate,
    serve_rtsps,
)


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_api_camera_streams_from_pinned_address(transport, ingest, rtsp_server, small_mp4):
    ingest.put_camera("a", rtsp_server.serve_recording("a", small_mp4), "api", transport=transport)
    assert [ingest.read_next_frame("a").frame.source_size for _ in range(3)] == [(160, 90)] * 3


def test_self_signed_camera_connects_with_fingerprint(ingest, small_mp4, tmp_path):
    certificate_files = create_self_signed_certificate(tmp_path)
    with serve_rtsps(certificate_files, small_mp4) as url:
        ingest.put_camera("a", url, "api")
        assert (
            compute_fingerprint(certificate_files) in ingest.wait_for_status("a", "offline").cause
        )
        ingest.put_camera("a", url, "api", certificate=compute_fingerprint(certificate_files))
        ingest.wait_for_status("a", "online")


def test_only_site_file_camera_follows_redirects(ingest):
    with FakeServer(create_rtsp_handler("404 No")) as redirect_target:
        redirect = f"302 Moved\r\nLocation: rtsp://127.0.0.1:{redirect_target.port}/a"
        with FakeServer(create_rtsp_handler(redirect)) as camera:
            ingest.put_camera("untrusted", f"rtsp://127.0.0.1:{camera.port}/a", "api")
            assert "redirects elsewhere" in ingest.wait_for_status("untrusted", "offline").cause
            assert redirect_target.connection_count == 0
            ingest.put_camera("trusted", f"rtsp://127.0.0.1:{camera.port}/a")
            assert "404" in ingest.wait_for_status("trusted", "offline").cause


def test_loopback_and_file_sources_are_rejected_by_default(database, small_mp4):
    with FakeServer() as server, IngestReplica(database, InProcessTransport()) as ingest:
        ingest.put_camera("local", f"rtsp://127.0.0.1:{server.port}/a", "api")
        ingest.put_camera("file", small_mp4, "api")
        assert "loopback" in ingest.wait_for_status("local", "offline").cause
        assert "requires an rtsp://" in ingest.wait_for_status("file", "offline").cause
        assert server.connection_count == 0
