"""The SSRF checks in isolation. No test opens a connection or makes a DNS query."""

import pytest

from crowdgauge.config import Source
from crowdgauge.errors import UserError
from crowdgauge.security import ssrf
from tests.api.fake_dns import dns_records  # noqa: F401 - an autouse fixture

LOOPBACK_HOSTS = [
    "127.0.0.1",
    "127.8.9.1",
    "localhost",
    "2130706433",
    "0x7f.1",
    "0177.0.0.1",
    "127.1",
]
LOOPBACK_HOSTS += [
    "0.0.0.0",
    "0",
    "::1",
    "::",
    "::ffff:127.0.0.1",
    "64:ff9b::7f00:1",
    "2002:7f00:1::",
]
FORBIDDEN_HOSTS = [
    "169.254.10.10",
    "fe80::1",
    "::ffff:169.254.10.10",
    "2851998218",
    "224.0.0.1",
    "ff02::1",
]
FORBIDDEN_HOSTS += ["255.255.255.255", *(str(network[0]) for network in ssrf._METADATA_NETWORKS)]


@pytest.mark.parametrize("host", LOOPBACK_HOSTS)
def test_loopback_requires_allow_loopback(host):
    with pytest.raises(UserError, match="--allow-loopback"):
        ssrf.resolve_allowed_addresses(host, allow_loopback=False)
    assert ssrf.resolve_allowed_addresses(host, allow_loopback=True)


@pytest.mark.parametrize("host", FORBIDDEN_HOSTS)
def test_link_local_metadata_and_multicast_are_always_rejected(host):
    with pytest.raises(UserError, match="cannot be used through the API"):
        ssrf.resolve_allowed_addresses(host, allow_loopback=True)


@pytest.mark.parametrize(
    "host", ["10.1.2.3", "192.168.1.64", "192.0.2.1", "fd12::5", "2001:db8::1"]
)
def test_private_and_public_addresses_are_allowed(host):
    assert ssrf.resolve_allowed_addresses(host, allow_loopback=False) == [host]


def test_host_with_one_forbidden_address_is_rejected(dns_records):  # noqa: F811
    dns_records["camera.test"] = ["192.0.2.1", "127.0.0.1"]
    with pytest.raises(UserError, match="loopback"):
        ssrf.resolve_allowed_addresses("camera.test", allow_loopback=False)


def test_dns_rebinding_is_detected_when_pinning(dns_records):  # noqa: F811
    source = Source.parse("rtsp://cam:secret@camera.test:8554/main")
    ssrf.check_address(source, ssrf.CAMERA_SCHEMES, allow_loopback=False)

    dns_records["camera.test"] = ["2001:db8::1", "192.0.2.1"]
    assert (
        ssrf.pin_camera_address(source, False).format_unmasked()
        == "rtsp://cam:secret@192.0.2.1:8554/main"
    )

    dns_records["camera.test"] = ["169.254.10.10"]
    with pytest.raises(UserError, match="link-local"):
        ssrf.pin_camera_address(source, True)


@pytest.mark.parametrize(
    "source_text",
    ["/etc/hostname", "clip.mp4", "webcam", "concat:a|b", "http://192.0.2.1/list.m3u8"],
)
def test_camera_source_must_be_rtsp(source_text):
    with pytest.raises(UserError, match="rtsp://"):
        ssrf.check_address(Source.parse(source_text), ssrf.CAMERA_SCHEMES, allow_loopback=True)
    with pytest.raises(UserError, match="rtsp://"):
        ssrf.pin_camera_address(Source.parse(source_text), allow_loopback=True)
