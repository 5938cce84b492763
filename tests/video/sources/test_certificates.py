"""A TLS camera receives the password only after its certificate is verified."""

import base64
import hashlib
import itertools
import ssl
import threading
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from crowdgauge.config import Source
from crowdgauge.demo.source import render_demo_frames
from crowdgauge.errors import UserError
from crowdgauge.security import ssrf
from crowdgauge.video.sampling import FrameSampler
from crowdgauge.video.sources import certificates
from crowdgauge.video.sources.live import read_live_source
from tests.api.certificates import issue_certificate, issue_certificate_with_openssl
from tests.support.cameras import FakeServer, create_rtsp_handler
from tests.support.footage import render_lobby_frames, write_video
from tests.support.ports import allocate_port
from tests.support.servers import Rtsp
from tests.video.sources.test_http import create_snapshot_handler, get_snapshot_url


def create_self_signed_certificate(directory, days_left=30):
    """Like a camera's own certificate: no extensions, and a name that is not its address."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=IP Camera")
    validity_period = now - timedelta(99), now + timedelta(days_left)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *validity_period)
    files, pem = (
        SimpleNamespace(cert=directory / "own.pem", key=directory / "own.key"),
        serialization,
    )
    files.cert.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem.Encoding.PEM))
    files.key.write_bytes(
        key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    )
    return files


def read_der_certificate(files):
    return ssl.PEM_cert_to_DER_cert(files.cert.read_text())


def compute_fingerprint(files):
    return hashlib.sha256(read_der_certificate(files)).hexdigest()


@contextmanager
def serve_rtsps(files, recording):
    port = allocate_port()
    tls_settings = {"rtspServerKey": str(files.key), "rtspServerCert": str(files.cert)}
    with Rtsp(
        rtspEncryption="optional", rtspsAddress=f"127.0.0.1:{port}", **tls_settings
    ) as server:
        plain_url = server.serve_recording("lobby", recording)
        yield plain_url.replace("rtsp:", "rtsps:").replace(f":{server.port}", f":{port}")


class TlsServer(FakeServer):
    def __init__(self, files, handle_connection, tls12_ciphers=None):
        super().__init__(handle_connection)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(files.cert, files.key)
        if tls12_ciphers:
            context.maximum_version = ssl.TLSVersion.TLSv1_2
            context.set_ciphers(tls12_ciphers)
        self.socket = context.wrap_socket(self.socket, True, do_handshake_on_connect=False)


def can_read_frame(source, certificate=None):
    source = Source.parse(source) if isinstance(source, str) else source
    frames = read_live_source(
        source,
        FrameSampler(10),
        threading.Event(),
        certificate=certificate,
        demo_source=render_demo_frames,
    )
    with closing(frames):
        return any(frames)


@pytest.mark.parametrize("scheme", ["rtsps", "https", "rtmps"])
@pytest.mark.parametrize("certificate", [None, "0" * 64], ids=["default", "wrong fingerprint"])
def test_untrusted_server_receives_no_data_and_error_includes_fingerprint(
    scheme, certificate, tmp_path
):
    files, received_lines = create_self_signed_certificate(tmp_path), []
    with TlsServer(files, received_lines.extend) as server, pytest.raises(UserError) as raised:
        can_read_frame(f"{scheme}://cam:hunter2@127.0.0.1:{server.port}/a", certificate)
    assert f"certificate to its fingerprint, {compute_fingerprint(files)}" in str(raised.value)
    assert raised.value.__context__ is None
    assert received_lines == []


def test_fingerprint_is_enforced_on_authenticated_connection(tmp_path, monkeypatch):
    pinned_files, received_lines = create_self_signed_certificate(tmp_path), []
    (tmp_path / "other").mkdir()
    monkeypatch.setattr(
        certificates, "_fetch_certificate", lambda _: read_der_certificate(pinned_files)
    )
    with TlsServer(
        create_self_signed_certificate(tmp_path / "other"), received_lines.extend
    ) as server:
        with pytest.raises(UserError, match="certificate"):
            can_read_frame(
                f"rtsps://cam:hunter2@127.0.0.1:{server.port}/a", compute_fingerprint(pinned_files)
            )
        assert (server.connection_count, received_lines) == (1, [])


@pytest.mark.parametrize(
    "create_certificate",
    [
        create_self_signed_certificate,
        lambda directory: issue_certificate(directory, "*.example.com"),
    ],
)
def test_pinned_fingerprint_is_accepted(create_certificate, lobby_mp4, tmp_path):
    files = create_certificate(tmp_path)
    with serve_rtsps(files, lobby_mp4) as url:
        assert can_read_frame(url, compute_fingerprint(files))


def test_camera_with_only_rsa_key_exchange_can_be_pinned(tmp_path):
    files = issue_certificate_with_openssl(tmp_path, "camera")
    responses = create_snapshot_handler(itertools.count())
    with TlsServer(files, responses, "AES128-GCM-SHA256:AES256-SHA") as server:
        url = get_snapshot_url(server).replace("http:", "https:")
        with pytest.raises(UserError, match=compute_fingerprint(files)):
            can_read_frame(url)
        assert can_read_frame(url, compute_fingerprint(files))


def test_expired_certificate_requires_unchecked(lobby_mp4, tmp_path):
    files = create_self_signed_certificate(tmp_path, days_left=-1)
    with serve_rtsps(files, lobby_mp4) as url:
        with pytest.raises(UserError, match=r"expired.* unchecked"):
            can_read_frame(url, compute_fingerprint(files))
        assert can_read_frame(url, "unchecked")


def test_ca_signed_certificate_requires_matching_hostname(lobby_mp4, tmp_path, monkeypatch):
    files = issue_certificate(tmp_path, "localhost")
    monkeypatch.setenv("SSL_CERT_FILE", str(files.authority))
    with serve_rtsps(files, lobby_mp4) as url:
        with pytest.raises(UserError, match=r"not trusted .*mismatch"):
            can_read_frame(url)
        hostname_source = Source.parse(url.replace("127.0.0.1", "localhost"))
        assert can_read_frame(hostname_source)
        assert can_read_frame(ssrf.pin_camera_address(hostname_source, allow_loopback=True))


def test_https_is_verified_and_hls_is_rejected(tmp_path, monkeypatch):
    files = issue_certificate(tmp_path, "127.0.0.1")
    monkeypatch.setenv("SSL_CERT_FILE", str(files.authority))
    video = write_video(tmp_path / "a.ts", list(render_lobby_frames(1))).read_bytes()
    playlist = b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.ts\n"

    def handle_connection(file):
        request = list(iter(lambda: file.readline().strip(), b""))
        body = playlist if b"m3u8" in request[0] else video
        file.write(b"HTTP/1.0 200 OK\r\n\r\n")
        for start in range(0, len(body), 4096):
            file.write(body[start : start + 4096])

    with TlsServer(files, handle_connection) as server:
        base_url = f"https://cam:hunter2@127.0.0.1:{server.port}"
        assert can_read_frame(f"{base_url}/a.ts")
        with pytest.raises(UserError, match="HLS stream cannot be verified"):
            can_read_frame(f"{base_url}/a.m3u8")
        assert can_read_frame(f"{base_url}/a.m3u8", "unchecked")


def test_unchecked_hls_plays_from_self_signed_camera_with_login(tmp_path):
    recording = write_video(tmp_path / "a.ts", list(render_lobby_frames(1))).read_bytes()
    header = b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n"
    bodies = {
        b"/a.ts": recording,
        b"/a.m3u8": header + b"a.ts\n",
        b"/local.m3u8": header + (tmp_path / "a.ts").as_uri().encode() + b"\n",
    }

    def handle_connection(file):
        request = list(iter(lambda: file.readline().strip(), b""))
        if b"Authorization: Basic " + base64.b64encode(b"cam:p@ss") not in request:
            file.write(b'HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm="r"\r\n\r\n')
        elif body := bodies.get(request[0].split()[1]):
            file.write(b"HTTP/1.0 200 OK\r\n\r\n" + body)
        else:
            file.write(b"HTTP/1.0 404 No\r\n\r\n")

    with TlsServer(create_self_signed_certificate(tmp_path), handle_connection) as server:
        host = f"127.0.0.1:{server.port}"
        assert can_read_frame(f"https://cam:p@ss@{host}/a.m3u8", "unchecked")
        for url, message_pattern in [
            (f"https://cam:wrong@{host}/a.m3u8", "401"),
            (f"https://cam:p@ss@{host}/missing.m3u8", "404"),
            (f"https://cam:p@ss@{host}/local.m3u8", "invalid segment URL"),
            (f"https://127.0.0.1:{allocate_port()}/a.m3u8", "connection was refused"),
        ]:
            with pytest.raises(UserError, match=message_pattern):
                can_read_frame(url, "unchecked")


def test_non_certificate_errors_keep_their_message(tmp_path):
    files = create_self_signed_certificate(tmp_path)
    with pytest.raises(UserError, match="connection was refused"):
        can_read_frame(f"rtsps://127.0.0.1:{allocate_port()}/a", compute_fingerprint(files))
    with (
        TlsServer(files, create_rtsp_handler("404 No")) as server,
        pytest.raises(UserError, match="404"),
    ):
        can_read_frame(f"rtsps://127.0.0.1:{server.port}/a", compute_fingerprint(files))
    plain_server = FakeServer(lambda file: file.write(b"RTSP/1.0 400 No\r\n\r\n") and file.read())
    with plain_server:
        for certificate in (None, compute_fingerprint(files)):
            with pytest.raises(UserError, match="whether it uses TLS"):
                can_read_frame(f"rtsps://127.0.0.1:{plain_server.port}/a", certificate)
